from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.workspace cimport Workspace


cdef void merge(const Summary* parts, Py_ssize_t count, Summary* out, Workspace* space) noexcept nogil
