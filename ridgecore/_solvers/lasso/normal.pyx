"""The lasso of a linear fit by normal equations, at a cost that follows the terms that it keeps.

Only a working set of terms is solved for. Fᵀr shows which others must join it, and in the end
proves the answer. Whatever that leaves in doubt, such as a tie, is declined.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memmove, memset

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Basis, Kind, Listed, Matrix
from ridgecore._numerics.blocks cimport pitch_for
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, dot, fill_with, norm, part, set_identity, solve_positive,
    triangular_rcond, vector,
)
from ridgecore._numerics.double_double cimport dd, to_double
from ridgecore._numerics.outer cimport add_outer
from ridgecore._numerics.runner cimport Task, run_tasks, slots_for
from ridgecore._numerics.workspace cimport (
    should_stop, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._solvers.problem cimport Constraints, Tier, is_moderate
from ridgecore._summary.record cimport Form, Summary, has_uneven_weights, tail

include "columns.pxi"
include "cholesky.pxi"
include "ranking.pxi"
include "working_set.pxi"
include "dual.pxi"


cdef enum:
    FEWEST_ADMITTED = 64  # In one round, since a pass over all columns costs as much as they do.
    MEMBERS_PER_ROW = 3  # The lasso keeps at most one.
    CACHED_MEMBERS = 512  # Beyond these, and beyond the rows, idle members slow every step.
    MOST_ROUGH_ROUNDS = 16  # Only exact ones are sure to make progress.
    MOST_ROUNDS = 200
    MOST_UNSETTLED = 4  # Descents on one path.
    FEW_STEPS = 24  # Of the exact method, which cost about as much as a descent.
    MOST_CLOSE_CALLS = 8

cdef double ROUGH = 0.1  # Of λ: the error of a descent that only chooses the next members,
cdef double NEAR = 3e-3  # and of one that guesses the support.
cdef double DUAL_SHARE = 1.5  # Terms kept for each row, from which the dual system is cheaper.
cdef double CLOSE_CALL = 1e-8  # Of λ. Takes in all that ties.pxi would call a tie.
cdef double LEAST_RCOND = 1e-11  # A step of refinement then gains five digits.
# Errors in the fit that are not worth a step of refinement, as shares of |d| and of |r|,
cdef double NEGLIGIBLE_IN_TARGET = 2e-15
cdef double NEGLIGIBLE_IN_RESIDUAL = 1e-13
cdef double MOST_ERROR = 1e-12  # and the share of |d| that may be left after one.


cdef struct Lasso:
    const Problem* problem
    double l1_ratio
    double alpha
    Columns columns
    WorkingSet working
    double* residual
    double error  # In the fit, by the active terms' own conditions.
    int unsettled  # The descents on this path that have run out of sweeps.
    bint may_use_dual
    bint uses_dual  # For the rest of the path, since smaller alphas keep more terms.
    # By term.
    double* unit_bound  # λ at an alpha of 1. Infinite for a term that is held at 0.
    double* unit_ridge
    double* moment
    double* gradient
    double* z
    char* is_member


cdef inline double bound_of(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return lasso.alpha * lasso.unit_bound[k] if lasso.unit_bound[k] < INFINITY else INFINITY


cdef inline double violation_of(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return pull_of(lasso.gradient[k], lasso.working.is_one_sided) - bound_of(lasso, k)


cdef inline bint is_void(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    """Neither the data nor the penalty see the term, as with a constant that is standardised."""
    return lasso.problem.tier[k] == Tier.LAST_RESORT and lasso.columns.length[k] == 0


cdef bint has_moderate_length(const Columns* columns, Py_ssize_t k) noexcept nogil:
    """Or is all zeros, and not so small that its squares are."""
    if columns.length[k]:
        return is_moderate(columns.length[k])
    return columns.first[k] == 0 and norm(column(columns.body, k), columns.body.rows) == 0


cdef bint weigh(Lasso* lasso, const Penalty* penalty) noexcept nogil:
    """The penalties in the units of z. Returns False if float64 has too little room for them."""
    cdef const Problem* problem = lasso.problem
    cdef double weight, scale
    cdef Py_ssize_t k
    for k in range(lasso.columns.body.columns):
        lasso.unit_bound[k] = INFINITY
        lasso.unit_ridge[k] = 0
        if not has_moderate_length(&lasso.columns, k):
            return False
        if problem.tier[k] == Tier.LAST_RESORT and not is_void(lasso, k):
            lasso.unit_bound[k] = 0
            lasso.may_use_dual = False
        if problem.tier[k] != Tier.PENALISED:
            continue
        scale = scale_of(problem.summary, k)
        weight = to_double(problem.weight[k]) * scale
        lasso.unit_bound[k] = weight * penalty.l1_ratio
        if k > 0 and penalty.factors != NULL:  # A weight holds only the root of its factor.
            lasso.unit_bound[k] *= sqrt(penalty.factors[k - 1])
        lasso.unit_ridge[k] = weight * weight * (1 - penalty.l1_ratio)
        if not (is_moderate(weight) and (is_moderate(lasso.unit_bound[k]) or not penalty.l1_ratio)):
            return False
    return True


include "rounds.pxi"


cdef bint fit_free_terms(Lasso* lasso) noexcept nogil:
    cdef WorkingSet* working = &lasso.working
    cdef Py_ssize_t k
    for k in range(lasso.columns.body.columns):
        if lasso.unit_bound[k] != 0 or working.is_one_sided:
            continue
        if working.count == working.capacity:
            return False
        add_member(lasso, k)
    complete_gram(lasso, 0)
    if lasso.columns.space.failed or not finish(working):
        return False
    find_gradient(lasso)
    return refine(lasso) and rcond_of(working) > LEAST_RCOND


cdef double rcond_of(const WorkingSet* working) noexcept nogil:
    return triangular_rcond(factor_of(working), working.space) if working.active_count else 1


cdef double find_ceiling(const Lasso* lasso) noexcept nogil:
    cdef double ceiling = 0, pull
    cdef Py_ssize_t k
    for k in range(lasso.columns.body.columns):
        if lasso.unit_bound[k]:
            pull = pull_of(lasso.gradient[k], lasso.working.is_one_sided)
            ceiling = max(ceiling, pull / lasso.unit_bound[k])
    return ceiling


cdef bint forbids_all_negatives(const Problem* problem) noexcept nogil:
    """And nothing else, with a penalty on just the terms that have this bound."""
    cdef const Constraints* constraints = problem.penalty.constraints
    cdef Py_ssize_t k
    for k in range(1, problem.summary.factor.columns):
        if constraints.lower[k] or constraints.upper[k] < INFINITY:
            return False
        if problem.tier[k] != Tier.PENALISED:
            return False
    return problem.tier[0] in (Tier.FREE, Tier.FORBIDDEN)


cdef bint applies(const Problem* problem) noexcept nogil:
    """Products of columns would lose the light rows under giant weights."""
    cdef const Summary* summary = problem.summary
    if summary.basis.terms.kind != Kind.LINEAR or not problem.has_moderate_terms:
        return False
    if problem.penalty.constraints and not forbids_all_negatives(problem):
        return False
    return summary.head.form != Form.STIFF and not has_uneven_weights(summary)


cdef Lasso* reserve(
    const Problem* problem, const Penalty* penalty, Runner* runner, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t height = problem.summary.factor.rows, size = problem.summary.factor.columns
    cdef Py_ssize_t capacity = min(size, MEMBERS_PER_ROW * height + FEWEST_ADMITTED)
    cdef Py_ssize_t most_active = capacity if penalty.l1_ratio < 1 else min(capacity, height)
    cdef Columns columns = take_columns(problem, runner, space)
    cdef Lasso* lasso = <Lasso*>take(space, 1, sizeof(Lasso))
    if space.failed:
        return NULL
    lasso[0] = Lasso(
        problem=problem,
        l1_ratio=penalty.l1_ratio,
        alpha=1,
        columns=columns,
        residual=take_doubles(space, height),
        error=0,
        unsettled=0,
        may_use_dual=penalty.l1_ratio < 1,
        uses_dual=False,
        unit_bound=take_doubles(space, size),
        unit_ridge=take_doubles(space, size),
        moment=take_doubles(space, size),
        gradient=take_doubles(space, size),
        z=take_doubles(space, size),
        is_member=<char*>take(space, size, 1),
        working=take_working_set(&columns, capacity, most_active, penalty.constraints != NULL),
    )
    if space.failed:
        return NULL
    memset(lasso.is_member, 0, size)
    return lasso


cdef void* begin(
    const Problem* problem, const Penalty* penalty, double* ceiling, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """The problem is ridge at an alpha of 1. Returns NULL if it declines."""
    cdef Lasso* lasso = reserve(problem, penalty, runner, space) if applies(problem) else NULL
    if lasso == NULL or not is_moderate(lasso.columns.target_length):
        return NULL
    multiply_all(&lasso.columns, lasso.columns.target, lasso.moment, finds_lengths=True)
    if space.failed or not (weigh(lasso, penalty) and fit_free_terms(lasso)):
        return NULL
    ceiling[0] = find_ceiling(lasso)
    return lasso


cdef void set_alpha(Lasso* lasso, double alpha) noexcept nogil:
    cdef WorkingSet* working = &lasso.working
    cdef Py_ssize_t m
    lasso.alpha = alpha
    for m in range(working.count):
        working.members[m].bound = bound_of(lasso, working.term[m])
        working.members[m].ridge = alpha * lasso.unit_ridge[working.term[m]]
    if lasso.l1_ratio < 1:  # The ridge is part of the factor.
        truncate_factor(working, 0)


cdef void spread_members(Lasso* lasso) noexcept nogil:
    """Give every term its z."""
    cdef const WorkingSet* working = &lasso.working
    cdef Py_ssize_t m
    clear(vector(lasso.z, lasso.columns.body.columns))
    for m in range(working.count):
        lasso.z[working.term[m]] = working.members[m].z


cdef double hat_trace(const Lasso* lasso) noexcept nogil:
    """That of (G + ridge)⁻¹G, without a free intercept's share."""
    cdef const WorkingSet* working = &lasso.working
    cdef Py_ssize_t count = working.active_count, place
    if lasso.l1_ratio == 1:
        return count
    for place in range(count):
        working.direction[place] = active_at(working, place).ridge
    return count - trace_of_inverse(
        factor_of(working), working.direction, working.scratch, working.space
    )


