from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


# The constant and the variables, as terms. Those in the first `shares.rows` places stay, and each
# later one becomes the combination of them that its column of `shares` gives.
cdef struct Substitution:
    const int* order  # The term in each place.
    const int* place  # By term.
    Matrix shares


cdef double largest_change(
    const Summary* summary, const Substitution* rule, Workspace* space
) noexcept nogil
cdef void substitute(Summary* summary, const Substitution* rule, Workspace* space) noexcept nogil
