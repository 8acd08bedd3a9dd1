# Find out whether other lasso solutions are equally good.
#
# A term is tied if the active columns span it, and its penalty equals that of their combination.
# Giving it a coefficient, and taking the combination off the others, changes neither the fit nor
# the penalty, as long as no sign changes.

cdef double TIE = 1e-9  # Penalties that differ by less than this share are the same.
cdef double EXACT_TIE = 1e-13  # Under a ridge, which would weigh any real difference.


cdef struct Ties:
    Py_ssize_t count
    int* term
    Real* links  # For each, the combination of active columns that equals it.


cdef inline bint reaches_bound(const Lasso* lasso, Py_ssize_t k, Real gradient) noexcept nogil:
    return not larger(mul(lasso.bound[k], real(1 - TIE)), gradient)


cdef bint is_exact_tie(const Lasso* lasso, Py_ssize_t k, Real gradient, Real parts) noexcept nogil:
    cdef Real gap = sub(size_of(gradient), lasso.bound[k])
    if sign_of(gradient) * sign_of(lasso.c[k]) < 0 or larger(gap, mul(lasso.bound[k], real(TIE))):
        return False
    return not larger(gap, mul(parts, real(EXACT_TIE)))


cdef inline bint may_be_tied(const Lasso* lasso, Py_ssize_t k, Real misfit) noexcept nogil:
    if lasso.role[k] == Role.UNPENALISED:
        return not is_active(&lasso.active, k)
    if lasso.role[k] != Role.IDLE or sign_of(lasso.ridge[k]):  # A ridge breaks every tie.
        return False
    return reaches_bound(lasso, k, largest_gradient(lasso, k, misfit))


cdef void add_if_tied(Lasso* lasso, int k, Ties* ties) noexcept nogil:
    """The term has just entered, as a dependent column."""
    cdef const ActiveSet* active = &lasso.active
    cdef Py_ssize_t last = active.count - 1, j
    cdef const Real* links = t_of(active, last)
    cdef Real gradient = real(0)  # linksᵀλθ, which is free of y's rounding.
    cdef Real parts = real(0), pull
    find_links(active, last, noise_in(lasso.length[k]))
    for j in range(last):
        pull = mul(links[j], signed_bound(lasso, active.term[j]))
        gradient = add(gradient, pull)
        parts = add(parts, size_of(pull))
    if is_barred(lasso, k, gradient):
        return
    if lasso.role[k] == Role.UNPENALISED:
        lasso.c[k] = real(0)  # It may hold its share from the last alpha.
    elif lasso.l1_ratio < 1:
        if not is_exact_tie(lasso, k, gradient, parts):
            return
    elif not reaches_bound(lasso, k, gradient):
        return
    lasso.gradient[k] = gradient
    copy_reals(links, ties.links + ties.count * last, last)
    ties.term[ties.count] = k
    ties.count += 1


cdef Ties find_ties(Lasso* lasso, Workspace* space) noexcept nogil:
    cdef ActiveSet* active = &lasso.active
    cdef Ties ties = Ties(count=0, term=<int*>take(space, lasso.size, sizeof(int)), links=NULL)
    cdef int* suspects = <int*>take(space, lasso.size, sizeof(int))
    cdef Py_ssize_t suspect_count = 0, k
    cdef Real misfit = length(lasso.residual, active.height)
    if space.failed or active.count == active.capacity:
        return ties
    for k in range(lasso.size):
        if may_be_tied(lasso, k, misfit):
            suspects[suspect_count] = k
            suspect_count += 1
    ties.links = take_reals(space, active.count * suspect_count)
    if space.failed:
        return ties
    for k in range(suspect_count):
        if should_stop(space):
            break
        if not enter(lasso, suspects[k]):
            add_if_tied(lasso, suspects[k], &ties)
        remove_newest(active)
    return ties


cdef void factor_without_ridge(Lasso* lasso) noexcept nogil:
    """Leave only independent columns active. The others keep their coefficients for now.

    A faint ridge on dependent columns hides their ties, which it breaks no better than rounding.
    """
    cdef ActiveSet* active = &lasso.active
    cdef Py_ssize_t count = active.count, free = 0, j, i, k
    set_zero(lasso.ridge, lasso.size)
    order_columns(lasso)
    for j in range(count):  # Those without a penalty must stay, so they come first.
        if lasso.role[active.term[j]] == Role.UNPENALISED:
            for i in range(j, free, -1):
                active.term[i - 1], active.term[i] = active.term[i], active.term[i - 1]
            free += 1
    clear_active_set(active)
    for j in range(count):
        k = active.term[j]
        if should_stop_if_large(lasso.space, lasso.size):
            return
        if not enter(lasso, k) and j >= free:
            remove_newest(active)
            lasso.role[k] = Role.IDLE
            lasso.gradient[k] = lasso.bound[k]
