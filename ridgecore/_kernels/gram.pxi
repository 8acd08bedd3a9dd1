# Inner products of a tile's columns, a patch of registers at a time.

cdef enum:
    PATCH_ROWS = 4  # Twelve sums and four operands fill sixteen registers.
    PATCH_COLUMNS = 3
    PANEL_BYTES = 192 * 1024  # The columns swept past each patch column stay in the L2 cache.


# Deals a block's streams out evenly to the patches, at most two to each.
cdef struct Dealer:
    const Stream* next
    const Stream* end
    double rate
    double credit


cdef inline Stream deal(Dealer* dealer, const double* idle) noexcept nogil:
    dealer.credit += dealer.rate
    if dealer.credit < 0 or dealer.next == dealer.end:
        return Stream(<const char*>idle, 0)
    dealer.credit -= 1
    dealer.next += 1
    return dealer.next[-1]


cdef inline void add_patch(
    Matrix tile, const int* listed, Py_ssize_t row, int rows, Py_ssize_t column, int columns,
    Matrix sums, bint fetching, Stream one, Stream two,
) noexcept nogil:
    cdef const double* left[PATCH_ROWS]
    cdef const double* right = tile.data + column * tile.stride
    cdef double* out = sums.data + row + column * sums.stride
    cdef vec patch[PATCH_COLUMNS][PATCH_ROWS]
    cdef vec held[PATCH_COLUMNS]
    cdef vec value
    cdef Py_ssize_t at
    cdef int i, j
    for i in range(rows):
        left[i] = tile.data + (listed[row + i] if listed else row + i) * tile.stride
    for j in range(columns):
        prefetch(out + j * sums.stride + 2 * PATCH_ROWS)
        for i in range(rows):
            patch[j][i] = spread(0)
    for at from 0 <= at < tile.rows by LANES:
        if fetching:
            prefetch(one.start + at * one.step)
            prefetch(two.start + at * two.step)
        for j in range(columns):
            held[j] = load(right + j * tile.stride + at)
        for i in range(rows):
            value = load(left[i] + at)
            for j in range(columns):
                patch[j][i] = muladd(value, held[j], patch[j][i])
    for j in range(columns):
        if rows == 4:
            add_sums4(out + j * sums.stride, patch[j])
        else:
            for i in range(rows):
                out[i + j * sums.stride] += sum_of(patch[j][i])


cdef inline void add_patches(
    Matrix tile, const int* listed, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t column,
    int columns, Matrix sums, Dealer* dealer,
) noexcept nogil:
    cdef Py_ssize_t row
    cdef Stream one, two
    for row from start <= row < stop by PATCH_ROWS:
        one, two = deal(dealer, tile.data), deal(dealer, tile.data)
        if stop - row >= PATCH_ROWS and one.step == two.step == 0:
            add_patch(tile, listed, row, PATCH_ROWS, column, columns, sums, False, one, two)
        elif stop - row >= PATCH_ROWS:
            add_patch(tile, listed, row, PATCH_ROWS, column, columns, sums, True, one, two)
        elif stop - row == 3:
            add_patch(tile, listed, row, 3, column, columns, sums, True, one, two)
        elif stop - row == 2:
            add_patch(tile, listed, row, 2, column, columns, sums, True, one, two)
        else:
            add_patch(tile, listed, row, 1, column, columns, sums, True, one, two)


cdef inline void add_columns(
    Matrix tile, const int* listed, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t column,
    Matrix sums, Dealer* dealer,
) noexcept nogil:
    if tile.columns - column >= PATCH_COLUMNS:
        add_patches(tile, listed, start, stop, column, PATCH_COLUMNS, sums, dealer)
    elif tile.columns - column == 2:
        add_patches(tile, listed, start, stop, column, 2, sums, dealer)
    else:
        add_patches(tile, listed, start, stop, column, 1, sums, dealer)


cdef void cross_listed(
    const Block* block, Matrix tile, const int* listed, Py_ssize_t first, Matrix sums
) noexcept nogil:
    """sums[i, j] += tile[:, listed[i]]·tile[:, first + j]"""
    cdef Dealer dealer = Dealer(block.ahead, block.ahead + block.streams, 1, 0)
    cdef Py_ssize_t column
    tile.columns = first + sums.columns
    sums.data -= first * sums.stride
    for column from first <= column < tile.columns by PATCH_COLUMNS:
        add_columns(tile, listed, 0, sums.rows, column, sums, &dealer)


cdef void cross(const Block* block, Matrix tile, Py_ssize_t first, Matrix sums) noexcept nogil:
    """sums[i, j - first] += tile[:, i]·tile[:, j] for j ≥ first, i ≤ j and i < sums.rows.

    A few entries just under the diagonal are written too.
    """
    cdef Py_ssize_t panel = max(1, PANEL_BYTES // (8 * PATCH_ROWS * max(tile.rows, 1))) * PATCH_ROWS
    cdef Py_ssize_t start = 0, stop, column
    cdef double entries = sums.rows * (tile.columns - 0.5 * (sums.rows + first))
    cdef Dealer dealer = Dealer(
        block.ahead, block.ahead + block.streams,
        block.streams * PATCH_ROWS * PATCH_COLUMNS / (2 * entries), 0,
    )
    sums.data -= first * sums.stride
    while start < sums.rows:
        for column from max(first, start) <= column < tile.columns by PATCH_COLUMNS:
            stop = min(start + panel, sums.rows, column + PATCH_COLUMNS)
            add_columns(tile, NULL, start, stop, column, sums, &dealer)
        start += panel
