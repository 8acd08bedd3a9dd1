# cython: freethreading_compatible=True
import numpy as np

from ridgecore cimport capi


def fit_rows(const double[::1] x, const double[:, ::1] Y, int degree, double alpha=0.0):
    """The coefficients and the status of a polynomial fit to each row of Y."""
    if Y.shape[1] != x.shape[0] or degree < 0:
        raise ValueError("Y needs a column for each x, and the degree cannot be negative.")
    cdef double[:, ::1] coef = np.full((Y.shape[0], degree + 1), np.nan)
    cdef int[::1] status = np.empty(Y.shape[0], np.intc)
    cdef Py_ssize_t i
    with nogil:
        for i in range(Y.shape[0]):
            status[i] = capi.fit_polynomial(
                &x[0], &Y[i, 0], NULL, x.shape[0], degree, alpha, &coef[i, 0], NULL
            )
    return np.asarray(coef), np.asarray(status)
