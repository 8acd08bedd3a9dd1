"""From a summary and a penalty to coefficients: pose the problem, solve it, write the answer."""

from libc.math cimport INFINITY, NAN, fabs

from ridgecore._kernels.types cimport Terms
from ridgecore._numerics.dense cimport column, fill_with, norm, part, set_identity
from ridgecore._numerics.double_double cimport dd, times, to_double
from ridgecore._numerics.workspace cimport Mark, should_stop_if_large, take_matrix
from ridgecore._solvers.choice cimport prepare_answer, solve_ridge
from ridgecore._solvers.constrained.precision cimport answer_probe, suits_lasso, write_constrained
from ridgecore._solvers.drift cimport limit_drift
from ridgecore._solvers.lasso.precision cimport Lasso, advance_lasso, begin_lasso
from ridgecore._solvers.light_rows cimport refuse_lost_rows
from ridgecore._solvers.penalty cimport pose, weigh_terms
from ridgecore._solvers.problem cimport Answer, Intercept, Problem, Tier
from ridgecore._solvers.reconcile cimport reconcile
from ridgecore._solvers.solution cimport Solution, Solver, solution_width
from ridgecore._solvers.status cimport Status
from ridgecore._solvers.writer cimport find_coefficients, write_failures, write_solutions
from ridgecore._summary.rank cimport is_blurred
from ridgecore._summary.record cimport Form, has_rows


cdef inline Matrix z_in_records(const Summary* summary, double* records) noexcept nogil:
    cdef const Terms* terms = summary.basis.terms
    return Matrix(
        data=records + sizeof(Solution) // 8,
        rows=terms.size,
        columns=summary.rotated.columns,
        stride=solution_width(terms),
    )


cdef inline Solver answer_ridge(
    Problem* problem, Matrix z, Answer* answer, Workspace* space
) noexcept nogil:
    """Returns NO_SOLVER if none reaches the promised accuracy, or the workspace fails."""
    cdef Py_ssize_t j
    if not prepare_answer(problem, z, answer, space):
        return Solver.NO_SOLVER
    if problem.penalty.constraints:
        return answer_probe(problem, answer, space)
    cdef Solver solver = solve_ridge(problem, answer, space)
    if solver != Solver.NO_SOLVER:
        limit_drift(problem, answer, space)
    if problem.penalty.intercept == Intercept.NO_INTERCEPT:
        for j in range(z.columns):
            answer.c[j * z.rows] = dd(0)
    return Solver.NO_SOLVER if space.failed else solver


cdef inline bint can_move_the_fit(const Problem* problem, Py_ssize_t term) noexcept nogil:
    """A term that the rows or a free intercept leave nothing to do is 0 without any bound."""
    cdef Matrix r = problem.summary.factor
    cdef bint is_centred = problem.penalty.intercept == Intercept.FREE_INTERCEPT
    return norm(column(r, term) + is_centred, r.rows - is_centred) > 0


cdef void write_non_negative(Problem problem, double* records, Workspace* space) noexcept nogil:
    """As a lasso whose λ is 0."""
    cdef Mark mark = space.top
    cdef Summary single = problem.summary[0]
    cdef Py_ssize_t size = single.factor.columns, j, k
    cdef const double* lower = problem.penalty.constraints.lower
    cdef double* record
    cdef bint is_at_bound
    cdef Lasso lasso
    problem.penalty.l1_ratio = 0 if problem.penalty.alpha else 1
    for j in range(problem.summary.rotated.columns):
        single.rotated = part(problem.summary.rotated, 0, single.rotated.rows, j, 1)
        record = records + j * solution_width(single.basis.terms)
        begin_lasso(&lasso, &single, &problem.penalty, problem.runner, space)
        write_lasso(&single, &lasso, problem.penalty.alpha, record, space)
        if space.failed:
            return
        for k in range(size):
            is_at_bound = z_in_records(&single, record).data[size + k] == lower[k]
            if is_at_bound and can_move_the_fit(&problem, k):
                (<Solution*>record).trace = NAN
        space.top = mark


cdef inline void write_ridge(Problem problem, double* records, Workspace* space) noexcept nogil:
    cdef Mark mark = space.top
    cdef Matrix z = z_in_records(problem.summary, records)
    cdef Answer answer
    cdef Py_ssize_t j
    if suits_lasso(problem.summary, &problem.penalty):
        write_non_negative(problem, records, space)
        return
    if problem.penalty.constraints:
        if prepare_answer(&problem, z, &answer, space):
            write_constrained(&problem, &answer, records, space)
        space.top = mark
        return
    cdef Solver solver = answer_ridge(&problem, z, &answer, space)
    if solver == Solver.NO_SOLVER:
        write_failures(problem.summary, Status.UNFINISHED, records)
    elif not reconcile(&problem, solver, &answer, space):
        write_failures(problem.summary, Status.UNFINISHED, records)
        for j in range(z.columns):  # A penalised fit learns its rank from the one without.
            (<Solution*>(records + j * z.stride)).rank = answer.rank
    else:
        write_solutions(&problem, &answer, solver, records, space)
        refuse_lost_rows(&problem, &answer, records, space)
    space.top = mark


