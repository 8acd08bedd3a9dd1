from ridgecore._summary.curve cimport Curve, Interval


cdef enum:
    MOST_CELLS = 1024  # Cubic interpolation is then within one of Newton's steps of rounding.


# A curve that does not turn, and its u at evenly spaced values.
cdef struct Inverse:
    Curve curve
    double least  # Of its values,
    double most
    double slack  # and how far rounding may have put a y beyond those.
    Py_ssize_t cells
    double knots[MOST_CELLS + 1]
    double rates[MOST_CELLS + 1]  # How fast u changes there, for each cell.


cdef struct Course:
    Py_ssize_t turns  # -1 if float64 overflows.
    bint is_flat


cdef Course find_course(
    const Curve* curve, Interval within, double y_size, double* out
) noexcept nogil
cdef void tabulate(Inverse* inverse, Interval within, Py_ssize_t count) noexcept nogil
cdef void invert(
    const Inverse* inverse, const double* y, Py_ssize_t count, double* out
) noexcept nogil
