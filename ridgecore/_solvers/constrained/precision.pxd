from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.double_double cimport DoubleDouble
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Penalty, Problem
from ridgecore._solvers.solution cimport Solver
from ridgecore._summary.record cimport Summary


cdef bint suits_lasso(const Summary* summary, const Penalty* penalty) noexcept nogil
cdef void write_constrained(
    Problem* problem, Answer* answer, double* records, Workspace* space
) noexcept nogil
cdef Solver answer_probe(Problem* problem, Answer* answer, Workspace* space) noexcept nogil
cdef Py_ssize_t factor_prior(
    const Problem* problem, Matrix left, DoubleDouble* pivots, double* limit, Workspace* space
) noexcept nogil
