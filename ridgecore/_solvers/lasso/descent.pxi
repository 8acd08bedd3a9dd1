# The search for the active set and its signs.
#
# With F = R M⁻¹, the signs θ of the active terms fix the problem as a least-squares one:
#     pull = T⁻ᵀλθ,    c = T⁻¹(Qᵀd - pull),    residual = (I - QQᵀ) d + Q pull
# Each step lowers the objective, so the method ends, at the exact support.

cdef double FAR_SHARE = 1e-3  # A spread under this share of the mean can cost three digits.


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
    Py_ssize_t most_steps


cdef inline Real* f_of(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return lasso.f + k * lasso.active.height


cdef inline int sign_for(Role role) noexcept nogil:
    return (role == Role.POSITIVE) - (role == Role.NEGATIVE)


cdef inline Real signed_bound(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return mul(lasso.bound[k], real(sign_for(lasso.role[k])))


cdef inline bint enter(Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return append(&lasso.active, k, f_of(lasso, k))


cdef Py_ssize_t farthest_from_zero(const Lasso* lasso) noexcept nogil:
    """The place of the active column whose mean most exceeds the rest of it; -1 if none does.

    Without a free intercept such columns are nearly parallel, and only this one can be taken
    out of the others without swamping their spread.
    """
    cdef Py_ssize_t best = -1, j, k
    cdef Real least = real(FAR_SHARE), rest
    for j in range(0 if lasso.skipped or GRADED else lasso.active.count):
        k = lasso.active.term[j]
        rest = add(length(f_of(lasso, k) + 1, lasso.active.height - 1), lasso.ridge[k])
        if larger(mul(least, f_of(lasso, k)[0]), rest):
            best, least = j, div(rest, f_of(lasso, k)[0])
    return best


cdef void refactor(Lasso* lasso) noexcept nogil:
    """Longest columns first, so that none swamps what a shorter one has left."""
    cdef Active* active = &lasso.active
    cdef Py_ssize_t count = active.count, j, i
    for j in range(count):
        for i in range(j + 1, count):
            if larger(lasso.length[active.term[i]], lasso.length[active.term[j]]):
                active.term[i], active.term[j] = active.term[j], active.term[i]
    for j in range(farthest_from_zero(lasso), 0, -1):
        active.term[j - 1], active.term[j] = active.term[j], active.term[j - 1]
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
    for j in range(active.count):
        lasso.pull[j] = signed_bound(lasso, active.term[j])
    solve_augmented(active, lasso.residual, lasso.pull, lasso.goal)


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


cdef inline void hold_to_bound(Lasso* lasso, Py_ssize_t k) noexcept nogil:
    if larger(lasso.gradient[k], lasso.bound[k]):
        lasso.gradient[k] = mul(lasso.bound[k], real(sign_of(lasso.gradient[k])))


cdef Py_ssize_t worst_violation(Lasso* lasso) noexcept nogil:
    cdef Py_ssize_t best, k
    cdef Real worst, excess
    while True:
        best, worst = -1, real(0)
        for k in range(lasso.size):
            if lasso.role[k] == Role.IDLE and larger(lasso.gradient[k], lasso.bound[k]):
                excess = div(sub(size_of(lasso.gradient[k]), lasso.bound[k]), lasso.length[k])
                if larger(excess, worst) and not lasso.refused[k]:
                    best, worst = k, excess
        if best < 0 or sign_of(excess_of(lasso, best)) > 0:
            return best
        hold_to_bound(lasso, best)


cdef Real price_of_newest(const Lasso* lasso) noexcept nogil:
    """The gradient of a spanned column, from what the others pay and so free of y's rounding."""
    cdef const Active* active = &lasso.active
    cdef Py_ssize_t last = active.count - 1
    cdef Real paid, own
    inner_products(t_of(active, last), last, 1, active.capacity, lasso.pull, &paid)
    inner_products(q_of(active, last), active.height, 1, active.stride, lasso.d, &own)
    return add(paid, mul(t_of(active, last)[last], own))


cdef bint try_entering(Lasso* lasso, Py_ssize_t k, bint violates) noexcept nogil:
    """`violates` is what the gradient says. For a spanned column its price decides instead."""
    cdef Active* active = &lasso.active
    cdef Real noise = mul(length(lasso.pull, active.count), lasso.length[k])
    enter(lasso, k)
    if active.spanned:
        lasso.gradient[k] = price_of_newest(lasso)
        violates = larger(lasso.gradient[k], add(lasso.bound[k], mul(noise, dependence_level())))
    if violates:
        lasso.role[k] = Role.POSITIVE if sign_of(lasso.gradient[k]) > 0 else Role.NEGATIVE
    else:
        hold_to_bound(lasso, k)
        remove(active, active.count - 1)
    return violates


cdef inline Real largest_gradient(const Lasso* lasso, Py_ssize_t k, Real misfit) noexcept nogil:
    """Allowing for the rounding of the column against a residual of that length."""
    return add(size_of(lasso.gradient[k]), mul(mul(misfit, dependence_level()), lasso.length[k]))


cdef Py_ssize_t admit(Lasso* lasso) noexcept nogil:
    """Enter a term that lowers the objective, and return it; or -1. There must be room."""
    cdef Real misfit = length(lasso.residual, lasso.active.height)
    cdef Py_ssize_t k = worst_violation(lasso)
    while k >= 0:
        if try_entering(lasso, k, True):
            return k
        k = worst_violation(lasso)
    # Under a faint penalty, rounding can hide that a spanned column is the cheaper one.
    for k in range(lasso.size):
        if lasso.role[k] == Role.IDLE and not lasso.refused[k]:
            if larger(largest_gradient(lasso, k, misfit), lasso.bound[k]):
                if try_entering(lasso, k, False):
                    return k
    return -1


cdef void aim_along_dependence(Lasso* lasso) noexcept nogil:
    """Trade the others for the newest column, which they span, until past the first zero."""
    cdef Active* active = &lasso.active
    cdef Py_ssize_t last = active.count - 1, j, k
    cdef Real direction = real(sign_for(lasso.role[active.term[last]])), step = real(0), reach
    cdef Real* links = lasso.goal
    for j in range(last):
        links[j] = mul(t_of(active, last)[j], direction)
    back_substitute(active, last, links)
    for j in range(last):
        k = active.term[j]
        if sign_of(links[j]) * sign_for(lasso.role[k]) > 0:
            reach = mul(div(lasso.c[k], links[j]), real(2))
            step = reach if not sign_of(step) or larger(step, reach) else step
    for j in range(last):
        lasso.goal[j] = sub(lasso.c[active.term[j]], mul(step, links[j]))
    lasso.goal[last], t_of(active, last)[last] = mul(step, direction), real(0)


cdef bint descend(Lasso* lasso) noexcept nogil:
    """Returns False if it cannot finish."""
    cdef Active* active = &lasso.active
    cdef Py_ssize_t entered = -1, left, k, stalls = 0
    for k in range(lasso.size):
        lasso.refused[k] = False
    for _ in range(lasso.most_steps):
        if entered >= 0 and active.spanned and not sign_of(lasso.ridge[entered]):
            aim_along_dependence(lasso)
        else:
            aim(lasso)
        left = move(lasso)
        if left >= 0 and left == entered:
            lasso.refused[left], stalls = True, stalls + 1
        elif stalls and entered >= 0 and left < 0:
            for k in range(lasso.size):
                lasso.refused[k] = False
        entered = -1
        if left < 0:
            find_gradient(lasso)
            if active.count == active.capacity:
                return worst_violation(lasso) < 0
            entered = admit(lasso)
            if entered < 0:
                return True
    return False
