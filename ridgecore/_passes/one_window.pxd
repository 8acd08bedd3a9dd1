from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.cores cimport Core
from ridgecore._passes.rolling cimport Rolling


cdef struct Window:
    Py_ssize_t series
    Py_ssize_t start  # These three count in the order of the groups.
    Py_ssize_t stop
    Py_ssize_t row
    Py_ssize_t place  # In the results.


cdef void clear_results(const Rolling* call, Py_ssize_t place) noexcept nogil
cdef Outcome fit_window(
    const Rolling* call, Window window, Core* core, Workspace* space
) noexcept nogil
