# The lasso and the elastic net by an active set, for whichever `Real` the including file defines.
#
# With F = R M⁻¹, the signs θ of the active terms fix the problem as a least-squares one:
#     pull = T⁻ᵀλθ,    c = T⁻¹(Qᵀd - pull),    residual = (I - QQᵀ) d + Q pull
# Each step lowers the objective, so the method ends, at the exact support.

from libc.math cimport fabs

from ridgecore._kernels.types cimport Matrix
from ridgecore._linalg.basis cimport Change, apply_change, change_of_basis
from ridgecore._linalg.dense cimport (
    add_gram, clear, column, dot, part, solve_positive, solve_upper, triangular_rcond, vector,
)
from ridgecore._linalg.problem cimport Tier
from ridgecore._linalg.summary cimport Summary, tail
from ridgecore._linalg.wide cimport Wide, minus, narrow, over, times, wide, wide_root
from ridgecore._linalg.workspace cimport Mark, take, take_doubles, take_matrix

include "active_qr.pxi"


cdef enum:
    MOST_ACTIVE = 8192  # Of an elastic net with more terms than rows; Q is then half a gigabyte.

cdef enum Role:
    EXCLUDED, UNPENALISED, IDLE, POSITIVE, NEGATIVE


cdef struct Lasso:
    const Problem* problem
    double l1_ratio
    Py_ssize_t size
    Py_ssize_t skipped  # A free intercept meets the first row exactly.
    Change inverse
    Active active
    Role* role
    Real* f
    Real* d
    Real* length  # Of each column of F.
    Real* unit  # λ at an alpha of 1.
    Real* bound  # λ
    Real* ridge
    Real* c
    Real* gradient
    Real* goal  # By place in the active set.
    Real* pull
    Real* residual
    char* refused  # Seemed to violate its bound only through rounding.


