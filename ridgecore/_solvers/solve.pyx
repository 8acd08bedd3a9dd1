"""From a summary and a penalty to coefficients: pick the solver and write its answer down."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, isfinite

from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.dense cimport clear, column, part
from ridgecore._numerics.double_double cimport (
    DoubleDouble, absolute, add_roughly, dd, minus, over, times, to_double,
)
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._solvers.dual cimport solve_dual
from ridgecore._solvers.extended cimport graded_dd, graded_long
from ridgecore._solvers.lasso cimport extended, in_double
from ridgecore._solvers.normal cimport solve_normal
from ridgecore._solvers.penalty cimport pose, pose_unit
from ridgecore._solvers.pivoted cimport solve_pivoted
from ridgecore._solvers.plain cimport solve_plainly
from ridgecore._solvers.problem cimport GRADED_LIMIT, Answer, Problem, Tier
from ridgecore._solvers.solution cimport (
    Sizes, Solution, Solver, hypot, reach_of, sizes_of, solution_width,
)
from ridgecore._solvers.status cimport Status
from ridgecore._summary.record cimport UNKNOWN_RANK, Form, has_rows, tail


cdef double NEGLIGIBLE_LOSS = 1e-10  # Of the fit, to coefficients that underflow.


cdef Py_ssize_t known_rank(const Problem* problem) noexcept nogil:
    """The rank of the terms in the model, as far as the summary tells."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t rank = summary.head.rank, k
    if problem.tier[0] != Tier.FORBIDDEN or rank == UNKNOWN_RANK:
        return rank
    if rank == summary.factor.columns:
        return rank - 1
    # A polynomial whose nodes are all the distinct x. Without a constant, x = 0 says nothing.
    for k in range(rank):
        if summary.basis.node[k] == -summary.basis.origin[0]:
            return rank - 1
    return rank


cdef inline bint needs_extra_precision(const Summary* summary) noexcept nogil:
    cdef const Terms* terms = summary.basis.terms
    return terms.kind == Kind.POLYNOMIAL or (
        terms.degree > 1 and summary.head.rank == terms.size <= GRADED_LIMIT
    )


