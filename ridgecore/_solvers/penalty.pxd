from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Penalty, Problem
from ridgecore._summary.record cimport Summary


cdef Problem pose(const Summary* summary, const Penalty* penalty, Workspace* space) noexcept nogil
cdef Problem pose_unit(
    const Summary* summary, const Penalty* penalty, Workspace* space
) noexcept nogil
