# `Real` as a float64, with its vector operations from BLAS.

from libc.math cimport fabs

from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport clear, norm, vector
from ridgecore._numerics.double_double cimport DoubleDouble, dd, to_double
from ridgecore._numerics.lapack cimport gemv

ctypedef double Real

cdef enum:
    OUTDOES_DD = 0

cdef double ROUNDING = 4e-16


cdef inline Real real(double a) noexcept nogil:
    return a


cdef inline Real from_dd(DoubleDouble a) noexcept nogil:
    return to_double(a)


cdef inline DoubleDouble to_dd(Real a) noexcept nogil:
    return dd(a)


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


cdef inline void divide_all(Real* values, Py_ssize_t count, Real divisor) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] /= divisor
