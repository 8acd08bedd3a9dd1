from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._passes.sweep cimport Sweep
from ridgecore._summary.record cimport Summary


cdef enum:
    QUIET_QR_TERMS = 128  # Up to here our kernel wins, and dtpqrt folds without starting threads.


cdef void reflect_tile(const Sweep* sweep, Matrix sums, Matrix tile, double* work) noexcept nogil
cdef void join_triangles(Matrix ours, Matrix theirs, double* scratch) noexcept nogil
cdef Matrix triangularise(Job* job, const Plan* plan) noexcept nogil
cdef void store_triangle(Matrix top, Summary* summary, Workspace* space) noexcept nogil
cdef void factor_triangle(Job* job, const Plan* plan, Matrix sums, Summary* summary) noexcept nogil
