"""Ridge fits for Cython code. Thread-safe, without the GIL, and on the calling thread alone.

Coefficients are constant first, and the constant is not penalised. `weight` (1/σ² per row) and
`rss` may be NULL. With any status but OK and RANK_DEFICIENT, the results are NaN, except that
`coef` is left alone if `degree` or `columns` is out of range.
"""

from ridgecore._solvers.status cimport (
    EMPTY, HAS_NAN, INVALID, OK, OUT_OF_MEMORY, OUT_OF_RANGE, RANK_DEFICIENT,
)


# coef has room for degree + 1 values.
cdef int fit_polynomial(
    const double* x, const double* y, const double* weight, Py_ssize_t rows, int degree,
    double alpha, double* coef, double* rss,
) noexcept nogil

# Entry (i, j) is X[i * row_step + j * column_step]. coef has room for columns + 1 values.
cdef int fit_linear(
    const double* X, Py_ssize_t row_step, Py_ssize_t column_step, const double* y,
    const double* weight, Py_ssize_t rows, Py_ssize_t columns, double alpha, double* coef,
    double* rss,
) noexcept nogil
