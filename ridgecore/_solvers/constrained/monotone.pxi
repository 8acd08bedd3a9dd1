# `Monotone` supplies its conditions on the way: the slope at each of its minima, until none is left
# under 0.

from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._summary.curve cimport (
    Curve, Interval, argument_of, curve_of, expand_at, find_sign_changes, range_of,
)

cdef enum:
    FOLLOWED_ROUNDS = 24  # They hide the cost of finding all extremes of a slope anew.

# Of a slope's parts. Where a slope touches 0, the fit is off by about the root of this.
cdef double FLAT = 1e-24
# Conditions that contradict a slope only in the limit make the fit grow for ever. Others hardly
# move it once the slope is this close to its sign.
cdef double NEARLY_FLAT = 1e-20
cdef double RUNAWAY_GROWTH = 1.1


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
    cdef Real limit = mul(extent_of(&solving.tableau, solving.tableau.size), real(RUNAWAY_GROWTH))
    cdef bint has_moved = enforce(solving, write_form(solving), sign, real(0))
    if has_moved and not larger(slope, mul(parts, real(NEARLY_FLAT))):
        if larger(extent_of(&solving.tableau, solving.tableau.size), limit):
            solving.status = Status.INVALID
    return has_moved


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
