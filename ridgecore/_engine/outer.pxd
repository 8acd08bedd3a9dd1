from ridgecore._kernels.types cimport Matrix
from ridgecore._linalg.workspace cimport Workspace


cdef void add_outer_in_threads(Matrix a, Matrix out, Workspace* space) noexcept nogil
