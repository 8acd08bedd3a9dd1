"""A polynomial's derivatives at one point, and where they change sign."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isfinite
from libc.string cimport memcpy

from ridgecore._kernels.limits cimport MAX_DEGREE


cdef enum:
    MOST_STEPS = 2200  # Enough to bisect the whole range of float64.


cdef Curve curve_of(const Summary* summary, const double* z) noexcept nogil:
    cdef const double* node = summary.basis.node
    cdef double unit = 0.5 * summary.head.high - 0.5 * summary.head.low or 1
    cdef double spacing = unit
    cdef Py_ssize_t k
    for k in range(1, summary.basis.terms.degree):
        spacing = min(spacing, fabs(node[k] - node[0]) or unit)
    return Curve(
        z=z, node=node, scale=summary.basis.scale, degree=summary.basis.terms.degree,
        chebyshev=summary.basis.chebyshev, unit=unit, resolution=spacing,
    )


cdef void expand_at(const Curve* curve, double u, Py_ssize_t order, double* taylor) noexcept nogil:
    """Taylor coefficients up to an order, by Clenshaw's recurrence on power series."""
    cdef double older[MAX_DEGREE + 3]
    cdef double gap, new
    cdef Py_ssize_t k, m
    for m in range(order + 1):
        taylor[m] = older[m] = 0
    taylor[0] = curve.z[curve.degree]
    for k in range(curve.degree - 1, -1, -1):
        gap = u - (curve.node[k] - curve.node[0])
        for m in range(min(order, curve.degree - k), -1, -1):
            new = gap * taylor[m] + (curve.unit * taylor[m - 1] if m else 0)
            new = new * curve.scale[k] - older[m]
            older[m] = taylor[m] if curve.chebyshev else 0
            taylor[m] = new
        taylor[0] += curve.z[k]


cdef double find_crossing(
    const Curve* curve, Py_ssize_t order, double level, double under, double over
) noexcept nogil:
    """Where a Taylor coefficient meets a level, between a u at which it is under and one over.

    Newton's method, with bisection for a step that leaves the bracket or shrinks too slowly.
    """
    cdef double taylor[MAX_DEGREE + 3]
    cdef double u = 0.5 * under + 0.5 * over, last = over - under, step, excess
    for _ in range(MOST_STEPS):
        expand_at(curve, u, order + 1, taylor)
        excess = taylor[order] - level
        if excess == 0:
            break
        if excess < 0:
            under = u
        else:
            over = u
        step = -excess / ((order + 1) * taylor[order + 1]) * curve.unit
        if not (min(under, over) <= u + step <= max(under, over) and 2 * fabs(step) < fabs(last)):
            step = 0.5 * under + 0.5 * over - u
        u += step
        last = step
        if fabs(step) <= 2 * DBL_EPSILON * (fabs(u) + curve.resolution):
            break
    return u


cdef Py_ssize_t find_sign_changes(
    const Curve* curve, Py_ssize_t order, Interval within, double* out
) noexcept nogil:
    """Those of a derivative, ascending. Returns their number, or -1 if float64 overflows.

    Each derivative is monotone between the sign changes of the next, so none is missed.
    """
    cdef double taylor[MAX_DEGREE + 3]
    cdef double knots[MAX_DEGREE + 1]
    cdef Py_ssize_t count = 0, pieces, m, i
    cdef double start, before
    for m in range(curve.degree - 1, order - 1, -1):
        memcpy(knots, out, 8 * count)
        knots[count] = within.high
        pieces = count + 1
        count = 0
        start = within.low
        expand_at(curve, start, m, taylor)
        for i in range(pieces):
            before = taylor[m]
            expand_at(curve, knots[i], m, taylor)
            if not (isfinite(before) and isfinite(taylor[m])):
                return -1
            if before < 0 <= taylor[m]:
                out[count] = find_crossing(curve, m, 0, start, knots[i])
                count += 1
            elif taylor[m] < 0 <= before:
                out[count] = find_crossing(curve, m, 0, knots[i], start)
                count += 1
            start = knots[i]
    return count
