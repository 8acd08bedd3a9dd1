from ridgecore._kernels.types cimport Rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary


cdef Plan plan_of(Job* job, const Summary* design) noexcept nogil
cdef Outcome project(
    const Rows* rows, Summary* summary, char* settled, Runner* runner, Workspace* space
) noexcept nogil
