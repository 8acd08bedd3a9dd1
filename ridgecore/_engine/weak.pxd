from ridgecore._engine.sweep cimport Job
from ridgecore._kernels.types cimport Matrix


cdef bint factor_weak_terms(Job* job, Matrix sums) noexcept nogil
