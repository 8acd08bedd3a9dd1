from libc.stdint cimport int64_t, uint64_t

from ridgecore._kernels.types cimport Column
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.series cimport Batch


cdef enum:
    PATTERN_PANEL = 128  # Series read side by side.


cdef struct Patterns:
    const Batch* batch  # Without groups.
    const int64_t* series
    uint64_t* keys  # By position in `series`. They start as zeros, and stay so without gaps.
    char* is_gap  # NULL, or by row for a single series. It starts as zeros.


cdef Column gaps_as_nan(const Batch* batch, Py_ssize_t series) noexcept nogil
cdef Outcome pattern_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
