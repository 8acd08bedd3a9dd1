from ridgecore._kernels.residuals cimport ResidualKernels, Rounding
from ridgecore._kernels.types cimport Basis, Block, Matrix, Rows
from ridgecore._numerics.runner cimport Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.steps cimport Job
from ridgecore._passes.sweep cimport Sweep, Visit
from ridgecore._solvers.problem cimport Penalty
from ridgecore._solvers.solution cimport Solution
from ridgecore._summary.record cimport Summary


# One fit, with the rows that it was made from.
cdef struct Fitted:
    Rows rows
    const Block* held  # NULL, or all of them, already read.
    Summary summary
    Penalty penalty
    Solution* solution
    const ResidualKernels* kernels
    Runner* runner
    Workspace* space


cdef double size_of_terms(const Fitted* fit) noexcept nogil
cdef Rounding rounding_of(const Fitted* fit, double epsilon) noexcept nogil
cdef const Rows* rows_from_origins(const Fitted* fit) noexcept nogil
cdef Sweep open_revisit(const Fitted* fit, Job* job, Visit visit, void* context) noexcept nogil
cdef double* finish_sweep(Sweep* sweep) noexcept nogil
cdef Matrix fill_plain_terms(
    const Sweep* sweep, const Block* block, const Basis* basis, double* scratch
) noexcept nogil
cdef void evaluate_block(
    const Fitted* fit, const Sweep* sweep, const Block* block, double* scratch, double* values
) noexcept nogil


cdef inline const double* z_of(const Solution* solution) noexcept nogil:
    return <const double*>(solution + 1)


cdef inline const double* y_of(const Sweep* sweep, const Block* block) noexcept nogil:
    return block.columns[sweep.job.rows.variables]
