# Goldfarb and Idnani's dual method. From the solution without inequalities, a violated one is
# enforced at a time, and an active one is let go when its multiplier reaches 0. Each step raises
# the objective, so the method ends. `Monotone` supplies its conditions on the way: the slope at
# each of its minima, until none is left under 0.

from libc.math cimport NAN, isfinite

from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._solvers.extended.cancellation cimport powers_cancel
from ridgecore._summary.curve cimport (
    Curve, Interval, argument_of, curve_of, expand_at, find_sign_changes, range_of,
)

include "forms.pxi"

cdef enum:
    STEPS_PER_TERM = 1000  # Reached only by circling on rounding.
    FOLLOWED_ROUNDS = 8  # They hide the cost of finding all extremes of a slope anew.

cdef double AGREEMENT = 1e-14  # Of their parts: dependent conditions that close are the same.
# Of a slope's parts. Where a slope touches 0, the fit is off by about the root of this.
cdef double FLAT = 1e-24
# Far from 0, true links between the powers of a surface are fainter than R's rounding. Unless that
# is under this share of them R counts as exact, and a fit that then rests on it is refused.
cdef double CLEAR_LINK = 1e-3


cdef bint find_links(Solving* solving, const Condition* new) noexcept nogil:
    """Write the form in terms of the active ones. Returns whether their bounds meet its own."""
    cdef Tableau* tableau = &solving.tableau
    cdef Real shortfall = new.bound, sizes = size_of(new.bound), link, parts, part
    cdef Py_ssize_t i, j
    for j in range(solving.active - 1, -1, -1):
        link = parts = entry_of(tableau, new.row, j)
        for i in range(j + 1, solving.active):
            part = mul(solving.links[i], column_of(tableau, j)[solving.conditions[i].row])
            link = sub(link, part)
            parts = largest_of(part, parts)
        solving.links[j] = link if larger(link, mul(parts, real(tableau.noise))) else real(0)
        part = mul(solving.links[j], solving.conditions[j].bound)
        shortfall = sub(shortfall, part)
        sizes = add(sizes, size_of(part))
    return sign_of(shortfall) == -new.sign or not larger(shortfall, mul(sizes, real(AGREEMENT)))


cdef inline Real relief_of(const Solving* solving, Py_ssize_t j, int sign) noexcept nogil:
    """What an active multiplier loses for each unit that the new one gains."""
    return mul(real(sign * solving.conditions[j].sign), solving.links[j])


cdef Py_ssize_t first_to_leave(const Solving* solving, int sign, Real* step) noexcept nogil:
    """The active inequality whose multiplier reaches 0 first, if any does, and the step to that."""
    cdef Py_ssize_t first = NONE, j
    cdef Real relief, to_zero
    for j in range(solving.equalities, solving.active):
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
    cdef Py_ssize_t j
    solving.active -= 1
    for j in range(place, solving.active):
        solving.conditions[j] = solving.conditions[j + 1]
        seen = observation_of(solving.conditions[j].row, j, j + 2, real(0))
        find_gain(&solving.tableau, &seen)
        if seen.pivot == NONE:
            solving.status = Status.UNFINISHED
            return
        pin(&solving.tableau, &seen)


cdef void shift_multipliers(Solving* solving, Condition* new, Real step) noexcept nogil:
    cdef Py_ssize_t j
    cdef Real rest
    new.multiplier = add(new.multiplier, step)
    for j in range(solving.equalities, solving.active):
        rest = sub(solving.conditions[j].multiplier, mul(step, relief_of(solving, j, new.sign)))
        solving.conditions[j].multiplier = rest if sign_of(rest) > 0 else real(0)


