"""The choice of ridge solver. Each one checks its own answer, and none calls another."""

from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._solvers.dual cimport solve_dual
from ridgecore._solvers.extended cimport graded_dd, graded_long
from ridgecore._solvers.normal cimport solve_normal
from ridgecore._solvers.penalty cimport weigh_terms
from ridgecore._solvers.pivoted cimport solve_pivoted
from ridgecore._solvers.problem cimport GRADED_LIMIT, Intercept
from ridgecore._solvers.triangular cimport solve_triangular
from ridgecore._solvers.truncation cimport is_badly_scaled, truncate_to_rank
from ridgecore._summary.rank cimport PivotedQR, pivoted_qr
from ridgecore._summary.record cimport Form


cdef inline bint is_least_squares(const Problem* problem) noexcept nogil:
    """No penalty, independent terms, and an intercept."""
    return (
        problem.penalty.alpha == 0
        and problem.summary.head.rank == problem.summary.factor.columns
        and problem.penalty.intercept != Intercept.NO_INTERCEPT
    )


cdef inline bint is_triangular(const Summary* summary) noexcept nogil:
    """False for several variables with fewer rows than terms, whose R is the centred rows."""
    return summary.head.form != Form.CENTRED_ROWS


cdef inline bint is_polynomial(const Summary* summary) noexcept nogil:
    return summary.basis.terms.kind == Kind.POLYNOMIAL


cdef bint needs_extra_precision(const Summary* summary) noexcept nogil:
    """Powers cancel in polynomials and surfaces. A surface must be small and of full rank."""
    cdef const Terms* terms = summary.basis.terms
    if terms.kind == Kind.SURFACE:
        return summary.head.rank == terms.size and terms.size <= GRADED_LIMIT
    return is_polynomial(summary)


cdef Solver solve_ridge(Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Return the first solver that applies and trusts its answer. Test `space.failed` after."""
    cdef const Summary* summary = problem.summary
    if is_least_squares(problem) and solve_triangular(problem, answer, space):
        return Solver.TRIANGULAR
    if not is_triangular(summary) and solve_dual(problem, answer, space):
        return Solver.DUAL

    if not weigh_terms(problem, space):
        return Solver.NO_SOLVER
    if is_triangular(summary) and solve_normal(problem, answer, space):
        return Solver.NORMAL
    if needs_extra_precision(summary) and graded_dd.solve_graded(problem, answer, space):
        return Solver.GRADED_DD
    if is_polynomial(summary) and graded_long.solve_graded(problem, answer, space):
        return Solver.GRADED_LONG
    if is_polynomial(summary):
        return Solver.NO_SOLVER

    cdef PivotedQR qr = pivoted_qr(summary, summary.rotated, space)
    cdef Problem truncated
    if is_badly_scaled(problem, &qr, space):
        truncated = truncate_to_rank(problem, &qr, space)
        if graded_dd.solve_graded(&truncated, answer, space):
            return Solver.GRADED_TRUNCATED
    if solve_pivoted(problem, &qr, answer, space):
        return Solver.PIVOTED_QR
    return Solver.NO_SOLVER
