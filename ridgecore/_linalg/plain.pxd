from ridgecore._kernels.types cimport Matrix
from ridgecore._linalg.problem cimport Penalty
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.workspace cimport Workspace


cdef bint solve_plainly(
    const Summary* summary, const Penalty* penalty, Matrix records, Workspace* space
) noexcept nogil
