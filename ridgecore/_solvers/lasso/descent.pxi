# The search for the active set and its signs.
#
# With F = R M⁻¹, the lasso minimises ½|d - Fc|² + ½|ridge·c|² + Σ λ|c|. The signs θ of the active
# terms make that a least-squares problem, r + Fc = d and Fᵀr = λθ. Its solution is the minimum if
# it keeps those signs and no idle term has a KKT violation, which is a gradient |fᵀr| above its λ.
# Each step lowers the objective, so the method ends, at the exact support.

from ridgecore._solvers.problem cimport Constraints

cdef double FAR_SHARE = 1e-3  # A spread under this share of the mean can cost three digits.


cdef enum Role:
    EXCLUDED  # The constant of a fit without one, or a power that was not chosen.
    UNPENALISED  # Active, unless it depends on other such terms.
    IDLE  # Penalised, and 0.
    POSITIVE  # Penalised, and active with this sign.
    NEGATIVE


cdef struct Lasso:
    const Problem* problem
    Workspace* space  # After Ctrl-C loops end early, and leave a valid but useless active set.
    double l1_ratio
    Py_ssize_t size
    Py_ssize_t skipped  # Rows of R left out: a free intercept meets the first exactly.
    Py_ssize_t most_steps  # For one alpha.
    Change inverse  # M⁻¹
    Real* inverse_values  # With all the digits of a `Real`.
    Real* f
    Real* d
    ActiveSet active
    Real* residual
    double rcond  # Of the active columns. If a ridge is faint, of the independent ones.
    bint has_ties  # Other solutions are as good as the last one found.
    # By term.
    Role* role
    Real* length  # Of its column of F.
    Real* unit_bound  # λ at an alpha of 1.
    Real* bound  # λ
    Real* ridge
    Real* c
    Real* gradient
    char* blocked  # Left as soon as it entered, so its violation was only rounding.
    # By place in the active set.
    Real* goal  # Where c is heading.
    Real* pull  # T⁻ᵀλθ


