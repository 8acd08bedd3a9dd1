from libc.stdint cimport int64_t

from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.series cimport Batch
from ridgecore._summary.records cimport Records


cdef struct Evaluation:
    const Batch* batch
    const Records* records
    const int64_t* groups  # NULL, or that of each row if the batch has no bounds for them.
    double* curves  # With `groups`: room for what the values of each fit need.
    Py_ssize_t pieces  # Per fit.
    const double* z  # `depth` vectors for each fit, or for each number in `z_of`.
    const int64_t* z_of
    Py_ssize_t z_step
    Py_ssize_t depth  # 0 asks for the values of one vector; more, for the norm of their values.
    Py_ssize_t derivative  # Its order, for polynomials.
    const double* spans  # NULL, or the rows hold y, and x is wanted in each fit's `Interval`.
    bint spares  # A value that float64 cannot hold is NaN, and not the end of the call.
    double* out  # A row per series.


cdef Outcome evaluate_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
