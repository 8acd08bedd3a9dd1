from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


# Where a variable's ordinary values lie.
cdef struct Bulk:
    double centre
    double spread  # 0 if there are too few values to tell.


cdef bint is_far(const Basis* basis, Py_ssize_t variable, Bulk bulk, double distance) noexcept nogil
cdef void use_far_nodes(Basis* basis, const Bulk* bulk, Matrix farthest) noexcept nogil
cdef bint swamps(
    const Basis* basis, Py_ssize_t variable, Bulk bulk, double deviation
) noexcept nogil
cdef double deviation_in(const Summary* summary, Py_ssize_t variable) noexcept nogil
cdef bint shares_far_rows(const Summary* summary, Py_ssize_t variable) noexcept nogil
cdef double node_in(
    const Summary* summary, const Basis* basis, Py_ssize_t variable, Py_ssize_t e
) noexcept nogil
cdef double middle_of(const Summary* part, const Basis* basis, Py_ssize_t variable) noexcept nogil
cdef void keep_far_nodes(
    const Summary* parts, Py_ssize_t count, Basis* basis, Workspace* space
) noexcept nogil
cdef bint has_far_node(const Basis* basis, Py_ssize_t variable) noexcept nogil
cdef bint has_far_nodes(const Basis* basis) noexcept nogil
cdef bint is_zero_only_at_far_row(const Summary* summary, int term, int variable) noexcept nogil
cdef double loss_to_far_values(const Summary* summary, int term) noexcept nogil
