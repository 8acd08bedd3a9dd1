from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Problem, Truncation
from ridgecore._summary.rank cimport PivotedQR


cdef bint is_badly_scaled(
    const Problem* problem, const PivotedQR* qr, Workspace* space
) noexcept nogil
cdef Truncation* describe_truncation(const PivotedQR* qr, Workspace* space) noexcept nogil
cdef Problem truncate_to_rank(
    const Problem* problem, const PivotedQR* qr, Workspace* space
) noexcept nogil
