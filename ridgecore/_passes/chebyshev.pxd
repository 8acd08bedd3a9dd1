from ridgecore._kernels.types cimport Basis, Extent, Matrix
from ridgecore._passes.steps cimport Job, Plan, Sums


cdef extern from *:
    # Every entry of AᵀA carries the rounding of this share of Σw, however small it is itself.
    const double MOMENT_FLOOR "0.5"


cdef bint suits_chebyshev(const Basis* basis, Extent extent) noexcept nogil
cdef void gram_from_moments(const double* moments, Matrix gram) noexcept nogil
cdef Sums sum_moments(Job* job, const Plan* plan) noexcept nogil
cdef Matrix sum_residual_moments(Job* job, const Plan* plan, const double* z) noexcept nogil
