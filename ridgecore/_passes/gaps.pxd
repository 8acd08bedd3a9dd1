from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Matrix, Rows
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.steps cimport Plan
from ridgecore._summary.record cimport Summary


# What series with gaps of their own still have in common.
cdef struct SharedX:
    Summary design  # Of all the rows, on the Chebyshev route.
    const double* sorted
    const int64_t* order  # The row of each sorted value.


cdef struct Tallies:
    Plan plan  # With a level for each series.
    bint summed  # Only series that lie across are.
    Matrix sums  # A column per series, as `sum_across` gives it.


cdef Tallies tally_panel(const SharedX* x, const Rows* panel, Workspace* space) noexcept nogil
cdef Outcome summarise_tallied(
    const SharedX* x, const Tallies* tallies, Py_ssize_t series, const Rows* rows,
    Summary* summary, Workspace* space,
) noexcept nogil
