"""The second step: read the rows, and add up what the plan's route needs."""

from libc.string cimport memset

from ridgecore._passes.chebyshev cimport sum_moments
from ridgecore._passes.householder cimport triangularise
from ridgecore._passes.products cimport sum_distinct_products
from ridgecore._passes.tiles cimport sum_products
from ridgecore._passes.weak cimport sum_weak_terms
from ridgecore._summary.record cimport Route


cdef enum:
    DISTINCT_LIMIT = 1500  # Terms, beyond which a copy of the sums per stripe is too large.


cdef inline bint has_repeated_products(const Job* job, const Plan* plan) noexcept nogil:
    """Whether enough pairs of a surface's terms have the same product to repay finding them."""
    return plan.basis.terms.degree > 1 and plan.size <= DISTINCT_LIMIT and not job.resident


cdef Sums accumulate(Job* job, const Plan* plan) noexcept nogil:
    """Valid unless the job is finished. The routes that keep the rows read them in `factor`."""
    cdef Sums sums
    memset(&sums, 0, sizeof(Sums))
    if plan.route == Route.CHEBYSHEV:
        return sum_moments(job, plan)
    if plan.route == Route.CENTRED and has_repeated_products(job, plan):
        sums.values = sum_distinct_products(job, plan)
    elif plan.route == Route.CENTRED or plan.route == Route.NEWTON:
        sums.values = sum_products(job, plan, NULL)
    elif plan.route == Route.WEAK_TERMS:
        sums.values = sum_weak_terms(job, plan)
    elif plan.route == Route.CENTRED_QR or plan.route == Route.NEWTON_QR:
        sums.values = triangularise(job, plan)
    sums.extent = plan.extent
    return sums
