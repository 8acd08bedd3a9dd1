from ridgecore._kernels.packs cimport PackKernels
from ridgecore._kernels.types cimport Kernels


cdef const Kernels* kernels() noexcept nogil
cdef const PackKernels* pack_kernels() noexcept nogil
