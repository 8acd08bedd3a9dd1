from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary


cdef Matrix triangularise(Job* job, const Plan* plan) noexcept nogil
cdef void store_triangle(Matrix top, Summary* summary, Workspace* space) noexcept nogil
cdef void factor_triangle(Job* job, const Plan* plan, Matrix sums, Summary* summary) noexcept nogil
