# The lasso and the elastic net by an active set, for whichever `Real` the including file defines.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs

from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._summary.basis cimport Change, change_of_basis, triangle_start
from ridgecore._numerics.dense cimport (
    add_gram, clear, column, dot, norm, solve_positive, triangular_rcond,
)
from ridgecore._solvers.problem cimport Tier
from ridgecore._summary.record cimport Summary, tail
from ridgecore._numerics.double_double cimport (
    DoubleDouble, add_roughly, dd, over, square_root, times, to_double,
)
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix

include "../../_summary/recurrence.pxi"
include "active_qr.pxi"
include "descent.pxi"
include "ties.pxi"


cdef enum:
    MOST_ACTIVE = 8192  # Of an elastic net with more terms than rows; Q is then half a gigabyte.


cdef void match_fitted_value(const Lasso* lasso, Py_ssize_t i, double* z) noexcept nogil:
    """Make row i of Rz = Qᵀy - residual hold, by one step of back substitution.

    A z[i] that meets it to rounding stays: that may be far smaller than the rounding of y, which
    matters away from the data.
    """
    cdef Matrix r = lasso.problem.summary.factor
    cdef double target = lasso.problem.summary.rotated.data[i]
    cdef double rest = target
    cdef Py_ssize_t k
    if i >= lasso.skipped:
        rest -= to_double(to_dd(lasso.residual[i - lasso.skipped]))
    for k in range(i + 1, lasso.size):
        rest -= column(r, k)[i] * z[k]
    if i > 0 and fabs(rest - column(r, i)[i] * z[i]) <= 4 * DBL_EPSILON * fabs(target):
        return
    z[i] = rest / column(r, i)[i]


cdef void write_answer(const Lasso* lasso, Answer* answer, Real* work) noexcept nogil:
    """z is M⁻¹c, corrected by the fitted values where that sum may cancel."""
    cdef const Summary* summary = lasso.problem.summary
    cdef Py_ssize_t rows = summary.factor.rows, i, k, entry
    cdef double* z = answer.z.data
    set_zero(work, lasso.size)
    for k in range(lasso.size):
        answer.c[k] = to_dd(lasso.c[k])
        for entry in range(lasso.inverse.start[k], lasso.inverse.start[k + 1]):
            i = lasso.inverse.row[entry]
            work[i] = add(work[i], mul(lasso.shares[entry], lasso.c[k]))
    for k in range(lasso.size):
        z[k] = to_double(to_dd(work[k]))
    if GRADED and summary.head.rank == rows:
        for i in range(rows - 1, 0, -1):
            match_fitted_value(lasso, i, z)
    match_fitted_value(lasso, 0, z)
    z[0] += tail(summary, 0).shift
    if lasso.skipped:
        answer.c[0] = to_dd(sub(real(z[0]), work[0]))
    answer.misfit[0] = to_double(to_dd(length(lasso.residual, lasso.active.height)))


cdef void assess_active(const Lasso* lasso, Answer* answer, Workspace* space) noexcept nogil:
    cdef const Active* active = &lasso.active
    cdef Matrix t = take_matrix(space, active.count, active.count)
    cdef Py_ssize_t i, j
    cdef double share
    answer.trace = lasso.skipped
    for j in range(0 if space.failed else active.count):
        for i in range(j + 1):
            active.shares[i] = t_of(active, j)[i]
        divide_all(active.shares, j + 1, length(active.shares, j + 1))
        for i in range(j + 1):
            column(t, j)[i] = to_double(to_dd(active.shares[i]))
        share = to_double(to_dd(length(q_of(active, j), active.height)))
        answer.trace += share * share if lasso.l1_ratio < 1 else 1
    answer.rcond = triangular_rcond(t, space) if active.count and not space.failed else 1


cdef bint advance(void* state, double alpha, Answer* answer, Workspace* space) noexcept nogil:
    """Solve for the next alpha, starting from the last solution. Returns False if it cannot."""
    cdef Lasso* lasso = <Lasso*>state
    cdef Mark mark = space.top
    cdef Real* work = take_reals(space, lasso.size)
    cdef DoubleDouble root = square_root(dd(alpha * (1 - lasso.l1_ratio)))
    cdef Py_ssize_t k
    for k in range(lasso.size):
        lasso.bound[k] = mul(lasso.unit[k], real(alpha))
        if lasso.role[k] >= Role.IDLE:
            lasso.ridge[k] = from_dd(times(root, lasso.problem.weight[k]))
        if lasso.role[k] == Role.IDLE:
            lasso.c[k] = real(0)
    if lasso.l1_ratio < 1:
        refactor(lasso)
    cdef bint finished = not space.failed and descend(lasso)
    if finished and farthest_from_zero(lasso) >= 0:
        refactor(lasso)
        finished = descend(lasso)
    if finished:
        for k in range(lasso.size):
            lasso.refused[k] = lasso.role[k] == Role.UNPENALISED
        for k in range(lasso.active.count):
            lasso.refused[lasso.active.term[k]] = False
        answer.undetermined[0] = share_among_ties(lasso, space)
        write_answer(lasso, answer, work)
        assess_active(lasso, answer, space)
    space.top = mark
    return finished


