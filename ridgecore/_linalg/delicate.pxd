from ridgecore._linalg.problem cimport Answer, Problem
from ridgecore._linalg.reveal cimport Revealed
from ridgecore._linalg.workspace cimport Workspace


cdef bint solve_if_delicate(
    const Problem* problem, const Revealed* revealed, Answer* answer, Workspace* space
) noexcept nogil
