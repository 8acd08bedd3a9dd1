# The lasso and the elastic net by an active set, for whichever `Real` the including file defines.
# That file also sets
#     GRADED       whether rows of very different size must each keep their own digits
#     MOST_PASSES  of Gram-Schmidt over one column

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.string cimport memset

from ridgecore._kernels.types cimport Basis, Matrix, Terms
from ridgecore._numerics.dense cimport (
    add_gram, clear, column, dot, norm, solve_positive, triangular_rcond,
)
from ridgecore._numerics.double_double cimport DoubleDouble, dd, over, square_root, times, to_double
from ridgecore._numerics.workspace cimport (
    Mark, should_stop, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._solvers.problem cimport Tier
from ridgecore._summary.basis cimport Change, change_of_basis, raised, stem_of, triangle_start
from ridgecore._summary.rank cimport rank_threshold
from ridgecore._summary.record cimport UNKNOWN_RANK, Summary, tail

include "../../_summary/recurrence.pxi"
include "dependence.pxi"
include "active_qr.pxi"
include "descent.pxi"
include "ties.pxi"
include "least_norm.pxi"
include "answer.pxi"

cdef double FAINT_RIDGE = 1e-5  # Beside λ or the data. Rounding then decides along dependences.
cdef double FAINT_LONE_RIDGE = 1e-8  # Without λ every dependent term ties, which is slow to share.


cdef Role first_role(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    """A free term that may not be negative is one whose λ is 0."""
    cdef const Constraints* constraints = lasso.problem.penalty.constraints
    cdef Tier tier = lasso.problem.tier[k]
    if constraints and constraints.upper[k] == 0:
        return Role.EXCLUDED
    if tier == Tier.LAST_RESORT:
        return Role.IDLE if is_one_sided(lasso, k) else Role.UNPENALISED
    return Role.IDLE if tier == Tier.PENALISED else Role.EXCLUDED


cdef void assign_roles(Lasso* lasso, const Penalty* penalty) noexcept nogil:
    """A weight holds the root of a term's factor, and λ needs all of it."""
    cdef const Problem* problem = lasso.problem
    cdef DoubleDouble share
    cdef Py_ssize_t k
    for k in range(lasso.size):
        lasso.c[k] = lasso.unit_bound[k] = lasso.bound[k] = lasso.ridge[k] = real(0)
        lasso.role[k] = first_role(lasso, k)
        if problem.tier[k] == Tier.PENALISED:
            share = dd(penalty.l1_ratio)
            if k > 0 and penalty.factors != NULL:
                share = times(square_root(dd(penalty.factors[k - 1])), share)
            lasso.unit_bound[k] = from_dd(times(problem.weight[k], share))


cdef void* reserve(const Problem* problem, const Penalty* penalty, Workspace* space) noexcept nogil:
    """Take all the memory that lasts from one alpha to the next, and leave the work to `start`."""
    cdef Py_ssize_t size = problem.monomial.size
    cdef Py_ssize_t skipped = 1 if problem.tier[0] == Tier.FREE else 0
    cdef Py_ssize_t height = problem.summary.factor.rows - skipped
    cdef ActiveSet active = take_active_set(height, size, penalty.l1_ratio < 1, space)
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    cdef Lasso* lasso = <Lasso*>take(space, 1, sizeof(Lasso))
    if space.failed:
        return NULL
    lasso[0] = Lasso(
        problem=problem,
        space=space,
        l1_ratio=penalty.l1_ratio,
        size=size,
        skipped=skipped,
        most_steps=2000 + 200 * active.capacity,  # Reached only by circling on rounding.
        inverse=inverse,
        inverse_values=take_reals(space, inverse.start[size]),
        f=take_reals(space, height * size),
        d=take_reals(space, height),
        active=active,
        residual=take_reals(space, active.stride),
        rcond=1,
        has_ties=False,
        role=<Role*>take(space, size, sizeof(Role)),
        length=take_reals(space, size),
        unit_bound=take_reals(space, size),
        bound=take_reals(space, size),
        ridge=take_reals(space, size),
        c=take_reals(space, size),
        gradient=take_reals(space, size),
        blocked=<char*>take(space, size, 1),
        goal=take_reals(space, active.capacity),
        pull=take_reals(space, active.capacity),
    )
    if space.failed:
        return NULL
    lasso.active.length = lasso.length
    lasso.active.ridge = lasso.ridge
    assign_roles(lasso, penalty)
    return lasso


cdef void fill_column(Lasso* lasso, Py_ssize_t k) noexcept nogil:
    """Column k of F = R M⁻¹, and its length."""
    cdef Py_ssize_t height = lasso.active.height, i, entry, term
    cdef Real* f = f_of(lasso, k)
    cdef const double* source
    cdef Real share, parts = real(0)
    set_zero(f, height)
    for entry in range(lasso.inverse.start[k], lasso.inverse.start[k + 1]):
        term = lasso.inverse.row[entry]
        share = lasso.inverse_values[entry]
        source = column(lasso.problem.summary.factor, term) + lasso.skipped
        if term > 0:
            for i in range(height):
                f[i] = add(f[i], mul(share, real(source[i])))
            parts = add(parts, size_of(mul(share, real(norm(source, height)))))
        elif not lasso.skipped:  # The constant has only the first row.
            f[0] = add(f[0], mul(share, real(source[0])))
    lasso.length[k] = length(f, height)
    # A product such as that of two one-hot columns is zero, but its centred parts are not.
    cdef Real noise = noise_in(parts)
    if lasso.problem.summary.head.rank == UNKNOWN_RANK:
        noise = mul(parts, real(rank_threshold(lasso.problem.summary)))
    if not larger(lasso.length[k], noise):
        set_zero(f, height)
        lasso.length[k] = real(0)


cdef void fill_target(Lasso* lasso) noexcept nogil:
    """d = Qᵀy, with the shift of y put back unless a free intercept takes it."""
    cdef const Summary* summary = lasso.problem.summary
    cdef Py_ssize_t i
    cdef Real shift
    for i in range(lasso.active.height):
        lasso.d[i] = real(summary.rotated.data[i + lasso.skipped])
    if not lasso.skipped:
        shift = mul(real(tail(summary, 0).shift), real(summary.factor.data[0]))
        lasso.d[0] = add(lasso.d[0], shift)


cdef Real find_ceiling(const Lasso* lasso) noexcept nogil:
    """The least alpha at which no idle term has a KKT violation."""
    cdef Real ceiling = real(0), alpha
    cdef Py_ssize_t k
    for k in range(lasso.size):
        if lasso.role[k] == Role.IDLE and sign_of(lasso.unit_bound[k]):
            alpha = size_of(div(lasso.gradient[k], lasso.unit_bound[k]))
            if larger(alpha, ceiling):
                ceiling = alpha
    return ceiling


cdef void fit_one_sided_terms(Lasso* lasso) noexcept nogil:
    """Those without a penalty, while the others are held at 0."""
    cdef Py_ssize_t k
    for k in range(lasso.size):
        if lasso.problem.tier[k] == Tier.PENALISED:
            lasso.role[k] = Role.EXCLUDED
    descend(lasso)
    for k in range(lasso.size):
        if lasso.problem.tier[k] == Tier.PENALISED:
            lasso.role[k] = first_role(lasso, k)


cdef double start(void* state) noexcept nogil:
    """Fit the unpenalised terms alone. Returns the alpha from which that is the solution."""
    cdef Lasso* lasso = <Lasso*>state
    cdef Py_ssize_t k
    fill_values(&lasso.inverse, lasso.inverse_values)
    for k in range(lasso.size):
        if should_stop_if_large(lasso.space, lasso.size):
            return 0
        fill_column(lasso, k)
    fill_target(lasso)
    for k in range(lasso.size):
        if lasso.role[k] != Role.UNPENALISED:
            continue
        if should_stop_if_large(lasso.space, lasso.size):
            return 0
        if not enter(lasso, k):
            remove_newest(&lasso.active)
    solve_for_signs(lasso)
    line_search(lasso)
    if lasso.problem.penalty.constraints:
        fit_one_sided_terms(lasso)
    find_gradient(lasso)
    return to_double(to_dd(find_ceiling(lasso)))


cdef void* begin(
    const Problem* problem, const Penalty* penalty, double* ceiling, Workspace* space
) noexcept nogil:
    """The problem is ridge at an alpha of 1. From `ceiling` on, all penalised terms are 0."""
    cdef void* state = reserve(problem, penalty, space)
    if state != NULL:
        ceiling[0] = start(state)
    return state


cdef void set_alpha(Lasso* lasso, double alpha) noexcept nogil:
    cdef DoubleDouble root = square_root(dd(alpha * (1 - lasso.l1_ratio)))
    cdef Py_ssize_t k
    for k in range(lasso.size):
        lasso.bound[k] = mul(lasso.unit_bound[k], real(alpha))
        if lasso.problem.tier[k] == Tier.PENALISED:
            lasso.ridge[k] = from_dd(times(root, lasso.problem.weight[k]))
        if lasso.role[k] == Role.IDLE:  # A tie may have given it a share.
            lasso.c[k] = real(0)
    if lasso.l1_ratio < 1:  # The ridge is part of each column.
        refactor(lasso)


cdef bint may_hide_ties(const Lasso* lasso) noexcept nogil:
    """Whether terms may be dependent, under a ridge that is too faint to choose among them."""
    cdef Py_ssize_t j, k
    cdef Real pull
    if lasso.l1_ratio == 1 or lasso.problem.summary.head.rank == lasso.size:
        return False
    for j in range(lasso.active.count):
        k = lasso.active.term[j]
        pull = mul(mul(lasso.ridge[k], lasso.ridge[k]), lasso.c[k])
        if larger(mul(lasso.bound[k], real(FAINT_RIDGE)), pull):
            return True
    return lasso.rcond < (FAINT_RIDGE if lasso.l1_ratio else FAINT_LONE_RIDGE)


cdef bint advance(void* state, double alpha, Answer* answer, Workspace* space) noexcept nogil:
    """Solve for the next alpha, starting from the last solution. Returns False if it cannot."""
    cdef Lasso* lasso = <Lasso*>state
    cdef Mark mark = space.top
    set_alpha(lasso, alpha)
    if not descend(lasso):
        return False
    if farthest_from_zero(lasso) != NONE:  # Accurate only once that column comes first.
        refactor(lasso)
        if not descend(lasso):
            return False
    answer.trace = hat_trace(lasso)
    answer.rcond = lasso.rcond = active_rcond(&lasso.active, space)
    if not GRADED and may_hide_ties(lasso):
        factor_without_ridge(lasso)
        lasso.rcond = active_rcond(&lasso.active, space)
    cdef Ties ties = find_ties(lasso, space)
    lasso.has_ties = ties.count > 0
    if lasso.has_ties:
        share_among_ties(lasso, &ties, space)
    write_answer(lasso, &ties, answer, space)
    space.top = mark
    return not space.failed
