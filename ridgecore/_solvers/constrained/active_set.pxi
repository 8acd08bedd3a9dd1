# Goldfarb and Idnani's dual method. From the solution without inequalities, a violated one is
# enforced at a time, and an active one is let go when its multiplier reaches 0. Each step raises
# the objective, so the method ends. `Monotone` supplies its conditions on the way: the slope at
# each of its minima, until none is left under 0.

from libc.math cimport NAN, isfinite

from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._solvers.extended.cancellation cimport powers_cancel
from ridgecore._solvers.problem cimport GRADED_MOST
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._summary.curve cimport (
    Curve, Interval, argument_of, curve_of, expand_at, find_sign_changes, range_of,
)

include "forms.pxi"

cdef enum:
    STEPS_PER_TERM = 1000  # Reached only by circling on rounding.
    FOLLOWED_ROUNDS = 24  # They hide the cost of finding all extremes of a slope anew.

cdef double LONG_NOISE = 1e-100  # Only the longest numbers round less.
cdef double AGREEMENT = 1e-14  # Of their parts: dependent conditions that close are the same.
# Of a slope's parts. Where a slope touches 0, the fit is off by about the root of this.
cdef double FLAT = 1e-24
cdef double MOST_DRIFT = 1e-11  # Of z: a tenth of the promised accuracy.
cdef double MOST_NOISE = 1e-10  # That may be taken for 0 in a direction that R leaves open.
cdef double CLEAR_LINK = 1e-3  # The share of a true link between powers that such noise may be.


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
    cdef bint is_maximum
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
            round_solution(solving, solving.z)
            expand_at(&curve, extremes[i], 3, taylor)
            if rounds:
                extremes[i] -= taylor[2] / (3 * taylor[3]) * curve.unit
            is_maximum = rounds and sign * taylor[3] < 0
            if within.low < extremes[i] < within.high and not is_maximum:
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


cdef bint has_bounds(const Problem* problem) noexcept nogil:
    cdef const Constraints* constraints = problem.penalty.constraints
    cdef Py_ssize_t k
    for k in range(problem.monomial.size):
        if isfinite(constraints.lower[k]) or isfinite(constraints.upper[k]):
            return True
    return False


cdef bint uses_powers(const Problem* problem) noexcept nogil:
    """Whether the penalty, a constraint or the least norm refers to the user's coefficients."""
    if problem.penalty.alpha > 0 or problem.tier[0] == Tier.FORBIDDEN or has_bounds(problem):
        return True
    return problem.summary.head.rank != problem.monomial.size


cdef bint tells_links_from_rounding(
    const Problem* problem, double noise, Workspace* space
) noexcept nogil:
    """If not, R counts as exact from here on, and a fit that rests on its rounding is refused."""
    return noise < MOST_NOISE and not powers_cancel(problem, CLEAR_LINK / noise, space)


cdef void* begin(const Problem* problem, Workspace* space) noexcept nogil:
    """All that the targets share. The problem must be weighed. NULL if the workspace fails."""
    cdef Solving* solving = begin_equalities(problem, space)
    if solving == NULL or solving.status != Status.OK:
        return solving
    cdef Tableau* tableau = &solving.tableau
    cdef double least_pivot = tableau.least_pivot, noise
    tableau.least_pivot = 1
    allow_for_rounding(solving)
    observe_data(solving)
    solving.condition = 1 / tableau.least_pivot
    tableau.least_pivot = min(tableau.least_pivot, least_pivot)
    noise = tableau.open_noise * solving.condition
    if tableau.open_noise == NOISE or not tells_links_from_rounding(problem, noise, space):
        noise = NOISE
    tableau.noise = tableau.open_noise = noise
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
    tableau.noise = tableau.open_noise = start.noise
    tableau.least_pivot = start.least_pivot
    solving.active = solving.fixed = solving.equalities
    solving.steps_left = STEPS_PER_TERM * size
    solving.scale = real(sizes_of(solving.problem.summary, target).rms)
    solving.scale = largest_of(solving.scale, extent_of(tableau, size))


cdef bint is_lost_beside_y(const Solving* solving) noexcept nogil:
    """Whether a penalty has shrunk the fit into y's rounding, and longer numbers can be had."""
    cdef const Tableau* tableau = &solving.tableau
    if solving.problem.penalty.alpha == 0 or NOISE < LONG_NOISE or tableau.size > GRADED_MOST:
        return False
    return larger(mul(solving.scale, real(NOISE * MOST_LOSS)), extent_of(tableau, tableau.size))


cdef bint is_faint(const Solving* solving, Py_ssize_t j) noexcept nogil:
    """Whether only the least norm presses on an active inequality."""
    return not larger(mul(solving.conditions[j].multiplier, from_dd(TIER)), real(1))


cdef void descend(Solving* solving) noexcept nogil:
    while is_running(solving) and enforce_any(solving):
        solving.steps_left -= 1
        if solving.steps_left < 0:
            solving.status = Status.UNFINISHED


