"""Try the normal equations on a sample first, so that weak terms need only one pass over the rows."""

from ridgecore._kernels.types cimport Kind, Matrix, Rows
from ridgecore._numerics.dense cimport column, copy, part, solve_positive, trusted
from ridgecore._numerics.workspace cimport Mark, take_matrix
from ridgecore._passes.steps cimport Evidence, finished, open_job, stopped
from ridgecore._passes.survey cimport spread_sample
from ridgecore._passes.tiles cimport sum_products
from ridgecore._passes.weak cimport plan_weak_terms
from ridgecore._summary.record cimport Route


cdef enum:
    ROWS_FOR_EACH = 256  # Row of the sample, so that it costs a fit with no weak terms about 2%.
    FEWEST_PER_TERM = 2  # With fewer rows, chance makes terms weak.
    MOST_PER_TERM = 24  # Shows every level of a one-hot code, unless some are rare.
    SPARE_ROWS = 64


cdef bint is_trusted(Job* job, Matrix sums) noexcept nogil:
    cdef Py_ssize_t size = sums.rows
    cdef Matrix system = take_matrix(job.space, size, size + 1)
    if stopped(job):
        return True
    copy(sums, system)
    cdef Matrix gram = part(system, 0, size, 0, size)
    return trusted(solve_positive(gram, column(system, size), 0, job.space))


cdef bint foresees_weak_terms(Job* pilot, Plan* plan) noexcept nogil:
    cdef Matrix sums = sum_products(pilot, plan, NULL)
    if finished(pilot) or is_trusted(pilot, sums):
        return False
    return plan_weak_terms(pilot, plan, sums, Evidence.PILOT)


cdef void run_pilot(Job* job, Plan* plan) noexcept nogil:
    """May change the route from CENTRED to WEAK_TERMS. A sample cannot stand for weighted rows."""
    cdef Rows sample = job.rows[0]
    sample.count = min(sample.count // ROWS_FOR_EACH, MOST_PER_TERM * plan.size + SPARE_ROWS)
    if sample.count < FEWEST_PER_TERM * plan.size + SPARE_ROWS:
        return
    if sample.weight or plan.basis.terms.kind != Kind.LINEAR:
        return
    cdef Mark mark = job.space.top
    cdef Job pilot = open_job(&sample, NULL, job.space)
    spread_sample(job.rows, &sample, job.space)
    if not stopped(job) and foresees_weak_terms(&pilot, plan):
        plan.route = Route.WEAK_TERMS
    else:
        job.space.top = mark
