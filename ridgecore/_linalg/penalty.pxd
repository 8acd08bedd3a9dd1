from ridgecore._linalg.problem cimport Penalty, Problem
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.wide cimport Wide
from ridgecore._linalg.workspace cimport Workspace


cdef void measure_terms(const Summary* summary, Wide* deviation, Workspace* space) noexcept nogil
cdef Problem pose(const Summary* summary, const Penalty* penalty, Workspace* space) noexcept nogil