cdef void fill_columns(Lasso* lasso) noexcept nogil:
    cdef const Summary* summary = lasso.problem.summary
    cdef Py_ssize_t height = lasso.active.height, i, k, entry, term
    cdef const double* source
    cdef Real share, parts
    cdef Real* f
    fill_values(&lasso.inverse, lasso.shares)
    for k in range(lasso.size):
        f, parts = f_of(lasso, k), real(0)
        set_zero(f, height)
        for entry in range(lasso.inverse.start[k], lasso.inverse.start[k + 1]):
            term, share = lasso.inverse.row[entry], lasso.shares[entry]
            source = column(summary.factor, term) + lasso.skipped
            for i in range(height if term else 1 - lasso.skipped):
                f[i] = add(f[i], mul(share, real(source[i])))
            if term:
                parts = add(parts, size_of(mul(share, real(norm(source, height)))))
        # A product such as that of two one-hot columns is zero, but its centred parts are not.
        if not larger(length(f, height), mul(parts, dependence_level())):
            set_zero(f, height)
        lasso.length[k] = length(f, height)
    for i in range(height):
        lasso.d[i] = real(summary.rotated.data[i + lasso.skipped])
    if not lasso.skipped:
        share = mul(real(tail(summary, 0).shift), real(summary.factor.data[0]))
        lasso.d[0] = add(lasso.d[0], share)


cdef inline Real* take_reals(Workspace* space, Py_ssize_t count) noexcept nogil:
    return <Real*>take(space, count, sizeof(Real))


cdef Active take_active(
    Py_ssize_t height, Py_ssize_t size, bint ridge, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t capacity = min(size, max(height, <Py_ssize_t>MOST_ACTIVE if ridge else 0)) + 1
    cdef Py_ssize_t stride = height + capacity * ridge, i
    cdef Active active = Active(
        height, height, 0, capacity, stride,
        take_reals(space, stride * capacity),
        take_reals(space, capacity * capacity),
        <int*>take(space, capacity, sizeof(int)),
        <int*>take(space, capacity, sizeof(int)),
        <char*>take(space, capacity, 1),
        take_reals(space, capacity),
        take_reals(space, size),
        take_reals(space, size),
        False,
    )
    for i in range(0 if space.failed else capacity):
        active.taken[i] = False
    return active


cdef void* reserve(const Problem* problem, const Penalty* penalty, Workspace* space) noexcept nogil:
    """Take all the memory that lasts from one alpha to the next, and leave the work to `start`."""
    cdef Py_ssize_t size = problem.monomial.size, skipped = problem.tier[0] == Tier.FREE, k
    cdef Py_ssize_t height = problem.summary.factor.rows - skipped
    cdef Active active = take_active(height, size, penalty.l1_ratio < 1, space)
    cdef Lasso* lasso = <Lasso*>take(space, 1, sizeof(Lasso))
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    if space.failed:
        return NULL
    cdef Lasso fields = Lasso(
        problem, penalty.l1_ratio, size, skipped,
        inverse, take_reals(space, inverse.start[size]), active,
        <Role*>take(space, size, sizeof(Role)),
        take_reals(space, height * size), take_reals(space, height), active.length,
        take_reals(space, size), take_reals(space, size), active.ridge,
        take_reals(space, size), take_reals(space, size), take_reals(space, active.capacity),
        take_reals(space, active.capacity), take_reals(space, active.stride),
        <char*>take(space, size, 1), 2000 + 200 * active.capacity,
    )
    cdef DoubleDouble factor
    if space.failed:
        return NULL
    lasso[0] = fields
    for k in range(size):
        lasso.c[k] = lasso.unit[k] = lasso.bound[k] = lasso.ridge[k] = real(0)
        if problem.tier[k] == Tier.PENALISED:
            factor = square_root(dd(penalty.factors[k - 1] if k and penalty.factors != NULL else 1))
            factor = times(factor, dd(penalty.l1_ratio))
            lasso.unit[k] = from_dd(times(problem.weight[k], factor))
            lasso.role[k] = Role.IDLE
        elif problem.tier[k] == Tier.LAST_RESORT:
            lasso.role[k] = Role.UNPENALISED
        else:
            lasso.role[k] = Role.EXCLUDED
    return lasso


cdef Real find_ceiling(const Lasso* lasso) noexcept nogil:
    """The least alpha at which no idle term violates its bound."""
    cdef Real ceiling = real(0), alpha
    cdef Py_ssize_t k
    for k in range(lasso.size):
        if lasso.role[k] == Role.IDLE:
            alpha = size_of(div(lasso.gradient[k], lasso.unit[k]))
            if larger(alpha, ceiling):
                ceiling = alpha
    return ceiling


cdef double start(void* state) noexcept nogil:
    """Fit the unpenalised terms alone. Returns the alpha from which that is the solution."""
    cdef Lasso* lasso = <Lasso*>state
    cdef Py_ssize_t k
    fill_columns(lasso)
    for k in range(lasso.size):
        if lasso.role[k] == Role.UNPENALISED and not enter(lasso, k):
            remove(&lasso.active, lasso.active.count - 1)
    aim(lasso)
    move(lasso)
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
