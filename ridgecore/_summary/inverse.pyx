"""Where a polynomial takes given values: a table for a first guess, then Newton's method."""

from libc.math cimport NAN, fabs

from ridgecore._summary.curve cimport expand_at, find_crossing, find_sign_changes


cdef enum:
    STRIP = 128  # Values that take their steps together, in loops that the compiler vectorises.
    STRIP_STEPS = 6  # What is left after these is bisected.
    VALUES_PER_CELL = 128  # They hide the cost of its knot.

cdef double ROUNDING = 1e-13  # Of a curve's values. A smaller dip is no turn.
cdef double SETTLED = 1e-16  # The relative error that a step leaves, if convergence is quadratic.


cdef inline double value_at(const Curve* curve, double u) noexcept nogil:
    cdef double value
    expand_at(curve, u, 0, &value)
    return value


cdef Course find_course(
    const Curve* curve, Interval within, double y_size, double* out
) noexcept nogil:
    """Writes the turns. A slope may touch 0 without one, and a fit has the rounding of its y."""
    cdef Py_ssize_t count = find_sign_changes(curve, 1, within, out), i
    cdef double before = value_at(curve, within.low), rise = 0, fall = 0, value
    cdef double size = max(fabs(before), y_size)
    for i in range(count + 1):
        value = value_at(curve, out[i] if i < count else within.high)
        rise = max(rise, value - before)
        fall = max(fall, before - value)
        size = max(size, fabs(value))
        before = value
    if count > 0 and not min(rise, fall) > ROUNDING * size:
        count = 0
    return Course(turns=count, is_flat=not max(rise, fall) > ROUNDING * size)


cdef void tabulate(Inverse* inverse, Interval within, Py_ssize_t count) noexcept nogil:
    """For this many values. The curve must be in place."""
    cdef const Curve* curve = &inverse.curve
    cdef double start = within.low, end = within.high, level
    cdef double taylor[2]
    cdef Py_ssize_t i
    if value_at(curve, start) > value_at(curve, end):
        start, end = end, start
    inverse.least = value_at(curve, start)
    inverse.most = value_at(curve, end)
    inverse.slack = ROUNDING * max(fabs(inverse.least), fabs(inverse.most))
    inverse.cells = min(1 + count // VALUES_PER_CELL, <Py_ssize_t>MOST_CELLS)
    inverse.knots[0] = start
    inverse.knots[inverse.cells] = end
    cdef double rise = (inverse.most - inverse.least) / inverse.cells
    for i in range(inverse.cells + 1):
        if 0 < i < inverse.cells:
            level = inverse.least + rise * i
            inverse.knots[i] = find_crossing(curve, 0, level, inverse.knots[i - 1], end)
        expand_at(curve, inverse.knots[i], 1, taylor)
        inverse.rates[i] = rise / taylor[1] * curve.unit


cdef void find_steps(
    const Curve* curve, const double* y, const double* u, int count, double* step
) noexcept nogil:
    """Newton's, by `expand_at` for many u."""
    cdef double value[STRIP]
    cdef double slope[STRIP]
    cdef double older_value[STRIP]
    cdef double older_slope[STRIP]
    cdef double keeps = curve.chebyshev, node, scale, z, gap, new_value, new_slope
    cdef Py_ssize_t k
    cdef int i
    for i in range(count):
        value[i] = curve.z[curve.degree]
        slope[i] = older_value[i] = older_slope[i] = 0
    for k in range(curve.degree - 1, -1, -1):
        node = curve.node[k] - curve.node[0]
        scale = curve.scale[k]
        z = curve.z[k]
        for i in range(count):
            gap = u[i] - node
            new_value = gap * value[i] * scale - keeps * older_value[i] + z
            new_slope = (gap * slope[i] + value[i]) * scale - keeps * older_slope[i]
            older_value[i], value[i] = value[i], new_value
            older_slope[i], slope[i] = slope[i], new_slope
    for i in range(count):
        step[i] = (y[i] - value[i]) / slope[i]


cdef inline double interpolate(const Inverse* inverse, Py_ssize_t cell, double t) noexcept nogil:
    """Hermite's cubic, unless that leaves the cell, as it may beside a slope of 0."""
    cdef double width = inverse.knots[cell + 1] - inverse.knots[cell]
    cdef const double* rates = inverse.rates + cell
    cdef double bend = (1 - t) * (rates[0] - width) + t * (width - rates[1])
    return inverse.knots[cell] + t * (width + ((1 - t) * bend if fabs(bend) < fabs(width) else 0))


cdef void invert_strip(
    const Inverse* inverse, const double* y, int count, double* out
) noexcept nogil:
    cdef const Curve* curve = &inverse.curve
    cdef const double* knots = inverse.knots
    cdef double start = knots[0], end = knots[inverse.cells], place, size
    cdef double density = inverse.cells / (inverse.most - inverse.least)
    cdef double level[STRIP]
    cdef double step[STRIP]
    cdef double width[STRIP]  # Of the cell: about the distance over which the slope changes.
    cdef double excess[STRIP]  # Of the error over what is allowed.
    cdef Py_ssize_t cell
    cdef int i, settled
    for i in range(count):
        level[i] = min(y[i], inverse.most) if y[i] > inverse.least else inverse.least
        place = (level[i] - inverse.least) * density
        cell = <Py_ssize_t>place if place < inverse.cells else inverse.cells - 1
        out[i] = interpolate(inverse, cell, place - cell)
        width[i] = fabs(knots[cell + 1] - knots[cell])
    for _ in range(STRIP_STEPS):
        find_steps(curve, level, out, count, step)
        for i in range(count):
            out[i] += step[i]
            size = fabs(out[i]) + curve.resolution
            excess[i] = step[i] / size * step[i] - SETTLED * min(size, width[i])
        settled = 0
        for i in range(count):
            settled += excess[i] <= 0
        if settled == count:
            break
    for i in range(count):
        if not inverse.least - inverse.slack <= y[i] <= inverse.most + inverse.slack:
            out[i] = NAN
        elif level[i] == inverse.least or level[i] == inverse.most:
            out[i] = start if level[i] == inverse.least else end
        elif not (excess[i] <= 0 and min(start, end) <= out[i] <= max(start, end)):
            out[i] = find_crossing(curve, 0, level[i], start, end)


cdef void invert(
    const Inverse* inverse, const double* y, Py_ssize_t count, double* out
) noexcept nogil:
    """u for each y, or NaN if there is none. A flat curve has no one u for any."""
    cdef Py_ssize_t first, i
    if not inverse.most - inverse.least > inverse.slack:
        for i in range(count):
            out[i] = NAN
        return
    for first from 0 <= first < count by STRIP:
        invert_strip(inverse, y + first, min(<Py_ssize_t>STRIP, count - first), out + first)
