from ridgecore._linalg.problem cimport Problem
from ridgecore._linalg.workspace cimport Workspace


cdef bint powers_cancel(const Problem* problem, Workspace* space) noexcept nogil
