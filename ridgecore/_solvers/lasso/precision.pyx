"""The choice of method for the lasso: normal equations, QR in float64, or extra precision.

From the first alpha at which a method is not enough, the path goes on with the next.
"""

from libc.math cimport NAN, fabs, sqrt
from libc.string cimport memchr, memset

from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.dense cimport add_scaled, column, norm
from ridgecore._numerics.double_double cimport DoubleDouble, dd, over, times, to_double
from ridgecore._numerics.workspace cimport take, take_doubles, take_matrix
from ridgecore._solvers.choice cimport needs_extra_precision, solve_ridge
from ridgecore._solvers.drift cimport meet_every_row
from ridgecore._solvers.lasso cimport extended, in_double, normal
from ridgecore._solvers.penalty cimport pose_unit
from ridgecore._solvers.problem cimport GRADED_LIMIT, GRADED_MOST, Tier
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._solvers.truncation cimport truncate_to_rank, with_full_rank
from ridgecore._solvers.verification cimport find_misfit, gives_its_misfit, jittered
from ridgecore._summary.rank cimport PivotedQR, condition_of, pivoted_qr, pivoted_terms
from ridgecore._summary.record cimport UNKNOWN_RANK


cdef double SAFE_CONDITION = 1e5  # Of the active columns, up to which float64 keeps the promise.
cdef double NO_MISFIT = 1e-12  # Of y. More digits could only improve the fit by this much.
cdef double HARMLESS_CANCELLATION = 30  # The working terms' sizes over y's, times their condition.
cdef double SAME_TERMS = 1e-6  # Of those sizes: what a change in the last digits of R may move.
# Faint rows let rounding fit 1e-11 of y, over the misfit that they are sized for, of a residual.
# The root of rss may be off by 1e-14 of y or 1e-10 of itself, and so needs these.
cdef double MISFIT_MARGIN = 1e3
cdef double AMPLE_MISFIT = 0.1
# Of the squared size of the working terms. Faint rows add up to 1e-20 of that to the objective.
cdef double FAINT_PENALTY = 1e-16


cdef double start(
    Lasso* lasso, Method method, const Summary* summary, Workspace* space
) noexcept nogil:
    """Any method but the normal equations. Returns the ceiling."""
    cdef double ceiling = NAN
    lasso.method = method
    lasso.problem.summary = summary
    if space.failed:
        return ceiling
    if method == Method.IN_DOUBLE:
        lasso.state = in_double.begin(&lasso.problem, lasso.penalty, &ceiling, space)
    else:
        lasso.state = extended.begin(&lasso.problem, lasso.penalty, &ceiling, space)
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
    lasso.may_truncate = summary.factor.columns <= GRADED_LIMIT
    lasso.undetermined = NULL
    lasso.jittered_state = NULL
    if space.failed or needs_extra_precision(summary):
        return start(lasso, Method.EXTENDED, summary, space)
    cdef Mark mark = space.top
    lasso.state = normal.begin(&lasso.problem, penalty, &ceiling, runner, space)
    if lasso.state == NULL:
        space.top = mark
        return start(lasso, Method.IN_DOUBLE, summary, space)
    lasso.method = Method.NORMAL_EQUATIONS
    lasso.end = space.top
    return ceiling


