from ridgecore._numerics.runner cimport Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Penalty, Problem
from ridgecore._solvers.solution cimport Solver


cdef void* begin(
    const Problem* problem, const Penalty* penalty, double* ceiling, Runner* runner,
    Workspace* space,
) noexcept nogil
cdef Solver advance(void* state, double alpha, Answer* answer, Workspace* space) noexcept nogil
cdef const double* last_guess(void* state) noexcept nogil
