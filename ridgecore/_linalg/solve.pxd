from ridgecore._kernels.types cimport Matrix
from ridgecore._linalg.problem cimport Penalty
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.workspace cimport Workspace


cdef void solve(
    const Summary* summary, const Penalty* penalty, double* records, Workspace* space
) noexcept nogil
cdef double solve_path(
    const Summary* summary, const Penalty* penalty, const double* alphas, Py_ssize_t count,
    double* records, Workspace* space,
) noexcept nogil
cdef double find_response(
    const Summary* summary, const Penalty* penalty, Matrix z, Matrix c, Workspace* space
) noexcept nogil
