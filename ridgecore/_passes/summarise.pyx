"""A fit from its steps: plan, accumulate, factor until the summary is trusted, then solve."""

from libc.float cimport DBL_EPSILON

from ridgecore._kernels.limits cimport REFINED_ROWS
from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.workspace cimport Mark, take_doubles
from ridgecore._passes.accumulate cimport accumulate
from ridgecore._passes.factor cimport factor
from ridgecore._passes.origins cimport record_columns
from ridgecore._passes.plan cimport make_plan, plan_again, plan_columns
from ridgecore._passes.refinement cimport refine_precisely
from ridgecore._passes.steps cimport (
    Job, Plan, Sums, Trust, finished, is_spoiled, open_job, open_plan, stopped,
)
from ridgecore._solvers.solve cimport solve
from ridgecore._summary.record cimport UNKNOWN_RANK, Form, clear_head, has_finite_target, set_height
from ridgecore._summary.rounding cimport may_hold_rounding, remove_rounding


cdef enum:
    FEWEST_TERMS_KEPT = 256  # From here a row's products cost more than copying and rereading it.
    MOST_ROWS_PER_TERM = 6  # The copy then takes about the memory that the sums and R would.


cdef void follow_plan(Job* job, Plan* plan, Summary* summary) noexcept nogil:
    cdef Sums sums
    cdef Trust trust
    while not finished(job):
        sums = accumulate(job, plan)
        if finished(job):
            return
        trust = factor(job, plan, &sums, summary)
        if trust == Trust.TRUSTED or finished(job):
            return
        plan_again(job, plan, &sums, trust)


cdef inline bint is_worth_refining(const Summary* summary) noexcept nogil:
    """Refinement bends Qᵀy toward the solution of full rank, which may only fit rounding."""
    if summary.head.form == Form.CHOLESKY:
        return True
    return summary.head.rank != UNKNOWN_RANK and not may_hold_rounding(summary)


cdef Outcome summarise(
    const Rows* rows, Summary* summary, bint refine, Runner* runner, Workspace* space
) noexcept nogil:
    """Of one target. With `refine`, few rows get further digits, which stay in the workspace."""
    refine = refine and rows.count <= REFINED_ROWS
    cdef double* digits = take_doubles(space, summary.factor.stride) if refine else NULL
    cdef Mark mark = space.top
    cdef Job job = open_job(rows, runner, space)
    clear_head(summary.head)
    cdef Plan plan = make_plan(&job, summary.basis)
    job.refine = refine and job.resident
    follow_plan(&job, &plan, summary)
    if finished(&job):
        summary.head.count = job.used
        set_height(summary, 0, Form.SPOILED if is_spoiled(&job) else Form.NO_ROWS)
    elif job.refine and is_worth_refining(summary):
        summary.rotated_low = digits
        refine_precisely(&job, &plan, summary)
        if not stopped(&job) and not has_finite_target(summary):
            job.outcome = Outcome.OUT_OF_RANGE
    space.top = mark
    return job.outcome


cdef Outcome fit_one(
    const Rows* rows, Summary* summary, const Penalty* penalty, double* solution, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """Summarise and solve, keeping the further digits of a small fit from one to the other."""
    cdef Mark mark = space.top
    cdef Outcome outcome = summarise(rows, summary, True, runner, space)
    if outcome == Outcome.DONE and may_hold_rounding(summary):
        remove_rounding(summary, space)
    if outcome == Outcome.DONE:
        solve(summary, penalty, solution, runner, space)
    summary.rotated_low = NULL
    space.top = mark
    return Outcome.NO_MEMORY if space.failed else outcome


cdef bint repays_keeping_rows(
    const Rows* rows, const Terms* terms, const Penalty* penalty
) noexcept nogil:
    """For a lasso with more rows than terms, which needs only a small part of AᵀA.

    The rule for rank would need all of it for columns of a coarse dtype.
    """
    cdef Py_ssize_t v
    if not (terms.kind == Kind.LINEAR and penalty.l1_ratio > 0 and penalty.alpha > 0):
        return False
    if not FEWEST_TERMS_KEPT <= terms.size <= rows.count <= MOST_ROWS_PER_TERM * terms.size:
        return False
    for v in range(rows.variables):
        if rows.columns[v].epsilon > DBL_EPSILON:
            return False
    return True


cdef bint fit_kept_rows(
    const Rows* rows, Summary* summary, const Penalty* penalty, double* solution, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """With the centred rows as R, which needs room for them. False leaves the fit to `fit_one`."""
    cdef Mark mark = space.top
    cdef Job job = open_job(rows, runner, space)
    cdef Plan plan = open_plan(&job, summary.basis)
    cdef Sums sums
    cdef bint serves = False
    clear_head(summary.head)
    record_columns(rows, &plan.basis)
    if not stopped(&job) and plan_columns(&job, &plan):
        sums = accumulate(&job, &plan)
        serves = factor(&job, &plan, &sums, summary) == Trust.TRUSTED
    space.top = mark
    if not serves or may_hold_rounding(summary):
        return False
    solve(summary, penalty, solution, runner, space)
    return not space.failed
