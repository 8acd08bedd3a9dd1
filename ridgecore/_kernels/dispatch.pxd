from ridgecore._kernels.types cimport Kernels


cdef const Kernels* kernels() noexcept nogil