cdef bint enforce(Solving* solving, Py_ssize_t row, int sign, Real bound) noexcept nogil:
    """Make a condition active. Returns False if the active ones imply it, or on failure."""
    cdef Tableau* tableau = &solving.tableau
    cdef Condition new = Condition(row=row, sign=sign, bound=bound, multiplier=real(0))
    cdef Real* solution = solution_of(solving)
    cdef Real step = real(0), gap, variance
    cdef Observation seen
    cdef Py_ssize_t leaving
    while is_running(solving):
        seen = observation_of(row, solving.active, tableau.size, real(0))
        find_gain(tableau, &seen)
        if find_links(solving, &new) and seen.pivot == NONE:
            solution[row] = bound
            return False
        leaving = first_to_leave(solving, sign, &step)
        gap = sub(bound, solution[row])
        variance = mul(seen.deviation, seen.deviation)
        if seen.pivot != NONE and (leaving == NONE or not larger(gap, mul(step, variance))):
            shift_multipliers(solving, &new, div(size_of(gap), variance))
            add_multiple(solution, gap, tableau.gain, tableau.height)
            solution[row] = bound
            pin(tableau, &seen)
            solving.conditions[solving.active] = new
            solving.active += 1
            return True
        if leaving == NONE:
            solving.status = Status.INVALID
            break
        shift_multipliers(solving, &new, step)
        add_multiple(solution, mul(mul(step, variance), real(sign)), tableau.gain, tableau.height)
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
            enforce(solving, size + k, 0, real(0))
        elif constraints.lower[k] == constraints.upper[k]:
            enforce(solving, size + k, 0, real(share * constraints.lower[k]))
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
    cdef const Real* c = solution_of(solving) + size
    cdef const Real* form_size = solving.tableau.form_size + size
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
        enforce(solving, size + worst, worst_sign, real(worst_bound))
    return worst != NONE


cdef void round_solution(const Solving* solving, double* z) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(solving.tableau.size):
        z[k] = rounded_off(mul(real(solving.unit[k]), solution_of(solving)[k])) + 0.0


cdef bint enforce_slope(Solving* solving, Real x, int sign) noexcept nogil:
    """Returns whether the solution has moved."""
    cdef Real slope = real(0), parts = real(0), form_size = real(0), part
    cdef Py_ssize_t k
    find_terms(solving, &x, 1)
    for k in range(solving.tableau.size):
        part = mul(solving.terms[k], solution_of(solving)[k])
        slope = add(slope, part)
        parts = largest_of(part, parts)
        form_size = largest_of(solving.terms[k], form_size)
    cdef Real noise = mul(mul(form_size, solving.scale), real(NOISE))
    if sign_of(slope) != -sign or not larger(slope, add(noise, mul(parts, real(FLAT)))):
        return False
    return enforce(solving, write_form(solving), sign, real(0))


cdef bint enforce_monotone(Solving* solving, const double* span) noexcept nogil:
    """At the ends of a span, and at the slope's extremes within. Returns whether any was violated.

    An extreme moves a little each time, and Newton's method follows it.
    """
    cdef const Summary* summary = solving.problem.summary
    cdef Curve curve = curve_of(summary, solving.z)
    cdef Interval within = range_of(summary)
    cdef Real low = real(summary.head.low), high = real(summary.head.high)
    cdef double extremes[MAX_DEGREE + 1]
    cdef double taylor[4]
    cdef int sign = <int>span[0]
    cdef Py_ssize_t rounds = 0, moves = 1, i
    if not isnan(span[1]):
        low = from_origin(span + 1, summary.basis.origin[0])
        high = from_origin(span + 3, summary.basis.origin[0])
        within = Interval(argument_of(summary, span + 1), argument_of(summary, span + 3))
    if enforce_slope(solving, low, sign) or enforce_slope(solving, high, sign):
        return True
    round_solution(solving, solving.z)
    cdef Py_ssize_t count = find_sign_changes(&curve, 2, within, extremes)
    if count < 0:
        solving.status = Status.UNFINISHED
    while moves and rounds < FOLLOWED_ROUNDS:
        moves = 0
        for i in range(count):
            if rounds:
                round_solution(solving, solving.z)
                expand_at(&curve, extremes[i], 3, taylor)
                extremes[i] -= taylor[2] / (3 * taylor[3]) * curve.unit
            if within.low < extremes[i] < within.high:
                moves += enforce_slope(solving, add(real(extremes[i]), real(curve.node[0])), sign)
        rounds += moves > 0
    return rounds > 0


cdef bint enforce_any(Solving* solving) noexcept nogil:
    cdef Matrix ranges = solving.constraints.ranges
    cdef Py_ssize_t i
    if enforce_worst_bound(solving):
        return True
    for i in range(ranges.columns):
        if enforce_monotone(solving, column(ranges, i)):
            return True
    return False


cdef Solving* begin_equalities(const Problem* problem, Workspace* space) noexcept nogil:
    """NULL if the workspace fails."""
    cdef Solving* solving = open_solving(problem, space)
    if solving == NULL:
        return NULL
    if uses_powers(problem) and powers_cancel(problem, MOST_LOSS, space):
        solving.status = Status.UNFINISHED
    enforce_equalities(solving)
    return NULL if space.failed else solving


