"""The choice of method for the lasso: normal equations, QR in float64, or extra precision."""

from libc.math cimport NAN, sqrt

from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.dense cimport norm
from ridgecore._numerics.workspace cimport take_doubles
from ridgecore._solvers.choice cimport needs_extra_precision
from ridgecore._solvers.drift cimport meet_every_row
from ridgecore._solvers.lasso cimport extended, in_double, normal
from ridgecore._solvers.penalty cimport pose_unit
from ridgecore._solvers.problem cimport GRADED_MOST
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._solvers.truncation cimport with_full_rank
from ridgecore._solvers.verification cimport find_misfit, gives_its_misfit
from ridgecore._summary.rank cimport PivotedQR, condition_of, pivoted_terms
from ridgecore._summary.record cimport UNKNOWN_RANK


cdef double SAFE_CONDITION = 1e5  # Of the active columns, up to which float64 keeps the promise.
cdef double NO_MISFIT = 1e-12  # Of y. More digits could only improve the fit by this much.


cdef double start_qr(Lasso* lasso, const Summary* summary, Workspace* space) noexcept nogil:
    cdef double ceiling = NAN
    cdef bint is_extended = summary != lasso.summary or needs_extra_precision(summary)
    lasso.method = Method.QR_EXTENDED if is_extended else Method.QR_IN_DOUBLE
    lasso.problem.summary = summary
    if space.failed:
        return ceiling
    if is_extended:
        lasso.state = extended.begin(&lasso.problem, lasso.penalty, &ceiling, space)
    else:
        lasso.state = in_double.begin(&lasso.problem, lasso.penalty, &ceiling, space)
    lasso.end = space.top
    return ceiling


cdef double begin_lasso(
    Lasso* lasso, const Summary* summary, const Penalty* penalty, Runner* runner, Workspace* space
) noexcept nogil:
    """Returns the alpha from which no penalised term is kept. Test `space.failed` after."""
    cdef double ceiling = NAN
    lasso.summary = summary
    lasso.penalty = penalty
    lasso.problem = pose_unit(summary, penalty, space)
    if space.failed:
        return ceiling
    cdef Mark mark = space.top
    lasso.state = normal.begin(&lasso.problem, penalty, &ceiling, runner, space)
    if lasso.state == NULL:
        space.top = mark
        return start_qr(lasso, summary, space)
    lasso.method = Method.NORMAL_EQUATIONS
    lasso.end = space.top
    return ceiling


cdef void turn_to_qr(Lasso* lasso, Workspace* space) noexcept nogil:
    """It starts where the normal equations gave up, which for a tie is at a solution."""
    cdef const double* guess = normal.last_guess(lasso.state)
    start_qr(lasso, lasso.summary, space)
    if not space.failed and lasso.method == Method.QR_IN_DOUBLE:
        in_double.start_from(lasso.state, guess)


cdef bint powers_cost_digits(const Summary* summary, double rcond, Workspace* space) noexcept nogil:
    """Whether a surface's active terms, of this rcond, are far worse than its working terms."""
    cdef double condition = 1 / sqrt(rcond)
    if summary.basis.terms.kind != Kind.SURFACE or condition < SAFE_CONDITION:
        return False
    cdef PivotedQR qr = pivoted_terms(summary, space)
    return space.failed or not condition < condition_of(&qr, space)


cdef double misfit_of(const Summary* summary, const double* z, Workspace* space) noexcept nogil:
    cdef double* misfit = take_doubles(space, summary.factor.rows)
    if space.failed:
        return NAN
    find_misfit(summary, 0, z, misfit)
    return norm(misfit, summary.factor.rows)


cdef bint is_exact_fit(const Lasso* lasso, const Answer* answer, Workspace* space) noexcept nogil:
    """Dependent terms may have seemed to meet every row by way of their rounding."""
    if lasso.summary.head.rank != UNKNOWN_RANK:
        return True
    return gives_its_misfit(&lasso.problem, answer, 1, space)


cdef Solver advance_lasso(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil:
    """From the first alpha at which a method is not enough, the path goes on with the next."""
    cdef const Summary* summary = lasso.summary
    cdef double misfit
    cdef Solver solver
    if lasso.method == Method.NORMAL_EQUATIONS:
        solver = normal.advance(lasso.state, alpha, answer, space)
        if solver != Solver.NO_SOLVER or space.failed:
            return solver
        turn_to_qr(lasso, space)
    if space.failed:
        return Solver.NO_SOLVER
    if lasso.method == Method.QR_IN_DOUBLE:
        if not in_double.advance(lasso.state, alpha, answer, space):
            return Solver.NO_SOLVER
        if not powers_cost_digits(summary, answer.rcond, space):
            return Solver.LASSO_DOUBLE
        misfit = answer.misfit[0] / sizes_of(summary, 0).whole
        if not misfit > NO_MISFIT:
            meet_every_row(summary, answer.z, space)
            if is_exact_fit(lasso, answer, space):
                return Solver.LASSO_DOUBLE
            misfit = misfit_of(summary, answer.z.data, space) / sizes_of(summary, 0).whole
        if summary.factor.columns > GRADED_MOST:
            return Solver.NO_SOLVER
        summary = with_full_rank(summary, misfit, space)
        if summary != NULL:
            start_qr(lasso, summary, space)
    if space.failed or not extended.advance(lasso.state, alpha, answer, space):
        return Solver.NO_SOLVER
    if lasso.problem.summary != lasso.summary:
        answer.misfit[0] = misfit_of(lasso.summary, answer.z.data, space)
    return Solver.LASSO_LONG if answer.used_long_numbers else Solver.LASSO_DD