cdef Solver by_normal_equations(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil:
    """QR starts where they give up, which for a tie is at a solution."""
    cdef Solver solver = normal.advance(lasso.state, alpha, answer, space)
    if solver != Solver.NO_SOLVER or space.failed:
        return solver
    cdef const double* guess = normal.last_guess(lasso.state)
    start(lasso, Method.IN_DOUBLE, lasso.summary, space)
    if not space.failed:
        in_double.start_from(lasso.state, guess)
    return advance_lasso(lasso, alpha, answer, space)


cdef double working_condition(const Summary* summary, Workspace* space) noexcept nogil:
    cdef PivotedQR qr = pivoted_terms(summary, space)
    return NAN if space.failed else condition_of(&qr, space)


cdef bint powers_cost_digits(const Summary* summary, double rcond, Workspace* space) noexcept nogil:
    """Whether a surface's active terms, of this rcond, are far worse than its working terms."""
    cdef double condition = 1 / sqrt(rcond)
    if summary.basis.terms.kind != Kind.SURFACE or condition < SAFE_CONDITION:
        return False
    return not condition < working_condition(summary, space)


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


cdef bint has_free_terms(const Problem* problem) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(problem.summary.factor.columns):
        if problem.tier[k] == Tier.LAST_RESORT:
            return True
    return False


cdef void find_undetermined(Lasso* lasso, const Answer* answer, Workspace* space) noexcept nogil:
    """Extra precision takes the rounding of R for data, and so sees no dependence in a surface.

    Terms without a penalty are as open under ridge, which has a rule for rounding. This uses the
    answer's memory.
    """
    cdef Problem problem = lasso.problem
    cdef Answer ridge = answer[0]
    if lasso.undetermined or not has_free_terms(&problem):
        return
    ridge.undetermined = lasso.undetermined = <char*>take(space, answer.z.rows, 1)
    if not space.failed:
        memset(ridge.undetermined, False, answer.z.rows)
        solve_ridge(&problem, &ridge, space)


cdef Solver turn_to_truncated(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil:
    cdef PivotedQR qr = pivoted_qr(lasso.summary, lasso.summary.rotated, space)
    lasso.problem.summary = lasso.summary
    if not space.failed:
        start(lasso, Method.TRUNCATED, truncate_to_rank(&lasso.problem, &qr, space).summary, space)
    return advance_lasso(lasso, alpha, answer, space)


cdef Solver in_float64(Lasso* lasso, double alpha, Answer* answer, Workspace* space) noexcept nogil:
    cdef const Summary* summary = lasso.summary
    cdef bint is_solved = in_double.advance(lasso.state, alpha, answer, space)
    cdef double whole = sizes_of(summary, 0).whole, misfit = 1
    if space.failed or not (is_solved or summary.basis.terms.kind == Kind.SURFACE):
        return Solver.NO_SOLVER
    if is_solved and not powers_cost_digits(summary, in_double.last_rcond(lasso.state), space):
        return Solver.LASSO_DOUBLE
    if is_solved:
        misfit = answer.misfit[0] / whole
    if not misfit > NO_MISFIT and lasso.may_truncate:
        find_undetermined(lasso, answer, space)
        return turn_to_truncated(lasso, alpha, answer, space)
    if not misfit > NO_MISFIT:
        meet_every_row(summary, answer.z, space)
        if is_exact_fit(lasso, answer, space):
            return Solver.LASSO_DOUBLE
        misfit = misfit_of(summary, answer.z.data, space) / whole
    if summary.factor.columns > GRADED_MOST:
        return Solver.NO_SOLVER
    find_undetermined(lasso, answer, space)
    misfit = max(misfit, min(MISFIT_MARGIN * misfit, AMPLE_MISFIT))
    start(lasso, Method.FAINT_ROWS, with_full_rank(summary, misfit, space), space)
    return advance_lasso(lasso, alpha, answer, space)


cdef Solver in_extra_precision(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t k
    if not extended.advance(lasso.state, alpha, answer, space):
        return Solver.NO_SOLVER
    if lasso.method != Method.EXTENDED:
        answer.misfit[0] = misfit_of(lasso.summary, answer.z.data, space)
    if lasso.undetermined:
        for k in range(answer.z.rows):
            answer.undetermined[k] |= lasso.undetermined[k]
    return Solver.LASSO_LONG if answer.used_long_numbers else Solver.LASSO_DD


cdef double size_of_terms(const Summary* summary, const double* z) noexcept nogil:
    cdef double size = 0
    cdef Py_ssize_t k
    for k in range(1, summary.factor.columns):
        size += fabs(z[k]) * norm(column(summary.factor, k), summary.factor.rows)
    return size


cdef double penalty_of(const Lasso* lasso, const Answer* answer, double unit) noexcept nogil:
    """At an alpha of 1, over the square of a unit of y."""
    cdef const Penalty* penalty = lasso.penalty
    cdef double total = 0, size, root
    cdef Py_ssize_t k
    for k in range(answer.z.rows):
        if lasso.problem.tier[k] == Tier.PENALISED:
            size = fabs(to_double(over(times(lasso.problem.weight[k], answer.c[k]), dd(unit))))
            root = sqrt(penalty.factors[k - 1]) if k and penalty.factors else 1
            total += size * (penalty.l1_ratio * root / unit + (1 - penalty.l1_ratio) * size)
    return total


cdef Solver on_faint_rows(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil:
    """They are a ridge on z, which has a say among dependent terms if the penalty is as faint."""
    cdef Solver solver = in_extra_precision(lasso, alpha, answer, space)
    cdef double terms
    if space.failed or not lasso.may_truncate:
        return solver
    if solver != Solver.NO_SOLVER:
        terms = size_of_terms(lasso.summary, answer.z.data)
        if terms == 0 or alpha * penalty_of(lasso, answer, terms) > FAINT_PENALTY:
            return solver
    return turn_to_truncated(lasso, alpha, answer, space)


cdef bint rests_on_rounding(
    Lasso* lasso, double alpha, const Answer* answer, Workspace* space
) noexcept nogil:
    """Terms that fit R's rounding cancel, and come out otherwise for other last digits of R."""
    cdef const Summary* summary = lasso.summary
    cdef Py_ssize_t size = answer.z.rows
    cdef double terms = size_of_terms(summary, answer.z.data), ceiling
    cdef double harmless = HARMLESS_CANCELLATION * working_condition(summary, space)
    if terms <= harmless * sizes_of(summary, 0).whole:
        return False
    if memchr(answer.undetermined, True, size):  # Another solution may cancel less.
        return True
    if lasso.jittered_state == NULL:
        lasso.jittered = jittered(&lasso.problem, space)
        if space.failed:
            return True
        lasso.jittered_state = extended.begin(&lasso.jittered, lasso.penalty, &ceiling, space)
        lasso.end = space.top
    cdef Answer other = answer[0]
    other.z = take_matrix(space, size, 1)
    other.c = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    other.misfit = take_doubles(space, 1)
    other.undetermined = <char*>take(space, size, 1)
    if space.failed or not extended.advance(lasso.jittered_state, alpha, &other, space):
        return True
    add_scaled(other.z.data, -1, answer.z.data, size)
    return not size_of_terms(summary, other.z.data) <= SAME_TERMS * terms


cdef Solver on_truncated(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil:
    """Unlike faint rows, this leaves the choice among dependent terms to the penalty alone."""
    cdef Solver solver = in_extra_precision(lasso, alpha, answer, space)
    if solver != Solver.NO_SOLVER and not rests_on_rounding(lasso, alpha, answer, space):
        return solver
    lasso.may_truncate = False
    start(lasso, Method.IN_DOUBLE, lasso.summary, space)
    return advance_lasso(lasso, alpha, answer, space)


cdef Solver advance_lasso(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil:
    if space.failed:
        return Solver.NO_SOLVER
    if lasso.method == Method.NORMAL_EQUATIONS:
        return by_normal_equations(lasso, alpha, answer, space)
    if lasso.method == Method.IN_DOUBLE:
        return in_float64(lasso, alpha, answer, space)
    if lasso.method == Method.FAINT_ROWS:
        return on_faint_rows(lasso, alpha, answer, space)
    if lasso.method == Method.TRUNCATED:
        return on_truncated(lasso, alpha, answer, space)
    return in_extra_precision(lasso, alpha, answer, space)