cdef bint uses_powers(const Problem* problem) noexcept nogil:
    """Whether the penalty, a constraint or the least norm refers to the user's coefficients."""
    cdef const Constraints* constraints = problem.penalty.constraints
    cdef Py_ssize_t k
    for k in range(problem.monomial.size):
        if isfinite(constraints.lower[k]) or isfinite(constraints.upper[k]):
            return True
        if problem.tier[k] >= Tier.PENALISED:
            return True
    return problem.summary.head.rank != problem.monomial.size


cdef void* begin(const Problem* problem, Workspace* space) noexcept nogil:
    """All that the targets share. The problem must be weighed. NULL if the workspace fails."""
    cdef Solving* solving = begin_equalities(problem, space)
    if solving == NULL or solving.status != Status.OK:
        return solving
    cdef Tableau* tableau = &solving.tableau
    cdef double least_pivot = tableau.least_pivot
    tableau.least_pivot = 1
    allow_for_rounding(solving)
    observe_data(solving)
    solving.condition = 1 / tableau.least_pivot
    tableau.least_pivot = min(tableau.least_pivot, least_pivot)
    if tableau.noise > NOISE:
        tableau.noise *= solving.condition
        if powers_cancel(problem, CLEAR_LINK / tableau.noise, space):
            tableau.noise = NOISE
    observe_penalty(solving)
    solving.start, solving.tableau = solving.tableau, solving.start
    return NULL if space.failed else solving


cdef void restart(Solving* solving, Py_ssize_t target) noexcept nogil:
    cdef const Tableau* start = &solving.start
    cdef Tableau* tableau = &solving.tableau
    cdef Py_ssize_t size = tableau.size, column_bytes = tableau.height * sizeof(Real)
    memcpy(tableau.entries, start.entries, size * column_bytes)
    memcpy(solution_of(solving), column_of(start, size + target), column_bytes)
    memcpy(tableau.form_size, start.form_size, column_bytes)
    memcpy(tableau.deviation, start.deviation, size * sizeof(Real))
    tableau.noise = start.noise
    tableau.least_pivot = start.least_pivot
    solving.active = solving.equalities
    solving.steps_left = STEPS_PER_TERM * size
    solving.scale = extent_of(tableau, size)


cdef bint is_faint(const Solving* solving, Py_ssize_t j) noexcept nogil:
    """Whether only the least norm presses on an active inequality."""
    return not larger(mul(solving.conditions[j].multiplier, from_dd(TIER)), real(1))


cdef void write_answer(Solving* solving, Answer* answer) noexcept nogil:
    cdef Tableau* tableau = &solving.tableau
    cdef const Constraints* constraints = solving.constraints
    cdef Py_ssize_t size = tableau.size, rows = solving.problem.summary.factor.rows, i, k
    cdef const Real* solution = solution_of(solving)
    cdef Real squares = real(0)
    cdef double c
    round_solution(solving, answer.z.data)
    for k in range(size):
        answer.c[k] = to_dd(solution[size + k])
        c = to_double(answer.c[k])
        if not (solving.problem.is_probe or constraints.lower[k] <= c <= constraints.upper[k]):
            answer.c[k] = dd(min(max(c, constraints.lower[k]), constraints.upper[k]))
        if not isfinite(answer.z.data[k]):
            solving.status = Status.UNFINISHED
    for i in range(2 * size, 2 * size + rows):
        squares = add(squares, mul(solution[i], solution[i]))
    answer.misfit[0] = rounded_off(root_of(squares))
    for k in range(solving.equalities, size):
        if is_open(tableau, k) and (k >= solving.active or is_faint(solving, k)):
            for i in range(size):
                answer.undetermined[i] |= sign_of(entry_of(tableau, size + i, k)) != 0
    answer.rank = solving.rank
    answer.rcond = 1 / (solving.condition * solving.condition)
    answer.trace = NAN if solving.active > solving.equalities else solving.rank


cdef Status finish(void* state, Py_ssize_t target, Answer* answer) noexcept nogil:
    """The answer has room for one target. Returns OK, UNFINISHED or INVALID."""
    cdef Solving* solving = <Solving*>state
    if solving.status != Status.OK:
        return solving.status
    restart(solving, target)
    while not solving.problem.is_probe and is_running(solving) and enforce_any(solving):
        solving.steps_left -= 1
        if solving.steps_left < 0:
            solving.status = Status.UNFINISHED
    if solving.tableau.least_pivot * MOST_LOSS < 1:
        solving.status = Status.UNFINISHED
    if is_running(solving):
        write_answer(solving, answer)
    cdef Status status = solving.status
    solving.status = Status.OK
    return status
