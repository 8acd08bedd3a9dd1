# `Real` as a double-double with an unbounded exponent.

from libc.math cimport INFINITY

from ridgecore._kernels.types cimport Basis
from ridgecore._linalg.basis cimport Change
from ridgecore._linalg.dense cimport binary_exponent
from ridgecore._linalg.wide cimport (
    Wide, absolute, exceeds, minus, negated, over, plus, times, wide, wide_root,
)

ctypedef Wide Real

cdef double ROUNDING = 1e-29


cdef inline Real real(double a) noexcept nogil:
    return wide(a)


cdef inline Real narrowed(Wide a) noexcept nogil:
    return a


cdef inline Wide widened(Real a) noexcept nogil:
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


cdef inline Real dependence_level() noexcept nogil:
    return Wide(1, 0, -15)


cdef inline Real root_of(Real a) noexcept nogil:
    return wide_root(a)


cdef void fill_shares(const Basis* basis, const Change* inverse, Real* shares) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(inverse.start[inverse.size]):
        shares[entry] = narrowed(inverse.value[entry])


cdef inline void fill_powers(const Basis* basis, const Change* monomial, Real* out) noexcept nogil:
    fill_shares(basis, monomial, out)
