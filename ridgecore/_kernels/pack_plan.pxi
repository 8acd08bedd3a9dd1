# Which rows of small fits count, where they lie, and their working basis, one fit in each lane.

cdef inline void screen_lanes(const PackedRows* rows, int at, PackedSummary* out) noexcept nogil:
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
        for j in range(columns):
            store(row[j] + at, if_positive(kept, load(row[j] + at), zero))
        store(row[columns] + at, square_root(kept) if rows.is_weighted else kept)
        row += columns + 1
    store(out.count + at, count)
    store(out.weight + at, weight)
    store(out.lightest + at, square_root(lightest))
    # A sum of such values may overflow, and so pass for NaN.
    cdef vec fault = greater(largest - spread(1e300), -least)
    if not rows.omits_nan:
        fault = greater(dropped, fault)
    store(out.is_ordinary + at, if_positive(fault, zero, one))


cdef inline void count_all_rows(const PackedRows* rows, int at, PackedSummary* out) noexcept nogil:
    cdef Py_ssize_t step = (rows.terms.variables + 2) * PACK, i
    cdef double* root = packed_value(rows, 0, rows.terms.variables + 1) + at
    cdef vec left = load(rows.counts + at), zero = spread(0), one = spread(1)
    store(out.count + at, left)
    store(out.weight + at, left)
    store(out.lightest + at, one)
    store(out.is_ordinary + at, one)
    for i in range(rows.count):
        store(root + i * step, if_positive(left, one, zero))
        left -= one


cdef inline bint measure_lanes(const PackedRows* rows, int at, PackedSummary* out) noexcept nogil:
    """Returns whether all values are finite."""
    cdef Py_ssize_t columns = rows.terms.variables + 1, i, j
    cdef vec check = spread(0), low, high, total, other, value, root
    cdef Pack* row
    for j in range(columns):
        low, high, total, other = spread(INFINITY), spread(-INFINITY), spread(0), spread(0)
        row = rows.values
        for i in range(rows.count):
            root = load(row[columns] + at)
            value = load(row[j] + at)
            total, other = other, muladd(value, root * root, total)
            value = nan_if_zero(root, value)
            low, high = lesser(value, low), greater(value, high)
            row += columns + 1
        total += other
        store(out.extents[j].low + at, low)
        store(out.extents[j].high + at, high)
        store(out.extents[j].total + at, total)
        check += total - total
    return sum_of(check) == 0


cdef void survey_pack(const PackedRows* rows, PackedSummary* out) noexcept nogil:
    """Values in rows that do not count become 0."""
    cdef int at
    for at from 0 <= at < rows.lanes by LANES:
        if not rows.has_weights:
            count_all_rows(rows, at, out)
            if measure_lanes(rows, at, out):
                continue
        screen_lanes(rows, at, out)
        measure_lanes(rows, at, out)


cdef inline vec if_ordinary(vec size, vec value) noexcept nogil:
    """The value, or else 0."""
    value = if_positive(size - spread(LEAST_SIZE), value, spread(0))
    return if_positive(spread(GREATEST_SIZE) - size, value, spread(0))


cdef inline vec lane_centre(const PackedExtent* extent, vec weight, int at) noexcept nogil:
    """The mean, which for a constant column is exact."""
    cdef vec mean = load(extent.total + at) / weight
    return greater(load(extent.low + at), lesser(mean, load(extent.high + at)))


cdef inline vec leading_power(vec size) noexcept nogil:
    """The greatest power of two that is not above it, from the spacing under a multiple."""
    cdef vec multiple = size * spread(2.0 ** 52 + 1)
    return multiple - multiple * spread(1 - 2.0 ** -53)


cdef inline void plan_lanes(
    int at, int size, bint is_polynomial, PackedSummary* out
) noexcept nogil:
    """The bases of `use_chebyshev` and `use_powers`, and the shift."""
    cdef int variables = 1 if is_polynomial else size - 1, v, e
    cdef vec weight = load(out.weight + at), half = spread(0.5), roundings = spread(INFINITY)
    cdef vec ordinary = if_ordinary(weight, load(out.is_ordinary + at))
    cdef vec low, high, reach, centre, scale
    for v in range(variables):
        low, high = load(out.extents[v].low + at), load(out.extents[v].high + at)
        ordinary = if_ordinary(high - low, ordinary)
        reach = greater(-low, high) * spread(max(out.epsilon[v], DBL_EPSILON))
        roundings = lesser((high - low) / reach, roundings)
        if is_polynomial:
            centre = half * low + half * high
            scale = spread(1) / (half * high - half * low)
        else:
            centre = lane_centre(out.extents + v, weight, at)
            scale = spread(1) / leading_power(greater(high - centre, centre - low))
        for e in range(size if is_polynomial else 2):
            store(out.node[2 * v + e] + at, centre)
            store(out.scale[2 * v + e] + at, scale + scale if is_polynomial and e else scale)
    cdef const PackedExtent* y = out.extents + variables
    reach = greater(-load(y.low + at), load(y.high + at))
    ordinary = if_positive(reach, if_ordinary(reach, ordinary), ordinary)
    ordinary = if_positive(load(out.count + at) - spread(size - 1), ordinary, spread(0))
    store(out.is_ordinary + at, ordinary)
    store(out.roundings + at, roundings)
    store(out.shift + at, lane_centre(y, weight, at))
