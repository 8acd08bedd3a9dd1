from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef enum Centre:
    MEANS, MEDIANS


cdef void centre_variables(
    const Summary* parts, Py_ssize_t count, double weight, Centre kind, Basis* basis
) noexcept nogil
cdef double stack_products(
    const Summary* parts, Py_ssize_t count, const Basis* basis, Matrix stack, double* longest,
    Workspace* space,
) noexcept nogil