cdef inline Real* f_of(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return lasso.f + k * lasso.active.height


cdef inline int sign_for(Role role) noexcept nogil:
    return (role == Role.POSITIVE) - (role == Role.NEGATIVE)


cdef inline bint enter(Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return append(&lasso.active, k, f_of(lasso, k), lasso.ridge[k])


cdef void refactor(Lasso* lasso) noexcept nogil:
    """Longest columns first, so that none swamps what a shorter one has left."""
    cdef Active* active = &lasso.active
    cdef Py_ssize_t count = active.count, j, i
    for j in range(count):
        for i in range(j + 1, count):
            if larger(lasso.length[active.term[i]], lasso.length[active.term[j]]):
                active.term[i], active.term[j] = active.term[j], active.term[i]
    for j in range(active.rows - active.height):
        active.taken[j] = False
    active.count, active.rows = 0, active.height
    for j in range(count):
        enter(lasso, active.term[j])


cdef void aim(Lasso* lasso) noexcept nogil:
    """Find the best coefficients for the present signs, and their residual."""
    cdef Active* active = &lasso.active
    cdef Py_ssize_t i, j
    if GRADED:
        refactor(lasso)
    for i in range(active.rows):
        lasso.residual[i] = lasso.d[i] if i < active.height else real(0)
    orthogonalise(active, lasso.residual, lasso.goal)
    for j in range(active.count):
        lasso.pull[j] = mul(lasso.bound[active.term[j]], real(sign_for(lasso.role[active.term[j]])))
    forward_substitute(active, lasso.pull)
    add_combination(active.q, active.rows, active.count, active.stride, lasso.pull, lasso.residual)
    for j in range(active.count):
        lasso.goal[j] = sub(lasso.goal[j], lasso.pull[j])
    back_substitute(active, active.count, lasso.goal)


cdef Py_ssize_t move(Lasso* lasso) noexcept nogil:
    """Go toward the goal until a coefficient reaches zero. Returns that term, or -1."""
    cdef Active* active = &lasso.active
    cdef Py_ssize_t first = -1, j, k
    cdef Real share = real(1), reach
    cdef int sign
    for j in range(active.count):
        k = active.term[j]
        sign = sign_for(lasso.role[k])
        if sign and sign_of(lasso.goal[j]) != sign:
            reach = real(0)
            if sign_of(lasso.c[k]) == sign:
                reach = div(lasso.c[k], sub(lasso.c[k], lasso.goal[j]))
            if first < 0 or larger(share, reach):
                first, share = j, reach
    for j in range(active.count):
        k = active.term[j]
        reach = add(lasso.c[k], mul(share, sub(lasso.goal[j], lasso.c[k])))
        lasso.c[k] = reach if first >= 0 else lasso.goal[j]
    if first < 0:
        return -1
    k = active.term[first]
    lasso.c[k], lasso.role[k] = real(0), Role.IDLE
    remove(active, first)
    return k


cdef void find_gradient(Lasso* lasso) noexcept nogil:
    cdef Py_ssize_t height = lasso.active.height
    inner_products(lasso.f, height, lasso.size, height, lasso.residual, lasso.gradient)


cdef Real excess_of(const Lasso* lasso, Py_ssize_t k, double margin) noexcept nogil:
    """How far a term's gradient is past its bound, less a multiple of its rounding."""
    cdef Real rounding = lasso.bound[k]
    cdef Py_ssize_t i
    for i in range(lasso.active.height):
        rounding = add(rounding, size_of(mul(f_of(lasso, k)[i], lasso.residual[i])))
    return sub(sub(size_of(lasso.gradient[k]), lasso.bound[k]), mul(rounding, real(margin * ROUNDING)))


cdef Py_ssize_t worst_violation(Lasso* lasso) noexcept nogil:
    cdef Py_ssize_t best, k
    cdef Real worst, excess
    find_gradient(lasso)
    while True:
        best, worst = -1, real(0)
        for k in range(lasso.size):
            if lasso.role[k] == Role.IDLE and larger(lasso.gradient[k], lasso.bound[k]):
                excess = div(sub(size_of(lasso.gradient[k]), lasso.bound[k]), lasso.length[k])
                if larger(excess, worst) and not lasso.refused[k]:
                    best, worst = k, excess
        if best < 0 or sign_of(excess_of(lasso, best, 1)) > 0:
            return best
        lasso.gradient[best] = mul(lasso.bound[best], real(sign_of(lasso.gradient[best])))


cdef bint descend(Lasso* lasso) noexcept nogil:
    """Returns False if it cannot finish."""
    cdef Active* active = &lasso.active
    cdef Py_ssize_t entered = -1, left, k, stalls = 0
    cdef bint independent = True
    for k in range(lasso.size):
        lasso.refused[k] = False
    for _ in range(2000 + 200 * active.capacity):
        aim(lasso)
        left = move(lasso)
        if left < 0 and not independent:
            return False
        if left >= 0 and left == entered:
            lasso.refused[left], stalls = True, stalls + 1
        elif stalls and entered >= 0 and left < 0:
            for k in range(lasso.size):
                lasso.refused[k] = False
        entered, independent = -1, True
        if left < 0:
            entered = worst_violation(lasso)
            if entered < 0 or active.count == active.capacity:
                return entered < 0
            lasso.role[entered] = (
                Role.POSITIVE if sign_of(lasso.gradient[entered]) > 0 else Role.NEGATIVE
            )
            independent = enter(lasso, entered)
    return False


cdef bint share_among_ties(Lasso* lasso, Workspace* space) noexcept nogil:
    """Idle terms at their bound that the active ones span make other solutions just as good.

    Move toward the one of least norm, as far as the signs allow. Returns whether there were any.
    """
    cdef Active* active = &lasso.active
    cdef Py_ssize_t count = active.count, ties = 0, j, k
    cdef int* tied = <int*>take(space, lasso.size, sizeof(int))
    for k in range(0 if space.failed or count == active.capacity else lasso.size):
        if lasso.role[k] == Role.UNPENALISED and lasso.refused[k] or (
            lasso.role[k] == Role.IDLE and lasso.l1_ratio == 1
            and larger(add(lasso.gradient[k], lasso.gradient[k]), lasso.bound[k])
            and larger(mul(lasso.bound[k], real(1e-9)), excess_of(lasso, k, 0))
        ):
            tied[ties], ties = k, ties + 1
    cdef Matrix links = take_matrix(space, count, ties), system = take_matrix(space, ties, ties)
    cdef double* now = take_doubles(space, count + ties)
    cdef double* step = now + count
    cdef double share = 1, change
    cdef const Wide* weight = lasso.problem.weight
    links.columns = 0
    for k in range(0 if space.failed else ties):
        if not enter(lasso, tied[k]):
            back_substitute(active, count, t_of(active, count))
            for j in range(count):
                column(links, links.columns)[j] = narrow(over(
                    times(widened(t_of(active, count)[j]), weight[active.term[j]]), weight[tied[k]]
                ))
            tied[links.columns], links.columns = tied[k], links.columns + 1
        remove(active, count)
    ties = system.rows = system.columns = links.columns
    if ties == 0:
        return False
    clear(system)
    add_gram(links, system)
    for j in range(count):
        now[j] = narrow(times(widened(lasso.c[active.term[j]]), weight[active.term[j]]))
    for k in range(ties):
        column(system, k)[k] += 1
        step[k] = dot(column(links, k), now, count)
    if not solve_positive(system, step, 0, space) > 0:
        return True
    for k in range(ties):
        if lasso.role[tied[k]] == Role.IDLE and step[k] * sign_of(lasso.gradient[tied[k]]) < 0:
            step[k] = 0
    for j in range(count):
        change = 0
        for k in range(ties):
            change += column(links, k)[j] * step[k]
        if sign_for(lasso.role[active.term[j]]) and change / now[j] > 1:
            share = min(share, now[j] / change)
        now[j] = change
    for j in range(count):
        k = active.term[j]
        lasso.c[k] = sub(lasso.c[k], narrowed(over(wide(share * now[j]), weight[k])))
    for k in range(ties):
        lasso.c[tied[k]] = narrowed(over(wide(share * step[k]), weight[tied[k]]))
    return True


cdef void write_answer(const Lasso* lasso, Answer* answer, Wide* work) noexcept nogil:
    """z comes from the fitted values where it can, since M⁻¹c may cancel."""
    cdef const Summary* summary = lasso.problem.summary
    cdef Matrix r = summary.factor
    cdef Py_ssize_t known = r.rows if summary.head.rank == r.rows and GRADED else 1, i, k
    cdef double* z = answer.z.data
    for k in range(lasso.size):
        answer.c[k] = widened(lasso.c[k])
    apply_change(&lasso.inverse, answer.c, work)
    for k in range(lasso.size):
        z[k] = narrow(work[k])
    for i in range(known):
        z[i] = summary.rotated.data[i]
        if i >= lasso.skipped:
            z[i] -= narrow(widened(lasso.residual[i - lasso.skipped]))
        for k in range(known, lasso.size):
            z[i] -= column(r, k)[i] * z[k]
    solve_upper(part(r, 0, known, 0, known), False, vector(z, known))
    z[0] += tail(summary, 0).shift
    if lasso.skipped:
        answer.c[0] = minus(wide(z[0]), work[0])
    answer.misfit[0] = narrow(widened(length(lasso.residual, lasso.active.height)))


cdef void assess_active(const Lasso* lasso, Answer* answer, Workspace* space) noexcept nogil:
    cdef const Active* active = &lasso.active
    cdef Matrix t = take_matrix(space, active.count, active.count)
    cdef Py_ssize_t i, j
    cdef Real size
    cdef double share
    answer.trace = lasso.skipped
    for j in range(0 if space.failed else active.count):
        size = length(t_of(active, j), j + 1)
        for i in range(j + 1):
            column(t, j)[i] = narrow(widened(div(t_of(active, j)[i], size)))
        share = narrow(widened(length(q_of(active, j), active.height)))
        answer.trace += share * share if lasso.l1_ratio < 1 else 1
    answer.rcond = triangular_rcond(t, space) if active.count and not space.failed else 1


cdef bint advance(void* state, double alpha, Answer* answer, Workspace* space) noexcept nogil:
    """Solve for the next alpha, starting from the last solution. Returns False if it cannot."""
    cdef Lasso* lasso = <Lasso*>state
    cdef Mark mark = space.top
    cdef Wide* work = <Wide*>take(space, lasso.size, sizeof(Wide))
    cdef Wide root = wide_root(wide(alpha * (1 - lasso.l1_ratio)))
    cdef Py_ssize_t k
    for k in range(lasso.size):
        lasso.bound[k] = mul(lasso.unit[k], real(alpha))
        if lasso.role[k] >= Role.IDLE:
            lasso.ridge[k] = narrowed(times(root, lasso.problem.weight[k]))
        if lasso.role[k] == Role.IDLE:
            lasso.c[k] = real(0)
    if lasso.l1_ratio < 1:
        refactor(lasso)
    cdef bint finished = not space.failed and descend(lasso)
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
    cdef Real share
    cdef Real* f
    for k in range(lasso.size):
        f = f_of(lasso, k)
        set_zero(f, height)
        for entry in range(lasso.inverse.start[k], lasso.inverse.start[k + 1]):
            term, share = lasso.inverse.row[entry], narrowed(lasso.inverse.value[entry])
            source = column(summary.factor, term) + lasso.skipped
            for i in range(height if term else 1 - lasso.skipped):
                f[i] = add(f[i], mul(share, real(source[i])))
        lasso.length[k] = length(f, height)
    for i in range(height):
        lasso.d[i] = real(summary.rotated.data[i + lasso.skipped])
    if not lasso.skipped:
        lasso.d[0] = add(lasso.d[0], mul(real(tail(summary, 0).shift), real(summary.factor.data[0])))


cdef inline Real* take_reals(Workspace* space, Py_ssize_t count) noexcept nogil:
    return <Real*>take(space, count, sizeof(Real))


cdef Active take_active(Py_ssize_t height, Py_ssize_t size, bint ridge, Workspace* space) noexcept nogil:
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
    )
    for i in range(0 if space.failed else capacity):
        active.taken[i] = False
    return active


cdef void* begin(
    const Problem* problem, const Penalty* penalty, double* ceiling, Workspace* space
) noexcept nogil:
    """The problem is that of ridge at an alpha of 1. From `ceiling` on, all penalised terms are 0."""
    cdef Py_ssize_t size = problem.monomial.size, skipped = problem.tier[0] == Tier.FREE, k
    cdef Py_ssize_t height = problem.summary.factor.rows - skipped
    cdef Active active = take_active(height, size, penalty.l1_ratio < 1, space)
    cdef Lasso* lasso = <Lasso*>take(space, 1, sizeof(Lasso))
    cdef Lasso fields = Lasso(
        problem, penalty.l1_ratio, size, skipped,
        change_of_basis(NULL, &problem.summary.basis, space), active,
        <Role*>take(space, size, sizeof(Role)),
        take_reals(space, height * size), take_reals(space, height), take_reals(space, size),
        take_reals(space, size), take_reals(space, size), take_reals(space, size),
        take_reals(space, size), take_reals(space, size), take_reals(space, active.capacity),
        take_reals(space, active.capacity), take_reals(space, active.stride),
        <char*>take(space, size, 1),
    )
    cdef Wide factor
    if space.failed:
        return NULL
    lasso[0] = fields
    fill_columns(lasso)
    for k in range(size):
        lasso.c[k] = lasso.unit[k] = lasso.bound[k] = lasso.ridge[k] = real(0)
        if problem.tier[k] == Tier.PENALISED:
            factor = wide_root(wide(penalty.factors[k - 1] if k and penalty.factors != NULL else 1))
            lasso.unit[k] = narrowed(times(times(problem.weight[k], factor), wide(penalty.l1_ratio)))
            lasso.role[k] = Role.IDLE
        elif problem.tier[k] == Tier.LAST_RESORT:
            lasso.role[k] = Role.UNPENALISED
            if not enter(lasso, k):
                remove(&lasso.active, lasso.active.count - 1)
        else:
            lasso.role[k] = Role.EXCLUDED
    aim(lasso)
    find_gradient(lasso)
    ceiling[0] = 0
    for k in range(size):
        if lasso.role[k] == Role.IDLE:
            ceiling[0] = max(ceiling[0], fabs(narrow(widened(div(lasso.gradient[k], lasso.unit[k])))))
    return lasso
