"""The first step: choose a route and a basis from a sample, and choose again if that fails.

One variable:  CHEBYSHEV, then NEWTON, then NEWTON_QR.
Several:       CENTRED, then WEAK_TERMS, then CENTRED_QR; or WEIGHT_TIERS for giant weights.
               A pilot may start at WEAK_TERMS.
               A surface with far values tries NEWTON after CENTRED, and then keeps its terms.
Few rows:      KEPT_COLUMNS, then KEPT_ROWS.
"""

from ridgecore._kernels.types cimport Extent, Kind, Matrix, Rows
from ridgecore._numerics.dense cimport vector
from ridgecore._numerics.runner cimport Outcome
from ridgecore._passes.chebyshev cimport suits_chebyshev
from ridgecore._passes.kept cimport last_variable
from ridgecore._passes.newton cimport choose_nodes, improve_nodes
from ridgecore._passes.origins cimport move_origins, needs_origin, record_columns
from ridgecore._passes.outliers cimport place_far_nodes, shows_far_values
from ridgecore._passes.pilot cimport run_pilot
from ridgecore._passes.probe cimport find_probe, rests_on_light_rows
from ridgecore._passes.steps cimport Evidence, finished, open_plan, stopped
from ridgecore._passes.survey cimport Survey, centre_variables, survey_all, survey_sample
from ridgecore._passes.weak cimport is_centred, plan_weak_terms
from ridgecore._summary.basis cimport use_chebyshev
from ridgecore._summary.far cimport has_far_nodes
from ridgecore._summary.record cimport Route, are_uneven
from ridgecore._summary.stiff cimport are_giant
from ridgecore._summary.twins cimport is_twin


cdef enum:
    SAMPLED_TERMS = 1500  # Beyond these, the errors of sampled centres add up to a poor condition.

# A sample's range falls about this share short of a uniform x's, at each end.
cdef double RANGE_MARGIN = 0.002
# Past this many times the sample's range, x has tails that no Chebyshev basis suits.
cdef double RETRY_WIDTH = 1.3


cdef inline double width_of(Extent extent) noexcept nogil:
    return extent.high - extent.low


cdef void plan_chebyshev(Plan* plan, double margin) noexcept nogil:
    cdef double spare = margin * width_of(plan.extent)
    plan.route = Route.CHEBYSHEV
    use_chebyshev(&plan.basis, plan.extent.low - spare, plan.extent.high + spare)


cdef void plan_newton(Job* job, Plan* plan, Matrix ends) noexcept nogil:
    plan.route = Route.NEWTON
    choose_nodes(job, plan, ends)
    # The rank must be certain before the rows are summed.
    if plan.size < plan.basis.terms.size or is_twin(&plan.basis, plan.size - 1):
        improve_nodes(job, plan)


cdef void plan_polynomial(Job* job, Plan* plan, Survey survey) noexcept nogil:
    cdef Matrix no_ends = vector(NULL, 0)
    plan.extent = survey.extents[0]
    if plan.size == 1 or (job.used >= plan.size and suits_chebyshev(&plan.basis, plan.extent)):
        plan_chebyshev(plan, 0 if plan.surveyed else RANGE_MARGIN)
    elif plan.surveyed:
        plan_newton(job, plan, no_ends)
    else:
        plan_from_survey(job, plan, survey_all(job, plan))


cdef bint allows_far_nodes(const Job* job, const Plan* plan, double weight) noexcept nogil:
    """Giant weights need tiers, and those need terms that are at most of size 1 on every row."""
    if plan.basis.terms.kind != Kind.SURFACE or plan.basis.terms.degree < 2:
        return False
    return not are_giant(job.lightest, weight, job.used)


cdef void plan_from_survey(Job* job, Plan* plan, Survey survey) noexcept nogil:
    if finished(job):
        return
    plan.size = plan.basis.terms.size
    plan.probe = NULL
    if plan.basis.terms.kind == Kind.POLYNOMIAL:
        plan_polynomial(job, plan, survey)
        return
    centre_variables(job, &plan.basis, survey)
    plan.route = Route.KEPT_ROWS if job.rows.count < plan.size else Route.CENTRED
    if plan.route == Route.KEPT_ROWS and allows_far_nodes(job, plan, survey.weight):
        place_far_nodes(job, plan)
    plan.end = job.space.top


cdef Survey survey_enough(Job* job, Plan* plan) noexcept nogil:
    """The sample or, if that cannot stand for them, all rows."""
    cdef Survey survey = survey_sample(job, plan)
    # No rcond would reveal that the sample missed the heavy rows.
    cdef bint unchecked = job.rows.count < plan.basis.terms.size and job.rows.weight != NULL
    cdef bint is_wide = SAMPLED_TERMS < plan.basis.terms.size <= job.rows.count
    if not plan.surveyed and (unchecked or is_wide or finished(job)) and not stopped(job):
        return survey_all(job, plan)
    return survey


