# Goldfarb and Idnani's dual method. From the solution without inequalities, a violated one is
# enforced at a time, and an active one is let go when its multiplier reaches 0. Each step raises
# the objective, so the method ends.

from libc.math cimport isfinite

cdef double AGREEMENT = 1e-14  # Of their parts: dependent conditions that close are the same.


cdef bint find_shares(Solving* solving, const Condition* new) noexcept nogil:
    """Write the form in terms of the active ones. Returns whether their bounds meet its own."""
    cdef Tableau* tableau = &solving.tableau
    cdef Real shortfall = new.bound, sizes = size_of(new.bound), link, parts, part
    cdef Py_ssize_t i, j
    for j in range(solving.active - 1, -1, -1):
        link = parts = entry_of(tableau, new.row, j)
        for i in range(j + 1, solving.active):
            part = mul(solving.shares[i], column_of(tableau, j)[solving.conditions[i].row])
            link = sub(link, part)
            parts = largest_of(part, parts)
        solving.shares[j] = link if larger(link, mul(parts, real(tableau.noise))) else real(0)
        part = mul(solving.shares[j], solving.conditions[j].bound)
        shortfall = sub(shortfall, part)
        sizes = add(sizes, size_of(part))
    return sign_of(shortfall) == -new.sign or not larger(shortfall, mul(sizes, real(AGREEMENT)))


cdef inline Real relief_of(const Solving* solving, Py_ssize_t j, int sign) noexcept nogil:
    """What an active multiplier loses for each unit that the new one gains."""
    return mul(real(sign * solving.conditions[j].sign), solving.shares[j])


cdef Py_ssize_t first_to_leave(const Solving* solving, int sign, Real* step) noexcept nogil:
    """The active inequality whose multiplier reaches 0 first, if any does, and the step to that."""
    cdef Py_ssize_t first = NONE, j
    cdef Real relief, to_zero
    for j in range(solving.fixed, solving.active):
        relief = relief_of(solving, j, sign)
        if sign_of(relief) > 0:
            to_zero = div(solving.conditions[j].multiplier, relief)
            if first == NONE or sign_of(sub(step[0], to_zero)) > 0:
                first = j
                step[0] = to_zero
    return first


cdef void release(Solving* solving, Py_ssize_t place) noexcept nogil:
    """Pass its direction down the later conditions, until it moves none of their forms."""
    cdef Observation seen
    cdef Py_ssize_t count, j
    solving.active -= 1
    for j in range(place, solving.active):
        solving.conditions[j] = solving.conditions[j + 1]
        seen = Observation(solving.conditions[j].row, j, j + 2, real(0))
        count = list_links(&solving.tableau, seen)
        if count == 0:
            solving.status = Status.UNFINISHED
            return
        pin(&solving.tableau, seen, count)


cdef void shift_multipliers(Solving* solving, Condition* new, Real step) noexcept nogil:
    cdef Py_ssize_t j
    cdef Real before, rest
    new.multiplier = add(new.multiplier, step)
    for j in range(solving.fixed, solving.active):
        before = solving.conditions[j].multiplier
        rest = sub(before, mul(step, relief_of(solving, j, new.sign)))
        if sign_of(sub(rest, mul(before, real(solving.tableau.noise)))) <= 0:
            rest = real(0)
        solving.conditions[j].multiplier = rest


cdef bint enforce(Solving* solving, Py_ssize_t row, int sign, Real bound) noexcept nogil:
    """Make a condition active. Returns False if the active ones imply it, or on failure."""
    cdef Tableau* tableau = &solving.tableau
    cdef Condition new = Condition(row=row, sign=sign, bound=bound, multiplier=real(0))
    cdef Real* solution = solution_of(solving)
    cdef Real step = real(0), gap, variance
    cdef Observation seen
    cdef Py_ssize_t count, leaving
    while is_running(solving):
        seen = Observation(row, solving.active, tableau.size, real(0))
        count = list_links(tableau, seen)
        if find_shares(solving, &new) and count == 0:
            solution[row] = bound
            return False
        leaving = first_to_leave(solving, sign, &step)
        gap = sub(bound, solution[row])
        variance = variance_of(tableau, count)
        if count and (leaving == NONE or not larger(gap, mul(step, variance))):
            shift_multipliers(solving, &new, div(size_of(gap), variance))
            pin(tableau, seen, count)
            add_multiple(solution, gap, tableau.gain, tableau.rows)
            solution[row] = bound
            solving.conditions[solving.active] = new
            solving.active += 1
            return True
        if leaving == NONE:
            solving.status = Status.INVALID
            break
        shift_multipliers(solving, &new, step)
        pull(tableau, count, mul(step, real(sign)))
        release(solving, leaving)
        solving.steps_left -= 1
        if solving.steps_left < 0:
            solving.status = Status.UNFINISHED
    return False


cdef inline Real from_origin(const double* pair, double origin) noexcept nogil:
    return add(sub(real(pair[0]), real(origin)), real(pair[1]))


cdef void enforce_equalities(Solving* solving) noexcept nogil:
    """A probe asks how the fit moves with y, which the values of equalities do not affect."""
    cdef const Problem* problem = solving.problem
    cdef const Constraints* constraints = solving.constraints
    cdef const Basis* basis = &problem.summary.basis
    cdef Py_ssize_t size = solving.tableau.size, k, v
    cdef Real* x = take_reals(solving.space, basis.terms.variables)
    cdef const double* point
    cdef double share = 0 if problem.is_probe else 1
    for k in range(size - 1, -1, -1):
        if problem.tier[k] == Tier.FORBIDDEN:
            enforce(solving, solving.c_row + k, 0, real(0))
        elif constraints.lower[k] == constraints.upper[k]:
            enforce(solving, solving.c_row + k, 0, real(share * constraints.lower[k]))
    for k in range(constraints.points.columns):
        if not is_running(solving):
            return
        point = column(constraints.points, k)
        for v in range(basis.terms.variables):
            x[v] = from_origin(point + 2 + 2 * v, basis.origin[v])
        find_terms(solving, x, <Py_ssize_t>point[0])
        enforce(solving, write_form(solving), 0, real(share * point[1]))
    solving.equalities = solving.active


cdef bint enforce_worst_bound(Solving* solving) noexcept nogil:
    """Returns whether any was violated by more than rounding."""
    cdef const Constraints* constraints = solving.constraints
    cdef Py_ssize_t size = solving.tableau.size, worst = NONE, k
    cdef const Real* c = solution_of(solving) + solving.c_row
    cdef const Real* form_size = solving.tableau.form_size + solving.c_row
    cdef Real largest = mul(solving.scale, real(NOISE)), gap
    cdef double bound, worst_bound = 0
    cdef int sign, worst_sign = 0
    for k in range(1, size):
        for sign in range(-1, 2, 2):
            bound = constraints.lower[k] if sign > 0 else constraints.upper[k]
            if not isfinite(bound) or constraints.lower[k] == constraints.upper[k]:
                continue
            gap = sub(real(bound), c[k])
            if sign_of(gap) == sign and larger(gap, mul(largest, form_size[k])):
                largest = div(gap, form_size[k])
                worst = k
                worst_bound = bound
                worst_sign = sign
    if worst != NONE:
        enforce(solving, solving.c_row + worst, worst_sign, real(worst_bound))
    return worst != NONE


cdef void round_solution(const Solving* solving, double* z) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(solving.tableau.size):
        z[k] = rounded_off(mul(real(solving.unit[k]), solution_of(solving)[k])) + 0.0
