from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef void merge(
    const Summary* parts, Py_ssize_t count, Summary* out, Workspace* space
) noexcept nogil
cdef void restate(const Summary* summary, Basis* basis, Matrix out, Workspace* space) noexcept nogil
