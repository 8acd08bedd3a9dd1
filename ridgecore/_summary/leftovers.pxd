from ridgecore._numerics.rowwise cimport Stack
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef extern from *:
    # Of the terms of a fitted value: more than rounding leaves of a row that the fit meets, and
    # half of the error that the root of rss may have.
    const double MET_ROW "5e-15"


cdef void drop_met_leftovers(Stack* stack, Workspace* space) noexcept nogil
cdef void store_by_columns(const Stack* stack, Summary* summary, Workspace* space) noexcept nogil
