from ridgecore._kernels.types cimport Level, Rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.scores cimport Components
from ridgecore._summary.record cimport Summary


# The ridge fits of one target at many alphas. Values of y are in its level's units.
cdef struct Shrinkage:
    Py_ssize_t depth
    Py_ssize_t alphas
    const double* vectors  # The working coefficients of each singular vector.
    const double* p
    double* g  # A row per alpha.
    double* gp
    double* floor  # Per alpha: the largest g if the rows are interpolated, else 1.
    Level level
    bint interpolated


cdef Shrinkage shrinkage_of(
    const Components* y, const double* vectors, const double* alphas, Py_ssize_t count,
    Workspace* space,
) noexcept nogil
cdef Outcome sum_left_out_errors(
    const Rows* rows, const Summary* summary, const Shrinkage* fit, double* out, Runner* runner,
    Workspace* space,
) noexcept nogil


cdef inline Py_ssize_t left_out_cost(
    Py_ssize_t depth, Py_ssize_t alphas, Py_ssize_t size
) noexcept nogil:
    """Of a row, in multiply-adds."""
    return depth * (size + 2 * alphas) + 8 * alphas
