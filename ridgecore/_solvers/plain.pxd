from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.runner cimport Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Penalty
from ridgecore._summary.record cimport Summary


cdef bint solve_plainly(
    const Summary* summary, const Penalty* penalty, Matrix records, Runner* runner,
    Workspace* space,
) noexcept nogil
