# Among equally good solutions, find the one of least norm that keeps the signs.
#
# The solutions are c[basic] = base - links·c[tied]. A tied term is held at 0, or moves to where
# the norm is least. A basic term that reaches 0 on the way changes places with a tied one.
# The norm of the penalised terms comes first, and then that of the others.

cdef double MOST_TIE_ROUNDING = 1e-11  # Of the fit: a tenth of the promised accuracy.
cdef double LARGEST_LINK = 2  # Weighted. Exchanges keep them under this, so float64 can solve.
cdef double CANCELLED = 32  # Roundings of its parts, under which a link or a coefficient is 0.
cdef double LEAST_GAIN = 1e-12  # Of its parts: the slope for which a held term is let go.


cdef struct Tableau:
    Lasso* lasso
    bint is_of_penalised  # Which kind of term the norm counts.
    Py_ssize_t rows
    Py_ssize_t columns
    int* term  # The basic ones by row, and then the tied ones by column.
    Real* goal  # Likewise.
    Real* links  # By columns, with the base as one more.
    char* is_held  # By column.


cdef inline Real* links_of(const Tableau* tableau, Py_ssize_t i) noexcept nogil:
    return tableau.links + i * tableau.rows


cdef inline bint counts_in_norm(const Tableau* tableau, Py_ssize_t k) noexcept nogil:
    return is_penalised(tableau.lasso.role[k]) == tableau.is_of_penalised


cdef inline Real weight_at(const Tableau* tableau, Py_ssize_t at) noexcept nogil:
    cdef Py_ssize_t k = tableau.term[at]
    return from_dd(tableau.lasso.problem.weight[k]) if counts_in_norm(tableau, k) else real(0)


cdef inline int sign_at(const Tableau* tableau, Py_ssize_t at) noexcept nogil:
    """That the coefficient must keep, or 0. A tie holds only for the sign of the gradient."""
    cdef const Lasso* lasso = tableau.lasso
    cdef Py_ssize_t k = tableau.term[at]
    if is_one_sided(lasso, k):
        return 1
    if not (tableau.is_of_penalised and sign_of(lasso.bound[k])):
        return 0
    return sign_of(lasso.gradient[k]) if lasso.role[k] == Role.IDLE else sign_for(lasso.role[k])


cdef inline Real weighted_link(const Tableau* tableau, Py_ssize_t j, Py_ssize_t i) noexcept nogil:
    cdef Real link = links_of(tableau, i)[j]
    if not sign_of(link):
        return link
    return div(mul(link, weight_at(tableau, j)), weight_at(tableau, tableau.rows + i))


