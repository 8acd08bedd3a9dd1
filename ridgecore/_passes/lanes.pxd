from ridgecore._kernels.types cimport Rows, Terms
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.batches cimport Work
from ridgecore._passes.series cimport Batch
from ridgecore._solvers.lanes cimport Strengths


cdef struct LaneWork:
    Work work  # Its `settled` is set for each fit that has been summarised.
    const Strengths* strengths  # NULL, or with what they are solved while they are in their lanes.
    double* solutions
    char* solved  # Like `settled`.


cdef bint suits_lanes(const Batch* batch, const Terms* terms) noexcept nogil
cdef Outcome fit_in_lanes(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
cdef bint fit_tiny(
    const Rows* rows, Py_ssize_t degree, const Strengths* strengths, double* coef, double* rss
) noexcept nogil
