# AᵀA of few columns. Each entry is a vector of partial sums, one for the rows in each lane, so
# nothing is computed under the diagonal and any number of columns suits it.
#
# Columns are taken in groups: the first alone, then any odd ones, then three at a time. The entries
# of a group follow each other row by row, down to the diagonal.

cdef enum:
    HELD_COLUMNS = 3
    HELD_DEPTH = REGISTERS // 4  # Vectors of each. Together, three quarters of the registers.
    HELD_ROWS = HELD_DEPTH * LANES


cdef inline Py_ssize_t triangle_size(Py_ssize_t columns) noexcept nogil:
    return columns * (columns + 1) // 2


cdef inline Py_ssize_t group_size(Py_ssize_t first, Py_ssize_t columns) noexcept nogil:
    if first == 1:
        return (columns - 2) % HELD_COLUMNS + 1
    return HELD_COLUMNS if first else 1


cdef inline vec* add_entry_row(
    const double* passing, int depth, const vec* held, int count, vec* entries
) noexcept nogil:
    """Multiply a column by some that are held in registers. Returns the entries that follow."""
    cdef vec sums[HELD_COLUMNS]
    cdef vec value
    cdef int j, at
    for j in range(count):
        sums[j] = entries[j]
    for at in range(depth):
        value = load_once(passing + at * LANES)
        for j in range(count):
            sums[j] = muladd(value, held[j * depth + at], sums[j])
    for j in range(count):
        entries[j] = sums[j]
    return entries + count


cdef inline vec* add_totals(int depth, const vec* held, int count, vec* entries) noexcept nogil:
    """`add_entry_row` for a column of ones, which leaves the multipliers free."""
    cdef vec total
    cdef int j, at
    for j in range(count):
        total = held[j * depth]
        for at in range(1, depth):
            total += held[j * depth + at]
        entries[j] += total
    return entries + count


cdef inline vec* add_group(
    Matrix band, bint has_ones, int depth, Py_ssize_t first, int count, vec* entries,
    Fetcher* fetcher,
) noexcept nogil:
    cdef const double* group = band.data + first * band.stride
    cdef const double* passing = group
    cdef vec held[HELD_COLUMNS * HELD_DEPTH]
    cdef int j, at
    for j in range(count):
        for at in range(depth):
            held[j * depth + at] = load_once(passing + at * LANES)
        passing = <const double*>opaque(<const char*>(passing + band.stride))
    passing = band.data
    if has_ones:
        fetch_ahead(fetcher, 1)
        entries = add_totals(depth, held, count, entries)
        passing += band.stride
    while passing != group:
        fetch_ahead(fetcher, 1)
        entries = add_entry_row(passing, depth, held, count, entries)
        passing += band.stride
    # The group's own triangle. Compilers do not unroll this as a loop.
    entries = add_entry_row(passing, depth, held, count, entries)
    if count > 1:
        passing = <const double*>opaque(<const char*>(passing + band.stride))
        entries = add_entry_row(passing, depth, held + depth, count - 1, entries)
    if count > 2:
        passing = <const double*>opaque(<const char*>(passing + band.stride))
        entries = add_entry_row(passing, depth, held + 2 * depth, 1, entries)
    return entries


cdef inline void add_groups(
    Matrix band, bint has_ones, int depth, vec* entries, Fetcher* fetcher
) noexcept nogil:
    """For the first `depth` vectors of rows."""
    cdef Py_ssize_t odd = (band.columns - 1) % HELD_COLUMNS, first
    if has_ones:
        entries[0] += spread(depth)
    else:
        add_group(band, False, depth, 0, 1, entries, fetcher)
    entries += 1
    if odd == 1:
        entries = add_group(band, has_ones, depth, 1, 1, entries, fetcher)
    elif odd == 2:
        entries = add_group(band, has_ones, depth, 1, 2, entries, fetcher)
    for first from 1 + odd <= first < band.columns by HELD_COLUMNS:
        entries = add_group(band, has_ones, depth, first, HELD_COLUMNS, entries, fetcher)


cdef outlined add_to_lanes(
    const Matrix* band, bint has_ones, vec* entries, Fetcher* fetcher
) noexcept nogil:
    """`has_ones` says what the first column holds."""
    cdef Matrix rest = band[0]
    cdef Fetcher local = fetcher[0]
    while rest.rows >= HELD_ROWS:
        add_groups(rest, has_ones, HELD_DEPTH, entries, &local)
        rest = rows_of(rest, HELD_ROWS, rest.rows - HELD_ROWS)
    while rest.rows:
        add_groups(rest, has_ones, 1, entries, &local)
        rest = rows_of(rest, LANES, rest.rows - LANES)
    fetcher[0] = local


cdef inline Py_ssize_t count_lane_turns(Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t first = 0, passing = 0
    while first < columns:
        passing += first
        first += group_size(first, columns)
    return passing * parts(rows, HELD_ROWS)


cdef inline vec sum_first_row(const vec* entries, Py_ssize_t columns) noexcept nogil:
    cdef vec total = spread(0)
    cdef Py_ssize_t first = 0, j
    while first < columns:
        for j in range(group_size(first, columns)):
            total += entries[triangle_size(first) + j]
        first += group_size(first, columns)
    return total


cdef void add_lane_sums(const vec* entries, Py_ssize_t columns, Matrix sums) noexcept nogil:
    cdef Py_ssize_t first = 0, count, i, j, k
    cdef double* out
    cdef vec four[4]
    while first < columns:
        count = group_size(first, columns)
        out = sums.data + first * sums.stride
        for i from 0 <= i <= first - 4 by 4:
            for j in range(count):
                for k in range(4):
                    four[k] = entries[k * count + j]
                add_sums4(out + j * sums.stride + i, four)
            entries += 4 * count
        for i in range(first - first % 4, first + count):
            for j in range(max(0, i - first), count):
                out[j * sums.stride + i] += sum_of(entries[0])
                entries += 1
        first += count
