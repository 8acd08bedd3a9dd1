from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.sweep cimport Job


cdef void unlevel(Job* job, Py_ssize_t target, double rss, double squares) noexcept nogil
cdef void store_triangle(Job* job, Matrix top) noexcept nogil
cdef bint factor_sums(Job* job, Matrix sums, double floor) noexcept nogil
cdef void project_targets(Job* job) noexcept nogil
cdef void factor_by_reflections(Job* job, Py_ssize_t size) noexcept nogil
cdef bint keep_columns(Job* job) noexcept nogil
cdef void keep_rows(Job* job) noexcept nogil
cdef void refine_precisely(Job* job) noexcept nogil
