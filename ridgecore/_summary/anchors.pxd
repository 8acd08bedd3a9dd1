from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.basis cimport Candidates
from ridgecore._summary.record cimport Summary


# Turns a polynomial's values at a part's anchors into what the leading `terms` add to its column.
cdef struct Anchoring:
    Matrix mixing
    Py_ssize_t terms


cdef Anchoring anchor(const Summary* summary, Candidates anchors, Workspace* space) noexcept nogil
cdef void add_anchored_terms(
    const Basis* basis, const double* anchors, Matrix mixing, Matrix values, Matrix out
) noexcept nogil
cdef Py_ssize_t stack_polynomials(
    const Summary* parts, Py_ssize_t count, Basis* basis, bint choose, Matrix stack,
    Workspace* space,
) noexcept nogil