cdef bint prepare_answer(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """The answer needs its z; the rest is taken here."""
    cdef Py_ssize_t size = answer.z.rows, k
    answer.c = <DoubleDouble*>take(space, size * answer.z.columns, sizeof(DoubleDouble))
    answer.misfit = take_doubles(space, answer.z.columns)
    answer.undetermined = <char*>take(space, size, 1)
    if space.failed:
        return False
    answer.rank, answer.trace = known_rank(problem), NAN
    for k in range(size):
        answer.undetermined[k] = False
    return True


cdef bint solve_in_extra_precision(
    const Problem* problem, Answer* answer, Workspace* space
) noexcept nogil:
    """Try the quickest way first. Only polynomials have long numbers."""
    cdef Matrix r = problem.summary.factor
    cdef bint dual = r.rows < r.columns
    return (
        graded_dd.solve_graded(problem, NULL, dual, answer, space)
        or graded_dd.solve_graded(problem, NULL, not dual, answer, space)
        or problem.summary.basis.terms.kind == Kind.POLYNOMIAL and (
            dual and graded_long.solve_graded(problem, NULL, True, answer, space)
            or graded_long.solve_graded(problem, NULL, False, answer, space)
        )
    )


cdef bint answer_problem(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Returns False if no solver reaches the promised accuracy, or memory runs out."""
    cdef const Summary* summary = problem.summary
    cdef const Terms* terms = summary.basis.terms
    cdef Py_ssize_t k
    if not prepare_answer(problem, answer, space):
        return False
    cdef Mark mark = space.top
    cdef bint solved
    if summary.head.form == Form.CENTRED_ROWS:
        solved = solve_dual(problem, answer, space)
    else:
        solved = solve_normal(problem, answer, space)
    space.top = mark
    if not (solved or space.failed) and needs_extra_precision(summary):
        solved = solve_in_extra_precision(problem, answer, space)
    if not (solved or space.failed) and terms.kind != Kind.POLYNOMIAL:
        solved = True
        solve_pivoted(problem, answer, space)
    space.top = mark
    if problem.tier[0] == Tier.FORBIDDEN:
        for k in range(answer.z.columns):
            answer.c[k * terms.size] = dd(0)
    return solved and not space.failed


cdef void measure_reach(const Summary* summary, DoubleDouble* reach) noexcept nogil:
    """About the largest value that each of the user's terms takes on the data."""
    cdef const Terms* terms = summary.basis.terms
    cdef Py_ssize_t k
    reach[0] = dd(1)
    for k in range(1, terms.size):
        reach[k] = dd(reach_of(summary, terms.variable[k]))
        reach[k] = add_roughly(dd(0), reach[terms.parent[k]], reach[k])


cdef double write_coefficients(
    const DoubleDouble* c, const DoubleDouble* reach, Py_ssize_t size, double rms, double* out
) noexcept nogil:
    """Returns the evaluation error."""
    cdef DoubleDouble growth = dd(0), lost = growth
    cdef Py_ssize_t k
    cdef bint finite = True
    for k in range(size):
        out[k] = to_double(c[k]) + 0.0  # No negative zeros.
        finite &= isfinite(out[k]) != 0
        growth = add_roughly(growth, absolute(c[k]), reach[k])
        if fabs(out[k]) < 1e-300:
            lost = add_roughly(lost, absolute(minus(c[k], dd(out[k]))), reach[k])
    if not finite or (lost.high != 0 and to_double(over(lost, dd(rms))) > NEGLIGIBLE_LOSS):
        return INFINITY
    return min(DBL_EPSILON * to_double(growth) / rms, 1e300) if rms > 0 else 0


cdef void write_verdicts(
    const Problem* problem, const Answer* answer, double* records, Workspace* space
) noexcept nogil:
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t size = answer.z.rows, j
    cdef DoubleDouble* reach = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    cdef Status status = Status.OK
    cdef Sizes sizes
    if space.failed:
        return
    measure_reach(summary, reach)
    for j in range(size):
        if answer.undetermined[j]:
            status = Status.RANK_DEFICIENT
    for j in range(answer.z.columns):
        sizes = sizes_of(summary, j)
        (<Solution*>(records + j * answer.z.stride))[0] = Solution(
            status,
            Solver.NORMAL,
            answer.rank,
            answer.rcond,
            hypot(tail(summary, j).residual, answer.misfit[j]),
            sizes.whole if problem.tier[0] == Tier.FORBIDDEN else sizes.centred,
            write_coefficients(
                answer.c + j * size, reach, size, sizes.rms, column(answer.z, j) + size
            ),
            answer.trace,
        )


cdef void write_failure(double* record, Py_ssize_t width, Status status) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(width):
        record[k] = NAN
    (<Solution*>record)[0] = Solution(status, Solver.NO_SOLVER, 0, NAN, NAN, NAN, 0, NAN)


cdef void solve(
    const Summary* summary, const Penalty* penalty, double* records, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """Write a solution record for each target."""
    cdef Mark mark = space.top
    cdef const Terms* terms = summary.basis.terms
    cdef Py_ssize_t width = solution_width(terms), targets = summary.rotated.columns, j
    cdef Status status = Status.EMPTY if summary.head.form == Form.NO_ROWS else Status.HAS_NAN
    cdef Summary single = summary[0]
    cdef Problem problem
    cdef Answer answer
    if not has_rows(summary):
        for j in range(targets):
            write_failure(records + j * width, width, status)
    elif penalty.l1_ratio > 0 and penalty.alpha > 0:
        for j in range(targets):
            single.rotated = part(summary.rotated, 0, summary.rotated.rows, j, 1)
            solve_path(&single, penalty, &penalty.alpha, 1, records + j * width, space)
    elif not solve_plainly(summary, penalty, Matrix(records, width, targets, width), runner, space):
        space.top = mark
        problem = pose(summary, penalty, space)
        answer.z = Matrix(records + width - 2 * terms.size, terms.size, targets, width)
        if not space.failed and answer_problem(&problem, &answer, space):
            write_verdicts(&problem, &answer, records, space)
        else:
            for j in range(targets):
                write_failure(records + j * width, width, Status.UNFINISHED)
    space.top = mark


cdef double solve_path(
    const Summary* summary, const Penalty* penalty, const double* alphas, Py_ssize_t count,
    double* records, Workspace* space,
) noexcept nogil:
    """Write a record of one target for each alpha, from the last to the first.

    Each lasso starts from the solution before, so ascending alphas are the quickest. Returns
    the alpha from which the lasso keeps no penalised term.
    """
    cdef Mark mark = space.top, ready
    cdef Py_ssize_t size = summary.factor.columns, width = solution_width(summary.basis.terms), j
    cdef bint precise = needs_extra_precision(summary)
    cdef Penalty each = penalty[0]
    cdef Problem problem
    cdef Answer answer
    cdef double ceiling = NAN
    cdef void* lasso = NULL
    if penalty.l1_ratio > 0 and has_rows(summary):
        problem = pose_unit(summary, penalty, space)
        if not space.failed:
            lasso = (extended.begin if precise else in_double.begin)(
                &problem, penalty, &ceiling, space
            )
    ready = space.top
    for j in range(count - 1, -1, -1):
        each.alpha, space.top = alphas[j], ready
        answer.z = Matrix(records + (j + 1) * width - 2 * size, size, 1, width)
        if space.failed:
            break
        if lasso == NULL or alphas[j] == 0:
            solve(summary, &each, records + j * width, NULL, space)
        elif prepare_answer(&problem, &answer, space) and (
            extended.advance if precise else in_double.advance
        )(lasso, alphas[j], &answer, space):
            write_verdicts(&problem, &answer, records + j * width, space)
        else:
            write_failure(records + j * width, width, Status.UNFINISHED)
    space.top = mark
    return ceiling


cdef double unexplained_share(
    const Problem* problem, const Answer* answer, Py_ssize_t j
) noexcept nogil:
    """A diagonal entry of I - hat, from the answer for that unit vector.

    The objective gives it without cancellation, unless a heavy penalty magnifies the rounding of
    a coefficient.
    """
    cdef Py_ssize_t size = answer.z.rows, k
    cdef double objective = answer.misfit[j] * answer.misfit[j], share = 1, parts = 1, value
    for k in range(size):
        if problem.tier[k] == Tier.PENALISED:
            value = to_double(times(problem.weight[k], answer.c[j * size + k]))
            objective += value * value
        value = column(problem.summary.factor, k)[j] * column(answer.z, j)[k]
        share, parts = share - value, parts + fabs(value)
    return objective if objective <= share + 1e-12 * parts else max(share, 0.0)


cdef double find_response(
    const Summary* summary, const Penalty* penalty, Matrix z, Matrix c, Workspace* space
) noexcept nogil:
    """A ridge fit is linear in Qᵀy: find z and c for each unit vector, and return the dof.

    Coefficients that the data do not determine are NaN.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t height = summary.factor.rows, size = summary.factor.columns, j, k
    cdef Summary probe = summary[0]
    cdef Answer answer
    cdef double dof = summary.head.count - height
    probe.rotated, probe.rotated_low = take_matrix(space, summary.rotated.stride, height), NULL
    cdef Problem problem = pose(&probe, penalty, space)
    if space.failed:
        return NAN
    clear(probe.rotated)
    probe.rotated.rows = height
    for j in range(height):
        column(probe.rotated, j)[j], tail(&probe, j).residual = 1, INFINITY
    answer.z = Matrix(z.data, size, height, z.stride)
    if not answer_problem(&problem, &answer, space):
        dof = NAN
    for j in range(0 if space.failed else height):
        dof += unexplained_share(&problem, &answer, j)
        for k in range(size):
            column(c, j)[k] = NAN if answer.undetermined[k] else to_double(answer.c[j * size + k])
    space.top = mark
    return dof if penalty.alpha > 0 else summary.head.count - answer.rank
