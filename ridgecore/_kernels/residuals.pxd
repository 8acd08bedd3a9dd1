"""What the kernels for residuals read and write. Counts of values are multiples of PADDING."""

from ridgecore._kernels.types cimport Basis, Block, Matrix


# A residual under relative·|y| + absolute is rounding, and counts as 0.
cdef struct Rounding:
    double relative
    double absolute


# A weighted residual outside these is an outlier.
cdef struct Limits:
    double lower
    double upper
    bint is_soft  # An outlier keeps the weight with which it pulls like a row at the limit.


# The largest change of a fitted value.
cdef struct Move:
    double plain
    double weighted


# How magnitudes lie about a pivot.
cdef struct Split:
    double count  # Of those up to the pivot,
    double below  # and their greatest.
    double above  # The least of the others.


cdef struct Weighing:
    double signature  # The sum of the outliers' marks.
    double used  # The rows that are left with some weight.


cdef struct ResidualKernels:
    void (*evaluate)(const Block*, const Basis*, const double* z, double* out) noexcept nogil
    void (*residuals)(
        const Block*, const double* y, Rounding, double blank, const double* fitted, double* out
    ) noexcept nogil
    Move (*largest_move)(const Block*, const double* old, const double* new) noexcept nogil
    Split (*split)(
        const double* values, Py_ssize_t count, double pivot, bint only_counts
    ) noexcept nogil
    Weighing (*weigh)(
        const double* weight, bint are_roots, const double* marks, Py_ssize_t count, Limits,
        double* values,
    ) noexcept nogil
    double (*pull_in)(
        const Block*, const double* y, const double* fitted, double limit, double stretch,
        double* values,
    ) noexcept nogil
    void (*scale_rows)(const Block*, const double* factors, double unit, Matrix) noexcept nogil
