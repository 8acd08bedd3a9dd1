from ridgecore._kernels.types cimport Block, Matrix
from ridgecore._passes.steps cimport Job, Plan


cdef enum:
    MAX_STRIPES = 64

# Returns False, having added nothing, if the block must be screened first.
ctypedef bint (*Visit)(const Sweep*, const Block*, double* sums, double* scratch) noexcept nogil


# One pass over the rows. Sums start as zeros.
cdef struct Sweep:
    Job* job
    const Plan* plan
    Visit visit
    # Adds `part`, which it may destroy, to `total`. NULL is plain addition.
    void (*fold)(const Sweep*, double* total, double* part, double* scratch) noexcept nogil
    const void* context
    Py_ssize_t width  # Of the sums.
    Py_ssize_t scratch
    Py_ssize_t block_rows
    Py_ssize_t row_cost  # Roughly, in multiply-adds.
    bint serial  # The visits call threaded BLAS, or depend on their order.
    bint lazy  # The visits can take blocks whose variables are unread.


cdef void note_faults(Job* job, int faults) noexcept nogil
cdef Matrix run_stripes(Sweep* sweep) noexcept nogil
cdef double* fold_stripes(Sweep* sweep, Matrix sums) noexcept nogil
cdef double* run_sweep(Sweep* sweep) noexcept nogil


cdef inline double lightest_of(const Job* job, const Block* block) noexcept nogil:
    """The least root of a weight. Polynomials need none: their terms vanish at heavy rows."""
    if job.rows.variables == 1:
        return 0
    return job.kernels.trough(block.root, block.padded) if job.rows.weight else 1


cdef inline Sweep open_sweep(Job* job, const Plan* plan, Visit visit) noexcept nogil:
    """The caller sets `width`, `block_rows`, `row_cost` and whatever else it needs."""
    return Sweep(
        job=job, plan=plan, visit=visit, fold=NULL, context=NULL, width=0, scratch=0,
        block_rows=0, row_cost=0, serial=False, lazy=False,
    )
