cimport cython
from cpython.buffer cimport Py_buffer
from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Column, Rows, Terms


# Columns that differ from fit to fit: their offsets follow a flat index through these axes.
cdef struct Series:
    Column first
    int ndim
    const Py_ssize_t* shape
    const Py_ssize_t* strides
    const Py_ssize_t* mask_strides


# Fit f is series f % series of group f // series.
cdef struct Batch:
    Rows rows  # Of the first series, all groups together.
    Series x  # One variable; ndim is 0 if the variables are shared.
    Series y
    Series weight
    Py_ssize_t series
    Py_ssize_t groups
    const int64_t* bounds  # NULL, or where each group starts and ends in the rows.
    bint dealt  # Instead, row i is in group i % groups, and the bounds give only their sizes.


@cython.final
cdef class View:
    cdef Py_buffer data, mask
    cdef Series series


@cython.final
cdef class Data:
    cdef Batch batch
    cdef Column* columns
    cdef object owners, bounds

    cdef int check(self, const Terms* terms, Py_ssize_t targets) except -1
    cdef object first_variable(self)


cdef Column series_column(const Series* series, Py_ssize_t index) noexcept nogil
cdef Rows rows_of(const Batch* batch, Py_ssize_t fit, Column* columns) noexcept nogil
