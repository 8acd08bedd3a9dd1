from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem
from ridgecore._summary.record cimport Summary


cdef void meet_every_row(const Summary* summary, Matrix z, Workspace* space) noexcept nogil
cdef Matrix basic_solutions(const Summary* summary, Matrix z, Workspace* space) noexcept nogil
cdef void limit_drift(Problem* problem, Answer* answer, Workspace* space) noexcept nogil
