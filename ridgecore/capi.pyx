"""Ridge fits for Cython code: ``from ridgecore cimport capi``."""

from ridgecore._bindings.compiled cimport Call, fit_call
from ridgecore._kernels.types cimport Column, Dtype, plain_column


cdef inline Column doubles(const double* values, Py_ssize_t step) noexcept nogil:
    return plain_column(values, 8 * step, Dtype.FLOAT64)


cdef int fit_polynomial(
    const double* x, const double* y, const double* weight, Py_ssize_t rows, int degree,
    double alpha, double* coef, double* rss,
) noexcept nogil:
    cdef Call call = Call(
        doubles(x, 1), 1, 0, doubles(y, 1), doubles(weight, 1), rows, degree, alpha
    )
    return fit_call(&call, coef, rss)


cdef int fit_linear(
    const double* X, Py_ssize_t row_step, Py_ssize_t column_step, const double* y,
    const double* weight, Py_ssize_t rows, Py_ssize_t columns, double alpha, double* coef,
    double* rss,
) noexcept nogil:
    cdef Call call = Call(
        doubles(X, row_step), columns, 8 * column_step, doubles(y, 1), doubles(weight, 1), rows, 1,
        alpha,
    )
    return fit_call(&call, coef, rss)
