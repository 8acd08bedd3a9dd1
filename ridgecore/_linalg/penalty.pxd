from ridgecore._linalg.problem cimport Penalty, Problem
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.workspace cimport Workspace


cdef Problem pose(const Summary* summary, const Penalty* penalty, Workspace* space) noexcept nogil
cdef Problem pose_unit(
    const Summary* summary, const Penalty* penalty, Workspace* space
) noexcept nogil
