from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem


cdef void limit_drift(Problem* problem, Answer* answer, Workspace* space) noexcept nogil
