from ridgecore._linalg.problem cimport Answer, Problem


cdef bint solve_in_decimals(const Problem* problem, Answer* answer) noexcept nogil
