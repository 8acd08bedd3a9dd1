# A tile holds one column per term or target, times the roots, for the rows of one block.

cdef enum:
    CHAINS = 8  # Sums in flight: two multipliers, each with a latency of four.


cdef inline vec fill_term(
    const double* x, const Basis* basis, Py_ssize_t k, bint rooted, bint linear, Matrix tile
) noexcept nogil:
    """Returns NaN in some lane if a linear term met a value that is not finite."""
    cdef const Terms* terms = basis.terms
    cdef Py_ssize_t step = terms.variable[k] * (terms.degree + 1) + terms.power[k] - 1
    cdef Py_ssize_t start, i, j
    cdef const double* parent = tile.data + terms.parent[k] * tile.stride
    cdef const double* root = tile.data
    cdef double* out = tile.data + k * tile.stride
    cdef vec node = spread(basis.node[step]), scale = spread(basis.scale[step])
    cdef vec zero = spread(0), check = zero, value
    cdef bint chebyshev = basis.chebyshev and not linear
    for start from 0 <= start < tile.rows by PADDING:  # The inner loop unrolls.
        for j in range(PADDING // LANES):
            i = start + j * LANES
            value = load(x + i) - node
            if rooted:
                value = if_positive(load(root + i), value, zero)
            # Scaling last keeps a term zero at its nodes, however large the scale.
            if rooted or not linear:
                value = value * load(parent + i)
            if chebyshev:
                value = muladd(value, scale, -load(parent - tile.stride + i))
            else:
                value = value * scale
            if linear and not rooted:
                check = either(check, value - value)
            store(out + i, value)
    return check


cdef inline vec fill_any_term(
    const Block* block, const Basis* basis, Py_ssize_t k, Py_ssize_t start, Matrix tile
) noexcept nogil:
    """From the block's row `start` on."""
    cdef const double* x = block.columns[basis.terms.variable[k]] + start
    if k <= basis.terms.variables and block.root != NULL:
        return fill_term(x, basis, k, True, True, tile)
    if k <= basis.terms.variables:
        return fill_term(x, basis, k, False, True, tile)
    if block.root:
        return fill_term(x, basis, k, True, False, tile)
    return fill_term(x, basis, k, False, False, tile)


cdef inline void fill_newton_strip(
    const double* x, const Basis* basis, int depth, bint rooted, Matrix tile
) noexcept nogil:
    """`fill_term` for all terms of one variable, with `depth` vectors of rows kept in registers."""
    cdef vec values[CHAINS]
    cdef vec terms[CHAINS]
    cdef vec node, scale
    cdef double* out = tile.data
    cdef Py_ssize_t k
    cdef int j
    for j in range(depth):
        terms[j] = load(out + j * LANES)
        values[j] = load(x + j * LANES)
        if rooted:
            values[j] = if_positive(terms[j], values[j], spread(0))
    for k in range(tile.columns - 1):
        node, scale = spread(basis.node[k]), spread(basis.scale[k])
        out += tile.stride
        for j in range(depth):
            terms[j] = (values[j] - node) * terms[j] * scale
            store(out + j * LANES, terms[j])


cdef inline void fill_constant(const Block* block, Py_ssize_t start, Matrix tile) noexcept nogil:
    cdef const double* root = block.root
    cdef Py_ssize_t i
    for i from 0 <= i < tile.rows by LANES:
        store(tile.data + i, load(root + start + i) if root else spread(1))


cdef bint fill_terms(const Block* block, const Basis* basis, Matrix tile) noexcept nogil:
    """Fill the tile's columns. False means that the block must be screened first."""
    cdef vec check = spread(0)
    cdef Py_ssize_t k
    fill_constant(block, 0, tile)
    for k in range(1, tile.columns):
        check += fill_any_term(block, basis, k, 0, tile)
    return block.root != NULL or (tile.columns > 1 and sum_of(check) == 0)


cdef inline vec level_target(
    const double* y, const double* root, Py_ssize_t count, Level level, double* out
) noexcept nogil:
    """Returns the squares."""
    cdef vec shift = spread(-level.shift * level.scale), scale = spread(level.scale), value
    cdef vec squares = spread(0), others = squares
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        value = muladd(load(y + i), scale, shift)
        if root:
            value = if_positive(load(root + i), value * load(root + i), spread(0))
        store(out + i, value)
        squares, others = others, muladd(value, value, squares)
    return squares + others


cdef double fill_target(
    const Block* block, const double* y, Level level, double* out
) noexcept nogil:
    """Returns the sum of squares, which is not finite if the block must be screened first."""
    return sum_of(level_target(y, block.root, block.padded, level, out))


cdef inline vec accumulate(
    Matrix tile, const double* z, bint subtracting, Py_ssize_t start, int width, double* out
) noexcept nogil:
    """The constant comes last, so that a large one rounds the sum only once."""
    cdef vec sums[CHAINS]
    cdef vec check = spread(0)
    cdef Py_ssize_t k
    cdef int j
    for j in range(width):
        sums[j] = spread(0)
    for k in range(tile.columns - 1, -1, -1):
        for j in range(width):
            sums[j] = muladd(
                load(tile.data + k * tile.stride + start + j * LANES), spread(z[k]), sums[j]
            )
    for j in range(width):
        if subtracting:
            sums[j] = load(out + start + j * LANES) - sums[j]
        check += sums[j] * sums[j] if subtracting else sums[j] - sums[j]
        store(out + start + j * LANES, sums[j])
    return check


cdef inline double apply_series(
    Matrix tile, const double* z, bint subtracting, double* out
) noexcept nogil:
    cdef Py_ssize_t whole = tile.rows - tile.rows % (CHAINS * LANES), i
    cdef vec check = spread(0)
    for i from 0 <= i < whole by CHAINS * LANES:
        check += accumulate(tile, z, subtracting, i, CHAINS, out)
    for i from whole <= i < tile.rows by LANES:
        check += accumulate(tile, z, subtracting, i, 1, out)
    return sum_of(check)


cdef double subtract(Matrix tile, const double* z, double* target) noexcept nogil:
    """target -= tile·z. Returns the sum of squares of what is left."""
    return apply_series(tile, z, True, target)


cdef void substitute(const Substitution* substitution, Matrix tile) noexcept nogil:
    cdef Matrix shares = substitution.shares
    cdef Py_ssize_t k
    for k in range(shares.columns):
        tile.columns = substitution.reach[k]
        apply_series(
            tile, shares.data + k * shares.stride, True,
            tile.data + substitution.replaced[k] * tile.stride,
        )


cdef bint combine(Matrix tile, const double* z, double* out) noexcept nogil:
    """out = tile·z. Returns whether all of it is finite."""
    return apply_series(tile, z, False, out) == 0


cdef double peak(const double* values, Py_ssize_t count) noexcept nogil:
    """The largest magnitude, ignoring NaN."""
    cdef vec largest = spread(0)
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        largest = greater(magnitude(load(values + i)), largest)
    return greatest_of(largest)


cdef double trough(const double* values, Py_ssize_t count) noexcept nogil:
    """The least magnitude above 0, or infinity."""
    cdef vec least = spread(INFINITY), value
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        value = magnitude(load(values + i))
        least = lesser(nan_if_zero(value, value), least)
    return least_of(least)
