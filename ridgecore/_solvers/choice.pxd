from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem
from ridgecore._solvers.solution cimport Solver
from ridgecore._summary.record cimport Summary


cdef bint needs_extra_precision(const Summary* summary) noexcept nogil
cdef bint prepare_answer(
    const Problem* problem, Matrix z, Answer* answer, Workspace* space
) noexcept nogil
cdef Solver solve_ridge(Problem* problem, Answer* answer, Workspace* space) noexcept nogil
