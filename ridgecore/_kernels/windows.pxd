"""Sliding windows, solved with one in each lane of a vector. All inline, so there is no module.

A set of sums holds the weighted products of the terms and y, which counts as a last term: the
upper triangle, by columns.
"""

from ridgecore._kernels.types cimport PADDING, Matrix, parts


cdef enum:
    WINDOW_BATCH = 32  # Windows that are solved together.
    PRODUCT_ROWS = 32  # Rows whose products wait in the L1 cache to be summed.
    SOLVER_SQUARES = 4  # The solver's room, in matrices of (terms + 4)² vectors.

cdef extern from *:
    # Stands in for the epsilon of a variable that was rounded on its way to float64, in units of
    # that rounding. It then passes the test for rank only if rounding moves the fit by under 1e-11.
    const double ROUNDED_EPSILON "2e10"


# What all windows of a range of rows have in common.
cdef struct Windows:
    int variables
    int size  # The terms, with the constant.
    bint is_local  # A polynomial, wanted in powers of the distance from each window's own row.
    bint has_intercept
    bint standardize
    bint statistics
    bint is_rounded  # Some variable was rounded on its way to float64.
    Py_ssize_t width  # Of a set of sums.
    const double* strength  # NULL, or what multiplies the square of each coefficient.
    double* origin  # By variable: what was taken from its values,
    double* epsilon  # and how far they may be off, as a share of what is left.
    Matrix rows  # Laid out as the buffer of a `Block`, with room for two vectors more.
    double* scratch


# Neighbouring windows share a plan, which is an array of these fields and then the centres of the
# variables and the pilot's slopes. A term is its variable less the centre or, for a polynomial, of
# Chebyshev's recurrence from there. Sums are of y less the shift and the pilot.
cdef enum:
    PLAN_SHIFT, PLAN_SCALE, PLAN_CENTRES


# The sums from each row of a range to one of its ends, and from the row after the last.
cdef struct Page:
    double* sums
    Py_ssize_t start
    Py_ssize_t stop


# A window is the end of `older`, whole pages that add up to `between`, and the start of `newer`.
cdef struct Stacks:
    Page older
    Page newer
    double* between


cdef struct WindowResults:
    Py_ssize_t first_term  # Of those that `coef` and `stderr` hold.
    double* coef
    double* fitted
    double* stderr
    double* rss
    double* r2


# The windows of consecutive rows.
cdef struct WindowBatch:
    Py_ssize_t row
    int count
    double* sums
    const double* plans[WINDOW_BATCH]
    Py_ssize_t places[WINDOW_BATCH]  # In the results. The last is repeated to the end.
    double used[WINDOW_BATCH]  # The rows that count. Only for statistics.
    double slack[WINDOW_BATCH]  # Negative or NaN if the results cannot be trusted.


cdef struct WindowKernels:
    int lanes
    bint (*plan)(
        const Windows*, Py_ssize_t start, Py_ssize_t stop, double reach, double* plan
    ) noexcept nogil
    void (*fit_pilot)(const Windows*, const double* sums, double* plan) noexcept nogil
    void (*sum_page)(const Windows*, const double* plan, bint backward, const Page*) noexcept nogil
    int (*join)(
        const Windows*, const Stacks*, const Py_ssize_t* starts, const Py_ssize_t* stops, int most,
        double* sums,
    ) noexcept nogil
    void (*solve)(const Windows*, WindowBatch*, const WindowResults*) noexcept nogil


cdef inline Py_ssize_t packed_at(Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return (column * (column + 1) >> 1) + row


cdef inline Py_ssize_t sums_width(Py_ssize_t size, Py_ssize_t lanes) noexcept nogil:
    """In whole vectors and whole fours."""
    return parts(packed_at(0, size + 1), max(lanes, 4)) * max(lanes, 4)


cdef inline Py_ssize_t plan_width(int variables, int size) noexcept nogil:
    """In whole fours, as lanes load them."""
    return (PLAN_CENTRES + variables + size - 1 + 3) // 4 * 4


cdef inline Py_ssize_t window_scratch(const Windows* windows) noexcept nogil:
    cdef Py_ssize_t side = windows.size + 4
    cdef Py_ssize_t for_sums = windows.width * PRODUCT_ROWS + side * PADDING
    return max(for_sums, SOLVER_SQUARES * side * side * PADDING)


cdef inline bint has_free_constant(const Windows* windows) noexcept nogil:
    return windows.has_intercept and not (windows.strength and windows.strength[0])


cdef inline double* staged(const Windows* windows, Py_ssize_t column) noexcept nogil:
    return windows.rows.data + column * windows.rows.stride


cdef inline Py_ssize_t pilot_at(const Windows* windows, Py_ssize_t term) noexcept nogil:
    """In a plan, for a term after the constant."""
    return PLAN_CENTRES + windows.variables + term - 1


cdef inline double* staged_roots(const Windows* windows) noexcept nogil:
    return staged(windows, windows.variables + 2)
