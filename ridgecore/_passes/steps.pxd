"""What the steps of a fit hand to each other. `summarise.pyx` shows them in order."""

from libc.string cimport memset

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport (
    Basis, Block, Extent, Fault, Kernels, Level, Matrix, Rows, Substitution,
)
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Mark, Workspace, take
from ridgecore._summary.basis cimport Candidates
from ridgecore._summary.record cimport Route


# The reading of one fit's rows, and what has been learnt about them so far.
cdef struct Job:
    const Rows* rows
    Runner* runner
    Workspace* space
    const Kernels* kernels
    Block sample  # Screened.
    bint resident  # The sample is all the rows, so none is read twice.
    bint gaps  # Some rows do not count, so blocks are screened at once.
    bint refine  # The residual will come from a step in extra precision.
    char* settled  # By target: whether `factor` could summarise it at its level.
    Py_ssize_t used
    double lightest  # For several variables, the least root of a weight.
    int faults
    Outcome outcome


# The search for the nodes of Newton terms.
cdef struct NodeSearch:
    Candidates candidates
    Py_ssize_t rounds_left


# The sums from which weak terms were planned.
cdef enum Evidence:
    PLAIN_PASS
    PILOT  # Of a sample.
    RESTORED  # From a pass that followed a pilot, so with more rounding than a plain one has.


# Terms that the others nearly explain. Matrices have a last column for y.
cdef struct WeakTerms:
    Matrix gram  # Both triangles.
    Matrix upper
    Matrix plain  # The sums of the terms themselves.
    Evidence evidence
    Substitution substitution  # By what the strong terms before them leave.


# A combination of the terms that the weighted rows hardly determine.
cdef struct Probe:
    double* z
    double light  # The root of a weight that is far under the mean.
    double limit  # Of the combination at such a row.
    bint is_exceeded  # Only ever set.


# How rows become sums. It serves any rows that lie like those that it was made from.
cdef struct Plan:
    Route route
    Basis basis
    Py_ssize_t size  # The leading terms that are summed: all, unless x has too few values.
    Level* levels  # By target.
    bint surveyed  # It comes from all the rows, not from a sample.
    Extent extent  # Of a polynomial's x.
    NodeSearch nodes  # For the Newton routes.
    WeakTerms* weak  # For WEAK_TERMS.
    Probe* probe  # NULL, or for WEAK_TERMS and CENTRED_QR under uneven weights.
    Mark end  # In the workspace, of what the centred routes keep.


# `values` is [AᵀA, Aᵀy] or, on the QR routes, [R, Qᵀy], of `Plan.size` rows. One more value lies
# under the column of each target: its sum of squares. The routes that keep the rows have none.
cdef struct Sums:
    Matrix values
    Extent extent  # Of x, on the Chebyshev route,
    Matrix ends  # and its least and greatest value in each stripe.
    bint is_abandoned  # Those two alone are of all the rows.


cdef enum Trust:
    TRUSTED
    ILL_CONDITIONED  # The route cannot reach the promised accuracy.
    OUT_OF_SCALE  # Something overflowed, or the level of y did not suit it.


cdef inline Job open_job(const Rows* rows, Runner* runner, Workspace* space) noexcept nogil:
    cdef Job job
    memset(&job, 0, sizeof(Job))
    job.rows = rows
    job.runner = runner
    job.space = space
    job.kernels = kernels()
    job.settled = <char*>take(space, rows.targets, 1)
    return job


cdef inline Plan open_plan(Job* job, Basis basis) noexcept nogil:
    """With no route yet. It keeps its basis in the memory of the one given."""
    cdef Plan plan
    memset(&plan, 0, sizeof(Plan))
    plan.basis = basis
    plan.size = basis.terms.size
    plan.levels = <Level*>take(job.space, job.rows.targets, sizeof(Level))
    return plan


cdef inline bint stopped(Job* job) noexcept nogil:
    if job.space.failed:
        job.outcome = Outcome.NO_MEMORY
    return job.outcome != Outcome.DONE


cdef inline bint is_spoiled(const Job* job) noexcept nogil:
    return job.faults & Fault.FOUND_NAN and job.rows.spread_nan


cdef inline bint finished(Job* job) noexcept nogil:
    """Whether there is nothing left to summarise."""
    return stopped(job) or job.used == 0 or is_spoiled(job)
