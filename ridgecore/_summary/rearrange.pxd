from libc.stdint cimport int64_t

from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef void truncate(const Summary* summary, Summary* out, Workspace* space) noexcept nogil
cdef void reorder_variables(Summary* summary, const int64_t* order, Workspace* space) noexcept nogil
