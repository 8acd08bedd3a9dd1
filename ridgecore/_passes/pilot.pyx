"""Try the normal equations on a sample, so that weak terms need only one pass over the rows."""

from ridgecore._kernels.types cimport Kind, Matrix, Rows
from ridgecore._numerics.dense cimport cancels, column, copy, part, solve_positive, trusted
from ridgecore._numerics.workspace cimport Mark, take_matrix
from ridgecore._passes.steps cimport Evidence, finished, open_job, stopped
from ridgecore._passes.survey cimport spread_sample
from ridgecore._passes.tiles cimport sum_products
from ridgecore._passes.weak cimport WEAK_LIMIT, plan_weak_terms
from ridgecore._summary.record cimport Route


cdef enum:
    BLIND_SHARE = 256  # Rows for each one sampled, since most fits have no weak terms to repay it.
    HINTED_SHARE = 8  # Likewise, once the leading terms have proved weak.
    LEADING_TERMS = 16  # The plan's own sample has enough rows for these.
    HINT_VALUES = 1 << 20  # From here, a look at those terms is small beside the pass.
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


cdef Py_ssize_t count_constants(Matrix sums) noexcept nogil:
    cdef Py_ssize_t count = 0, j
    cdef double total
    for j in range(1, sums.rows):
        total = column(sums, j)[0]
        count += cancels(column(sums, j)[j] - total * total / sums.data[0], column(sums, j)[j])
        count += column(sums, j)[j] == 0
    return count


cdef bint foresees_weak_terms(Job* pilot, Plan* plan) noexcept nogil:
    cdef Matrix sums = sum_products(pilot, plan, NULL)
    if finished(pilot) or is_trusted(pilot, sums):
        return False
    if not plan_weak_terms(pilot, plan, sums, Evidence.PILOT):
        return False
    # A level that the sample lacks makes the other levels look dependent without it.
    cdef Py_ssize_t constants = count_constants(sums)
    return constants == 0 or constants == plan.weak.substitution.shares.columns - 1


cdef bint has_weak_leaders(const Job* job, const Plan* plan) noexcept nogil:
    """A common factor shows in any few terms."""
    cdef Job glance = job[0]
    cdef Plan leading = plan[0]
    glance.resident = True
    leading.size = min(plan.size, <Py_ssize_t>LEADING_TERMS)
    return not is_trusted(&glance, sum_products(&glance, &leading, NULL))


cdef Py_ssize_t pilot_rows(const Job* job, const Plan* plan) noexcept nogil:
    """0 if a pilot would not repay its cost."""
    cdef Py_ssize_t count = job.rows.count
    cdef Py_ssize_t fewest = FEWEST_PER_TERM * plan.size + SPARE_ROWS
    if count // BLIND_SHARE >= fewest:
        return min(count // BLIND_SHARE, MOST_PER_TERM * plan.size + SPARE_ROWS)
    if count // HINTED_SHARE < fewest or count * plan.size < HINT_VALUES:
        return 0
    return min(count // HINTED_SHARE, 2 * fewest) if has_weak_leaders(job, plan) else 0


cdef void run_pilot(Job* job, Plan* plan) noexcept nogil:
    """May change the route from CENTRED to WEAK_TERMS. A sample cannot stand for weighted rows."""
    if job.resident or job.rows.weight != NULL:
        return
    if plan.basis.terms.kind != Kind.LINEAR or plan.size > WEAK_LIMIT:
        return
    cdef Mark mark = job.space.top
    cdef Rows sample = job.rows[0]
    sample.count = pilot_rows(job, plan)
    job.space.top = mark
    if sample.count == 0:
        return
    cdef Job pilot = open_job(&sample, job.runner, job.space)
    spread_sample(job.rows, &sample, job.space)
    if not stopped(job) and foresees_weak_terms(&pilot, plan):
        plan.route = Route.WEAK_TERMS
    else:
        job.space.top = mark
