# AᵀA and AᵀB of a linear fit on plain floats, which go from the caller's memory to the tile in one
# step. The constant's products are the columns' sums, so it needs no column.
#
# Memory is kept busy throughout: half of the next block is prefetched here, and half by `cross`.

cdef enum:
    BAND_ROWS = 32  # Wide rows stay in the L1 cache while all their columns are taken.


# A value enters as value * scale + shift.
cdef struct Entry:
    vec scale
    vec shift
    vec total


cdef inline Entry open_entry(Level level) noexcept nogil:
    return Entry(spread(level.scale), spread(-level.shift * level.scale), spread(0))


cdef inline vec enter(Entry* entry, vec value, double* out) noexcept nogil:
    value = muladd(value, entry.scale, entry.shift)
    entry.total += value
    store(out, value)
    return value


cdef inline vec enter_column(
    const char* data, Py_ssize_t stride, bint single, Entry* entry, Matrix out
) noexcept nogil:
    """Returns the squares."""
    cdef Entry local[2]
    cdef vec squares[2]
    cdef vec value
    cdef Py_ssize_t start, i
    cdef int j
    local[0], local[1], squares[0], squares[1] = entry[0], entry[0], spread(0), spread(0)
    for start from 0 <= start < out.rows by 2 * PADDING:
        prefetch(data + (out.rows + start // 2) * stride)
        for j in range(2 * PADDING // LANES):
            i = start + j * LANES
            value = enter(local + j % 2, load_any(data + i * stride, stride, single), out.data + i)
            squares[j % 2] = muladd(value, value, squares[j % 2])
    entry.total = local[0].total + local[1].total
    return squares[0] + squares[1]


cdef inline void enter_rows(
    const char* data, Py_ssize_t stride, bint single, Entry* entries, Matrix out
) noexcept nogil:
    """For a multiple of four columns that lie side by side."""
    cdef const char* rows[LANES]
    cdef const char* ahead = data + out.rows * stride
    cdef Entry local[4]
    cdef vec values[4]
    cdef Py_ssize_t band = BAND_ROWS if stride > NARROW_ROW else out.rows, start, first, i
    cdef Py_ssize_t step = 2 * LANES * stride // out.columns
    cdef int j
    for start from 0 <= start < out.rows by band:
        for first in range(0, out.columns, 4):
            for j in range(4):
                local[j] = entries[first + j]
            for i from start <= i < start + band by LANES:
                for j in range(LANES):
                    rows[j] = data + (i + j) * stride
                prefetch(ahead)
                ahead += step
                load_columns4(rows, first, single, values)
                for j in range(4):
                    enter(local + j, values[j], out.data + i + (first + j) * out.stride)
            for j in range(4):
                entries[first + j].total = local[j].total


cdef inline vec enter_run(
    const Column* first, Py_ssize_t start, bint single, Entry* entries, Matrix out
) noexcept nogil:
    """Returns the squares of a run of one column."""
    cdef const char* data = first.data + start * first.stride
    cdef Py_ssize_t size = 4 if single else 8, count = out.columns, j
    cdef vec squares = spread(0)
    out.columns -= count % 4
    if out.columns:
        enter_rows(data, first.stride, single, entries, out)
    out.data += out.columns * out.stride
    for j in range(out.columns, count):
        if first.stride == size:
            squares = enter_column(data + j * size, size, single, entries + j, out)
        else:
            squares = enter_column(data + j * size, first.stride, single, entries + j, out)
        out.data += out.stride
    return squares


cdef bint cross_by_columns(
    const Rows* rows, const Basis* basis, Level level, Block* block, Matrix sums, double* scratch
) noexcept nogil:
    cdef Py_ssize_t count = rows.variables, half = block.count // 2, j, run
    cdef Entry* entries = <Entry*>scratch
    cdef Matrix tile = Matrix(
        data=block.buffer, rows=block.count, columns=count + 1, stride=block.pitch
    )
    cdef Matrix out = tile
    cdef vec check = spread(0), squares = check
    cdef Level own
    for j in range(count + 1):
        own = Level(basis.node[2 * j], basis.scale[2 * j]) if j < count else level
        entries[j] = open_entry(own)
    block.streams = j = 0
    while j <= count:
        run = side_by_side(rows.columns + j, count - j)
        out.data, out.columns = buffer_of(block, j), run
        if rows.columns[j].dtype == Dtype.FLOAT32:
            squares = enter_run(rows.columns + j, block.start, True, entries + j, out)
        else:
            squares = enter_run(rows.columns + j, block.start, False, entries + j, out)
        look_ahead(rows.columns + j, run, Span(block.start + block.count, half, NULL), block)
        j += run
    for j in range(block.streams):
        block.ahead[j].step //= 2
    for j in range(count + 1):
        check += entries[j].total
    if not isfinite(sum_of(check + squares)):
        return False
    sums.data[0] += block.count
    for j in range(count + 1):
        sums.data[(j + 1) * sums.stride] += sum_of(entries[j].total)
    sums.data[(count + 1) * (sums.stride + 1)] += sum_of(squares)
    cdef Matrix products = Matrix(
        data=sums.data + 1 + sums.stride, rows=count, columns=count + 1, stride=sums.stride
    )
    cross(block, tile, 0, products)
    return True


cdef bint cross_directly(
    const Rows* rows, const Basis* basis, Level level, Block* block, Matrix sums, double* scratch
) noexcept nogil:
    """Add the sums of the block's range of rows, in the layout of `cross` with the constant first.

    Returns False, having added nothing, unless all are finite floats in whole bands. The scratch
    holds a tile of PADDING more columns, and 4 * PADDING more values per column.
    """
    cdef Py_ssize_t count = rows.variables, j
    if block.count % BAND_ROWS:
        return False
    for j in range(count + 1):
        if rows.columns[j].mask or not float_size(rows.columns + j):
            return False
    if suits_panels(count, True) and side_by_side(rows.columns, count) == count:
        return cross_by_panels(rows, basis, level, block, True, sums, scratch)
    if rows.index:
        return False
    if suits_panels(count, False) and are_contiguous(rows.columns, count):
        return cross_by_panels(rows, basis, level, block, False, sums, scratch)
    return cross_by_columns(rows, basis, level, block, sums, scratch)
