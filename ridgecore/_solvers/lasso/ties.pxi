# Choose among lasso solutions that are equally good.
#
# A term is tied if the active columns span it, and its penalty equals that of their combination.
# Giving it a coefficient, and taking the combination off the others, changes neither the fit nor
# the penalty, as long as no sign changes.

cdef double TIE = 1e-9  # Penalties that differ by less than this share are the same.
cdef double TRADED_AWAY = 1e-14  # A coefficient with no more than this share left is 0.
cdef double MOST_TIE_ROUNDING = 1e-11  # Of the fit: a tenth of the promised accuracy.


cdef struct Ties:
    Py_ssize_t count
    int* term
    Real* links  # For each, the combination of active columns that equals it.


cdef inline bint reaches_bound(const Lasso* lasso, Py_ssize_t k, Real gradient) noexcept nogil:
    return not larger(mul(lasso.bound[k], real(1 - TIE)), gradient)


cdef inline bint may_be_tied(const Lasso* lasso, Py_ssize_t k, Real misfit) noexcept nogil:
    if lasso.role[k] == Role.UNPENALISED:
        return not is_active(&lasso.active, k)
    if lasso.role[k] != Role.IDLE or lasso.l1_ratio < 1:  # A ridge breaks every tie.
        return False
    return reaches_bound(lasso, k, largest_gradient(lasso, k, misfit))


cdef void add_if_tied(Lasso* lasso, int k, Ties* ties) noexcept nogil:
    """The term has just entered, as a dependent column."""
    cdef const ActiveSet* active = &lasso.active
    cdef Py_ssize_t last = active.count - 1, j
    cdef const Real* links = t_of(active, last)
    cdef Real gradient = real(0)  # linksᵀλθ, which is free of y's rounding.
    find_links(active, last, noise_in(lasso.length[k]))
    for j in range(last):
        gradient = add(gradient, mul(links[j], signed_bound(lasso, active.term[j])))
    if not reaches_bound(lasso, k, gradient):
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


cdef void trade(Lasso* lasso, const Ties* ties, double share) noexcept nogil:
    """Keep this share of the tied terms' coefficients, and take it off the active ones."""
    cdef const ActiveSet* active = &lasso.active
    cdef Py_ssize_t i, j, k
    cdef Real rest
    for i in range(ties.count):
        lasso.c[ties.term[i]] = mul(lasso.c[ties.term[i]], real(share))
    for j in range(active.count):
        k = active.term[j]
        rest = lasso.c[k]
        for i in range(ties.count):
            rest = sub(rest, mul(ties.links[j + i * active.count], lasso.c[ties.term[i]]))
        if is_penalised(lasso.role[k]) and not larger(rest, mul(lasso.c[k], real(TRADED_AWAY))):
            rest = real(0)
        lasso.c[k] = rest


cdef Real size_in_fit(const Lasso* lasso, const int* terms, Py_ssize_t count) noexcept nogil:
    """Σ |c|·|f| over these terms."""
    cdef Real total = real(0)
    cdef Py_ssize_t j
    for j in range(count):
        total = add(total, size_of(mul(lasso.c[terms[j]], lasso.length[terms[j]])))
    return total


cdef bint would_cancel(const Lasso* lasso, const Ties* ties) noexcept nogil:
    """Whether the tied terms would be so large that their rounding shows in the fit."""
    cdef const ActiveSet* active = &lasso.active
    cdef Real tied = size_in_fit(lasso, ties.term, ties.count)
    cdef Real untied = size_in_fit(lasso, active.term, active.count)
    cdef Real fit = add(length(lasso.d, active.height), untied)
    return larger(noise_in(tied), mul(fit, real(MOST_TIE_ROUNDING)))


cdef void weigh_ties(
    const Lasso* lasso, const Ties* ties, Matrix links, double* current
) noexcept nogil:
    """The links and the active coefficients, in the units whose norm is to be least."""
    cdef const DoubleDouble* weight = lasso.problem.weight
    cdef DoubleDouble link
    cdef Py_ssize_t count = lasso.active.count, i, j, k
    for j in range(count):
        k = lasso.active.term[j]
        current[j] = to_double(times(to_dd(lasso.c[k]), weight[k]))
        for i in range(ties.count):
            link = times(to_dd(ties.links[j + i * count]), weight[k])
            column(links, i)[j] = to_double(over(link, weight[ties.term[i]]))


cdef double share_that_keeps_signs(
    const Lasso* lasso, Matrix links, const double* current, const double* step
) noexcept nogil:
    cdef double share = 1, change
    cdef Py_ssize_t i, j
    for j in range(lasso.active.count):
        change = 0
        for i in range(links.columns):
            change += column(links, i)[j] * step[i]
        if is_penalised(lasso.role[lasso.active.term[j]]) and change / current[j] > 1:
            share = min(share, current[j] / change)
    return share


cdef void share_among_ties(Lasso* lasso, const Ties* ties, Workspace* space) noexcept nogil:
    """Move toward the solution of least norm, as far as the signs allow.

    With links L, the step s that minimises |current - Ls|² + |s|² has (LᵀL + I) s = Lᵀ current.
    """
    cdef Py_ssize_t count = lasso.active.count, i, k
    cdef Matrix links = take_matrix(space, count, ties.count)
    cdef Matrix system = take_matrix(space, ties.count, ties.count)
    cdef double* current = take_doubles(space, count)
    cdef double* step = take_doubles(space, ties.count)
    if space.failed:
        return
    weigh_ties(lasso, ties, links, current)
    clear(system)
    add_gram(links, system, space)
    for i in range(ties.count):
        column(system, i)[i] += 1
        step[i] = dot(column(links, i), current, count)
    if not solve_positive(system, step, 0, space) > 0:
        return
    for i in range(ties.count):
        k = ties.term[i]
        if is_penalised(lasso.role[k]) and step[i] * sign_of(lasso.gradient[k]) < 0:
            step[i] = 0  # The tie holds only for the sign of the gradient.
        lasso.c[k] = from_dd(over(dd(step[i]), lasso.problem.weight[k]))
    if would_cancel(lasso, ties):
        trade(lasso, ties, 0)
    else:
        trade(lasso, ties, share_that_keeps_signs(lasso, links, current, step))
