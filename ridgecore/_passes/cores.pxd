from ridgecore._kernels.types cimport Terms
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.series cimport Batch
from ridgecore._summary.record cimport Summary


# The rows of a long range that lie between multiples of `grain`.
cdef struct Core:
    const Batch* batch
    Py_ssize_t series
    Py_ssize_t grain
    Py_ssize_t start
    Py_ssize_t stop
    bint is_sound
    Summary summary
    Core* inner  # Its own core, if there are rows enough for one.


cdef Summary take_summary(const Terms* terms, Py_ssize_t rows, Workspace* space) noexcept nogil
cdef Core* take_cores(
    const Batch* batch, Py_ssize_t series, const Terms* terms, Py_ssize_t rows, Workspace* space
) noexcept nogil
cdef bint merge_with_core(
    Core* core, Py_ssize_t start, Py_ssize_t stop, Summary* out, Workspace* space
) noexcept nogil
