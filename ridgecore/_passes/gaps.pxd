from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Level, Matrix, Rows
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


# What series with gaps of their own still have in common.
cdef struct Frame:
    Summary design  # Of all the rows, in Chebyshev terms.
    const double* x  # Sorted,
    const int64_t* order  # and the row of each.


cdef struct Tallies:
    Level* levels
    Matrix products  # A column per series: Aᵀy and yᵀy over the rows that it has.
    Matrix moments  # Likewise the Chebyshev terms up to twice the degree. Its data may be NULL.


cdef Tallies tally_panel(const Frame* frame, const Rows* panel, Workspace* space) noexcept nogil
cdef Outcome summarise_tallied(
    const Frame* frame, const Tallies* tallies, Py_ssize_t series, const Rows* rows,
    Summary* summary, Workspace* space,
) noexcept nogil
