# The search for the active set and its signs.
#
# With F = R M⁻¹, the signs θ of the active terms fix the problem as a least-squares one:
#     pull = T⁻ᵀλθ,    c = T⁻¹(Qᵀd - pull),    residual = (I - QQᵀ) d + Q pull
# Each step lowers the objective, so the method ends, at the exact support.

cdef enum Role:
    EXCLUDED, UNPENALISED, IDLE, POSITIVE, NEGATIVE


cdef struct Lasso:
    const Problem* problem
    double l1_ratio
    Py_ssize_t size
    Py_ssize_t skipped  # A free intercept meets the first row exactly.
    Change inverse
    Real* shares  # The values of `inverse`.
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


cdef inline Real signed_bound(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return mul(lasso.bound[k], real(sign_for(lasso.role[k])))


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
        lasso.pull[j] = signed_bound(lasso, active.term[j])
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


cdef Real excess_of(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    """How far a term's gradient is past its bound, less its rounding."""
    cdef Real rounding = lasso.bound[k]
    cdef Py_ssize_t i
    for i in range(lasso.active.height):
        rounding = add(rounding, size_of(mul(f_of(lasso, k)[i], lasso.residual[i])))
    rounding = mul(rounding, real(ROUNDING))
    return sub(sub(size_of(lasso.gradient[k]), lasso.bound[k]), rounding)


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
        if best < 0 or sign_of(excess_of(lasso, best)) > 0:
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
