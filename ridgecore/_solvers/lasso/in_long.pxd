include "interface.pxi"

# The two halves of `begin`, so that a lasso that is never needed costs only its memory.
cdef void* reserve(const Problem* problem, const Penalty* penalty, Workspace* space) noexcept nogil
cdef double start(void* state) noexcept nogil
