from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.runner cimport Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Penalty
from ridgecore._summary.record cimport Summary


cdef void solve(
    const Summary* summary, const Penalty* penalty, double* records, Runner* runner,
    Workspace* space,
) noexcept nogil
cdef double solve_path(
    const Summary* summary, const Penalty* penalty, const double* alphas, Py_ssize_t count,
    double* records, Runner* runner, Workspace* space,
) noexcept nogil
cdef double find_response(
    const Summary* summary, const Penalty* penalty, Matrix z, Matrix c, Workspace* space
) noexcept nogil