cdef inline Real* f_of(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return lasso.f + k * lasso.active.height


cdef inline int sign_for(Role role) noexcept nogil:
    return (role == Role.POSITIVE) - (role == Role.NEGATIVE)


cdef inline bint is_penalised(Role role) noexcept nogil:
    return role != Role.EXCLUDED and role != Role.UNPENALISED


cdef inline bint is_one_sided(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    cdef const Constraints* constraints = lasso.problem.penalty.constraints
    return constraints != NULL and constraints.lower[k] == 0


cdef inline bint is_barred(const Lasso* lasso, Py_ssize_t k, Real gradient) noexcept nogil:
    """Whether the gradient pulls a term under its bound of 0. It then counts as none."""
    return is_one_sided(lasso, k) and sign_of(gradient) < 0


cdef inline bint may_enter(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return lasso.role[k] == Role.IDLE and not lasso.blocked[k]


cdef inline Real signed_bound(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return mul(lasso.bound[k], real(sign_for(lasso.role[k])))


cdef inline bint enter(Lasso* lasso, Py_ssize_t k) noexcept nogil:
    """Returns whether the term is independent of the active ones."""
    return append_column(&lasso.active, k, f_of(lasso, k))


cdef Py_ssize_t farthest_from_zero(const Lasso* lasso) noexcept nogil:
    """The place of the active column whose mean most exceeds the rest of it, or NONE.

    Without a free intercept such columns are nearly parallel, and only this one can be taken
    out of the others without swamping their spread.
    """
    cdef Py_ssize_t best = NONE, j, k
    cdef Real least_share = real(FAR_SHARE), mean, spread
    if lasso.skipped or GRADED:
        return NONE
    for j in range(lasso.active.count):
        k = lasso.active.term[j]
        mean = f_of(lasso, k)[0]
        spread = add(length(f_of(lasso, k) + 1, lasso.active.height - 1), lasso.ridge[k])
        if larger(mul(least_share, mean), spread):
            best = j
            least_share = div(spread, mean)
    return best


cdef void order_columns(Lasso* lasso) noexcept nogil:
    """Longest first, so that none swamps what a shorter one has left. Q and T no longer match."""
    cdef ActiveSet* active = &lasso.active
    cdef int* term = active.term
    cdef Py_ssize_t count = active.count, j, i
    for j in range(count):
        for i in range(j + 1, count):
            if larger(lasso.length[term[i]], lasso.length[term[j]]):
                term[i], term[j] = term[j], term[i]
    cdef Py_ssize_t farthest = farthest_from_zero(lasso)
    if farthest != NONE:
        for j in range(farthest, 0, -1):
            term[j - 1], term[j] = term[j], term[j - 1]


cdef void refactor(Lasso* lasso) noexcept nogil:
    cdef Py_ssize_t count = lasso.active.count, j
    order_columns(lasso)
    clear_active_set(&lasso.active)
    for j in range(count):
        if should_stop_if_large(lasso.space, lasso.size):
            return
        enter(lasso, lasso.active.term[j])


cdef void solve_for_signs(Lasso* lasso) noexcept nogil:
    """Make the goal the best coefficients for the present signs, and find their residual."""
    cdef ActiveSet* active = &lasso.active
    cdef Py_ssize_t j
    if GRADED:  # Updates would mix rows of very different size.
        refactor(lasso)
    pad_with_slots(active, lasso.d, lasso.residual)
    for j in range(active.count):
        lasso.pull[j] = signed_bound(lasso, active.term[j])
    solve_augmented(active, lasso.residual, lasso.pull, lasso.goal)


cdef void aim_along_dependence(Lasso* lasso) noexcept nogil:
    """Make the goal a trade of the others for the newest column, until past the first zero."""
    cdef ActiveSet* active = &lasso.active
    cdef Py_ssize_t last = active.count - 1, j, k
    cdef Real direction = real(sign_for(lasso.role[active.term[last]]))
    cdef Real step = real(0), past_zero
    cdef Real* links = active.scratch
    for j in range(last):
        links[j] = mul(t_of(active, last)[j], direction)
    back_substitute(active, last, links)
    for j in range(last):
        k = active.term[j]
        if sign_of(links[j]) * sign_for(lasso.role[k]) > 0:
            past_zero = mul(div(lasso.c[k], links[j]), real(2))
            if not sign_of(step) or larger(step, past_zero):
                step = past_zero
    for j in range(last):
        lasso.goal[j] = sub(lasso.c[active.term[j]], mul(step, links[j]))
    lasso.goal[last] = mul(step, direction)
    t_of(active, last)[last] = real(0)


cdef Py_ssize_t line_search(Lasso* lasso) noexcept nogil:
    """Go toward the goal until a coefficient reaches zero. Returns the term that left, or NONE."""
    cdef ActiveSet* active = &lasso.active
    cdef Py_ssize_t first = NONE, j, k
    cdef Real step = real(1), to_zero
    cdef int sign
    for j in range(active.count):
        k = active.term[j]
        sign = sign_for(lasso.role[k])
        if sign == 0 or sign_of(lasso.goal[j]) == sign:
            continue
        to_zero = real(0)
        if sign_of(lasso.c[k]) == sign:
            to_zero = div(lasso.c[k], sub(lasso.c[k], lasso.goal[j]))
        if first == NONE or larger(step, to_zero):
            first = j
            step = to_zero
    if first == NONE:
        for j in range(active.count):
            lasso.c[active.term[j]] = lasso.goal[j]
        return NONE
    for j in range(active.count):
        k = active.term[j]
        lasso.c[k] = add(lasso.c[k], mul(step, sub(lasso.goal[j], lasso.c[k])))
    k = active.term[first]
    lasso.c[k] = real(0)
    lasso.role[k] = Role.IDLE
    remove_column(active, first)
    return k


cdef void find_gradient(Lasso* lasso) noexcept nogil:
    cdef Py_ssize_t height = lasso.active.height, k
    inner_products(lasso.f, height, lasso.size, height, lasso.residual, lasso.gradient)
    for k in range(lasso.size):
        if is_barred(lasso, k, lasso.gradient[k]):
            lasso.gradient[k] = real(0)


cdef inline Real kkt_violation(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    return sub(size_of(lasso.gradient[k]), lasso.bound[k])


cdef bint violation_exceeds_rounding(const Lasso* lasso, Py_ssize_t k) noexcept nogil:
    cdef Real parts = lasso.bound[k]
    cdef Py_ssize_t i
    for i in range(lasso.active.height):
        parts = add(parts, size_of(mul(f_of(lasso, k)[i], lasso.residual[i])))
    return sign_of(sub(kkt_violation(lasso, k), mul(parts, real(ROUNDING)))) > 0


cdef inline void clip_gradient(Lasso* lasso, Py_ssize_t k) noexcept nogil:
    """Dismiss a violation, until the gradient is next found."""
    if larger(lasso.gradient[k], lasso.bound[k]):
        lasso.gradient[k] = mul(lasso.bound[k], real(sign_of(lasso.gradient[k])))


cdef Py_ssize_t worst_violator(Lasso* lasso) noexcept nogil:
    """The term with the largest KKT violation for its length, or NONE if all are rounding."""
    cdef Py_ssize_t worst, k
    cdef Real largest, violation
    while True:
        worst = NONE
        largest = real(0)
        for k in range(lasso.size):
            if larger(lasso.gradient[k], lasso.bound[k]) and may_enter(lasso, k):
                violation = div(kkt_violation(lasso, k), lasso.length[k])
                if larger(violation, largest):
                    worst = k
                    largest = violation
        if worst == NONE or violation_exceeds_rounding(lasso, worst):
            return worst
        if should_stop_if_large(lasso.space, lasso.size):
            return NONE
        clip_gradient(lasso, worst)


cdef Real gradient_of_spanned(const Lasso* lasso) noexcept nogil:
    """That of the newest column, from the λ of those that span it and so free of y's rounding."""
    cdef const ActiveSet* active = &lasso.active
    cdef Py_ssize_t last = active.count - 1
    cdef Real others, own
    inner_products(t_of(active, last), last, 1, active.capacity, lasso.pull, &others)
    inner_products(q_of(active, last), active.height, 1, active.stride, lasso.d, &own)
    return add(others, mul(t_of(active, last)[last], own))


cdef bint try_entering(Lasso* lasso, Py_ssize_t k, bint violates) noexcept nogil:
    """`violates` is what fᵀr says. For a spanned column `gradient_of_spanned` decides instead."""
    cdef ActiveSet* active = &lasso.active
    cdef Real noise = noise_in(mul(length(lasso.pull, active.count), lasso.length[k]))
    enter(lasso, k)
    if active.newest_is_spanned:
        lasso.gradient[k] = gradient_of_spanned(lasso)
        violates = larger(lasso.gradient[k], add(lasso.bound[k], noise))
        violates &= not is_barred(lasso, k, lasso.gradient[k])
    if not violates:
        clip_gradient(lasso, k)
        remove_newest(active)
        return False
    lasso.role[k] = Role.POSITIVE if sign_of(lasso.gradient[k]) > 0 else Role.NEGATIVE
    return True


cdef inline Real largest_gradient(const Lasso* lasso, Py_ssize_t k, Real misfit) noexcept nogil:
    """Allowing for the rounding of the column against a residual of that length."""
    return add(size_of(lasso.gradient[k]), mul(noise_in(misfit), lasso.length[k]))


cdef Py_ssize_t enter_violator(Lasso* lasso) noexcept nogil:
    """Enter a term that lowers the objective, and return it; or NONE. There must be room."""
    cdef Real misfit = length(lasso.residual, lasso.active.height)
    cdef Py_ssize_t k = worst_violator(lasso)
    while k != NONE and not should_stop_if_large(lasso.space, lasso.size):
        if try_entering(lasso, k, violates=True):
            return k
        k = worst_violator(lasso)
    # Under a faint penalty, rounding can hide that a spanned column is the cheaper one.
    for k in range(lasso.size):
        if may_enter(lasso, k) and larger(largest_gradient(lasso, k, misfit), lasso.bound[k]):
            if should_stop_if_large(lasso.space, lasso.size):
                return NONE
            if try_entering(lasso, k, violates=False):
                return k
    return NONE


cdef inline bint made_singular(const Lasso* lasso, Py_ssize_t entered) noexcept nogil:
    return lasso.active.newest_is_spanned and not sign_of(lasso.ridge[entered])


cdef bint descend(Lasso* lasso) noexcept nogil:
    """Returns False if it cannot finish."""
    cdef Py_ssize_t entered = NONE, left
    memset(lasso.blocked, 0, lasso.size)
    for _ in range(lasso.most_steps):
        if should_stop(lasso.space):
            return False
        if entered != NONE and made_singular(lasso, entered):
            aim_along_dependence(lasso)
        else:
            solve_for_signs(lasso)
        left = line_search(lasso)
        if left != NONE:
            if left == entered:
                lasso.blocked[left] = True
            entered = NONE
            continue
        if entered != NONE:  # Progress, after which a blocked term may do better.
            memset(lasso.blocked, 0, lasso.size)
        find_gradient(lasso)
        if lasso.active.count == lasso.active.capacity:
            return worst_violator(lasso) == NONE and not lasso.space.failed
        entered = enter_violator(lasso)
        if entered == NONE:
            return not lasso.space.failed
    return False
