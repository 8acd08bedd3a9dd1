from ridgecore._kernels.types cimport Terms
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace


cdef bint suits_points(const Terms* terms) noexcept nogil
cdef Outcome evaluate_short_fits(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
cdef Py_ssize_t curve_width(const Terms* terms) noexcept nogil
cdef Outcome copy_curves(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
cdef Outcome evaluate_scattered_rows(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
