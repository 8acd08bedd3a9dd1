# What the lasso offers in every kind of number.

from ridgecore._solvers.problem cimport Answer, Penalty, Problem
from ridgecore._numerics.workspace cimport Workspace


cdef void* begin(
    const Problem* problem, const Penalty* penalty, double* ceiling, Workspace* space
) noexcept nogil
cdef bint advance(void* state, double alpha, Answer* answer, Workspace* space) noexcept nogil
