# From the rows of small fits to their summaries, one fit in each lane.

# Where rss times rcond is under this share of y's squares, the residuals must correct the sums.
cdef double CORRECTED_SHARE = 1e-4


cdef inline int node_of(int term, bint is_polynomial) noexcept nogil:
    """That of the last step to a term."""
    return term - 1 if is_polynomial else 2 * (term - 1)


cdef inline vec fill_lane_terms(
    const Pack* row, const PackedSummary* plan, int at, int size, bint is_polynomial, vec* terms
) noexcept nogil:
    """Times the root. Returns the shifted y, likewise."""
    cdef int variables = 1 if is_polynomial else size - 1, k
    cdef vec root = load(row[variables + 1] + at), step
    if is_polynomial:
        step = (load(row[0] + at) - load(plan.node[0] + at)) * load(plan.scale[0] + at)
        fill_chebyshev(step, root, size, terms)
    else:
        terms[0] = root
        for k in range(1, size):
            step = load(row[k - 1] + at) - load(plan.node[node_of(k, False)] + at)
            terms[k] = step * load(plan.scale[node_of(k, False)] + at) * root
    return (load(row[variables] + at) - load(plan.shift + at)) * root


cdef inline vec sum_lane_products(
    const PackedRows* rows, const PackedSummary* plan, int at, int size, bint is_polynomial,
    PackColumn* gram, vec* side,
) noexcept nogil:
    """Write AᵀA and Aᵀy, and return yᵀy."""
    cdef PackColumn sums[PACK_TERMS]
    cdef PackColumn terms, with_y
    cdef vec squares = spread(0), y
    cdef Py_ssize_t width = rows.terms.variables + 2, row
    cdef int i, j
    for j in range(size):
        with_y[j] = spread(0)
        for i in range(size):
            sums[j][i] = spread(0)
    for row in range(rows.count):
        y = fill_lane_terms(rows.values + row * width, plan, at, size, is_polynomial, terms)
        squares = muladd(y, y, squares)
        for j in range(size):
            with_y[j] = muladd(terms[j], y, with_y[j])
            for i in range(size):  # A loop over the triangle would not unroll.
                if i <= j:
                    sums[j][i] = muladd(terms[i], terms[j], sums[j][i])
    for j in range(size):
        side[j] = with_y[j]
        for i in range(size):
            gram[j][i] = sums[j][i]
    return squares


cdef inline vec sum_lane_residuals(
    const PackedRows* rows, const PackedSummary* plan, int at, int size, bint is_polynomial,
    const vec* z, vec* side,
) noexcept nogil:
    """Write Aᵀr, and return rᵀr."""
    cdef PackColumn terms, sums
    cdef vec squares = spread(0), residual
    cdef Py_ssize_t width = rows.terms.variables + 2, row
    cdef int k
    for k in range(size):
        sums[k] = spread(0)
    for row in range(rows.count):
        residual = fill_lane_terms(rows.values + row * width, plan, at, size, is_polynomial, terms)
        for k in range(size):
            residual = muladd(-terms[k], z[k], residual)
        for k in range(size):
            sums[k] = muladd(terms[k], residual, sums[k])
        squares = muladd(residual, residual, squares)
    for k in range(size):
        side[k] = sums[k]
    return squares


cdef inline vec less_squares(vec total, const vec* values, int size) noexcept nogil:
    cdef int k
    for k in range(size):
        total = muladd(-values[k], values[k], total)
    return total


cdef inline void summarise_lanes(
    const PackedRows* rows, double floor, int at, int size, bint is_polynomial, PackedSummary* out
) noexcept nogil:
    cdef PackColumn gram[PACK_TERMS]
    cdef PackColumn upper[PACK_TERMS]
    cdef PackColumn inverse[PACK_TERMS]
    cdef PackColumn side, rotated, refitted, correction, z
    cdef vec zero = spread(0), squares
    cdef int i, j
    plan_lanes(at, size, is_polynomial, out)
    cdef vec whole = sum_lane_products(rows, out, at, size, is_polynomial, gram, side)
    cdef vec rcond = factor_packed(gram, size, gram[0][0] * spread(floor), upper, inverse)
    times_transposed(inverse, size, side, rotated)
    cdef vec rss = less_squares(whole, rotated, size)
    cdef vec doubt = whole * spread(CORRECTED_SHARE) - rss * rcond
    if greatest_of(greater(doubt, zero)) > 0:
        times_upper(inverse, size, rotated, z)
        squares = sum_lane_residuals(rows, out, at, size, is_polynomial, z, side)
        times_transposed(inverse, size, side, correction)
        times_upper(upper, size, z, refitted)
        rss = if_positive(doubt, less_squares(squares, correction, size), rss)
        for j in range(size):
            rotated[j] = if_positive(doubt, refitted[j] + correction[j], rotated[j])
    for j in range(size):
        store(out.rotated[j] + at, rotated[j])
        for i in range(j + 1):
            store(out.factor[j][i] + at, upper[j][i])
    rss = if_positive(load(out.count + at) - spread(size), greater(rss, zero), zero)
    store(out.residual + at, square_root(rss))
    store(out.rcond + at, rcond)


cdef void summarise_pack(const PackedRows* rows, double floor, PackedSummary* out) noexcept nogil:
    """Plan, accumulate and factor rows that have been surveyed."""
    cdef int size = rows.terms.size, at
    for at from 0 <= at < rows.lanes by LANES:
        if rows.terms.kind == Kind.LINEAR:
            summarise_lanes(rows, floor, at, size, False, out)
        elif size == 2:  # Constant sizes keep the sums in registers.
            summarise_lanes(rows, floor, at, 2, True, out)
        elif size == 3:
            summarise_lanes(rows, floor, at, 3, True, out)
        elif size == 4:
            summarise_lanes(rows, floor, at, 4, True, out)
        else:
            summarise_lanes(rows, floor, at, size, True, out)
