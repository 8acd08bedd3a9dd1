from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.revisit cimport Fitted


# How errors may differ from row to row, and hang together. The three ways exclude each other.
cdef struct Errors:
    int leverage_power  # Squared residuals are divided by 1 - leverage this many times.
    Py_ssize_t lags
    const int64_t* cluster  # NULL, or the number of each of the fit's rows, in their order.
    Py_ssize_t clusters  # Those numbers are under this.


cdef Py_ssize_t find_error_root(const Fitted* fit, Errors errors, Matrix root) noexcept nogil
