# From fitted values to residuals, and from those to their median and to weights.

from libc.math cimport nextafter

from ridgecore._kernels.residuals cimport Limits, Move, ResidualKernels, Rounding, Split


cdef void find_residuals(
    const Block* block, const double* y, Rounding rounding, double blank, const double* fitted,
    double* out,
) noexcept nogil:
    """Times the roots. Rows that do not count get the blank, and an overflow is infinite."""
    cdef vec relative = spread(rounding.relative), absolute = spread(rounding.absolute), gap, slack
    cdef const double* root = block.root
    cdef Py_ssize_t i, padded = block.padded
    for i from 0 <= i < padded by LANES:
        slack = muladd(magnitude(load(y + i)), relative, absolute)
        gap = lesser(load(y + i) - load(fitted + i), spread(INFINITY))
        gap = if_positive(magnitude(gap) - slack, gap, spread(0))
        if root:
            gap = if_positive(load(root + i), gap * load(root + i), spread(blank))
        store(out + i, gap)


cdef Move largest_move(const Block* block, const double* old, const double* new) noexcept nogil:
    cdef vec plain = spread(0), weighted = plain, root, move
    cdef Py_ssize_t i
    for i from 0 <= i < block.padded by LANES:
        root = load(block.root + i) if block.root else spread(1)
        move = nan_if_zero(root, magnitude(load(new + i) - load(old + i)))
        plain = greater(move, plain)
        weighted = greater(move * root, weighted)
    return Move(greatest_of(plain), greatest_of(weighted))


cdef double least_magnitude(const double* values, Py_ssize_t count) noexcept nogil:
    """Above 0. Infinity if there is none."""
    cdef vec least = spread(INFINITY), value
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        value = magnitude(load(values + i))
        least = lesser(nan_if_zero(value, value), least)
    return least_of(least)


cdef Split split_magnitudes(const double* values, Py_ssize_t count, double pivot) noexcept nogil:
    """A NaN is on neither side."""
    cdef vec zero = spread(0), bound = spread(nextafter(pivot, INFINITY)), value, is_low
    cdef vec lows[2]
    cdef vec below[2]
    cdef vec above[2]
    cdef Py_ssize_t start
    cdef int j
    for j in range(2):
        lows[j], below[j], above[j] = zero, zero, spread(INFINITY)
    for start from 0 <= start < count by PADDING:
        for j in range(PADDING // LANES):
            value = magnitude(load(values + start + j * LANES))
            is_low = bound - value
            lows[j % 2] += if_positive(is_low, spread(1), zero)
            below[j % 2] = greater(if_positive(is_low, value, zero), below[j % 2])
            value = either(value, if_positive(is_low, spread(NAN), zero))
            above[j % 2] = lesser(value, above[j % 2])
    return Split(
        sum_of(lows[0] + lows[1]), greatest_of(greater(below[0], below[1])),
        least_of(lesser(above[0], above[1])),
    )


cdef double weigh_residuals(
    const double* weight, const double* marks, Py_ssize_t count, Limits limits, double* values
) noexcept nogil:
    """Turn them into weights, of which a NaN gets none. Returns the sum of the outliers' marks."""
    cdef vec lower = spread(limits.lower), upper = spread(limits.upper), zero = spread(0)
    cdef vec total = zero, residual, excess, full, reduced
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        residual = load(values + i)
        excess = greater(residual - upper, lower - residual)
        full = load(weight + i) if weight else spread(1)
        reduced = full * (upper / magnitude(residual)) if limits.is_soft else zero
        store(values + i, if_number(residual, if_positive(excess, reduced, full), zero))
        total += if_positive(excess, load(marks + i), zero)
    return sum_of(total)


cdef void scale_rows(Matrix tile, const double* factors) noexcept nogil:
    """A factor of 0 clears its row, whatever that holds."""
    cdef double* values
    cdef vec factor
    cdef Py_ssize_t i, k
    for k in range(tile.columns):
        values = tile.data + k * tile.stride
        for i from 0 <= i < tile.rows by LANES:
            factor = load(factors + i)
            store(values + i, if_positive(magnitude(factor), load(values + i) * factor, spread(0)))


cdef ResidualKernels residual_table = ResidualKernels(
    residuals=find_residuals,
    largest_move=largest_move,
    least_magnitude=least_magnitude,
    split=split_magnitudes,
    weigh=weigh_residuals,
    scale_rows=scale_rows,
)
residual_address = <size_t>&residual_table
