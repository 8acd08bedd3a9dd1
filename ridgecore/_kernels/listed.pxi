# Products and sums of some of a matrix's columns, read where they lie. They may have any length.

cdef enum:
    LISTED_LEFT = 4  # The sums of one patch column are added up together.
    LISTED_RIGHT = 6  # With 32 registers; with 16 a patch has two columns.
    LISTED_SUMMED = 4  # Columns that are added to a vector in one sweep.

cdef double[16] LAST_LANES = [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1]


cdef inline void add_listed_patch(
    Listed left, Py_ssize_t row, Listed right, Py_ssize_t column, int columns, Matrix sums
) noexcept nogil:
    """Past the last left column, that one is read again and its sums are dropped."""
    cdef Py_ssize_t length = left.matrix.rows, whole = length - length % LANES, at
    cdef int rows = min(<Py_ssize_t>LISTED_LEFT, left.count - row), i, j
    cdef const double* a[LISTED_LEFT]
    cdef const double* b[LISTED_RIGHT]
    cdef vec patch[LISTED_RIGHT][LISTED_LEFT]
    cdef vec held[LISTED_LEFT]
    cdef vec value, is_new
    cdef double* out
    cdef const double* ahead[LISTED_LEFT]
    for i in range(LISTED_LEFT):
        a[i] = listed_column(left, row + min(i, rows - 1))
        ahead[i] = listed_column(left, min(row + LISTED_LEFT + i, left.count - 1))
    if columns > 1:  # The left columns are used again, so the next right ones are what is missing.
        at = column + columns + row // LISTED_LEFT % columns
        ahead[0] = listed_column(right, min(at, right.count - 1))
    for j in range(columns):
        b[j] = listed_column(right, column + j)
        for i in range(LISTED_LEFT):
            patch[j][i] = spread(0)
    for at from 0 <= at < whole by LANES:
        for i in range(LISTED_LEFT):
            held[i] = load(a[i] + at)
            if i == 0 or columns == 1:
                prefetch(ahead[i] + at)
        for j in range(columns):
            value = load(b[j] + at)
            for i in range(LISTED_LEFT):
                patch[j][i] = muladd(held[i], value, patch[j][i])
    if whole < length:  # The last vector overlaps the one before.
        is_new = load(&LAST_LANES[8 - LANES + length - whole])
        for j in range(columns):
            value = load(b[j] + length - LANES) * is_new
            for i in range(LISTED_LEFT):
                patch[j][i] = muladd(load(a[i] + length - LANES), value, patch[j][i])
    for j in range(columns):
        out = sums.data + row + (column + j) * sums.stride
        if rows == LISTED_LEFT:
            add_sums4(out, patch[j])
        else:
            for i in range(LISTED_LEFT):
                if i < rows:
                    out[i] += sum_of(patch[j][i])


cdef inline Py_ssize_t add_listed_patches(
    Listed left, Listed right, Py_ssize_t column, int columns, Matrix sums
) noexcept nogil:
    """Take the right columns in steps of `columns`. Returns the first that is left over."""
    cdef Py_ssize_t row
    while column + columns <= right.count:
        for row from 0 <= row < left.count by LISTED_LEFT:
            add_listed_patch(left, row, right, column, columns, sums)
        column += columns
    return column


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
    cdef Py_ssize_t column = 0
    if left.matrix.rows < LANES:
        multiply_short(left, right, sums)
        return
    if LANES == 8:
        column = add_listed_patches(left, right, column, LISTED_RIGHT, sums)
    column = add_listed_patches(left, right, column, 2, sums)
    add_listed_patches(left, right, column, 1, sums)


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
