# Inner products of a tile's columns, a patch of registers at a time.

cdef enum:
    PATCH_ROWS = 4  # Twelve sums and four operands fill sixteen registers.
    PATCH_COLUMNS = 3
    PANEL_BYTES = 192 * 1024  # The columns swept past each patch column stay in the L2 cache.


cdef inline void add_patch(
    Matrix tile, Py_ssize_t row, int rows, Py_ssize_t column, int columns, Matrix sums
) noexcept nogil:
    cdef const double* left = tile.data + row * tile.stride
    cdef const double* right = tile.data + column * tile.stride
    cdef vec patch[PATCH_COLUMNS][PATCH_ROWS]
    cdef vec held[PATCH_COLUMNS]
    cdef vec value
    cdef Py_ssize_t at
    cdef int i, j
    for j in range(columns):
        for i in range(rows):
            patch[j][i] = spread(0)
    for at from 0 <= at < tile.rows by LANES:
        for j in range(columns):
            held[j] = load(right + j * tile.stride + at)
        for i in range(rows):
            value = load(left + i * tile.stride + at)
            for j in range(columns):
                patch[j][i] = muladd(value, held[j], patch[j][i])
    for j in range(columns):
        for i in range(rows):
            sums.data[row + i + (column + j) * sums.stride] += sum_of(patch[j][i])


cdef inline void add_patches(
    Matrix tile, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t column, int columns, Matrix sums
) noexcept nogil:
    cdef Py_ssize_t row
    for row from start <= row < stop by PATCH_ROWS:
        if stop - row >= PATCH_ROWS:
            add_patch(tile, row, PATCH_ROWS, column, columns, sums)
        elif stop - row == 3:
            add_patch(tile, row, 3, column, columns, sums)
        elif stop - row == 2:
            add_patch(tile, row, 2, column, columns, sums)
        else:
            add_patch(tile, row, 1, column, columns, sums)


cdef void cross(Matrix tile, Py_ssize_t first, Matrix sums) noexcept nogil:
    """sums[i, j - first] += tile[:, i]·tile[:, j] for j ≥ first, i ≤ j and i < sums.rows.

    A few entries just under the diagonal are written too.
    """
    cdef Py_ssize_t panel = max(1, PANEL_BYTES // (8 * PATCH_ROWS * tile.rows)) * PATCH_ROWS
    cdef Py_ssize_t start = 0, stop, column, left
    sums.data -= first * sums.stride
    while start < sums.rows:
        for column from max(first, start) <= column < tile.columns by PATCH_COLUMNS:
            left = tile.columns - column
            stop = min(start + panel, sums.rows, column + PATCH_COLUMNS)
            if left >= PATCH_COLUMNS:
                add_patches(tile, start, stop, column, PATCH_COLUMNS, sums)
            elif left == 2:
                add_patches(tile, start, stop, column, 2, sums)
            else:
                add_patches(tile, start, stop, column, 1, sums)
        start += panel
