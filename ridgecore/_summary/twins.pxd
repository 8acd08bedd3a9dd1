from ridgecore._kernels.types cimport Basis, Block, Kind
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef double spacing_at(double size, double epsilon) noexcept nogil
cdef double twin_reach(double x, double epsilon) noexcept nogil
cdef bint is_twin(const Basis* basis, Py_ssize_t k) noexcept nogil
cdef bint rests_on_twins(const Summary* summary) noexcept nogil
cdef void join_twins(Summary* summary, Workspace* space) noexcept nogil
cdef void move_to_nodes(const Summary* summary, Block* block) noexcept nogil


cdef inline bint moves_twins(const Summary* summary) noexcept nogil:
    """Not if steps are coarse beside the range of x, where that would make a staircase."""
    return 0 < summary.head.rounding < 1e-3 and summary.basis.terms.kind == Kind.POLYNOMIAL
