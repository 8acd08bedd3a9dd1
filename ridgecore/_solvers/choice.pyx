"""The choice of ridge solver. Each one checks its own answer, and none calls another."""

from libc.math cimport NAN, sqrt
from libc.string cimport memset

from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.double_double cimport DoubleDouble
from ridgecore._numerics.workspace cimport take, take_doubles
from ridgecore._solvers.dual cimport solve_dual
from ridgecore._solvers.extended cimport graded_dd, graded_long
from ridgecore._solvers.normal cimport solve_normal
from ridgecore._solvers.penalty cimport weigh_terms
from ridgecore._solvers.pivoted cimport is_reproducible, solve_pivoted
from ridgecore._solvers.problem cimport GRADED_LIMIT, GRADED_MOST, Intercept
from ridgecore._solvers.triangular cimport solve_triangular
from ridgecore._solvers.truncation cimport is_badly_scaled, truncate_to_rank
from ridgecore._solvers.verification cimport gives_its_misfit
from ridgecore._summary.rank cimport PivotedQR, condition_of, pivoted_qr, rank_without_constant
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
    return summary.head.form != Form.CENTRED_ROWS and summary.head.form != Form.STIFF


cdef inline bint suits_dual(const Summary* summary) noexcept nogil:
    """Its condition test cannot see rows that are only rounding, which `remove_rounding` leaves."""
    if is_triangular(summary) or summary.factor.rows == summary.factor.columns:
        return False
    if summary.basis.terms.kind == Kind.LINEAR:
        return True
    return summary.head.rounding == 0 and summary.head.form != Form.STIFF


cdef inline bint is_polynomial(const Summary* summary) noexcept nogil:
    return summary.basis.terms.kind == Kind.POLYNOMIAL


cdef inline bint suits_normal(const Problem* problem) noexcept nogil:
    """At extreme x, the pull of the penalty on a polynomial's undetermined terms underflows."""
    cdef const Summary* summary = problem.summary
    if is_polynomial(summary) and summary.head.rank < summary.factor.columns:
        return problem.has_moderate_terms
    return is_triangular(summary)


cdef bint needs_extra_precision(const Summary* summary) noexcept nogil:
    """Powers cancel in polynomials and surfaces. A surface must be small and of full rank."""
    cdef const Terms* terms = summary.basis.terms
    if terms.kind == Kind.SURFACE:
        return summary.head.rank == terms.size and terms.size <= GRADED_LIMIT
    return is_polynomial(summary)


cdef bint prepare_answer(
    const Problem* problem, Matrix z, Answer* answer, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t k
    answer[0] = Answer(
        z=z,
        c=<DoubleDouble*>take(space, z.rows * z.columns, sizeof(DoubleDouble)),
        has_only_z=False,
        misfit=take_doubles(space, z.columns),
        undetermined=<char*>take(space, z.rows, 1),
        rank=problem.summary.head.rank,
        rcond=0,
        trace=NAN,
        drift=0,
        used_long_numbers=False,
    )
    if space.failed:
        return False
    if problem.penalty.intercept == Intercept.NO_INTERCEPT:
        answer.rank = rank_without_constant(problem.summary)
    for k in range(z.rows):
        answer.undetermined[k] = False
    return True


cdef inline void forget(Answer* answer, Py_ssize_t rank) noexcept nogil:
    """What a solver has said of the rank, in an answer that then failed a test."""
    answer.rank = rank
    memset(answer.undetermined, False, answer.z.rows)


cdef Solver solve_in_extra_precision(
    const Problem* problem, const Problem* posed, double condition, Answer* answer,
    Workspace* space,
) noexcept nogil:
    """`posed` is the problem itself, or that cut to its rank."""
    cdef Py_ssize_t rank = answer.rank
    if graded_dd.solve_graded(posed, answer, space):
        if gives_its_misfit(problem, answer, condition, space):
            return Solver.GRADED_TRUNCATED if posed.truncation else Solver.GRADED_DD
    forget(answer, rank)
    if graded_long.solve_graded(posed, answer, space):
        if gives_its_misfit(problem, answer, condition, space):
            return Solver.GRADED_LONG
    forget(answer, rank)
    return Solver.NO_SOLVER


cdef Solver solve_by_rank(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """For several variables. float64 is tried last for few terms, and first for many."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t size = summary.factor.columns, rank = answer.rank
    cdef PivotedQR qr = pivoted_qr(summary, summary.rotated, space)
    if space.failed:
        return Solver.NO_SOLVER
    cdef double condition = condition_of(&qr, space)
    cdef bint is_delicate = is_badly_scaled(problem, &qr, space)
    cdef bint needs_second_try = is_delicate and problem.penalty.alpha > 0
    cdef Problem posed = problem[0]
    cdef Solver solver = Solver.NO_SOLVER
    if is_delicate and size <= GRADED_MOST and summary.head.rank != size:
        posed = truncate_to_rank(problem, &qr, space)
    if is_delicate and size <= GRADED_LIMIT:
        solver = solve_in_extra_precision(problem, &posed, condition, answer, space)
        if solver != Solver.NO_SOLVER or problem.penalty.alpha > 0:
            return solver
    if solve_pivoted(problem, &qr, answer, space):
        if gives_its_misfit(problem, answer, condition, space):
            if not needs_second_try or is_reproducible(problem, answer, condition, space):
                return Solver.PIVOTED_QR
    forget(answer, rank)
    if is_delicate and GRADED_LIMIT < size <= GRADED_MOST:
        return solve_in_extra_precision(problem, &posed, condition, answer, space)
    return Solver.NO_SOLVER


cdef Solver solve_ridge(Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Return the first solver that applies and trusts its answer. Test `space.failed` after."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t rank = answer.rank
    if is_least_squares(problem) and solve_triangular(problem, answer, space):
        return Solver.TRIANGULAR
    if suits_dual(summary) and solve_dual(problem, answer, space):
        if answer.has_only_z or gives_its_misfit(problem, answer, 1, space):
            return Solver.DUAL
        forget(answer, rank)

    if not weigh_terms(problem, space):
        return Solver.NO_SOLVER
    if suits_normal(problem) and solve_normal(problem, answer, space):
        return Solver.NORMAL
    cdef double condition = 1 if is_polynomial(summary) else 1 / sqrt(summary.head.rcond)
    if needs_extra_precision(summary):
        return solve_in_extra_precision(problem, problem, condition, answer, space)
    cdef Solver solver = solve_by_rank(problem, answer, space)
    if solver != Solver.NO_SOLVER or space.failed:
        return solver
    problem.farthest_move = 0  # The move along dependences may be what has cost the digits.
    return solve_by_rank(problem, answer, space)
