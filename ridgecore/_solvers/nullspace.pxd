from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Problem
from ridgecore._summary.basis cimport Change
from ridgecore._summary.rank cimport PivotedQR


# The data fix only b, the coefficients of the independent unit columns. For each of its rows i,
#     links[:, i]·c = mixing[:, i]·b,
# where links is 1 at the row's own term basic[i] and 0 at those of the other rows.
cdef struct Reduction:
    Change inverse  # M⁻¹
    Matrix links
    Matrix mixing
    int* basic
    int* row_of  # By term: the row whose basic term it is, or -1 for a spare term.
    double* weight
    Matrix coupling  # U, where UᵀU = I + KKᵀ and K is the weighted links within each tier.


cdef Reduction reduce_terms(
    const Problem* problem, const PivotedQR* qr, Workspace* space
) noexcept nogil
cdef void spread_coefficients(
    const Problem* problem, const Reduction* reduction, const double* b, double* c, double* scratch
) noexcept nogil
