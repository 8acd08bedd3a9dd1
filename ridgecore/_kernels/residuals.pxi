# From fitted values to residuals, and from those to their median and to weights.

from libc.math cimport nextafter

from ridgecore._kernels.residuals cimport Limits, Move, ResidualKernels, Rounding, Split, Weighing


cdef enum:
    IN_FLIGHT = 4  # Vectors of rows, which hide the latency of a recurrence.


cdef inline void evaluate_linear(
    const Block* block, const Basis* basis, const double* z, Py_ssize_t start, int count,
    double* out,
) noexcept nogil:
    cdef vec values[IN_FLIGHT]
    cdef vec term
    cdef Py_ssize_t v
    cdef int j
    for j in range(count):
        values[j] = spread(0)
    for v in range(basis.terms.variables):
        for j in range(count):
            term = load(block.columns[v] + start + j * LANES) - spread(basis.node[2 * v])
            values[j] = muladd(term * spread(basis.scale[2 * v]), spread(z[v + 1]), values[j])
    for j in range(count):
        store(out + start + j * LANES, values[j] + spread(z[0]))


cdef inline void evaluate_chebyshev(
    const Block* block, const Basis* basis, const double* z, Py_ssize_t start, int count,
    double* out,
) noexcept nogil:
    cdef vec twice_t[IN_FLIGHT]
    cdef vec older[IN_FLIGHT]
    cdef vec newer[IN_FLIGHT]
    cdef vec centre = spread(basis.node[0]), stretch = spread(2 * basis.scale[0])
    cdef int j
    for j in range(count):
        twice_t[j] = (load(block.columns[0] + start + j * LANES) - centre) * stretch
    run_clenshaw(twice_t, count, z, basis.terms.degree, older, newer)
    for j in range(count):
        newer[j] = muladd(twice_t[j] * spread(0.5), newer[j], -older[j])
        store(out + start + j * LANES, newer[j] + spread(z[0]))


cdef void evaluate_fit(
    const Block* block, const Basis* basis, const double* z, double* out
) noexcept nogil:
    """In a Chebyshev or a linear basis, whose terms need no tile. The roots play no part."""
    cdef Py_ssize_t whole = block.padded - block.padded % (IN_FLIGHT * LANES), i
    cdef Fetcher fetcher = open_fetcher(block, whole // (IN_FLIGHT * LANES))
    for i from 0 <= i < whole by IN_FLIGHT * LANES:
        fetch_ahead(&fetcher, 1)
        if basis.chebyshev:
            evaluate_chebyshev(block, basis, z, i, IN_FLIGHT, out)
        else:
            evaluate_linear(block, basis, z, i, IN_FLIGHT, out)
    for i from whole <= i < block.padded by LANES:
        if basis.chebyshev:
            evaluate_chebyshev(block, basis, z, i, 1, out)
        else:
            evaluate_linear(block, basis, z, i, 1, out)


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


cdef inline Split split_each(
    const double* values, Py_ssize_t count, double pivot, bint only_counts
) noexcept nogil:
    cdef vec zero = spread(0), bound = spread(nextafter(pivot, INFINITY)), value, is_low
    cdef vec all_bits = nan_if_zero(zero, zero)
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
            if only_counts:
                continue
            below[j % 2] = greater(if_positive(is_low, value, zero), below[j % 2])
            value = either(value, if_positive(is_low, all_bits, zero))
            above[j % 2] = lesser(value, above[j % 2])
    return Split(
        sum_of(lows[0] + lows[1]), greatest_of(greater(below[0], below[1])),
        least_of(lesser(above[0], above[1])),
    )


cdef Split split_magnitudes(
    const double* values, Py_ssize_t count, double pivot, bint only_counts
) noexcept nogil:
    """A NaN is on neither side. The count alone takes half the time."""
    if only_counts:
        return split_each(values, count, pivot, True)
    return split_each(values, count, pivot, False)


cdef inline Weighing weigh_each(
    const double* weight, bint are_roots, const double* marks, Py_ssize_t count, Limits limits,
    double* values,
) noexcept nogil:
    cdef vec lower = spread(limits.lower), upper = spread(limits.upper), zero = spread(0)
    cdef vec residual, excess, full, reduced
    cdef vec total = zero, used = zero, more_total = zero, more_used = zero  # Each in turn.
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        residual = load(values + i)
        excess = greater(residual - upper, lower - residual)
        full = load(weight + i) if weight else spread(1)
        reduced = zero
        if limits.is_soft:
            reduced = upper / magnitude(residual)
            reduced = full * (square_root(reduced) if are_roots else reduced)
        full = if_number(residual, if_positive(excess, reduced, full), zero)
        store(values + i, full)
        used, more_used = more_used, used + if_positive(full, spread(1), zero)
        total, more_total = more_total, total + if_positive(excess, load(marks + i), zero)
    return Weighing(sum_of(total + more_total), sum_of(used + more_used))


cdef Weighing weigh_residuals(
    const double* weight, bint are_roots, const double* marks, Py_ssize_t count, Limits limits,
    double* values,
) noexcept nogil:
    """Turn them into weights, of which a NaN gets none."""
    if limits.is_soft:
        return weigh_each(weight, are_roots, marks, count, limits, values)
    limits.is_soft = False
    return weigh_each(weight, False, marks, count, limits, values)


cdef double pull_in(
    const Block* block, const double* y, const double* fitted, double limit, double stretch,
    double* values,
) noexcept nogil:
    """Turn residuals into a y that has them cut at the limit, and stretched. Counts those cut."""
    cdef vec outside = spread(0), residual, excess, kept, moved
    cdef Py_ssize_t i
    for i from 0 <= i < block.padded by LANES:
        residual = load(values + i)
        excess = magnitude(residual) - spread(limit)
        kept = lesser(spread(limit), greater(spread(-limit), residual))
        if block.root:
            kept = kept / load(block.root + i)
        moved = muladd(kept, spread(stretch), load(fitted + i))
        kept = muladd(kept, spread(stretch - 1), load(y + i))
        store(values + i, if_positive(excess, moved, kept))
        outside += if_positive(excess, spread(1), spread(0))
    return sum_of(outside)


cdef void scale_rows(
    const Block* block, const double* factors, double unit, Matrix tile
) noexcept nogil:
    """By the factors, the unit and the roots. A factor of 0 clears its row, whatever that holds."""
    cdef double* values
    cdef vec factor
    cdef Py_ssize_t i, k
    for i from 0 <= i < tile.rows by LANES:
        factor = load(factors + i) * spread(unit)
        if block.root:
            factor = factor * load(block.root + i)
        for k in range(tile.columns):
            values = tile.data + k * tile.stride + i
            store(values, if_positive(magnitude(factor), load(values) * factor, spread(0)))


cdef ResidualKernels residual_table = ResidualKernels(
    evaluate=evaluate_fit,
    residuals=find_residuals,
    largest_move=largest_move,
    split=split_magnitudes,
    weigh=weigh_residuals,
    pull_in=pull_in,
    scale_rows=scale_rows,
)
residual_address = <size_t>&residual_table
