# AᵀB for series that lie side by side in each row: vectors run across series, so nothing is
# transposed and memory is read in long runs.

cdef enum:
    BAND = 8  # Rows read at once: few enough for the hardware to follow each of them.
    GROUP = 4  # Terms per sweep, with two vectors of series.


cdef struct Band:
    const char* y
    Py_ssize_t stride
    Py_ssize_t rows
    const double* root
    const double* terms
    Py_ssize_t pitch


cdef inline void add_band(
    Band band, Matrix levels, bint single, bint rooted, int terms, bint squares, double* out,
    Matrix sums,
) noexcept nogil:
    cdef vec local[GROUP + 1][2]
    cdef vec y[2]
    cdef const char* row
    cdef double* square_sums = sums.data + (sums.columns - 1) * sums.stride
    cdef Py_ssize_t at, i
    cdef int k, j
    for at from 0 <= at < levels.rows by 2 * LANES:
        for j in range(2):
            local[GROUP][j] = spread(0)
            for k in range(terms):
                local[k][j] = spread(0)
        for i in range(band.rows):
            row = band.y + i * band.stride + at * (4 if single else 8)
            if squares:
                prefetch(row + BAND * band.stride)
            if rooted and band.root[i] == 0:
                continue
            for j in range(2):
                y[j] = muladd(
                    load_floats(<const float*>row + j * LANES) if single
                    else load(<const double*>row + j * LANES),
                    load(levels.data + at + j * LANES),
                    load(levels.data + levels.stride + at + j * LANES),
                )
                y[j] = y[j] * spread(band.root[i]) if rooted else y[j]
                if squares:
                    local[GROUP][j] = muladd(y[j], y[j], local[GROUP][j])
            for k in range(terms):
                for j in range(2):
                    local[k][j] = muladd(y[j], spread(band.terms[k * band.pitch + i]), local[k][j])
        for j in range(2):
            for k in range(terms):
                add_to(out + k * sums.stride + at + j * LANES, local[k][j])
            if squares:
                add_to(square_sums + at + j * LANES, local[GROUP][j])


cdef inline void add_to(double* total, vec part) noexcept nogil:
    store(total, load(total) + part)


cdef inline void add_terms(
    Band band, Matrix levels, bint single, bint rooted, Py_ssize_t first, Matrix sums
) noexcept nogil:
    cdef Py_ssize_t left = sums.columns - 1 - first
    cdef double* out = sums.data + first * sums.stride
    band.terms += first * band.pitch
    if left >= GROUP:
        add_band(band, levels, single, rooted, GROUP, first == 0, out, sums)
    elif left == 3:
        add_band(band, levels, single, rooted, 3, first == 0, out, sums)
    elif left == 2:
        add_band(band, levels, single, rooted, 2, first == 0, out, sums)
    else:
        add_band(band, levels, single, rooted, 1, first == 0, out, sums)


cdef void cross_across(
    const Block* block, Matrix tile, const Column* y, Matrix levels, Matrix sums
) noexcept nogil:
    """Add to a row of sums per series: a column per term, then its sum of squares.

    Each series' y is multiplied by its first level and added to its second. There must be a
    multiple of 2 * PADDING series.
    """
    cdef Band band
    cdef Py_ssize_t start, first
    for start from 0 <= start < block.count by BAND:
        band = Band(
            y.data + (block.start + start) * y.stride, y.stride,
            min(<Py_ssize_t>BAND, block.count - start), tile.data + start, tile.data + start,
            tile.stride,
        )
        for first from 0 <= first < tile.columns by GROUP:
            if y.dtype == Dtype.FLOAT32:
                add_terms(band, levels, True, block.root != NULL, first, sums)
            else:
                add_terms(band, levels, False, block.root != NULL, first, sums)
