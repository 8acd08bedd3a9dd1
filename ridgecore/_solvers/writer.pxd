from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem
from ridgecore._solvers.solution cimport Solution, Solver
from ridgecore._solvers.status cimport Status
from ridgecore._summary.record cimport Summary


cdef bint find_coefficients(Problem* problem, Answer* answer, Workspace* space) noexcept nogil
cdef void write_solutions(
    Problem* problem, Answer* answer, Solver solver, double* records, Workspace* space
) noexcept nogil
cdef bint is_representable(const Solution* solution) noexcept nogil
cdef void write_failures(const Summary* summary, Status status, double* records) noexcept nogil
