# AᵀB for series that lie side by side in each row: vectors run across series, so nothing is
# transposed and memory is read in long runs.

cdef enum:
    BAND = 8  # Rows read at once: few enough for the hardware to follow each of them.
    GROUP = 4  # Terms per sweep, with two vectors of series.

cdef enum Reading:
    LEVELLED, WEIGHTED, ZERO_FOR_NAN, ONE_UNLESS_NAN


cdef struct Band:
    const char* y
    Py_ssize_t stride
    Py_ssize_t rows
    const double* root
    const double* terms
    Py_ssize_t pitch
    Matrix levels
    double* out
    double* squares  # NULL after the first sweep.
    Py_ssize_t out_stride


cdef inline vec read_across(
    const Band* band, Py_ssize_t i, Py_ssize_t at, bint single, Reading reading
) noexcept nogil:
    cdef const char* row = band.y + i * band.stride
    cdef const double* level = band.levels.data + at
    cdef vec y = load_floats(<const float*>row + at) if single else load(<const double*>row + at)
    if reading == Reading.ONE_UNLESS_NAN:
        return if_number(y, spread(1), spread(0))
    cdef vec value = muladd(y, load(level), load(level + band.levels.stride))
    if reading == Reading.WEIGHTED:
        return value * spread(band.root[i])
    return if_number(y, value, spread(0)) if reading == Reading.ZERO_FOR_NAN else value


cdef inline void add_to(double* total, vec part) noexcept nogil:
    store(total, load(total) + part)


cdef inline void add_band(Band band, bint single, Reading reading, int terms) noexcept nogil:
    cdef vec local[GROUP + 1][2]
    cdef vec y[2]
    cdef Py_ssize_t at, i
    cdef int k, j
    for at from 0 <= at < band.levels.rows by 2 * LANES:
        for j in range(2):
            local[GROUP][j] = spread(0)
            for k in range(terms):
                local[k][j] = spread(0)
        for i in range(band.rows):
            if reading != Reading.ONE_UNLESS_NAN:
                prefetch(band.y + (i + BAND) * band.stride + at * (4 if single else 8))
            if reading == Reading.WEIGHTED and band.root[i] == 0:
                continue
            for j in range(2):
                y[j] = read_across(&band, i, at + j * LANES, single, reading)
                if reading != Reading.ONE_UNLESS_NAN:
                    local[GROUP][j] = muladd(y[j], y[j], local[GROUP][j])
            for k in range(terms):
                for j in range(2):
                    local[k][j] = muladd(y[j], spread(band.terms[k * band.pitch + i]), local[k][j])
        for j in range(2):
            for k in range(terms):
                add_to(band.out + k * band.out_stride + at + j * LANES, local[k][j])
            if band.squares:
                add_to(band.squares + at + j * LANES, local[GROUP][j])


cdef inline void add_terms(Band band, bint single, Reading reading, Py_ssize_t left) noexcept nogil:
    while left > 0:
        if left >= GROUP:
            add_band(band, single, reading, GROUP)
        elif left == 3:
            add_band(band, single, reading, 3)
        elif left == 2:
            add_band(band, single, reading, 2)
        else:
            add_band(band, single, reading, 1)
        band.terms += GROUP * band.pitch
        band.out += GROUP * band.out_stride
        band.squares, left = NULL, left - GROUP


cdef inline void add_readings(
    Band band, bint single, bint rooted, Py_ssize_t size, Py_ssize_t counted
) noexcept nogil:
    if counted:
        add_terms(band, single, Reading.ZERO_FOR_NAN, size)
        band.out, band.squares = band.squares + band.out_stride, NULL
        add_terms(band, single, Reading.ONE_UNLESS_NAN, counted)
    elif rooted:
        add_terms(band, single, Reading.WEIGHTED, size)
    else:
        add_terms(band, single, Reading.LEVELLED, size)


cdef void cross_across(
    const Block* block, Matrix tile, Py_ssize_t size, const Column* y, Matrix levels, Matrix sums
) noexcept nogil:
    """Add to a row of sums per series: a column for each of `size` terms, then its sum of squares.

    Any further columns get the sums of the tile's terms over the rows where the series is not
    NaN, which then counts as 0; the rows must have no weights. Each series' y is multiplied by its
    first level and added to its second. There must be a multiple of 2 * PADDING series.
    """
    cdef Py_ssize_t counted = sums.columns - size - 1, start
    cdef Band band
    for start from 0 <= start < block.count by BAND:
        band = Band(
            y.data + (block.start + start) * y.stride, y.stride,
            min(<Py_ssize_t>BAND, block.count - start), tile.data + start, tile.data + start,
            tile.stride, levels, sums.data, sums.data + size * sums.stride, sums.stride,
        )
        if y.dtype == Dtype.FLOAT32:
            add_readings(band, True, block.root != NULL, size, counted)
        else:
            add_readings(band, False, block.root != NULL, size, counted)
