# AᵀA of few columns. Each entry is a vector of partial sums, one for the rows in each lane, so
# nothing is computed under the diagonal and any number of columns suits it.

cdef enum:
    HELD_COLUMNS = 3
    HELD_DEPTH = REGISTERS // 4  # Vectors of each. Together, three quarters of the registers.


cdef struct LaneSums:
    vec* data  # The upper triangle, column after column.
    Py_ssize_t columns


cdef inline vec* lane_column(LaneSums lanes, Py_ssize_t j) noexcept nogil:
    return lanes.data + j * (j + 1) // 2


cdef inline void clear_lanes(LaneSums lanes) noexcept nogil:
    memset(lanes.data, 0, (lane_column(lanes, lanes.columns) - lanes.data) * sizeof(vec))


cdef inline void add_held_columns(
    Matrix band, int depth, Py_ssize_t first, int count, LaneSums lanes, Fetcher* fetcher
) noexcept nogil:
    """`count` columns stay in registers, `depth` vectors of each, while those before go past."""
    cdef const double* passing = band.data
    cdef vec held[HELD_COLUMNS][HELD_DEPTH]
    cdef vec* out[HELD_COLUMNS]
    cdef vec sums[HELD_COLUMNS]
    cdef vec value
    cdef Py_ssize_t i
    cdef int j, k, at
    for j in range(count):
        out[j] = lane_column(lanes, first + j)
        for at in range(depth):
            held[j][at] = load_once(band.data + (first + j) * band.stride + at * LANES)
    for i in range(first):
        fetch_ahead(fetcher, 1)
        for j in range(count):
            sums[j] = out[j][i]
        for at in range(depth):
            value = load_once(passing + at * LANES)
            for j in range(count):
                sums[j] = muladd(value, held[j][at], sums[j])
        for j in range(count):
            out[j][i] = sums[j]
        passing += band.stride
    for j in range(count):
        for k in range(j + 1):
            value = out[j][first + k]
            for at in range(depth):
                value = muladd(held[j][at], held[k][at], value)
            out[j][first + k] = value


cdef inline void add_held_rows(
    Matrix band, int depth, Py_ssize_t first, int count, LaneSums lanes, Fetcher* fetcher
) noexcept nogil:
    cdef Py_ssize_t _
    for _ in range(band.rows // (depth * LANES)):
        add_held_columns(band, depth, first, count, lanes, fetcher)
        band.data += depth * LANES


cdef inline void add_triangle(
    Matrix band, int depth, LaneSums lanes, Fetcher* fetcher
) noexcept nogil:
    cdef Py_ssize_t odd = lanes.columns % HELD_COLUMNS, first
    if odd == 1:
        add_held_rows(band, depth, 0, 1, lanes, fetcher)
    elif odd == 2:
        add_held_rows(band, depth, 0, 2, lanes, fetcher)
    for first from odd <= first < lanes.columns by HELD_COLUMNS:
        add_held_rows(band, depth, first, HELD_COLUMNS, lanes, fetcher)


cdef void add_to_lanes(Matrix band, LaneSums lanes, Fetcher* fetcher) noexcept nogil:
    cdef Fetcher local = fetcher[0]
    cdef Py_ssize_t rest = band.rows % (HELD_DEPTH * LANES)
    if band.rows > rest:
        add_triangle(band, HELD_DEPTH, lanes, &local)
    if rest:
        add_triangle(rows_of(band, band.rows - rest, rest), 1, lanes, &local)
    fetcher[0] = local


cdef inline Py_ssize_t count_lane_turns(Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t groups = columns // HELD_COLUMNS
    cdef Py_ssize_t passing = groups * (columns % HELD_COLUMNS + columns - HELD_COLUMNS) // 2
    return passing * parts(rows, HELD_DEPTH * LANES)


cdef inline vec first_lane_row(LaneSums lanes) noexcept nogil:
    """The sum of the first column's products with all."""
    cdef vec total = spread(0)
    cdef Py_ssize_t j
    for j in range(lanes.columns):
        total += lane_column(lanes, j)[0]
    return total


cdef void add_lane_sums(LaneSums lanes, Matrix sums) noexcept nogil:
    cdef Py_ssize_t whole, i, j
    for j in range(lanes.columns):
        whole = (j + 1) // 4 * 4
        for i in range(0, whole, 4):
            add_sums4(sums.data + j * sums.stride + i, lane_column(lanes, j) + i)
        for i in range(whole, j + 1):
            sums.data[j * sums.stride + i] += sum_of(lane_column(lanes, j)[i])
