# From the rows of small fits to their summaries, one fit in each lane.

cdef void convert_range(
    const Column* column, const int64_t* index, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    convert(column, Span(start, count, index), out)


cdef inline void screen_lanes(PackedRows* rows, int at, PackedSurvey* out) noexcept nogil:
    """Weights become roots, and are 0 in rows that do not count."""
    cdef Py_ssize_t columns = rows.terms.variables + 1, i, j
    cdef vec zero = spread(0), one = spread(1), none = spread(INFINITY)
    cdef vec count = zero, weight = zero, lightest = none, dropped = zero
    cdef vec largest = zero, least = zero, kept, total, value
    cdef Pack* row = rows.values
    for i in range(rows.count):
        total = load(row[columns] + at)
        kept = greater(total, zero)
        least = lesser(total, least)
        largest = greater(total, largest)
        dropped = greater(if_number(total, zero, one), dropped)
        for j in range(columns):
            value = load(row[j] + at)
            largest = greater(magnitude(value), largest)
            total += value
        dropped = greater(if_number(total, zero, kept), dropped)
        kept = if_number(total, kept, zero)
        count += if_positive(kept, one, zero)
        weight += kept
        lightest = lesser(if_positive(kept, kept, none), lightest)
        store(row[columns] + at, square_root(kept) if rows.is_weighted else kept)
        row += columns + 1
    store(out.count + at, count)
    store(out.weight + at, weight)
    store(out.lightest + at, square_root(lightest))
    store(out.found_nan + at, dropped)
    # A sum of such values may overflow, and so pass for NaN.
    store(out.found_invalid + at, greater(largest - spread(1e300), -least))


cdef inline void survey_lanes(
    PackedRows* rows, Py_ssize_t j, int at, PackedExtent* out
) noexcept nogil:
    """Values in rows that do not count become 0."""
    cdef Py_ssize_t columns = rows.terms.variables + 1, i
    cdef vec low = spread(INFINITY), high = -low, total = spread(0), value, root
    cdef Pack* row = rows.values
    for i in range(rows.count):
        root = load(row[columns] + at)
        value = if_positive(root, load(row[j] + at), spread(0))
        store(row[j] + at, value)
        total = muladd(value, root * root, total)
        value = nan_if_zero(root, value)
        low, high = lesser(value, low), greater(value, high)
        row += columns + 1
    store(out.low + at, low)
    store(out.high + at, high)
    store(out.total + at, total)


cdef void survey_pack(PackedRows* rows, PackedSurvey* out) noexcept nogil:
    cdef Py_ssize_t j
    cdef int at
    for at from 0 <= at < PACK by LANES:
        screen_lanes(rows, at, out)
        for j in range(rows.terms.variables + 1):
            survey_lanes(rows, j, at, out.extents + j)


cdef inline vec fill_lane_terms(
    const Pack* row, const PackedSummary* plan, int at, int size, bint is_polynomial, vec* terms
) noexcept nogil:
    """Times the root. Returns the shifted y, likewise."""
    cdef int variables = 1 if is_polynomial else size - 1, k
    cdef vec root = load(row[variables + 1] + at), step
    terms[0] = root
    for k in range(1, size):
        step = load(row[0 if is_polynomial else k - 1] + at) - load(plan.node[k] + at)
        step *= load(plan.scale[k] + at)
        if is_polynomial and k > 1:
            terms[k] = muladd(step, terms[k - 1], -terms[k - 2])
        else:
            terms[k] = step * root
    return (load(row[variables] + at) - load(plan.shift + at)) * root


cdef inline void sum_lane_products(
    const PackedRows* rows, const PackedSummary* plan, int at, int size, bint is_polynomial,
    PackColumn* gram, vec* side,
) noexcept nogil:
    cdef PackColumn sums[PACK_TERMS]
    cdef PackColumn terms, with_y
    cdef vec y
    cdef Py_ssize_t width = rows.terms.variables + 2, row
    cdef int i, j
    for j in range(size):
        with_y[j] = spread(0)
        for i in range(size):
            sums[j][i] = spread(0)
    for row in range(rows.count):
        y = fill_lane_terms(rows.values + row * width, plan, at, size, is_polynomial, terms)
        for j in range(size):
            with_y[j] = muladd(terms[j], y, with_y[j])
            for i in range(size):  # A loop over the triangle would not unroll.
                if i <= j:
                    sums[j][i] = muladd(terms[i], terms[j], sums[j][i])
    for j in range(size):
        side[j] = with_y[j]
        for i in range(size):
            gram[j][i] = sums[j][i]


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


cdef inline void summarise_lanes(
    const PackedRows* rows, double floor, int at, int size, bint is_polynomial, PackedSummary* out
) noexcept nogil:
    """Qᵀy and rss are always corrected from the residuals, since the rows are at hand."""
    cdef PackColumn gram[PACK_TERMS]
    cdef PackColumn upper[PACK_TERMS]
    cdef PackColumn inverse[PACK_TERMS]
    cdef PackColumn side, rotated, correction, z
    cdef int i, j
    sum_lane_products(rows, out, at, size, is_polynomial, gram, side)
    store(out.rcond + at, factor_packed(gram, size, gram[0][0] * spread(floor), upper, inverse))
    times_transposed(inverse, size, side, rotated)
    times_upper(inverse, size, rotated, z)
    cdef vec rss = sum_lane_residuals(rows, out, at, size, is_polynomial, z, side)
    times_transposed(inverse, size, side, correction)
    times_upper(upper, size, z, rotated)
    for j in range(size):
        rss = muladd(-correction[j], correction[j], rss)
        store(out.rotated[j] + at, rotated[j] + correction[j])
        for i in range(j + 1):
            store(out.factor[j][i] + at, upper[j][i])
    store(out.residual + at, square_root(greater(rss, spread(0))))


cdef void summarise_pack(const PackedRows* rows, double floor, PackedSummary* out) noexcept nogil:
    """For rows that have been surveyed, and a summary that holds their nodes, scales and shifts."""
    cdef int size = rows.terms.size, at
    for at from 0 <= at < PACK by LANES:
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
