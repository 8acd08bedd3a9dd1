from ridgecore._kernels.types cimport Matrix, Rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.scores cimport Components
from ridgecore._summary.record cimport Summary


# The ridge fits at many alphas of targets that share a design. Values of y are in their units.
cdef struct Shrinkage:
    const Components* y  # By target.
    Matrix vectors  # The working coefficients of each singular vector,
    bint are_rows  # or its value at each row.
    Py_ssize_t alphas
    bint shares_alphas  # Then g and the floors are those of the first target alone.
    Matrix g  # A column for each target and alpha,
    Matrix gp
    double* floor  # and for each the largest g if the rows are interpolated, else 1.
    bint interpolated


cdef Shrinkage shrinkage_of(
    const Components* y, Matrix vectors, bint are_rows, Matrix alphas, Workspace* space
) noexcept nogil
cdef Matrix vectors_at_rows(const Rows* rows, Matrix u, Workspace* space) noexcept nogil
cdef Outcome sum_left_out_errors(
    const Rows* rows, const Summary* summary, const Shrinkage* fit, double* out, Runner* runner,
    Workspace* space,
) noexcept nogil


cdef inline Py_ssize_t left_out_cost(
    Py_ssize_t depth, Py_ssize_t alphas, Py_ssize_t size
) noexcept nogil:
    """Of a row, in multiply-adds."""
    return depth * (size + 2 * alphas) + 8 * alphas
