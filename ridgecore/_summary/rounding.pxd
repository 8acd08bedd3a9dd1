from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Form, Summary


cdef bint is_constant(const Summary* summary, Py_ssize_t variable) noexcept nogil
cdef bint may_hold_rounding(const Summary* summary) noexcept nogil
cdef void drop_last_rows(
    Summary* summary, Py_ssize_t height, Form form, Workspace* space
) noexcept nogil
cdef void remove_rounding(Summary* summary, Workspace* space) noexcept nogil
