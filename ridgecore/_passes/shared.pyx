"""Further targets on a finished design: its plan and its factor serve them all."""

from libc.math cimport isnan
from libc.string cimport memcpy, memset

from ridgecore._kernels.types cimport Extent, Kind, Matrix, Terms
from ridgecore._numerics.dense cimport column, copy, solve_upper, suits_product
from ridgecore._numerics.workspace cimport Mark, take_doubles
from ridgecore._passes.accumulate cimport accumulate
from ridgecore._passes.across cimport lie_across, sum_across
from ridgecore._passes.cholesky cimport settle_targets
from ridgecore._passes.factor cimport factor
from ridgecore._passes.origins cimport needs_origin
from ridgecore._passes.steps cimport Sums, open_job, open_plan, stopped
from ridgecore._passes.survey cimport Survey, survey_sample
from ridgecore._passes.tiles cimport sum_residuals
from ridgecore._summary.record cimport Form, design_width, triangle, view_summary


cdef Plan plan_of(Job* job, const Summary* design) noexcept nogil:
    """The plan that made this design. Its targets are still to be levelled."""
    cdef Plan plan = open_plan(job, design.basis)
    plan.route = design.head.route
    plan.extent = Extent(design.head.low, design.head.high, 0)
    if design.basis.terms.kind == Kind.POLYNOMIAL:
        plan.size = design.factor.rows
    return plan


cdef bint are_mostly_gappy(const Extent* targets, Py_ssize_t count) noexcept nogil:
    """With a third showing gaps in their first rows, nearly every series will have some."""
    cdef Py_ssize_t gappy = 0, j
    for j in range(count):
        gappy += isnan(targets[j].total) != 0 and targets[j].low <= targets[j].high
    return 3 * gappy > count


cdef void reuse_cholesky(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    cdef Matrix z
    cdef const Rows* rows = job.rows
    cdef bint may_go_across = not (rows.index or suits_product(plan.size, rows.targets))
    if may_go_across and lie_across(rows.columns + rows.variables, rows.targets):
        z = sum_across(job, plan, 0)
    else:
        z = sum_residuals(job, plan, NULL)
    if stopped(job):
        return
    solve_upper(triangle(summary), True, z)
    copy(z, summary.rotated)
    solve_upper(triangle(summary), False, z)
    settle_targets(job, plan, z, summary)


cdef bint same_factor(Matrix a, Matrix b) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(a.columns):
        for i in range(a.rows):
            if column(a, j)[i] != column(b, j)[i]:
                return False
    return True


cdef void repeat_reflections(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    """Q was not kept, so the same steps are taken again, into a copy of the design."""
    cdef const Terms* terms = plan.basis.terms
    cdef Py_ssize_t stride = summary.factor.stride, targets = job.rows.targets
    cdef double* design = take_doubles(job.space, design_width(terms, stride))
    cdef Sums sums = accumulate(job, plan)
    if stopped(job):
        return
    memcpy(design, summary.head, 8 * design_width(terms, stride))
    cdef Summary again = view_summary(terms, stride, design, summary.rotated.data, targets)
    job.used = <Py_ssize_t>summary.head.count
    factor(job, plan, &sums, &again)
    # Qᵀy suits only the R that it was made with, which a BLAS need not repeat exactly.
    if not same_factor(summary.factor, again.factor):
        memset(job.settled, False, targets)


cdef Outcome project(
    const Rows* rows, Summary* summary, char* settled, Runner* runner, Workspace* space
) noexcept nogil:
    """Summarise separate targets, and leave the design as it is.

    The variables must be read from the design's origins. `settled` is set for each target, unless
    that has gaps or needs other care.
    """
    cdef Mark mark = space.top
    cdef Job job = open_job(rows, runner, space)
    cdef Plan plan = plan_of(&job, summary)
    cdef Survey survey = survey_sample(&job, &plan)
    cdef Py_ssize_t j
    job.settled = settled
    memset(settled, False, rows.targets)
    if stopped(&job) or are_mostly_gappy(survey.extents + rows.variables, rows.targets):
        space.top = mark
        return job.outcome
    if summary.head.form == Form.CHOLESKY:
        reuse_cholesky(&job, &plan, summary)
    else:
        repeat_reflections(&job, &plan, summary)
    for j in range(rows.targets):
        if needs_origin(rows.columns + rows.variables + j, survey.extents[rows.variables + j]):
            settled[j] = False
    space.top = mark
    stopped(&job)
    return job.outcome
