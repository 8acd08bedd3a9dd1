from ridgecore._engine.runner cimport Outcome, Runner
from ridgecore._kernels.types cimport Rows
from ridgecore._linalg.problem cimport Penalty
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.workspace cimport Workspace


cdef Outcome summarise(
    const Rows* rows, Summary* summary, Runner* runner, Workspace* space
) noexcept nogil
cdef Outcome project(
    const Rows* rows, Summary* summary, Runner* runner, Workspace* space
) noexcept nogil
cdef Outcome fit_one(
    const Rows* rows, Summary* summary, const Penalty* penalty, double* solution, Runner* runner,
    Workspace* space,
) noexcept nogil
