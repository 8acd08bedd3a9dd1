from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Problem, Truncation
from ridgecore._summary.rank cimport PivotedQR
from ridgecore._summary.record cimport Summary


cdef bint is_badly_scaled(
    const Problem* problem, const PivotedQR* qr, Workspace* space
) noexcept nogil
cdef Truncation* describe_truncation(
    const Summary* summary, const PivotedQR* qr, Workspace* space
) noexcept nogil
cdef Problem truncate_to_rank(
    const Problem* problem, const PivotedQR* qr, Workspace* space
) noexcept nogil
cdef Summary* with_full_rank(const Summary* summary, double misfit, Workspace* space) noexcept nogil
