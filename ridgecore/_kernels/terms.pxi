# A tile holds one column per term or target, times the roots, for the rows of one block.

cdef inline vec fill_term(
    const Block* block, const Basis* basis, Py_ssize_t k, bint rooted, bint linear, Matrix tile
) noexcept nogil:
    """Returns NaN in some lane if a linear term met a value that is not finite."""
    cdef const Terms* terms = basis.terms
    cdef Py_ssize_t step = terms.variable[k] * (terms.degree + 1) + terms.power[k] - 1
    cdef Py_ssize_t start, i, j
    cdef const double* x = block.columns[terms.variable[k]]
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


cdef bint fill_terms(const Block* block, const Basis* basis, Matrix tile) noexcept nogil:
    """Fill the tile's columns. False means that the block must be screened first."""
    cdef vec check = spread(0)
    cdef Py_ssize_t i, k
    for i from 0 <= i < tile.rows by LANES:
        store(tile.data + i, load(block.root + i) if block.root else spread(1))
    for k in range(1, tile.columns):
        if k <= basis.terms.variables and block.root:
            fill_term(block, basis, k, True, True, tile)
        elif k <= basis.terms.variables:
            check += fill_term(block, basis, k, False, True, tile)
        elif block.root:
            fill_term(block, basis, k, True, False, tile)
        else:
            fill_term(block, basis, k, False, False, tile)
    return block.root != NULL or (tile.columns > 1 and sum_of(check) == 0)


cdef double fill_target(
    const Block* block, const double* y, Level level, double* out
) noexcept nogil:
    """Returns the sum of squares, which is not finite if the block must be screened first."""
    cdef vec shift = spread(-level.shift * level.scale), scale = spread(level.scale), value
    cdef vec squares = spread(0), others = squares
    cdef const double* root = block.root
    cdef Py_ssize_t i
    for i from 0 <= i < block.padded by LANES:
        value = muladd(load(y + i), scale, shift)
        if root:
            value = if_positive(load(root + i), value * load(root + i), spread(0))
        store(out + i, value)
        squares, others = others, muladd(value, value, squares)
    return sum_of(squares + others)


cdef inline vec accumulate(
    Matrix tile, const double* z, bint subtracting, Py_ssize_t start, int width, double* out
) noexcept nogil:
    """The constant comes last, so that a large one rounds the sum only once."""
    cdef vec sums[4]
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
    cdef Py_ssize_t whole = tile.rows - tile.rows % (4 * LANES), i
    cdef vec check = spread(0)
    for i from 0 <= i < whole by 4 * LANES:
        check += accumulate(tile, z, subtracting, i, 4, out)
    for i from whole <= i < tile.rows by LANES:
        check += accumulate(tile, z, subtracting, i, 1, out)
    return sum_of(check)


cdef double subtract(Matrix tile, const double* z, double* target) noexcept nogil:
    """target -= tile·z. Returns the sum of squares of what is left."""
    return apply_series(tile, z, True, target)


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
    """The least value above 0, or infinity."""
    cdef vec none = spread(INFINITY), least = none, value
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        value = load(values + i)
        least = lesser(if_positive(value, value, none), least)
    return least_of(least)
