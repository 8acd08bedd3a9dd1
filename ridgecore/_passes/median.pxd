from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.revisit cimport Fitted


cdef double improve_guess(
    const Fitted* fit, Matrix values, Py_ssize_t used, double guess
) noexcept nogil
cdef double median_magnitude(
    const Fitted* fit, Matrix values, Py_ssize_t used, double guess
) noexcept nogil
