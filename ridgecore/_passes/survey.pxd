from libc.math cimport isfinite

from ridgecore._kernels.types cimport Basis, Extent, Rows
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.basis cimport Candidates


# Of the sample, or of all rows.
cdef struct Survey:
    double weight
    Extent* extents  # The variables, then the targets.
    double* heaviest  # For several variables with weights, a row's root and then its variables.


cdef void spread_sample(const Rows* rows, Rows* sample, Workspace* space) noexcept nogil
cdef Survey survey_sample(Job* job, Plan* plan) noexcept nogil
cdef Survey survey_all(Job* job, Plan* plan) noexcept nogil
cdef Candidates sample_candidates(Job* job, Py_ssize_t variable, Py_ssize_t spare) noexcept nogil
cdef void centre_variables(Job* job, Basis* basis, Survey survey) noexcept nogil


cdef inline double centre_of(Extent extent, double weight) noexcept nogil:
    """The mean, which for a constant column is exact."""
    cdef double mean = extent.total / weight
    if not isfinite(mean):
        return 0.5 * extent.low + 0.5 * extent.high if extent.low <= extent.high else 0
    return max(extent.low, min(mean, extent.high))


cdef inline double radius_of(Extent extent, double centre) noexcept nogil:
    return max(extent.high - centre, centre - extent.low, 0.0)
