# AᵀA of a linear fit on so few columns that all its sums stay in registers, so no band is stored.

cdef enum:
    MOST_FEW = 6  # The variables and y.


cdef inline bint suits_registers(
    const Block* block, const Design* design, int count
) noexcept nogil:
    """`count` is that of the variables and y."""
    cdef const Terms* terms = design.basis.terms
    if terms.kind != Kind.LINEAR or block.root != NULL or design.substitution != NULL:
        return False
    if has_unread_rows(block) and are_scattered(block.rows.columns, count - 1, block.rows.index):
        return False
    return count == terms.size and triangle_size(count + 1) <= REGISTERS - 3


# Where a column's values for the block lie.
cdef struct Source:
    const char* data
    bint single


cdef inline Source source_of(const Block* block, int j) noexcept nogil:
    if j >= block.unread:
        return Source(<const char*>block.columns[j], False)
    cdef const Column* column = block.rows.columns + j
    return Source(column.data + block.start * column.stride, column.dtype == Dtype.FLOAT32)


cdef inline vec load_from(Source source, Py_ssize_t at) noexcept nogil:
    if source.single:
        return load_floats(<const float*>source.data + at)
    return load(<const double*>source.data + at)


cdef inline void load_side_by_side(
    const char* row, Py_ssize_t stride, bint single, int variables, vec* values
) noexcept nogil:
    cdef const char* rows[LANES]
    cdef vec last[4]
    cdef int i
    for i in range(LANES):
        rows[i] = row + i * stride
    load_columns4(rows, 0, single, values)
    if variables == 5:
        load_columns4(rows, 1, single, last)
        values[4] = last[3]


cdef inline bint add_in_registers(
    const Block* block, const Design* design, int count, bint by_rows, bint single, Matrix out
) noexcept nogil:
    """`single` is of the variables."""
    cdef vec sums[MOST_FEW][MOST_FEW + 1]  # A column of `out` for each, the constant's row first.
    cdef vec values[MOST_FEW]
    cdef Source sources[MOST_FEW]
    cdef double scale[MOST_FEW]
    cdef double shift[MOST_FEW]
    cdef Fetcher fetcher = open_fetcher(block, block.padded // LANES)
    cdef Py_ssize_t stride = block.rows.columns.stride if by_rows else 0, at
    cdef vec check = spread(0)
    cdef Level level
    cdef int i, j
    for j in range(count):
        level = level_of(design.basis, j) if j < count - 1 else design.level
        scale[j], shift[j] = level.scale, -level.shift * level.scale
        sources[j] = source_of(block, j)
        for i in range(count + 1):
            sums[j][i] = spread(0)
    for at from 0 <= at < block.padded by LANES:
        fetch_ahead(&fetcher, 1)
        if by_rows:
            load_side_by_side(sources[0].data + at * stride, stride, single, count - 1, values)
        for j in range(count):
            if j == count - 1:
                values[j] = load_from(sources[j], at)
            elif not by_rows:
                values[j] = load_from(Source(sources[j].data, single), at)
            values[j] = muladd(values[j], spread(scale[j]), spread(shift[j]))
            sums[j][0] += values[j]
            for i in range(count):  # A loop over the triangle would not unroll.
                if i <= j:
                    sums[j][i + 1] = muladd(values[i], values[j], sums[j][i + 1])
    for j in range(count):
        check += sums[j][0]
    if not isfinite(sum_of(check)):
        return False
    out.data[0] += block.padded
    for j in range(count):
        for i in range(count + 1):
            if i <= j + 1:
                out.data[(j + 1) * out.stride + i] += sum_of(sums[j][i])
    return True


cdef inline bint add_few_of(
    const Block* block, const Design* design, int count, Matrix sums
) noexcept nogil:
    cdef bint single = block.unread and block.rows.columns.dtype == Dtype.FLOAT32
    if count > 4 and has_unread_rows(block):
        if single:
            return add_in_registers(block, design, count, True, True, sums)
        return add_in_registers(block, design, count, True, False, sums)
    if single:
        return add_in_registers(block, design, count, False, True, sums)
    return add_in_registers(block, design, count, False, False, sums)


cdef bint gram_of_few(const Block* block, const Design* design, Matrix sums) noexcept nogil:
    """Returns False, having added nothing, if the block must be screened."""
    if sums.columns == 4 or REGISTERS < 32:
        return add_few_of(block, design, 3, sums)
    if sums.columns == 5:
        return add_few_of(block, design, 4, sums)
    if sums.columns == 6:
        return add_few_of(block, design, 5, sums)
    return add_few_of(block, design, 6, sums)
