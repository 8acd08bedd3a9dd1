from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef void find_open_curve(const Summary* summary, double* z, Workspace* space) noexcept nogil
