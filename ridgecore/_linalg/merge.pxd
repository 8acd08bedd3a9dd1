from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.workspace cimport Workspace


cdef void merge(
    const Summary* parts, Py_ssize_t count, Summary* out, Workspace* space
) noexcept nogil
cdef void restate(const Summary* summary, Basis* basis, Matrix out, Workspace* space) noexcept nogil
cdef void truncate(const Summary* summary, Summary* out, Workspace* space) noexcept nogil
