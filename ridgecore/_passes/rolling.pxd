from libc.stdint cimport int8_t, int64_t

from ridgecore._kernels.types cimport Column, Rows, Terms
from ridgecore._kernels.windows cimport WindowKernels, WindowResults
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.edges cimport Reach
from ridgecore._passes.series cimport Batch, rows_of
from ridgecore._solvers.problem cimport Penalty


# A call. Its results have a row for each series.
cdef struct Rolling:
    const Batch* batch
    const Terms* terms
    const WindowKernels* kernels
    bint is_local  # As in `Windows`.
    Penalty penalty
    const double* alphas  # By series.
    Reach reach
    Py_ssize_t min_samples
    const int64_t* cuts  # Where each piece of the rows starts and ends.
    Py_ssize_t pieces
    WindowResults results  # Without statistics, theirs are NULL.
    int64_t* n_samples
    int8_t* status


cdef Outcome roll_pieces(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil


cdef inline Rows rows_between(
    const Batch* batch, Py_ssize_t series, int64_t start, int64_t stop, Column* columns
) noexcept nogil:
    """Counted in the order of the groups."""
    cdef int64_t[2] bounds = [start, stop]
    cdef Batch part = batch[0]
    part.bounds = bounds
    part.groups = 1
    return rows_of(&part, series, columns)
