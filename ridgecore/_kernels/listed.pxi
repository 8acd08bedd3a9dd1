# Products and sums of some of a matrix's columns, read where they lie. They may have any length.

cdef enum:
    PATCH_ROWS = 4  # The sums of one patch column are added up together.
    PATCH_COLUMNS = 3 * REGISTERS // 16  # With their operands, the sums fill the registers.
    TURN_ROWS = 32  # Between turns to prefetch.
    LISTED_SUMMED = 4  # Columns that are added to a vector in one sweep.

cdef double[16] LAST_LANES = [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1]


cdef inline void add_patch(
    Listed left, Py_ssize_t row, int rows, Listed right, Py_ssize_t column, int columns,
    Matrix sums, Fetcher* fetcher,
) noexcept nogil:
    """Without a fetcher, this prefetches the columns that later patches need."""
    cdef Py_ssize_t length = left.matrix.rows, whole = length - length % LANES, at
    cdef const double* a[PATCH_ROWS]
    cdef const double* b[PATCH_COLUMNS]
    cdef const double* ahead[PATCH_ROWS]
    cdef double* out = sums.data + row + column * sums.stride
    cdef vec patch[PATCH_COLUMNS][PATCH_ROWS]
    cdef vec held[PATCH_COLUMNS]
    cdef vec value, is_new
    cdef int i, j
    for i in range(rows):
        a[i] = listed_column(left, row + i)
        ahead[i] = listed_column(left, min(row + PATCH_ROWS + i, left.count - 1))
    if columns > 1:  # The left columns are used again, so the next right ones are what is missing.
        at = column + columns + row // PATCH_ROWS % columns
        ahead[0] = listed_column(right, min(at, right.count - 1))
    for j in range(columns):
        b[j] = listed_column(right, column + j)
        for i in range(rows):
            patch[j][i] = spread(0)
    for at from 0 <= at < whole by LANES:
        if fetcher and at % TURN_ROWS == 0:
            fetch_ahead(fetcher, 1)
        for j in range(columns):
            held[j] = load_once(b[j] + at)
        for i in range(rows):
            if not fetcher and (i == 0 or columns == 1):
                prefetch(ahead[i] + at)
            value = load_once(a[i] + at)
            for j in range(columns):
                patch[j][i] = muladd(value, held[j], patch[j][i])
    if not fetcher and whole < length:  # The last vector overlaps the one before.
        is_new = load(&LAST_LANES[8 - LANES + length - whole])
        for j in range(columns):
            value = load(b[j] + length - LANES) * is_new
            for i in range(rows):
                patch[j][i] = muladd(load(a[i] + length - LANES), value, patch[j][i])
    for j in range(columns):
        if rows == PATCH_ROWS:
            add_sums4(out + j * sums.stride, patch[j])
        else:
            for i in range(rows):
                out[i + j * sums.stride] += sum_of(patch[j][i])


cdef inline Py_ssize_t add_patches(
    Listed left, Listed right, Py_ssize_t column, int columns, Matrix sums, Fetcher* fetcher
) noexcept nogil:
    """Take the right columns in steps of `columns`. Returns the first that is left over."""
    cdef Py_ssize_t row
    while column + columns <= right.count:
        for row from 0 <= row < left.count by PATCH_ROWS:
            if left.count - row >= PATCH_ROWS:
                add_patch(left, row, PATCH_ROWS, right, column, columns, sums, fetcher)
            elif left.count - row == 3:
                add_patch(left, row, 3, right, column, columns, sums, fetcher)
            elif left.count - row == 2:
                add_patch(left, row, 2, right, column, columns, sums, fetcher)
            else:
                add_patch(left, row, 1, right, column, columns, sums, fetcher)
        column += columns
    return column


cdef inline void add_inner_products(
    Listed left, Listed right, Matrix sums, Fetcher* fetcher
) noexcept nogil:
    cdef Py_ssize_t column = add_patches(left, right, 0, PATCH_COLUMNS, sums, fetcher)
    if PATCH_COLUMNS > 3:
        column = add_patches(left, right, column, 3, sums, fetcher)
    column = add_patches(left, right, column, 2, sums, fetcher)
    add_patches(left, right, column, 1, sums, fetcher)


cdef void cross(
    const Block* block, Matrix tile, const int* listed, Py_ssize_t first, Matrix sums
) noexcept nogil:
    """sums += tile[:, listed]ᵀ·tile[:, first:], for a padded tile. It prefetches the next block."""
    cdef Py_ssize_t patches = parts(sums.rows, PATCH_ROWS) * parts(sums.columns, PATCH_COLUMNS)
    cdef Fetcher fetcher = open_fetcher(block, patches * parts(tile.rows, TURN_ROWS))
    cdef Listed right = Listed(tile, NULL, sums.columns)
    right.matrix.data += first * tile.stride
    add_inner_products(Listed(tile, listed, sums.rows), right, sums, &fetcher)


cdef void multiply_short(Listed left, Listed right, Matrix sums) noexcept nogil:
    cdef Py_ssize_t i, j, at
    cdef double total
    for j in range(right.count):
        for i in range(left.count):
            total = 0
            for at in range(left.matrix.rows):
                total += listed_column(left, i)[at] * listed_column(right, j)[at]
            sums.data[i + j * sums.stride] += total


cdef void multiply_listed(Listed left, Listed right, Matrix sums) noexcept nogil:
    """sums += leftᵀ·right, over the rows of the left."""
    if left.matrix.rows < LANES:
        multiply_short(left, right, sums)
    else:
        add_inner_products(left, right, sums, NULL)


cdef inline void add_some_listed(
    Listed columns, Py_ssize_t first, int count, const double* weights, double* out
) noexcept nogil:
    cdef Py_ssize_t length = columns.matrix.rows, whole = length - length % LANES, at
    cdef const double* a[LISTED_SUMMED]
    cdef vec weight[LISTED_SUMMED]
    cdef vec total
    cdef int j
    for j in range(count):
        a[j] = listed_column(columns, first + j)
        weight[j] = spread(weights[first + j])
    for at from 0 <= at < whole by LANES:
        total = load(out + at)
        for j in range(count):
            total = muladd(load(a[j] + at), weight[j], total)
        store(out + at, total)
    for at in range(whole, length):
        for j in range(count):
            out[at] += a[j][at] * weights[first + j]


cdef void add_listed(Listed columns, const double* weights, double* out) noexcept nogil:
    """out += columns·weights"""
    cdef Py_ssize_t whole = columns.count - columns.count % LISTED_SUMMED, first
    for first from 0 <= first < whole by LISTED_SUMMED:
        add_some_listed(columns, first, LISTED_SUMMED, weights, out)
    for first in range(whole, columns.count):
        add_some_listed(columns, first, 1, weights, out)


cdef double sum_of_squares(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t whole = count - count % LANES, at
    cdef vec squares = spread(0), others = squares
    cdef double rest = 0
    for at from 0 <= at < whole by LANES:
        squares, others = others, muladd(load(values + at), load(values + at), squares)
    for at in range(whole, count):
        rest += values[at] * values[at]
    return sum_of(squares + others) + rest
