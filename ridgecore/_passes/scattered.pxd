from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Rows, Terms
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.records cimport Records


# Items are equal parts of the groups.
cdef struct Scatter:
    const Rows* rows
    const int64_t* group_of  # By row.
    Py_ssize_t groups
    Py_ssize_t parts
    const Records* records
    char* settled  # By group.


cdef bint suits_scatter(const Rows* rows, const Terms* terms, Py_ssize_t groups) noexcept nogil
cdef Outcome summarise_scattered(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
