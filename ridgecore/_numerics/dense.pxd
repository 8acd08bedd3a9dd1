from libc.math cimport fabs, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from ridgecore._kernels.types cimport Matrix, Update
from ridgecore._numerics.lapack cimport nrm2
from ridgecore._numerics.workspace cimport Workspace


cdef enum:
    # From this many terms and targets, one matrix product beats a loop over the targets.
    PRODUCT_TERMS = 24
    PRODUCT_TARGETS = 8


cdef double solve_positive(Matrix a, double* b, double floor, Workspace* space) noexcept nogil
cdef double triangular_rcond(Matrix upper, Workspace* space) noexcept nogil
cdef void solve_upper(Matrix upper, bint transposed, Matrix b) noexcept nogil
cdef void multiply_upper(
    Matrix upper, bint transposed, Matrix b, Update update, Matrix out
) noexcept nogil
cdef void add_gram(Matrix a, Matrix out, Workspace* space) noexcept nogil


cdef inline bint suits_product(Py_ssize_t terms, Py_ssize_t targets) noexcept nogil:
    return terms >= PRODUCT_TERMS and targets >= PRODUCT_TARGETS


cdef inline bint trusted(double rcond) noexcept nogil:
    """Whether normal equations alone keep fitted values to about 1e-11."""
    return rcond > 1e-5


cdef inline bint cancels(double remainder, double whole) noexcept nogil:
    """Whether a sum of squares found as a difference keeps fewer than eleven digits."""
    return remainder < 1e-4 * whole


cdef inline double* column(Matrix a, Py_ssize_t j) noexcept nogil:
    return a.data + j * a.stride


cdef inline Matrix part(
    Matrix a, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t first, Py_ssize_t columns
) noexcept nogil:
    return Matrix(data=a.data + row + first * a.stride, rows=rows, columns=columns, stride=a.stride)


cdef inline Matrix nth_matrix(Matrix first, Py_ssize_t n) noexcept nogil:
    """Of matrices of one shape that follow each other in memory."""
    return part(first, 0, first.rows, n * first.columns, first.columns)


cdef inline Matrix vector(double* values, Py_ssize_t count) noexcept nogil:
    return Matrix(data=values, rows=count, columns=1, stride=max(count, 1))


cdef inline void fill_with(Matrix a, double value) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(a.columns):
        for i in range(a.rows):
            a.data[i + j * a.stride] = value


cdef inline void clear(Matrix a) noexcept nogil:
    fill_with(a, 0)


cdef inline void set_identity(Matrix a) noexcept nogil:
    """For a matrix of at least as many rows as columns."""
    cdef Py_ssize_t j
    clear(a)
    for j in range(a.columns):
        column(a, j)[j] = 1


cdef inline void copy(Matrix source, Matrix target) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(source.columns):
        for i in range(source.rows):
            target.data[i + j * target.stride] = source.data[i + j * source.stride]


cdef inline double dot(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += a[i] * b[i]
    return total


cdef inline double long_dot(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    """With several sums, so that the additions overlap."""
    cdef double sums[8]
    cdef Py_ssize_t whole = count - count % 8, i
    cdef int j
    sums[:] = [0, 0, 0, 0, 0, 0, 0, 0]
    for i in range(0, whole, 8):
        for j in range(8):
            sums[j] += a[i + j] * b[i + j]
    for j in range(1, 8):
        sums[0] += sums[j]
    return sums[0] + dot(a + whole, b + whole, count - whole)


cdef inline void add_scaled(
    double* target, double factor, const double* source, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] += factor * source[i]


cdef inline double norm(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double squares = dot(values, values, count)
    return sqrt(squares) if 1e-280 < squares < 1e280 else nrm2(values, count)


cdef inline double next_random(uint32_t* state) noexcept nogil:
    """Between -1 and 1, in a fixed sequence. It stands in for rounding errors."""
    state[0] = 1664525 * state[0] + 1013904223
    return state[0] / 2.0 ** 31 - 1


cdef inline int binary_exponent(double value) noexcept nogil:
    """ilogb of a normal number, without the call."""
    cdef uint64_t bits = 0
    memcpy(&bits, &value, 8)
    return <int>(bits >> 52 & 2047) - 1023


cdef inline double reciprocal_power(double size) noexcept nogil:
    """The power of two that brings a size into [1, 2), or 1 if the size is 0."""
    cdef uint64_t bits = 0
    if size == 0:
        return 1
    size = min(max(fabs(size), 1e-307), 1e307)
    memcpy(&bits, &size, 8)
    bits = (2046 - (bits >> 52)) << 52
    memcpy(&size, &bits, 8)
    return size
