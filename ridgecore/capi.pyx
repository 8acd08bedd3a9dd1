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
        x=doubles(x, 1), variables=1, variable_stride=0, y=doubles(y, 1), weight=doubles(weight, 1),
        count=rows, degree=degree, alpha=alpha,
    )
    return fit_call(&call, coef, rss)


cdef int fit_linear(
    const double* X, Py_ssize_t row_step, Py_ssize_t column_step, const double* y,
    const double* weight, Py_ssize_t rows, Py_ssize_t columns, double alpha, double* coef,
    double* rss,
) noexcept nogil:
    cdef Call call = Call(
        x=doubles(X, row_step), variables=columns, variable_stride=8 * column_step, y=doubles(y, 1),
        weight=doubles(weight, 1), count=rows, degree=1, alpha=alpha,
    )
    return fit_call(&call, coef, rss)
