from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef enum:
    PROBES = 4  # In each interval. Across a wide one the variance peaks far from the middle.


cdef void fill_probe_terms(const Summary* summary, Matrix out, Workspace* space) noexcept nogil