cdef void plan_from_sample(Job* job, Plan* plan) noexcept nogil:
    cdef Survey survey = survey_enough(job, plan)
    if not finished(job) and move_origins(job, survey):
        record_columns(job.rows, &plan.basis)
        survey = survey_enough(job, plan)
    plan_from_survey(job, plan, survey)


cdef bint plan_columns(Job* job, Plan* plan) noexcept nogil:
    """Only y is sampled, since each column will be seen whole. Returns False if y needs care."""
    cdef const Rows* rows = job.rows
    cdef Rows last = last_variable(rows)
    job.rows = &last
    cdef Survey survey = survey_sample(job, plan)
    job.rows = rows
    plan.route = Route.KEPT_COLUMNS
    return not (finished(job) or needs_origin(last.columns + 1, survey.extents[1]))


cdef Plan make_plan(Job* job, Basis basis) noexcept nogil:
    """The quickest route that the sample allows. Valid unless the job is finished."""
    cdef Plan plan = open_plan(job, basis)
    cdef bint is_wide = basis.terms.kind == Kind.LINEAR and 0 < job.rows.count < plan.size
    record_columns(job.rows, &plan.basis)
    if not (is_wide and plan_columns(job, &plan)):
        plan_from_sample(job, &plan)
    if not finished(job) and plan.route == Route.CENTRED:
        run_pilot(job, &plan)
    return plan


cdef void after_chebyshev(Job* job, Plan* plan, const Sums* sums) noexcept nogil:
    """A range that was only a little too narrow gets another try."""
    cdef double growth = width_of(sums.extent) / width_of(plan.extent)
    plan.extent = sums.extent
    if 1 + 4 * RANGE_MARGIN < growth < RETRY_WIDTH:
        plan_chebyshev(plan, 0)
    else:
        plan_newton(job, plan, sums.ends)


cdef void plan_centred_qr(Job* job, Plan* plan) noexcept nogil:
    job.space.top = plan.end
    plan.route = Route.CENTRED_QR


cdef void plan_on_all_rows(Job* job, Plan* plan, Route route) noexcept nogil:
    job.space.top = plan.end
    plan.route = route
    plan.probe = NULL
    if plan.surveyed:
        return
    cdef Survey survey = survey_all(job, plan)
    if not stopped(job):
        centre_variables(job, &plan.basis, survey)


cdef bint needs_far_nodes(Job* job, const Plan* plan, Matrix sums) noexcept nogil:
    if plan.route != Route.CENTRED or not allows_far_nodes(job, plan, sums.data[0]):
        return False
    return shows_far_values(job, plan, sums)


cdef void after_centred(Job* job, Plan* plan, Matrix sums, Evidence evidence) noexcept nogil:
    cdef bint is_uneven = are_uneven(job.lightest, sums.data[0], job.used)
    if needs_far_nodes(job, plan, sums):
        plan_on_all_rows(job, plan, Route.NEWTON)
        place_far_nodes(job, plan)
        return
    if not (plan.surveyed or is_centred(sums, job.rows.variables)):
        # A probe needs sums in the new terms.
        plan_on_all_rows(job, plan, Route.CENTRED if is_uneven else Route.CENTRED_QR)
        return
    if is_uneven and not has_far_nodes(&plan.basis):
        plan.probe = find_probe(job, sums)
        plan.end = job.space.top
    if plan_weak_terms(job, plan, sums, evidence):
        plan.route = Route.WEAK_TERMS
    else:
        plan_centred_qr(job, plan)


cdef void plan_again(Job* job, Plan* plan, const Sums* sums, Trust trust) noexcept nogil:
    """After `factor` has refused these sums. Stops the job if no plan is left."""
    if plan.route == Route.KEPT_COLUMNS:
        plan_from_sample(job, plan)
    elif trust == Trust.OUT_OF_SCALE and plan.surveyed:
        job.outcome = Outcome.OUT_OF_RANGE
    elif trust == Trust.OUT_OF_SCALE:
        plan_from_survey(job, plan, survey_all(job, plan))
    elif rests_on_light_rows(plan):
        plan_on_all_rows(job, plan, Route.WEIGHT_TIERS)
    elif plan.route == Route.CHEBYSHEV:
        after_chebyshev(job, plan, sums)
    elif plan.route == Route.NEWTON and plan.basis.terms.kind == Kind.POLYNOMIAL:
        if not improve_nodes(job, plan):
            plan.route = Route.NEWTON_QR
    elif plan.route == Route.CENTRED or plan.route == Route.NEWTON:
        after_centred(job, plan, sums.values, Evidence.PLAIN_PASS)
    elif plan.route == Route.WEAK_TERMS and plan.weak.evidence == Evidence.PILOT:
        after_centred(job, plan, sums.values, Evidence.RESTORED)
    else:  # WEAK_TERMS, since QR and the rows themselves serve at any condition.
        plan_centred_qr(job, plan)
