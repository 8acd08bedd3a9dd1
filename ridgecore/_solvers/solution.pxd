"""What a solution record says beside its coefficients."""

from libc.math cimport fabs

from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.dense cimport column, norm
from ridgecore._solvers.status cimport Status
from ridgecore._summary.record cimport Summary, tail


# Which solver answered. choice.pyx says when each ridge solver is used.
cdef enum Solver:
    NO_SOLVER  # The fit has no solution, or was loaded.
    TRIANGULAR
    DUAL
    NORMAL
    GRADED_DD
    GRADED_LONG
    GRADED_TRUNCATED
    PIVOTED_QR
    LASSO_NORMAL
    LASSO_DUAL
    LASSO_DOUBLE
    LASSO_DD
    LASSO_LONG
    CONSTRAINED_DOUBLE
    CONSTRAINED_DD
    CONSTRAINED_LONG


# A solution record is this, then z in the working basis, then c in the user's terms. Python reads
# the fields by name, which needs each to be an int, an enum or a double.
cdef struct Solution:
    Status status
    Solver solver
    int rank
    double rcond
    double residual  # The root of rss.
    double total  # The root of the sum of squares that r2 compares it with.
    # Of evaluating c in float64, over the rms of y. Infinite if float64 cannot hold c.
    double evaluation_error
    # Of the hat matrix, for the lasso. Under constraints it is that without a penalty, and does not
    # exist if an inequality is active.
    double trace


cdef struct Sizes:
    double centred  # The norm of y about its mean,
    double whole  # and about 0.
    double rms


cdef inline Py_ssize_t solution_width(const Terms* terms) noexcept nogil:
    return sizeof(Solution) // 8 + 2 * terms.size


cdef inline double hypot(double a, double b) noexcept nogil:
    """Several times faster than the C library's."""
    cdef double pair[2]
    pair[:] = [a, b]
    return norm(pair, 2) if a and b else fabs(a + b)


cdef inline Sizes sizes_of(const Summary* summary, Py_ssize_t target) noexcept nogil:
    cdef const double* d = column(summary.rotated, target)
    cdef double first = summary.factor.data[0], residual = tail(summary, target).residual
    cdef double centred = hypot(norm(d + 1, summary.rotated.rows - 1), residual)
    cdef double whole = hypot(centred, d[0] + tail(summary, target).shift * first)
    return Sizes(centred, whole, whole / fabs(first))


cdef inline double reach_of(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    """About the largest magnitude that a variable takes on the data."""
    cdef Py_ssize_t degree = summary.basis.terms.degree, at = variable * (degree + 1)
    cdef double origin = summary.basis.origin[variable]
    if summary.basis.terms.kind == Kind.POLYNOMIAL:
        return max(fabs(origin + summary.head.low), fabs(origin + summary.head.high))
    return fabs(origin + summary.basis.node[at]) + 1 / summary.basis.scale[at + degree]
