from ridgecore._kernels.types cimport Column


cdef enum:
    INVALID = -1
    TOO_LARGE = -2
    OUT_OF_MEMORY = -3


# Further variables follow the first at this many bytes each.
cdef struct Call:
    Column x
    Py_ssize_t variables
    Py_ssize_t variable_stride
    Column y
    Column weight  # Adjacent float64, or absent if its data is NULL.
    Py_ssize_t count
    Py_ssize_t degree
    double alpha


cdef int fit_flat(const Call* call, double* coef, double* rss) noexcept nogil
