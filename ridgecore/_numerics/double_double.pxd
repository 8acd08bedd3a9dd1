"""Double-double numbers with an unbounded exponent.

The coefficients of a polynomial far from 0 cancel by many digits and pass float64's range
long before its values do.
"""

from libc.math cimport INFINITY, fabs, fma, ldexp, sqrt


cdef enum:
    ZERO_SCALE = -100000000


cdef struct DoubleDouble:
    double high  # Zero, or of magnitude within 2**±128.
    double low
    int scale  # The value is (high + low) * 2**(256 * scale).


cdef inline DoubleDouble rescaled(double high, double low, int scale) noexcept nogil:
    """Bring `high` within its range by moving powers of 2**256 into the scale."""
    cdef double top = 340282366920938463463374607431768211456.0  # 2**128
    if 1 / top <= fabs(high) < top:
        return DoubleDouble(high, low, scale)
    if high == 0:
        return DoubleDouble(0, 0, ZERO_SCALE)
    while top <= fabs(high) < INFINITY:
        high /= top * top
        low /= top * top
        scale += 1
    while fabs(high) < 1 / top:
        high *= top * top
        low *= top * top
        scale -= 1
    return DoubleDouble(high, low, scale)


cdef inline DoubleDouble settled(double high, double low, int scale) noexcept nogil:
    """Renormalise by Dekker's fast two-sum."""
    cdef double total = high + low
    return rescaled(total, low - (total - high), scale)


cdef inline DoubleDouble dd(double value) noexcept nogil:
    return rescaled(value, 0, 0)


cdef inline double to_double(DoubleDouble a) noexcept nogil:
    if a.scale == 0 or a.high == 0:
        return a.high
    return ldexp(a.high, 256 * max(-9, min(a.scale, 9)))  # Past ±9, any value is out of range.


cdef inline DoubleDouble negated(DoubleDouble a) noexcept nogil:
    return DoubleDouble(-a.high, -a.low, a.scale)


cdef inline DoubleDouble absolute(DoubleDouble a) noexcept nogil:
    return negated(a) if a.high < 0 else a


cdef inline bint exceeds(DoubleDouble a, DoubleDouble b) noexcept nogil:
    """|a| > |b|, to the digits of a double."""
    return a.scale > b.scale if a.scale != b.scale else fabs(a.high) > fabs(b.high)


cdef inline DoubleDouble plus(DoubleDouble a, DoubleDouble b) noexcept nogil:
    if a.scale != b.scale:
        if a.scale < b.scale:
            a, b = b, a
        if a.scale > b.scale + 1:
            return a
        b.high, b.low = ldexp(b.high, -256), ldexp(b.low, -256)
    # Knuth's two-sum: high + error is exactly a.high + b.high.
    cdef double high = a.high + b.high
    cdef double part = high - a.high
    cdef double error = (a.high - (high - part)) + (b.high - part)
    return settled(high, error + (a.low + b.low), a.scale)


cdef inline DoubleDouble minus(DoubleDouble a, DoubleDouble b) noexcept nogil:
    return plus(a, negated(b))


cdef inline DoubleDouble times(DoubleDouble a, DoubleDouble b) noexcept nogil:
    cdef double high = a.high * b.high
    cdef double low = fma(a.high, b.high, -high) + (a.high * b.low + a.low * b.high)
    return settled(high, low, a.scale + b.scale)


cdef inline DoubleDouble over(DoubleDouble a, DoubleDouble b) noexcept nogil:
    cdef double high = a.high / b.high
    cdef double low = (fma(-high, b.high, a.high) + a.low - high * b.low) / b.high
    return settled(high, low, a.scale - b.scale)


cdef inline DoubleDouble add_product(
    DoubleDouble total, DoubleDouble a, DoubleDouble b
) noexcept nogil:
    return plus(total, times(a, b))


cdef inline DoubleDouble add_roughly(
    DoubleDouble total, DoubleDouble a, DoubleDouble b
) noexcept nogil:
    """As add_product, but only as precise as a double."""
    if a.scale == b.scale == 0 and (total.scale == 0 or total.high == 0):
        return dd(total.high + a.high * b.high)
    return add_product(total, a, b)


cdef inline DoubleDouble square_root(DoubleDouble a) noexcept nogil:
    if a.high == 0:
        return a
    cdef double high = sqrt(a.high)
    cdef double low = (fma(-high, high, a.high) + a.low) / (2 * high)
    if a.scale & 1:
        return settled(ldexp(high, 128), ldexp(low, 128), (a.scale - 1) // 2)
    return settled(high, low, a.scale // 2)
