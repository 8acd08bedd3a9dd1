from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef Py_ssize_t stack_polynomials(
    const Summary* parts, Py_ssize_t count, Basis* basis, bint choose, Matrix stack,
    Workspace* space,
) noexcept nogil
