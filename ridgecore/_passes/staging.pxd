from ridgecore._kernels.types cimport Rows
from ridgecore._kernels.windows cimport Windows
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Workspace


# How many rows before each one count, and how many spread a NaN. Integers subtract exactly.
cdef struct Tallies:
    Py_ssize_t* used
    Py_ssize_t* spoiled  # NULL if none does.
    bint is_y_rounded  # On its way to float64.


cdef Outcome stage_rows(
    const Rows* rows, Windows* windows, Tallies* tallies, Workspace* space
) noexcept nogil
