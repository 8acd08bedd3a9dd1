# cython: freethreading_compatible=True
"""Every argument of the C API, for test_capi.py. Arrays come as addresses, with 0 for NULL."""

from ridgecore cimport capi

STATUSES = {
    "OK": capi.OK,
    "RANK_DEFICIENT": capi.RANK_DEFICIENT,
    "EMPTY": capi.EMPTY,
    "HAS_NAN": capi.HAS_NAN,
    "INVALID": capi.INVALID,
    "OUT_OF_RANGE": capi.OUT_OF_RANGE,
    "OUT_OF_MEMORY": capi.OUT_OF_MEMORY,
}


def fit_polynomial(
    size_t x, size_t y, size_t weight, Py_ssize_t rows, int degree, double alpha, size_t coef,
    size_t rss,
):
    with nogil:
        status = capi.fit_polynomial(
            <double*>x, <double*>y, <double*>weight, rows, degree, alpha, <double*>coef,
            <double*>rss,
        )
    return status


def fit_linear(
    size_t X, Py_ssize_t row_step, Py_ssize_t column_step, size_t y, size_t weight,
    Py_ssize_t rows, Py_ssize_t columns, double alpha, size_t coef, size_t rss,
):
    with nogil:
        status = capi.fit_linear(
            <double*>X, row_step, column_step, <double*>y, <double*>weight, rows, columns, alpha,
            <double*>coef, <double*>rss,
        )
    return status
