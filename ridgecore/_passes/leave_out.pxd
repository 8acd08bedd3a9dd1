from ridgecore._kernels.types cimport Level, Rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


# Of one fit. Values of y are in its level's units.
cdef struct Shrinkage:
    Py_ssize_t depth
    Py_ssize_t alphas
    const double* vectors  # The working coefficients of each singular vector.
    const double* p
    const double* g  # A row per alpha.
    const double* gp
    const double* floor  # Per alpha: the largest g if the rows are interpolated, else 1.
    Level level
    bint interpolated


cdef Outcome sum_left_out_errors(
    const Rows* rows, const Summary* summary, const Shrinkage* fit, double* out, Runner* runner,
    Workspace* space,
) noexcept nogil


cdef inline Py_ssize_t left_out_cost(const Shrinkage* fit, Py_ssize_t size) noexcept nogil:
    """Of a row, in multiply-adds."""
    return fit.depth * (size + 2 * fit.alphas) + 8 * fit.alphas
