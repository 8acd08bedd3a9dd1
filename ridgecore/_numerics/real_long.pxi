# `Real` as a number of 300 digits, for powers of x that agree to more than double-double holds.
# Around an outlier, or far from 0, each degree can cost six digits or more.

from libc.math cimport INFINITY, frexp, isfinite, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t

from ridgecore._numerics.dense cimport binary_exponent
from ridgecore._numerics.double_double cimport DoubleDouble, plus, rescaled, dd


cdef enum:
    OUTDOES_DD = 1
    BITS = 28  # Sums of hundreds of products of two digits fit in 64 bits.
    DIGITS = 36
    DD_DIGITS = 5  # Cover the 106 bits of a double-double, however small the first is.
    NEWTON_STEPS = 5  # Each doubles the 50 bits that a float64 starts with.
    ZERO_EXPONENT = -100000000

cdef double ROUNDING = 1e-280


# The value is Σ digit[i]·2**(BITS·(exponent - i)). Digits have signs, and the first is not 0.
cdef struct Real:
    int exponent
    int32_t digit[DIGITS]


cdef Real carried(int64_t* sums, int exponent) noexcept nogil:
    """From DIGITS + 3 sums of any size, the first two of which are 0 and make room for carries."""
    cdef int64_t carry = 0, base = 1 << BITS
    cdef int i, first = 0
    cdef Real out
    for i in range(DIGITS + 2, -1, -1):
        sums[i] += carry
        carry = (sums[i] + base // 2) >> BITS
        sums[i] -= carry * base
    while first < DIGITS + 3 and sums[first] == 0:
        first += 1
    out.exponent = exponent + 2 - first if first < DIGITS + 3 else ZERO_EXPONENT
    for i in range(DIGITS):
        out.digit[i] = <int32_t>sums[first + i] if first + i < DIGITS + 3 else 0
    return out


cdef inline void clear_sums(int64_t* sums) noexcept nogil:
    cdef int i
    for i in range(DIGITS + 3):
        sums[i] = 0


cdef Real scaled(double a, int bits) noexcept nogil:
    """a·2**bits, exactly."""
    cdef int64_t sums[DIGITS + 3]
    cdef int power = 0, i
    clear_sums(sums)
    a = frexp(a if isfinite(a) else 0, &power)
    cdef int exponent = (power + bits) // BITS
    a = ldexp(a, power + bits - exponent * BITS)
    for i in range(2, 6):
        sums[i] = <int64_t>a
        a = ldexp(a - sums[i], BITS)
    return carried(sums, exponent)


cdef inline Real real(double a) noexcept nogil:
    return scaled(a, 0)


cdef Real from_dd(DoubleDouble a) noexcept nogil:
    if a.high == 0:
        return real(0)
    return add(scaled(a.high, 256 * a.scale), scaled(a.low, 256 * a.scale))


cdef DoubleDouble to_dd(Real a) noexcept nogil:
    cdef DoubleDouble total = dd(0)
    cdef int i, bits
    if a.digit[0] == 0:
        return total
    for i in range(DD_DIGITS):
        bits = BITS * (a.exponent - i)
        total = plus(total, rescaled(ldexp(a.digit[i], bits & 255), 0, bits >> 8))
    return total


cdef inline double leading(Real a) noexcept nogil:
    """The value without its exponent."""
    return a.digit[0] + ldexp(a.digit[1] + ldexp(a.digit[2], -BITS), -BITS)


cdef Real add(Real a, Real b) noexcept nogil:
    cdef int64_t sums[DIGITS + 3]
    cdef int gap = a.exponent - b.exponent, i
    if gap < 0:
        return add(b, a)
    if gap > DIGITS:
        return a
    clear_sums(sums)
    for i in range(DIGITS):
        sums[2 + i] = a.digit[i]
    for i in range(min(<int>DIGITS, DIGITS + 1 - gap)):
        sums[2 + gap + i] += b.digit[i]
    return carried(sums, a.exponent)


cdef inline Real sub(Real a, Real b) noexcept nogil:
    return add(a, neg(b))


cdef Real mul(Real a, Real b) noexcept nogil:
    cdef int64_t sums[DIGITS + 3]
    cdef int i, j
    if a.digit[0] == 0:
        return a
    if b.digit[0] == 0:
        return b
    clear_sums(sums)
    for i in range(DIGITS):
        if a.digit[i] == 0:  # As most are in a number made from a float64.
            continue
        for j in range(DIGITS - i):
            sums[2 + i + j] += <int64_t>a.digit[i] * b.digit[j]
    return carried(sums, a.exponent + b.exponent)


cdef Real div(Real a, Real b) noexcept nogil:
    """By Newton's iteration for 1/b. Division by 0 gives 0."""
    if a.digit[0] == 0 or b.digit[0] == 0:
        return real(0)
    cdef Real one = real(1)
    cdef Real inverse = scaled(1 / leading(b), -BITS * b.exponent)
    for _ in range(NEWTON_STEPS):
        inverse = add(inverse, mul(inverse, sub(one, mul(b, inverse))))
    return mul(a, inverse)


cdef Real root_of(Real a) noexcept nogil:
    """By Newton's iteration for 1/√a."""
    if a.digit[0] == 0:
        return a
    cdef Real one = real(1), half = real(0.5), defect
    cdef Real inverse = scaled(1 / sqrt(leading(a)), -(BITS // 2) * a.exponent)
    for _ in range(NEWTON_STEPS):
        defect = sub(one, mul(a, mul(inverse, inverse)))
        inverse = add(inverse, mul(mul(half, inverse), defect))
    return mul(a, inverse)


cdef inline Real neg(Real a) noexcept nogil:
    cdef int i
    for i in range(DIGITS):
        a.digit[i] = -a.digit[i]
    return a


cdef inline Real size_of(Real a) noexcept nogil:
    return neg(a) if a.digit[0] < 0 else a


cdef inline int sign_of(Real a) noexcept nogil:
    return (a.digit[0] > 0) - (a.digit[0] < 0)


cdef inline bint larger(Real a, Real b) noexcept nogil:
    """|a| > |b|"""
    if not -2 < a.exponent - b.exponent < 2:
        return a.exponent > b.exponent
    return sign_of(sub(size_of(a), size_of(b))) > 0


cdef inline double bits_of(Real a) noexcept nogil:
    return BITS * a.exponent + binary_exponent(a.digit[0]) if a.digit[0] else -INFINITY
