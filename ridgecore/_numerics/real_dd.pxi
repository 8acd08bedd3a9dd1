# `Real` as a double-double with an unbounded exponent.

from libc.math cimport INFINITY

from ridgecore._numerics.dense cimport binary_exponent
from ridgecore._numerics.double_double cimport (
    DoubleDouble, absolute, exceeds, minus, negated, over, plus, times, dd, square_root,
)

ctypedef DoubleDouble Real

cdef enum:
    OUTDOES_DD = 0

cdef double ROUNDING = 1e-29


cdef inline Real real(double a) noexcept nogil:
    return dd(a)


cdef inline Real from_dd(DoubleDouble a) noexcept nogil:
    return a


cdef inline DoubleDouble to_dd(Real a) noexcept nogil:
    return a


cdef inline Real add(Real a, Real b) noexcept nogil:
    return plus(a, b)


cdef inline Real sub(Real a, Real b) noexcept nogil:
    return minus(a, b)


cdef inline Real mul(Real a, Real b) noexcept nogil:
    return times(a, b)


cdef inline Real div(Real a, Real b) noexcept nogil:
    return over(a, b)


cdef inline Real neg(Real a) noexcept nogil:
    return negated(a)


cdef inline Real size_of(Real a) noexcept nogil:
    return absolute(a)


cdef inline int sign_of(Real a) noexcept nogil:
    return (a.high > 0) - (a.high < 0)


cdef inline bint larger(Real a, Real b) noexcept nogil:
    return exceeds(a, b)


cdef inline double bits_of(Real a) noexcept nogil:
    """log2 of the magnitude, rounded down."""
    return 256 * a.scale + binary_exponent(a.high) if a.high != 0 else -INFINITY


cdef inline Real root_of(Real a) noexcept nogil:
    return square_root(a)