cdef bint solve_primal(Lasso* lasso, Answer* answer) noexcept nogil:
    if not (solve_by_rounds(lasso) and refine(lasso)):
        return False
    spread_members(lasso)
    if not close_calls_are_harmless(lasso):
        return False
    answer.rcond = rcond_of(&lasso.working)
    answer.trace = hat_trace(lasso)
    return answer.rcond > LEAST_RCOND


cdef bint solve_dual(Lasso* lasso, Answer* answer) noexcept nogil:
    cdef Dual dual = Dual(
        columns=&lasso.columns,
        alpha=lasso.alpha,
        is_one_sided=lasso.working.is_one_sided,
        unit_bound=lasso.unit_bound,
        unit_ridge=lasso.unit_ridge,
        residual=lasso.residual,
        gradient=lasso.gradient,
        z=lasso.z,
    )
    return minimise_dual(&dual, answer) and answer.rcond > LEAST_RCOND


cdef void write_answer(const Lasso* lasso, Answer* answer) noexcept nogil:
    """The working constant follows from the first row of Rz = Qᵀy - r."""
    cdef const Summary* summary = lasso.problem.summary
    cdef double* z = answer.z.data
    cdef double rest = summary.rotated.data[0] - lasso.residual[0]
    cdef Py_ssize_t size = answer.z.rows, k
    memcpy(z, lasso.z, 8 * size)
    for k in range(size):
        answer.undetermined[k] = is_void(lasso, k)
        if k and z[k]:
            rest -= column(summary.factor, k)[0] * z[k]
    z[0] = rest / summary.factor.data[0] + tail(summary, 0).shift
    answer.misfit[0] = norm(lasso.residual, height_of(&lasso.columns))
    if lasso.problem.tier[0] == Tier.FREE:
        answer.trace += 1
        answer.has_only_z = True
        return
    for k in range(size):  # The constant must be exactly 0 if it is not kept.
        answer.c[k] = dd(lasso.z[k] * scale_of(summary, k))


cdef Solver advance(void* state, double alpha, Answer* answer, Workspace* space) noexcept nogil:
    """Solve for the next alpha, starting from the last solution."""
    cdef Lasso* lasso = <Lasso*>state
    cdef Solver solver = Solver.NO_SOLVER
    if not (is_moderate(alpha) or (alpha == 0 and lasso.working.is_one_sided)):
        return solver
    set_alpha(lasso, alpha)
    if not lasso.uses_dual and solve_primal(lasso, answer):
        solver = Solver.LASSO_NORMAL
    elif lasso.uses_dual and solve_dual(lasso, answer):
        solver = Solver.LASSO_DUAL
    if solver == Solver.NO_SOLVER or space.failed:
        return Solver.NO_SOLVER
    write_answer(lasso, answer)
    return solver


cdef const double* last_guess(void* state) noexcept nogil:
    """The user's coefficients where `advance` gave up. The state serves nothing after this."""
    cdef Lasso* lasso = <Lasso*>state
    cdef Py_ssize_t k
    spread_members(lasso)
    for k in range(lasso.columns.body.columns):
        lasso.z[k] *= scale_of(lasso.problem.summary, k)
    return lasso.z
