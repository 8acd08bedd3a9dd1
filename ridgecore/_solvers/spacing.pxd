from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef enum:
    PROBES = 4  # In each interval. Across a wide one the variance peaks far from the middle.


# A column of working terms for each probe, times the root of its share and of a new row's weight.
cdef struct ProbeTerms:
    Matrix values
    Matrix bulges  # The values less those of the chord across the probe's interval.


cdef void fill_probe_terms(const Summary* summary, ProbeTerms out, Workspace* space) noexcept nogil
