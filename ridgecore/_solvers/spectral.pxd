from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Penalty
from ridgecore._solvers.scores cimport Components
from ridgecore._summary.record cimport Summary


cdef void solve_by_spectrum(
    const Summary* summary, const Penalty* penalty, const Components* y, const double* alphas,
    double* records, Workspace* space,
) noexcept nogil
