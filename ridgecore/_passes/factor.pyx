"""The third step: turn the sums into a summary, or say why they cannot be trusted."""

from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.chebyshev cimport MOMENT_FLOOR
from ridgecore._passes.cholesky cimport factor_by_cholesky
from ridgecore._passes.householder cimport factor_triangle
from ridgecore._passes.kept cimport keep_columns, keep_rows
from ridgecore._passes.outliers cimport cut_to_distinct_rows, note_swamping_values
from ridgecore._passes.probe cimport probe_sample, rests_on_light_rows
from ridgecore._passes.separation cimport dismiss_false_twins
from ridgecore._passes.steps cimport finished
from ridgecore._passes.tiers cimport factor_by_tiers
from ridgecore._passes.weak cimport factor_weak_terms
from ridgecore._summary.basis cimport copy_basis
from ridgecore._summary.record cimport Route, is_finite


cdef bint factor_by_route(Job* job, const Plan* plan, Matrix sums, Summary* summary) noexcept nogil:
    """Returns False if the route is not accurate enough for these rows."""
    if rests_on_light_rows(plan):
        return False
    if plan.route == Route.CHEBYSHEV:
        return factor_by_cholesky(job, plan, sums, MOMENT_FLOOR, summary)
    if plan.route == Route.CENTRED or plan.route == Route.NEWTON:
        return factor_by_cholesky(job, plan, sums, 0, summary)
    if plan.route == Route.WEAK_TERMS:
        return factor_weak_terms(job, plan, summary)
    if plan.route == Route.KEPT_COLUMNS:
        return keep_columns(job, plan, summary)
    if plan.route == Route.KEPT_ROWS:
        keep_rows(job, plan, summary)
    elif plan.route == Route.WEIGHT_TIERS:
        factor_by_tiers(job, plan, summary)
    else:
        factor_triangle(job, plan, sums, summary)
    return True


cdef Trust factor(Job* job, const Plan* plan, const Sums* sums, Summary* summary) noexcept nogil:
    """Of several targets, the answer is for the first; `job.settled` has the others."""
    copy_basis(&plan.basis, &summary.basis)
    summary.head.route = plan.route
    summary.head.count = job.used
    summary.head.low = sums.extent.low
    summary.head.high = sums.extent.high
    if sums.is_abandoned or not factor_by_route(job, plan, sums.values, summary) or finished(job):
        return Trust.ILL_CONDITIONED
    if plan.probe:
        probe_sample(job, plan, summary.factor)
    if rests_on_light_rows(plan):
        return Trust.ILL_CONDITIONED
    summary.head.lightest = job.lightest
    if plan.route != Route.KEPT_COLUMNS:
        note_swamping_values(job, summary)
    cut_to_distinct_rows(job, plan, summary)
    # Columns that are kept have been checked one by one.
    if job.settled[0] and (plan.route == Route.KEPT_COLUMNS or is_finite(summary)):
        dismiss_false_twins(job, plan, summary)
        return Trust.TRUSTED
    return Trust.OUT_OF_SCALE
