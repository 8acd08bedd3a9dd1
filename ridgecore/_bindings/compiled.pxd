from ridgecore._kernels.types cimport Column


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


cdef int fit_call(const Call* call, double* coef, double* rss) noexcept nogil
