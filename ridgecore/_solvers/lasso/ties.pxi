# Choose among lasso solutions that are equally good.

cdef double TIE = 1e-9  # Prices that differ by less than this share are the same.


cdef struct Ties:
    Py_ssize_t count
    int* term
    Real* links  # For each, the combination of active columns that equals it.


cdef Ties find_ties(Lasso* lasso, Workspace* space) noexcept nogil:
    """The other terms that the active ones span, and that cost as much as their combination."""
    cdef Active* active = &lasso.active
    cdef Py_ssize_t count = active.count, suspects = 0, j, k
    cdef Ties ties = Ties(0, <int*>take(space, lasso.size, sizeof(int)), NULL)
    cdef Real misfit = length(lasso.residual, active.height), noise, price
    cdef Real* link
    for k in range(0 if space.failed or count == active.capacity else lasso.size):
        price = largest_gradient(lasso, k, misfit)
        if lasso.role[k] == Role.UNPENALISED and lasso.refused[k] or (
            lasso.role[k] == Role.IDLE and lasso.l1_ratio == 1 and reaches_bound(lasso, k, price)
        ):
            ties.term[suspects], suspects = k, suspects + 1
    ties.links = take_reals(space, count * suspects)
    for k in range(0 if space.failed else suspects):
        if not enter(lasso, ties.term[k]):
            # What the active terms pay for this column is its gradient, free of y's rounding.
            link, price = ties.links + ties.count * count, real(0)
            noise = mul(lasso.length[ties.term[k]], dependence_level())
            back_substitute(active, count, t_of(active, count))
            for j in range(count):
                link[j] = t_of(active, count)[j]
                if not larger(mul(link[j], lasso.length[active.term[j]]), noise):
                    link[j] = real(0)
                price = add(price, mul(link[j], signed_bound(lasso, active.term[j])))
            if reaches_bound(lasso, ties.term[k], price):
                lasso.gradient[ties.term[k]] = price
                ties.term[ties.count], ties.count = ties.term[k], ties.count + 1
        remove(active, count)
    return ties


cdef inline bint reaches_bound(const Lasso* lasso, Py_ssize_t k, Real price) noexcept nogil:
    return not larger(mul(lasso.bound[k], real(1 - TIE)), price)


cdef void trade(Lasso* lasso, const Ties* ties, double share) noexcept nogil:
    """Keep this share of the tied terms' coefficients, and take it off the active ones."""
    cdef const Active* active = &lasso.active
    cdef Py_ssize_t j, k
    cdef Real moved
    for k in range(ties.count):
        lasso.c[ties.term[k]] = mul(lasso.c[ties.term[k]], real(share))
    for j in range(active.count):
        moved = lasso.c[active.term[j]]
        for k in range(ties.count):
            moved = sub(moved, mul(ties.links[j + k * active.count], lasso.c[ties.term[k]]))
        k = active.term[j]
        if sign_for(lasso.role[k]) and not larger(moved, mul(lasso.c[k], real(1e-14))):
            moved = real(0)
        lasso.c[k] = moved


cdef bint would_cancel(const Lasso* lasso, const Ties* ties) noexcept nogil:
    """Whether the tied terms would be so large that their rounding shows in the fit."""
    cdef Real moved = real(0), kept = length(lasso.d, lasso.active.height)
    cdef Py_ssize_t j, k
    for j in range(lasso.active.count):
        k = lasso.active.term[j]
        kept = add(kept, size_of(mul(lasso.c[k], lasso.length[k])))
    for j in range(ties.count):
        k = ties.term[j]
        moved = add(moved, size_of(mul(lasso.c[k], lasso.length[k])))
    return larger(mul(moved, dependence_level()), mul(kept, real(1e-11)))


cdef bint share_among_ties(Lasso* lasso, Workspace* space) noexcept nogil:
    """Move toward the solution of least norm, as far as the signs allow.

    Returns whether there were any ties.
    """
    cdef Ties ties = find_ties(lasso, space)
    cdef const int* term = lasso.active.term
    cdef const DoubleDouble* weight = lasso.problem.weight
    cdef Py_ssize_t count = lasso.active.count, j, k
    cdef Matrix links = take_matrix(space, count, ties.count)
    cdef Matrix system = take_matrix(space, ties.count, ties.count)
    cdef double* now = take_doubles(space, count + ties.count)
    cdef double* step = now + count
    cdef double share = 1, change
    if space.failed or ties.count == 0:
        return False
    for j in range(count):
        now[j] = to_double(times(to_dd(lasso.c[term[j]]), weight[term[j]]))
        for k in range(ties.count):
            column(links, k)[j] = to_double(over(
                times(to_dd(ties.links[j + k * count]), weight[term[j]]), weight[ties.term[k]]
            ))
    clear(system)
    add_gram(links, system, space)
    for k in range(ties.count):
        column(system, k)[k] += 1
        step[k] = dot(column(links, k), now, count)
    if not solve_positive(system, step, 0, space) > 0:
        return True
    for k in range(ties.count):
        j = ties.term[k]
        if lasso.role[j] == Role.IDLE and step[k] * sign_of(lasso.gradient[j]) < 0:
            step[k] = 0
        lasso.c[j] = from_dd(over(dd(step[k]), weight[j]))
    for j in range(count):
        change = 0
        for k in range(ties.count):
            change += column(links, k)[j] * step[k]
        if sign_for(lasso.role[term[j]]) and change / now[j] > 1:
            share = min(share, now[j] / change)
    trade(lasso, &ties, 0 if would_cancel(lasso, &ties) else share)
    return True
