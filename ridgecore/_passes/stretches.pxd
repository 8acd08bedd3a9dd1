from ridgecore._kernels.windows cimport Stacks, WindowKernels, Windows
from ridgecore._numerics.workspace cimport Workspace


# Consecutive windows that all hold some rows, their core, and so can share a plan.
cdef struct Stretch:
    const WindowKernels* kernels
    const Windows* windows
    Workspace* space
    Py_ssize_t page_rows
    double* plan
    Py_ssize_t start  # Of the first window.
    Py_ssize_t pivot  # Where the first window stops.
    Py_ssize_t stop  # Of the last.
    Stacks stacks
    double* later  # For each page before the pivot, the sums from its end to there.
    double* earlier  # The sums from the pivot to the newer page,
    double* lost  # and what rounding has taken from them.


cdef Stretch take_stretch(
    const WindowKernels* kernels, const Windows* windows, Workspace* space
) noexcept nogil
cdef Py_ssize_t open_stretch(
    Stretch* stretch, const Py_ssize_t* starts, const Py_ssize_t* stops, Py_ssize_t most
) noexcept nogil
cdef void turn_pages(Stretch* stretch, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
