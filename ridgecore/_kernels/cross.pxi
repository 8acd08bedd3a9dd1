# Inner products of some of a tile's columns with some others, a patch of registers at a time.

cdef enum:
    PATCH_ROWS = 4  # Twelve sums and four operands fill sixteen registers.
    PATCH_COLUMNS = 3
    TURN_ROWS = 32  # Between turns to prefetch.


cdef inline void add_patch(
    Matrix tile, const int* listed, Py_ssize_t row, int rows, Py_ssize_t column, int columns,
    Matrix sums, Fetcher* fetcher,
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
        for i in range(rows):
            patch[j][i] = spread(0)
    for at from 0 <= at < tile.rows by LANES:
        if at % TURN_ROWS == 0:
            fetch_ahead(fetcher, 1)
        for j in range(columns):
            held[j] = load_once(right + j * tile.stride + at)
        for i in range(rows):
            value = load_once(left[i] + at)
            for j in range(columns):
                patch[j][i] = muladd(value, held[j], patch[j][i])
    for j in range(columns):
        if rows == 4:
            add_sums4(out + j * sums.stride, patch[j])
        else:
            for i in range(rows):
                out[i + j * sums.stride] += sum_of(patch[j][i])


cdef inline void add_patches(
    Matrix tile, const int* listed, Py_ssize_t column, int columns, Matrix sums, Fetcher* fetcher
) noexcept nogil:
    cdef Py_ssize_t row
    for row from 0 <= row < sums.rows by PATCH_ROWS:
        if sums.rows - row >= PATCH_ROWS:
            add_patch(tile, listed, row, PATCH_ROWS, column, columns, sums, fetcher)
        elif sums.rows - row == 3:
            add_patch(tile, listed, row, 3, column, columns, sums, fetcher)
        elif sums.rows - row == 2:
            add_patch(tile, listed, row, 2, column, columns, sums, fetcher)
        else:
            add_patch(tile, listed, row, 1, column, columns, sums, fetcher)


cdef void cross(
    const Block* block, Matrix tile, const int* listed, Py_ssize_t first, Matrix sums
) noexcept nogil:
    """sums[i, j] += tile[:, listed[i]]·tile[:, first + j]. Without a list, listed[i] is i."""
    cdef Py_ssize_t patches = parts(sums.rows, PATCH_ROWS) * parts(sums.columns, PATCH_COLUMNS)
    cdef Fetcher fetcher = open_fetcher(block, patches * parts(tile.rows, TURN_ROWS))
    cdef Py_ssize_t end = first + sums.columns, column
    sums.data -= first * sums.stride
    for column from first <= column < end by PATCH_COLUMNS:
        if end - column >= PATCH_COLUMNS:
            add_patches(tile, listed, column, PATCH_COLUMNS, sums, &fetcher)
        elif end - column == 2:
            add_patches(tile, listed, column, 2, sums, &fetcher)
        else:
            add_patches(tile, listed, column, 1, sums, &fetcher)
