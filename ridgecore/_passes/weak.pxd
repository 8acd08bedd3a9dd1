from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.sweep cimport Job


cdef bint factor_weak_terms(Job* job, Matrix sums) noexcept nogil
