from ridgecore._engine.sweep cimport Job
from ridgecore._kernels.types cimport Extent, Level
from ridgecore._linalg.basis cimport Candidates


# Of the sample, or of all rows.
cdef struct Survey:
    double weight
    Extent* extents  # The variables, then the targets.
    bint complete


cdef Survey survey_sample(Job* job) noexcept nogil
cdef Survey survey_all(Job* job) noexcept nogil
cdef Candidates sample_candidates(Job* job, Py_ssize_t variable, Py_ssize_t spare) noexcept nogil
cdef void centre_variables(Job* job, Survey survey) noexcept nogil
cdef bint level_served(
    const Job* job, Py_ssize_t target, double squares, const double* rotated
) noexcept nogil