cdef void descend_to_least_norm(Solving* solving, Py_ssize_t target) noexcept nogil:
    """Faint multipliers are lost beside the others, so start again with those bounds fixed."""
    cdef Py_ssize_t count = solving.equalities, j
    cdef Condition firm
    for j in range(solving.equalities, solving.active):
        if solving.conditions[j].row >= solving.c_row and not is_faint(solving, j):
            solving.conditions[count] = solving.conditions[j]
            count += 1
    if count == solving.equalities:
        return
    restart(solving, target)
    for j in range(solving.equalities, count):
        firm = solving.conditions[j]
        enforce(solving, firm.row, 0, firm.bound)
    solving.fixed = solving.active
    descend(solving)


cdef void complete_solution(Solving* solving, Py_ssize_t target) noexcept nogil:
    """Bring the other rows up to date, from how far z has moved."""
    cdef const Tableau* tableau = &solving.tableau
    cdef const Real* before = column_of(&solving.start, tableau.size + target)
    cdef Real* solution = solution_of(solving)
    cdef Py_ssize_t first = tableau.rows, k
    for k in range(tableau.size):
        add_multiple(
            solution + first, sub(solution[k], before[k]),
            solving.forms + k * tableau.height + first, tableau.height - first,
        )


cdef bint meets_its_bounds(const Solving* solving) noexcept nogil:
    """Whether z does, as c has been made to. Entries that were taken for 0 can part the two."""
    cdef const Tableau* tableau = &solving.tableau
    cdef Real allowed = mul(extent_of(tableau, tableau.size), real(MOST_DRIFT)), gap
    cdef Py_ssize_t j, k, row
    allowed = largest_of(allowed, mul(solving.scale, real(NOISE)))
    for j in range(solving.active):
        row = solving.conditions[j].row
        if row < solving.c_row:
            continue
        gap = solving.conditions[j].bound
        for k in range(tableau.size):
            gap = sub(gap, mul(solving.forms[row + k * tableau.height], solution_of(solving)[k]))
        if larger(gap, mul(allowed, tableau.form_size[row])):
            return False
    return True


cdef void write_answer(Solving* solving, Answer* answer) noexcept nogil:
    cdef Tableau* tableau = &solving.tableau
    cdef const Constraints* constraints = solving.constraints
    cdef Py_ssize_t size = tableau.size, i, k
    cdef const Real* solution = solution_of(solving)
    cdef Real squares = real(0)
    cdef double c
    round_solution(solving, answer.z.data)
    for k in range(size):
        answer.c[k] = to_dd(solution[solving.c_row + k])
        c = to_double(answer.c[k])
        if not (solving.problem.is_probe or constraints.lower[k] <= c <= constraints.upper[k]):
            answer.c[k] = dd(min(max(c, constraints.lower[k]), constraints.upper[k]))
        if solving.problem.tier[k] == Tier.FORBIDDEN:
            answer.c[k] = dd(0)
        if not isfinite(answer.z.data[k]):
            solving.status = Status.UNFINISHED
    for i in range(solving.fit_row, tableau.height):
        squares = add(squares, mul(solution[i], solution[i]))
    answer.misfit[0] = rounded_off(root_of(squares))
    for k in range(solving.fixed, size):
        if is_open(tableau, k) and (k >= solving.active or is_faint(solving, k)):
            for i in range(size):
                answer.undetermined[i] |= sign_of(entry_of(tableau, solving.c_row + i, k)) != 0
    answer.rank = solving.rank
    answer.rcond = 1 / (solving.condition * solving.condition)
    answer.trace = NAN if solving.active > solving.equalities else solving.rank


cdef Status finish(void* state, Py_ssize_t target, Answer* answer) noexcept nogil:
    """The answer has room for one target. Returns OK, UNFINISHED or INVALID."""
    cdef Solving* solving = <Solving*>state
    if solving.status != Status.OK:
        return solving.status
    cdef const Problem* problem = solving.problem
    cdef bint is_determined = solving.equalities + solving.rank == solving.tableau.size
    restart(solving, target)
    if is_lost_beside_y(solving):
        solving.status = Status.UNFINISHED
    solving.tableau.rows = solving.c_row
    if has_bounds(problem) or not is_determined:
        solving.tableau.rows = solving.fit_row
    if not problem.is_probe:
        descend(solving)
    if is_running(solving) and not is_determined:
        descend_to_least_norm(solving, target)
    if solving.tableau.least_pivot * MOST_LOSS < 1:
        solving.status = Status.UNFINISHED
    if is_running(solving) and not meets_its_bounds(solving):
        solving.status = Status.UNFINISHED
    if is_running(solving):
        complete_solution(solving, target)
        write_answer(solving, answer)
    cdef Status status = solving.status
    solving.status = Status.OK
    return status
