# The residual and Aᵀr in double-double, for refining small fits.

cdef struct Pair:
    vec high
    vec low


cdef inline Pair exact_sum(vec a, vec b) noexcept nogil:
    cdef Pair out
    out.high = a + b
    cdef vec b_part = out.high - a
    out.low = (a - (out.high - b_part)) + (b - b_part)
    return out


cdef inline Pair pair_sum(Pair a, Pair b) noexcept nogil:
    cdef Pair out = exact_sum(a.high, b.high)
    out.low += a.low + b.low
    return out


cdef inline Pair pair_times(Pair a, vec b) noexcept nogil:
    cdef Pair out
    out.high = a.high * b
    out.low = muladd(a.low, b, product_error(a.high, b, out.high))
    return out


cdef inline Pair pair_product(Pair a, Pair b) noexcept nogil:
    cdef Pair out = pair_times(a, b.high)
    out.low = muladd(a.high, b.low, out.low)
    return out


cdef inline Pair precise_term(
    const Block* block, const Basis* basis, Py_ssize_t k, Py_ssize_t at, vec root, const Pair* terms
) noexcept nogil:
    cdef const Terms* layout = basis.terms
    cdef Py_ssize_t step = layout.variable[k] * (layout.degree + 1) + layout.power[k] - 1
    cdef vec node = spread(basis.node[step])
    cdef vec x = if_positive(root, load(block.columns[layout.variable[k]] + at), node)
    cdef Pair term = pair_product(exact_sum(x, -node), terms[layout.parent[k]])
    term = pair_times(term, spread(basis.scale[step]))
    if basis.chebyshev and k > 1:
        term = pair_sum(term, Pair(-terms[k - 2].high, -terms[k - 2].low))
    return term


cdef double precise_residual(
    const Block* block, const Basis* basis, Level level, const double* z, double* sums,
    double* scratch,
) noexcept nogil:
    """Set sums = AᵀWr and return rᵀWr. The scratch holds 4 * PADDING values per term."""
    cdef Py_ssize_t size = basis.terms.size, at, k, lane
    cdef Pair* terms = <Pair*>scratch
    cdef Pair* totals = terms + size
    cdef vec zero = spread(0), one = spread(1), shift = spread(level.shift), squares = zero
    cdef vec root, y, plain
    cdef Pair residual
    cdef double lanes[LANES]
    cdef double high, low, total, part
    for k in range(size):
        totals[k] = Pair(zero, zero)
    for at from 0 <= at < block.padded by LANES:
        root = load(block.root + at) if block.root else one
        y = if_positive(root, load(block.columns[basis.terms.variables] + at), shift)
        residual = pair_times(exact_sum(y, -shift), spread(level.scale))
        terms[0] = Pair(if_positive(root, one, zero), zero)
        for k in range(size):
            if k:
                terms[k] = precise_term(block, basis, k, at, root, terms)
            residual = pair_sum(residual, pair_times(terms[k], spread(-z[k])))
        residual = exact_sum(residual.high, residual.low)
        plain = residual.high
        if block.weight:
            residual = pair_times(residual, if_positive(root, load(block.weight + at), zero))
        squares = muladd(plain, residual.high, squares)
        for k in range(size):
            totals[k] = pair_sum(totals[k], pair_product(terms[k], residual))
    for k in range(size):
        store(lanes, totals[k].high)
        high, low = 0, sum_of(totals[k].low)
        for lane in range(LANES):
            total = high + lanes[lane]
            part = total - high
            low += (high - (total - part)) + (lanes[lane] - part)
            high = total
        sums[k] = high + low
    return sum_of(squares)
