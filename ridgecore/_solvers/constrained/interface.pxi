# What the constrained solver offers in every kind of number.

from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem
from ridgecore._solvers.status cimport Status


cdef void* begin(const Problem* problem, Workspace* space) noexcept nogil
cdef Status finish(void* state, Py_ssize_t target, Answer* answer) noexcept nogil
