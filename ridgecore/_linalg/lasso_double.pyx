"""The lasso in float64, for linear fits and large surfaces."""

from ridgecore._kernels.types cimport Basis
from ridgecore._linalg.dense cimport norm
from ridgecore._linalg.lapack cimport gemv

ctypedef double Real

cdef enum:
    GRADED = 0
    MOST_PASSES = 4

cdef double ROUNDING = 4e-16

include "lasso.pxi"


cdef inline Real real(double a) noexcept nogil:
    return a


cdef inline Real narrowed(Wide a) noexcept nogil:
    return narrow(a)


cdef inline Wide widened(Real a) noexcept nogil:
    return wide(a)


cdef inline Real add(Real a, Real b) noexcept nogil:
    return a + b


cdef inline Real sub(Real a, Real b) noexcept nogil:
    return a - b


cdef inline Real mul(Real a, Real b) noexcept nogil:
    return a * b


cdef inline Real div(Real a, Real b) noexcept nogil:
    return a / b


cdef inline Real neg(Real a) noexcept nogil:
    return -a


cdef inline Real size_of(Real a) noexcept nogil:
    return fabs(a)


cdef inline int sign_of(Real a) noexcept nogil:
    return (a > 0) - (a < 0)


cdef inline bint larger(Real a, Real b) noexcept nogil:
    return fabs(a) > fabs(b)


cdef inline Real dependence_level() noexcept nogil:
    return 1e-14


cdef void fill_shares(const Basis* basis, const Change* inverse, Real* shares) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(inverse.start[inverse.size]):
        shares[entry] = narrowed(inverse.value[entry])


cdef inline Real length(const Real* values, Py_ssize_t count) noexcept nogil:
    return norm(values, count)


cdef inline void inner_products(
    const Real* a, Py_ssize_t rows, Py_ssize_t count, Py_ssize_t stride, const Real* x, Real* out
) noexcept nogil:
    clear(vector(out, count))
    gemv(Matrix(<double*>a, rows, count, stride), True, x, out)


cdef inline void add_combination(
    const Real* a, Py_ssize_t rows, Py_ssize_t count, Py_ssize_t stride, const Real* x, Real* out
) noexcept nogil:
    gemv(Matrix(<double*>a, rows, count, stride), False, x, out)