cdef Tableau take_tableau(
    Lasso* lasso, const Ties* ties, bint is_of_penalised, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t rows = lasso.active.count, i, j
    cdef Tableau tableau = Tableau(
        lasso=lasso,
        is_of_penalised=is_of_penalised,
        rows=rows,
        columns=0,
        term=<int*>take(space, rows + ties.count, sizeof(int)),
        goal=take_reals(space, rows + ties.count),
        links=take_reals(space, rows * (ties.count + 1)),
        is_held=<char*>take(space, ties.count, 1),
    )
    if space.failed:
        return tableau
    for i in range(ties.count):
        if counts_in_norm(&tableau, ties.term[i]):
            tableau.term[rows + tableau.columns] = ties.term[i]
            tableau.is_held[tableau.columns] = False
            copy_reals(ties.links + i * rows, links_of(&tableau, tableau.columns), rows)
            tableau.goal[tableau.columns] = lasso.c[ties.term[i]]
            tableau.columns += 1
    cdef Real* base = links_of(&tableau, tableau.columns)
    for j in range(rows):
        tableau.term[j] = lasso.active.term[j]
        base[j] = lasso.c[tableau.term[j]]
    add_combination(tableau.links, rows, tableau.columns, rows, tableau.goal, base)
    return tableau


cdef void exchange(Tableau* tableau, Py_ssize_t row, Py_ssize_t i) noexcept nogil:
    """A step of Gauss-Jordan elimination, which makes a tied term basic in place of another."""
    cdef Real* pivots = links_of(tableau, i)
    cdef Real pivot = pivots[row], share, change
    cdef Real* links
    cdef Py_ssize_t other, j
    for other in range(tableau.columns + 1):
        links = links_of(tableau, other)
        if other == i or not sign_of(links[row]):
            continue
        share = div(links[row], pivot)
        for j in range(tableau.rows):
            change = mul(pivots[j], share)
            links[j] = sub(links[j], change)
            if not larger(links[j], mul(change, real(CANCELLED * ROUNDING))):
                links[j] = real(0)
        links[row] = share
    for j in range(tableau.rows):
        pivots[j] = neg(div(pivots[j], pivot))
    pivots[row] = div(real(1), pivot)
    i += tableau.rows
    tableau.term[row], tableau.term[i] = tableau.term[i], tableau.term[row]


cdef bint exchange_largest(
    Tableau* tableau, Py_ssize_t first, Py_ssize_t stop, double least, bint holds
) noexcept nogil:
    """At the largest weighted link in these rows, of the terms that move, if it exceeds `least`."""
    cdef Py_ssize_t row = NONE, best = NONE, i, j
    cdef Real largest = real(least), link
    for i in range(tableau.columns):
        if tableau.is_held[i]:
            continue
        for j in range(first, stop):
            link = weighted_link(tableau, j, i)
            if larger(link, largest):
                largest = link
                row = j
                best = i
    if best != NONE:
        exchange(tableau, row, best)
        tableau.is_held[best] = holds
    return best != NONE


cdef bint aim_tied_terms(Tableau* tableau, Workspace* space) noexcept nogil:
    """In weighted units, the s that minimises |base - Ls|² + |s|² has (LᵀL + I) s = Lᵀ base."""
    cdef Py_ssize_t rows = tableau.rows, columns = tableau.columns, i, j
    cdef Matrix links = take_matrix(space, rows, columns)
    cdef Matrix system = take_matrix(space, columns, columns)
    cdef double* base = take_doubles(space, rows)
    cdef double* step = take_doubles(space, columns)
    cdef Real* weighted = tableau.goal
    if space.failed:
        return False
    for j in range(rows):
        weighted[j] = mul(links_of(tableau, columns)[j], weight_at(tableau, j))
    cdef Real unit = length(weighted, rows)
    for j in range(rows):
        base[j] = to_double(to_dd(div(weighted[j], unit))) if sign_of(unit) else 0
    clear(links)
    clear(system)
    for i in range(columns):
        if not tableau.is_held[i]:
            for j in range(rows):
                column(links, i)[j] = to_double(to_dd(weighted_link(tableau, j, i)))
        column(system, i)[i] = 1
        step[i] = dot(column(links, i), base, rows)
    add_gram(links, system, space)
    if not solve_positive(system, step, 0, space) > 0:
        return False
    for i in range(columns):
        tableau.goal[rows + i] = div(mul(real(step[i]), unit), weight_at(tableau, rows + i))
    return True


cdef void aim_basic_terms(Tableau* tableau) noexcept nogil:
    """With all digits, so that the fit stays the same whatever the tied terms' errors."""
    cdef const Real* base = links_of(tableau, tableau.columns)
    cdef Py_ssize_t i, j
    cdef Real rest, parts, change
    for j in range(tableau.rows):
        rest = base[j]
        parts = size_of(rest)
        for i in range(tableau.columns):
            change = mul(links_of(tableau, i)[j], tableau.goal[tableau.rows + i])
            rest = sub(rest, change)
            parts = add(parts, size_of(change))
        if sign_at(tableau, j) and not larger(rest, mul(parts, real(CANCELLED * ROUNDING))):
            rest = real(0)
        tableau.goal[j] = rest


cdef Py_ssize_t move_toward_goal(Tableau* tableau) noexcept nogil:
    """Until a coefficient reaches zero. Returns its place in `term`, or NONE."""
    cdef Real* c = tableau.lasso.c
    cdef Py_ssize_t count = tableau.rows + tableau.columns, first = NONE, at, k
    cdef Real step = real(1), to_zero
    for at in range(count):
        k = tableau.term[at]
        if sign_at(tableau, at) * sign_of(tableau.goal[at]) < 0:
            to_zero = real(0)
            if sign_of(c[k]) == sign_at(tableau, at):
                to_zero = div(c[k], sub(c[k], tableau.goal[at]))
            if first == NONE or larger(step, to_zero):
                first = at
                step = to_zero
    for at in range(count):
        k = tableau.term[at]
        c[k] = add(mul(sub(real(1), step), c[k]), mul(step, tableau.goal[at]))
    if first != NONE:
        c[tableau.term[first]] = real(0)
    return first


cdef bint release_one(Tableau* tableau) noexcept nogil:
    """Let a held term go if that lowers the norm. Returns whether there was one."""
    cdef Py_ssize_t i, j
    cdef Real slope, parts, pull
    for i in range(tableau.columns):
        if not tableau.is_held[i]:
            continue
        slope = parts = real(0)
        for j in range(tableau.rows):
            pull = mul(weight_at(tableau, j), tableau.lasso.c[tableau.term[j]])
            pull = mul(pull, weighted_link(tableau, j, i))
            slope = add(slope, pull)
            parts = add(parts, size_of(pull))
        if sign_of(slope) == sign_at(tableau, tableau.rows + i):
            if larger(slope, mul(parts, real(LEAST_GAIN))):
                tableau.is_held[i] = False
                return True
    return False


cdef void minimise_norm(Tableau* tableau, Workspace* space) noexcept nogil:
    """Every step leaves a solution, so one that circles on rounding may end anywhere."""
    cdef Mark mark = space.top
    cdef Py_ssize_t rows = tableau.rows, first
    for _ in range(20 + 20 * tableau.columns):
        space.top = mark
        if should_stop(space):
            return
        if exchange_largest(tableau, 0, rows, LARGEST_LINK, holds=False):
            continue
        if not aim_tied_terms(tableau, space):
            return
        aim_basic_terms(tableau)
        first = move_toward_goal(tableau)
        if first >= rows:
            tableau.is_held[first - rows] = True
        elif first != NONE:
            if not exchange_largest(tableau, first, first + 1, 0, holds=True):
                return
        elif not release_one(tableau):
            return


cdef Real size_in_fit(const Lasso* lasso) noexcept nogil:
    """Σ |c|·|f|"""
    cdef Real total = real(0)
    cdef Py_ssize_t k
    for k in range(lasso.size):
        total = add(total, size_of(mul(lasso.c[k], lasso.length[k])))
    return total


cdef Real change_in_fit(const Lasso* lasso, const Real* before, Workspace* space) noexcept nogil:
    """|F(c - before)|"""
    cdef Py_ssize_t height = lasso.active.height, k
    cdef Real* steps = take_reals(space, lasso.size)
    cdef Real* change = take_reals(space, height)
    if space.failed:
        return real(0)
    for k in range(lasso.size):
        steps[k] = sub(lasso.c[k], before[k])
    set_zero(change, height)
    add_combination(lasso.f, height, lasso.size, height, steps, change)
    return length(change, height)


cdef void share_within(
    Lasso* lasso, const Ties* ties, bint is_of_penalised, Workspace* space
) noexcept nogil:
    """Unless that would show in the fit, by the rounding of large terms or of large links."""
    cdef Real* before = take_reals(space, lasso.size)
    cdef Tableau tableau = take_tableau(lasso, ties, is_of_penalised, space)
    if space.failed or tableau.columns == 0:
        return
    cdef Real fit = add(length(lasso.d, lasso.active.height), size_in_fit(lasso))
    copy_reals(lasso.c, before, lasso.size)
    minimise_norm(&tableau, space)
    cdef Real most = mul(fit, real(MOST_TIE_ROUNDING)), change = change_in_fit(lasso, before, space)
    if larger(noise_in(size_in_fit(lasso)), most) or larger(change, most):
        copy_reals(before, lasso.c, lasso.size)


cdef void share_among_ties(Lasso* lasso, const Ties* ties, Workspace* space) noexcept nogil:
    share_within(lasso, ties, True, space)
    share_within(lasso, ties, False, space)
