from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.runner cimport Runner
from ridgecore._numerics.workspace cimport Workspace


cdef void add_outer(Matrix a, Matrix out, Runner* runner, Workspace* space) noexcept nogil
