from ridgecore._kernels.types cimport Block, Kernels, Level, Matrix, Rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef enum:
    MAX_STRIPES = 64


# The state of one summary in the making.
cdef struct Job:
    const Rows* rows
    Summary* summary
    Runner* runner
    Workspace* space
    const Kernels* kernels
    Level* levels
    Block sample  # Screened.
    bint resident  # The sample is all the rows, so none is read twice.
    bint refinable  # They are also few enough for extra precision.
    bint surveyed  # The levels come from all the rows.
    bint gaps  # Some rows do not count, so blocks are screened at once.
    Matrix ends  # The least and greatest x of each stripe, once a pass has found them.
    # NULL, or tried on a block that has only its range, before it is read. True is success.
    bint (*shortcut)(const Job*, Block*, double* sums, double* scratch) noexcept nogil
    Py_ssize_t used
    int faults
    Outcome outcome


# One pass over the rows. Sums start as zeros.
cdef struct Sweep:
    Job* job
    # Returns False, having added nothing, if the block must be screened first.
    bint (*visit)(const Sweep*, const Block*, double* sums, double* scratch) noexcept nogil
    # Adds `part`, which it may destroy, to `total`. NULL is plain addition.
    void (*fold)(const Sweep*, double* total, double* part, double* scratch) noexcept nogil
    const void* context
    Py_ssize_t width  # Of the sums.
    Py_ssize_t scratch
    Py_ssize_t block_rows
    Py_ssize_t row_cost  # Roughly, in multiply-adds.
    bint serial  # The visits call threaded BLAS, or depend on their order.


cdef Job open_job(
    const Rows* rows, Summary* summary, Runner* runner, Workspace* space
) noexcept nogil
cdef bint note_faults(Job* job, int faults) noexcept nogil
cdef Matrix run_stripes(Sweep* sweep) noexcept nogil
cdef double* fold_stripes(Sweep* sweep, Matrix sums) noexcept nogil
cdef double* run_sweep(Sweep* sweep) noexcept nogil


cdef inline bint stopped(Job* job) noexcept nogil:
    if job.space.failed:
        job.outcome = Outcome.NO_MEMORY
    return job.outcome != Outcome.DONE
