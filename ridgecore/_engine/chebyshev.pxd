from ridgecore._engine.sweep cimport Job
from ridgecore._kernels.types cimport Extent, Matrix


cdef Matrix sum_moments(Job* job, Extent* extent) noexcept nogil
cdef Matrix sum_residual_moments(Job* job, const double* z) noexcept nogil
