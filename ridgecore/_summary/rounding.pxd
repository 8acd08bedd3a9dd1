from ridgecore._kernels.types cimport Basis
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef bint is_twin(const Basis* basis, Py_ssize_t k) noexcept nogil
cdef bint may_hold_rounding(const Summary* summary) noexcept nogil
cdef void remove_rounding(Summary* summary, Workspace* space) noexcept nogil
cdef void fold_lost_rows(Summary* summary, Py_ssize_t old_height) noexcept nogil
