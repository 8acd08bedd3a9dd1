from ridgecore._kernels.types cimport Block, Rows
from ridgecore._passes.revisit cimport Fitted


cdef enum:
    MOST_HELD_ROWS = 8192


cdef bint repays_holding(const Fitted* fit) noexcept nogil
cdef void hold_rows(const Fitted* fit, Block* block) noexcept nogil
cdef bint fit_and_hold(Fitted* fit, Block* block) noexcept nogil
cdef bint refit_held(Fitted* fit, const Rows* rows, Block block) noexcept nogil
