# Find the rows of a block that count, and where their values lie.

cdef inline void screen_pair(
    Block* block, const double* a, const double* b, bint first, const double* weight, double* root
) noexcept nogil:
    """Unless this is the first, `root` is above 0 for the rows that are left so far."""
    cdef vec zero = spread(0), one = spread(1), value, other, kept
    cdef vec largest = zero, dropped = zero, lightest = zero, used = zero
    cdef Py_ssize_t i, padded = block.padded
    for i from 0 <= i < padded by LANES:
        kept = one if first else load(root + i)
        if weight:
            value = load(weight + i)
            largest, lightest = greater(value, largest), lesser(value, lightest)
            dropped = greater(if_number(value, zero, kept), dropped)
            kept = square_root(greater(value * kept, zero))
        value, other = load(a + i), load(b + i)
        largest = greater(greater(magnitude(value), greater(magnitude(other), zero)), largest)
        dropped = greater(if_number(value + other, zero, kept), dropped)
        kept = if_number(value + other, kept, zero)
        used += if_positive(kept, one, zero)
        store(root + i, kept)
    block.used = <Py_ssize_t>sum_of(used)
    if greatest_of(dropped) > 0:
        block.faults |= Fault.FOUND_NAN
    if greatest_of(largest) == INFINITY or least_of(lightest) < 0:
        block.faults |= Fault.FOUND_INVALID


cdef void screen(const Rows* rows, Block* block) noexcept nogil:
    """Set the roots, count the rows that are used and note what is wrong with the others.

    The weights come first, so that a NaN in a row of zero weight is no fault.
    """
    cdef Py_ssize_t count = rows.variables + (0 if rows.separate_targets else rows.targets), j
    cdef double* root = buffer_of(block, rows.variables + rows.targets + 1)
    cdef const double* a
    cdef const double* b
    if block.count != block.padded:
        start_roots(rows, block)
    for j in range(block.unread, count, 2):
        a, b = block.columns[j], block.columns[min(j + 1, count - 1)]
        if j == block.unread and block.weight != NULL:
            screen_pair(block, a, b, block.root == NULL, block.weight, root)
        else:
            screen_pair(block, a, b, block.root == NULL, NULL, root)
        block.root = root


cdef inline void survey_column(
    const Block* block, const double* values, bint rooted, bint weighted, Extent* extent
) noexcept nogil:
    cdef vec top = spread(INFINITY), zero = spread(0), value, root
    cdef vec low[2]
    cdef vec high[2]
    cdef vec total[2]
    cdef Py_ssize_t start, i
    cdef int j
    for j in range(2):
        low[j], high[j], total[j] = top, -top, zero
    for start from 0 <= start < block.padded by PADDING:
        for j in range(PADDING // LANES):
            i = start + j * LANES
            value = load(values + i)
            if rooted:
                root = load(block.root + i)
                total[j % 2] += if_positive(root, value * root * root if weighted else value, zero)
                value = nan_if_zero(root, value)
            else:
                total[j % 2] += value
            low[j % 2], high[j % 2] = lesser(value, low[j % 2]), greater(value, high[j % 2])
    extent[0] = Extent(
        least_of(lesser(low[0], low[1])), greatest_of(greater(high[0], high[1])),
        sum_of(total[0] + total[1]),
    )


cdef double survey(const Block* block, Py_ssize_t columns, Extent* extents) noexcept nogil:
    """Measure each column over the rows that count, and return their total weight."""
    cdef vec total = spread(0)
    cdef Py_ssize_t i
    for i in range(columns):
        if block.weight:
            survey_column(block, block.columns[i], True, True, extents + i)
        elif block.root:
            survey_column(block, block.columns[i], True, False, extents + i)
        else:
            survey_column(block, block.columns[i], False, False, extents + i)
    if not block.weight:
        return block.used
    for i from 0 <= i < block.padded by LANES:
        total = muladd(load(block.root + i), load(block.root + i), total)
    return sum_of(total)
