"""The lasso in extra precision and range, for the nearly parallel powers of a polynomial."""

from ridgecore._linalg.wide cimport Wide, absolute, add_product, exceeds, negated, plus, wide_dot

ctypedef Wide Real

cdef enum:
    GRADED = 1
    MOST_PASSES = 40  # Each resolves rows another 30 digits smaller.

cdef double ROUNDING = 1e-29

include "lasso.pxi"


cdef inline Real real(double a) noexcept nogil:
    return wide(a)


cdef inline Real narrowed(Wide a) noexcept nogil:
    return a


cdef inline Wide widened(Real a) noexcept nogil:
    return a


cdef inline Real add(Real a, Real b) noexcept nogil:
    return plus(a, b)


cdef inline Real sub(Real a, Real b) noexcept nogil:
    return minus(a, b)


cdef inline Real mul(Real a, Real b) noexcept nogil:
    return times(a, b)


cdef inline Real div(Real a, Real b) noexcept nogil:
    return over(a, b)


cdef inline Real neg(Real a) noexcept nogil:
    return negated(a)


cdef inline Real size_of(Real a) noexcept nogil:
    return absolute(a)


cdef inline int sign_of(Real a) noexcept nogil:
    return (a.high > 0) - (a.high < 0)


cdef inline bint larger(Real a, Real b) noexcept nogil:
    return exceeds(a, b)


cdef inline Real dependence_level() noexcept nogil:
    return Wide(1, 0, -15)


cdef inline Real length(const Real* values, Py_ssize_t count) noexcept nogil:
    return wide_root(wide_dot(values, values, count))


cdef inline void inner_products(
    const Real* a, Py_ssize_t rows, Py_ssize_t count, Py_ssize_t stride, const Real* x, Real* out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        out[j] = wide_dot(a + j * stride, x, rows)


cdef inline void add_combination(
    const Real* a, Py_ssize_t rows, Py_ssize_t count, Py_ssize_t stride, const Real* x, Real* out
) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(count):
        for i in range(rows):
            out[i] = add_product(out[i], a[i + j * stride], x[j])
