include "interface.pxi"

# For a polynomial: the ceiling is checked right after `begin`, and a solution after `advance`.
cdef void* begin_check(void* state, Workspace* space) noexcept nogil
cdef bint ceiling_is_accurate(void* state) noexcept nogil
cdef bint solution_is_accurate(void* state) noexcept nogil
