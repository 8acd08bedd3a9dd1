from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem
from ridgecore._summary.record cimport Summary


cdef void add_fit(Matrix r, double sign, const double* z, double* out) noexcept nogil
cdef void find_misfit(
    const Summary* summary, Py_ssize_t target, const double* z, double* out
) noexcept nogil
cdef bint gives_its_misfit(
    const Problem* problem, const Answer* answer, double condition, Workspace* space
) noexcept nogil
cdef bint give_the_same_fit(
    const Problem* problem, const Answer* answer, const Answer* other, double condition,
    Workspace* space,
) noexcept nogil
cdef Problem jittered(const Problem* problem, Workspace* space) noexcept nogil
