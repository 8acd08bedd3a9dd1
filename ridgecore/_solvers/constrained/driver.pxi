# A constrained fit from start to end: `begin` once for a problem, then `finish` for each target.

from libc.math cimport NAN, isfinite

from ridgecore._solvers.extended.cancellation cimport powers_cancel
from ridgecore._solvers.problem cimport GRADED_MOST
from ridgecore._solvers.solution cimport sizes_of

include "forms.pxi"
include "active_set.pxi"
include "monotone.pxi"

cdef enum:
    STEPS_PER_TERM = 1000  # Reached only by circling on rounding.

cdef double LONG_NOISE = 1e-100  # Only the longest numbers round less.
cdef double MOST_DRIFT = 1e-11  # Of z: a tenth of the promised accuracy.
cdef double MOST_NOISE = 1e-10  # That may be taken for 0 in a direction that R leaves open.
cdef double CLEAR_LINK = 1e-3  # The share of a true link between powers that such noise may be.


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