cdef void solve_each_lasso(
    const Summary* summary, const Penalty* penalty, double* records, Runner* runner,
    Workspace* space,
) noexcept nogil:
    cdef Py_ssize_t width = solution_width(summary.basis.terms), j
    cdef Summary single = summary[0]
    for j in range(summary.rotated.columns):
        if space.failed:
            return
        single.rotated = part(summary.rotated, 0, summary.rotated.rows, j, 1)
        solve_path(&single, penalty, &penalty.alpha, 1, records + j * width, runner, space)


cdef inline Status status_without_rows(Form form) noexcept nogil:
    if form == Form.OVERFLOWED:
        return Status.OUT_OF_RANGE
    return Status.HAS_NAN if form == Form.SPOILED else Status.EMPTY


cdef void solve(
    const Summary* summary, const Penalty* penalty, double* records, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """Write a solution record for each target."""
    if not has_rows(summary):
        write_failures(summary, status_without_rows(summary.head.form), records)
    elif is_blurred(summary, penalty.standardize and penalty.alpha > 0, space):
        write_failures(summary, Status.UNFINISHED, records)
    elif penalty.l1_ratio > 0 and penalty.alpha > 0:
        solve_each_lasso(summary, penalty, records, runner, space)
    else:
        write_ridge(pose(summary, penalty, runner), records, space)


cdef void write_lasso(
    const Summary* summary, Lasso* lasso, double alpha, double* record, Workspace* space
) noexcept nogil:
    cdef Answer answer
    cdef Problem problem = pose(summary, lasso.penalty, NULL)
    if not prepare_answer(&problem, z_in_records(summary, record), &answer, space):
        return
    cdef Solver solver = advance_lasso(lasso, alpha, &answer, space)
    if solver == Solver.NO_SOLVER:
        write_failures(summary, Status.UNFINISHED, record)
        return
    limit_drift(&problem, &answer, space)
    write_solutions(&problem, &answer, solver, record, space)


cdef double solve_path(
    const Summary* summary, const Penalty* penalty, const double* alphas, Py_ssize_t count,
    double* records, Runner* runner, Workspace* space,
) noexcept nogil:
    """Write a record of one target for each alpha, from the last to the first.

    Each lasso starts from the solution before, so ascending alphas are the quickest. Returns
    the alpha from which the lasso keeps no penalised term. A ridge's z serves new rows only.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t width = solution_width(summary.basis.terms), j
    cdef Problem ridge
    cdef Lasso lasso
    cdef bint is_lasso = penalty.l1_ratio > 0 and has_rows(summary)
    cdef double ceiling = begin_lasso(&lasso, summary, penalty, runner, space) if is_lasso else NAN
    for j in range(count - 1, -1, -1):
        if space.failed:
            break
        if not has_rows(summary):
            solve(summary, penalty, records + j * width, NULL, space)
        elif is_lasso and alphas[j] > 0:
            write_lasso(summary, &lasso, alphas[j], records + j * width, space)
            space.top = lasso.end
        else:
            ridge = pose(summary, penalty, NULL)
            ridge.penalty.alpha = alphas[j]
            ridge.farthest_move = INFINITY
            write_ridge(ridge, records + j * width, space)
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
        share -= value
        parts += fabs(value)
    return objective if objective <= share + 1e-12 * parts else max(share, 0.0)


cdef double read_response(
    const Problem* problem, const Answer* answer, Matrix c, Workspace* space
) noexcept nogil:
    """Write c, and return the dof."""
    cdef Py_ssize_t size = answer.z.rows, height = answer.z.columns, j, k
    cdef double count = problem.summary.head.count, dof = count - height
    for j in range(height):
        if should_stop_if_large(space, size):
            return NAN
        dof += unexplained_share(problem, answer, j)
        for k in range(size):
            column(c, j)[k] = NAN if answer.undetermined[k] else to_double(answer.c[j * size + k])
    return dof if problem.penalty.alpha > 0 else count - answer.rank


cdef double find_response(
    const Summary* summary, const Penalty* penalty, Matrix z, Matrix c, Workspace* space
) noexcept nogil:
    """A ridge fit is linear in Qᵀy: find z and c for each unit vector, and return the dof.

    Coefficients that the data do not determine are NaN, and so is all if no solver is accurate.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t height = summary.factor.rows, size = summary.factor.columns
    cdef Summary probe = summary[0]
    probe.rotated = take_matrix(space, summary.rotated.stride, height)
    probe.rotated_low = NULL
    cdef Problem problem = pose(&probe, penalty, NULL)
    problem.is_probe = True
    if not weigh_terms(&problem, space):
        return NAN
    set_identity(probe.rotated)  # This clears the tails too.
    probe.rotated.rows = height
    cdef Answer answer
    cdef double dof = NAN
    cdef Solver solver = answer_ridge(&problem, part(z, 0, size, 0, height), &answer, space)
    if solver != Solver.NO_SOLVER and find_coefficients(&problem, &answer, space):
        dof = read_response(&problem, &answer, c, space)
    else:
        fill_with(z, NAN)
        fill_with(c, NAN)
    space.top = mark
    return dof
