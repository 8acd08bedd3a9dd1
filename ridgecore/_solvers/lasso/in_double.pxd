include "interface.pxi"

cdef void start_from(void* state, const double* guess) noexcept nogil
cdef double last_rcond(void* state) noexcept nogil
