"""Read few rows once, and fit them again and again on one plan, with other weights or another y."""

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.limits cimport REFINED_ROWS
from ridgecore._kernels.types cimport Level
from ridgecore._numerics.dense cimport reciprocal_power
from ridgecore._passes.accumulate cimport accumulate
from ridgecore._passes.factor cimport factor
from ridgecore._passes.origins cimport outdoes_float64
from ridgecore._passes.plan cimport make_plan
from ridgecore._passes.revisit cimport rows_from_origins
from ridgecore._passes.steps cimport Job, Plan, Sums, Trust, finished, open_job, open_plan, stopped
from ridgecore._passes.sweep cimport lightest_of, note_faults
from ridgecore._solvers.solve cimport solve
from ridgecore._summary.record cimport Route, Summary, clear_head, tail
from ridgecore._summary.rounding cimport may_hold_rounding


cdef enum:
    HELD_VALUES = 1 << 16  # Rows times terms that stay in the L2 cache.


cdef bint repays_holding(const Fitted* fit) noexcept nogil:
    """Only `fit_one` gives y an origin, and a small single fit its further digits."""
    cdef Py_ssize_t count = fit.rows.count
    if outdoes_float64(fit.rows.columns + fit.rows.variables):
        return False
    if count <= REFINED_ROWS and not fit.space.many_fits:
        return False
    return count <= MOST_HELD_ROWS and count * fit.summary.factor.columns <= HELD_VALUES


cdef void hold_rows(const Fitted* fit, Block* block) noexcept nogil:
    """Read them all, screened and from the origins of the fit."""
    cdef const Rows* rows = rows_from_origins(fit)
    if fit.space.failed:
        return
    kernels().read(rows, 0, rows.count, block)
    if not block.root:
        kernels().screen(rows, block)
    if block.used == block.padded and not block.weight:
        block.root = NULL


cdef bint follow_held(Fitted* fit, Job* job, const Plan* plan, Block block) noexcept nogil:
    """Summarise and solve. False leaves the rows to `fit_one`, and the summary in any state."""
    job.sample, job.resident, job.used = block, True, block.used
    job.lightest = lightest_of(job, &block)
    if finished(job) or plan.route not in (Route.CHEBYSHEV, Route.CENTRED):
        return False
    cdef Sums sums = accumulate(job, plan)
    clear_head(fit.summary.head)
    if finished(job) or factor(job, plan, &sums, &fit.summary) != Trust.TRUSTED:
        return False
    if may_hold_rounding(&fit.summary):
        return False
    solve(&fit.summary, &fit.penalty, <double*>fit.solution, fit.runner, fit.space)
    return True


cdef bint fit_and_hold(Fitted* fit, Block* block) noexcept nogil:
    """The first fit of its rows, on a new plan. Returns as `follow_held`."""
    cdef Job job = open_job(&fit.rows, fit.runner, fit.space)
    cdef Plan plan = make_plan(&job, fit.summary.basis)
    if finished(&job):
        return False
    hold_rows(fit, block)
    note_faults(&job, block.faults)
    return not finished(&job) and follow_held(fit, &job, &plan, block[0])


cdef bint refit_held(Fitted* fit, const Rows* rows, Block block) noexcept nogil:
    """The block holds these rows. Returns as `follow_held`."""
    cdef const Summary* last = &fit.summary
    cdef Job job = open_job(rows, fit.runner, fit.space)
    cdef Plan plan = open_plan(&job, last.basis)
    if stopped(&job) or last.head.rounding:
        return False
    cdef double mean = tail(last, 0).shift + last.rotated.data[0] / last.factor.data[0]
    plan.levels[0] = Level(shift=mean, scale=reciprocal_power(fit.solution.total))
    plan.route = last.head.route
    return follow_held(fit, &job, &plan, block)
