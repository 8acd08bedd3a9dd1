from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Column, Rows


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


cdef Py_ssize_t series_count(const Series* series) noexcept nogil
cdef Rows rows_of(const Batch* batch, Py_ssize_t fit, Column* columns) noexcept nogil


cdef inline Py_ssize_t group_size(const Batch* batch, Py_ssize_t group) noexcept nogil:
    return batch.bounds[group + 1] - batch.bounds[group] if batch.bounds else batch.rows.count


cdef inline Py_ssize_t group_of(const Batch* batch, Py_ssize_t fit) noexcept nogil:
    """A division takes as long as a tiny fit."""
    return fit if batch.series == 1 else fit // batch.series


cdef inline Py_ssize_t rows_in_fit(const Batch* batch, Py_ssize_t fit) noexcept nogil:
    return group_size(batch, group_of(batch, fit)) if batch.bounds else batch.rows.count


cdef inline Column series_column(const Series* series, Py_ssize_t index) noexcept nogil:
    cdef Column found = series.first
    cdef Py_ssize_t place
    cdef int axis
    for axis in range(series.ndim - 1, -1, -1):
        place = index
        if axis:
            place, index = index % series.shape[axis], index // series.shape[axis]
        found.data += place * series.strides[axis]
        if found.mask:
            found.mask += place * series.mask_strides[axis]
    return found
