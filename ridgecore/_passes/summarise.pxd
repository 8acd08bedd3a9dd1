from ridgecore._kernels.types cimport Rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Penalty
from ridgecore._summary.record cimport Summary


cdef Outcome summarise(
    const Rows* rows, Summary* summary, bint refine, Runner* runner, Workspace* space
) noexcept nogil
cdef Outcome fit_one(
    const Rows* rows, Summary* summary, const Penalty* penalty, double* solution, Runner* runner,
    Workspace* space,
) noexcept nogil
