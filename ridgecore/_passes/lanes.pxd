from ridgecore._kernels.types cimport Terms
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.series cimport Batch


cdef bint suits_lanes(const Batch* batch, const Terms* terms) noexcept nogil
cdef Outcome summarise_in_lanes(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
