# Linear terms straight from the floats that `read_lazily` has left in the caller's memory.
#
# Values are multiplied even by a root of 0, which turns an infinity into NaN: the rows have not
# been screened, so no bad value may vanish.

cdef inline bint has_unread_rows(const Block* block) noexcept nogil:
    return block.unread and block.rows.columns.stride != sizeof(float)


cdef inline void fill_four(
    const Column* first, const Level* levels, int skipped, Span span, bint single,
    const double* root, Matrix out,
) noexcept nogil:
    """From four columns that lie side by side, less some at the start."""
    cdef const char* rows[LANES]
    cdef const char* data = first.data
    cdef Py_ssize_t stride = first.stride, at
    cdef const char* row = data + span.start * stride
    cdef vec scale[4]
    cdef vec shift[4]
    cdef vec values[4]
    cdef int i, j
    for j in range(4):
        scale[j] = spread(levels[j].scale)
        shift[j] = spread(levels[j].shift * levels[j].scale)
    for at from 0 <= at < span.count by LANES:
        for i in range(LANES):
            rows[i] = data + position(span, at + i) * stride if span.index else row + i * stride
        row = opaque(row + LANES * stride)
        load_columns4(rows, 0, single, values)
        for j in range(skipped, 4):
            values[j] = muladd(values[j], scale[j], -shift[j])
            if root:
                values[j] *= load(root + at)
            store(out.data + j * out.stride + at, values[j])


cdef inline Level level_of(const Basis* basis, Py_ssize_t variable) noexcept nogil:
    return Level(basis.node[2 * variable], basis.scale[2 * variable])


cdef inline void fill_fours(
    const Block* block, const Basis* basis, Span span, bint single, Matrix band, Panels panels,
    Fetcher* fetcher,
) noexcept nogil:
    """All that the inner panels lack. The last four columns may overlap those before."""
    cdef const Column* columns = block.rows.columns
    cdef Py_ssize_t count = block.rows.variables, start, first
    cdef Matrix out = band
    cdef Level levels[4]
    cdef int j
    for start in range(0, count, 4):
        first = min(start, count - 4)
        if LANES <= 1 + first and 1 + first + 4 <= panels.inner_end * LANES:
            continue
        out.data = band.data + (1 + first) * band.stride
        for j in range(4):
            levels[j] = level_of(basis, first + j)
        fetch_ahead(fetcher, 4 * band.rows // BAND_ROWS)
        if block.root:
            fill_four(columns + first, levels, 0, span, single, band.data, out)
        elif start - first == 3:
            fill_four(columns + first, levels, 3, span, single, NULL, out)
        else:
            fill_four(columns + first, levels, 0, span, single, NULL, out)


cdef inline vec pack_panel(
    const Column* first, const Basis* basis, Py_ssize_t variable, Span span, bint single,
    const double* root, double* out,
) noexcept nogil:
    """From the variables that lie side by side from this one on. Returns the sum of the values."""
    cdef const char* data = first[variable].data
    cdef const char* row
    cdef vec scale = load_strided(<const char*>(basis.scale + 2 * variable), 16)
    cdef vec shift = load_strided(<const char*>(basis.node + 2 * variable), 16) * scale
    cdef vec total = spread(0), value
    cdef Py_ssize_t stride = first.stride, i
    for i in range(span.count):
        row = data + position(span, i) * stride
        value = load_floats(<const float*>row) if single else load(<const double*>row)
        value = muladd(value, scale, -shift)
        if root:
            value *= spread(root[i])
        store(out + i * LANES, value)
        total += value
    return total


cdef inline vec fill_floats(
    const Block* block, const Basis* basis, Span span, bint single, Matrix band, Panels panels,
    Fetcher* fetcher,
) noexcept nogil:
    cdef const double* root = band.data if block.root else NULL
    cdef Py_ssize_t offset = (span.start - block.start) * LANES, p
    cdef vec total = spread(0)
    fill_fours(block, basis, span, single, band, panels, fetcher)
    for p in range(1, panels.inner_end):
        fetch_ahead(fetcher, span.count // STEP_ROWS)
        out = panel_of(panels, p) + offset
        total += pack_panel(block.rows.columns, basis, p * LANES - 1, span, single, root, out)
    return total


cdef void prefetch_rows(const Rows* rows, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef Span span = Span(start, min(count, rows.count - start), rows.index)
    cdef Py_ssize_t width = rows.variables * float_size(rows.columns), i
    for i in range(span.count):
        prefetch_row(rows.columns.data + position(span, i) * rows.columns.stride, width)


cdef outlined fill_from_rows(
    const Block* block, const Basis* basis, Py_ssize_t start, const Matrix* band, Gram* gram
) noexcept nogil:
    cdef const Rows* rows = block.rows
    cdef Fetcher fetcher = gram.fetcher
    cdef Span listed = Span(start, band.rows, rows.index), plain = Span(start, band.rows, NULL)
    cdef bint single = rows.columns.dtype == Dtype.FLOAT32
    if are_scattered(rows.columns, rows.variables, rows.index):
        prefetch_rows(rows, start + band.rows, band.rows)
    if rows.index and single:
        gram.total += fill_floats(block, basis, listed, True, band[0], gram.panels, &fetcher)
    elif rows.index:
        gram.total += fill_floats(block, basis, listed, False, band[0], gram.panels, &fetcher)
    elif single:
        gram.total += fill_floats(block, basis, plain, True, band[0], gram.panels, &fetcher)
    else:
        gram.total += fill_floats(block, basis, plain, False, band[0], gram.panels, &fetcher)
    gram.fetcher = fetcher


cdef inline void fill_single(
    const Column* column, Level level, Span span, const double* root, double* out
) noexcept nogil:
    """From contiguous float32."""
    cdef const float* values = <const float*>column.data + span.start
    cdef vec scale = spread(level.scale), shift = spread(level.shift * level.scale), value
    cdef Py_ssize_t at
    for at from 0 <= at < span.count by LANES:
        value = muladd(load_floats(values + at), scale, -shift)
        store(out + at, value * load(root + at) if root else value)


cdef outlined fill_from_singles(
    const Block* block, const Basis* basis, Py_ssize_t start, const Matrix* band, Fetcher* fetcher
) noexcept nogil:
    cdef const Column* columns = block.rows.columns
    cdef const double* root = band.data if block.root else NULL
    cdef double* out = band.data
    cdef Span span = Span(start, band.rows, NULL)
    cdef Fetcher local = fetcher[0]
    cdef Py_ssize_t j
    for j in range(block.rows.variables):
        out += band.stride
        fetch_ahead(&local, span.count // BAND_ROWS)
        fill_single(columns + j, level_of(basis, j), span, root, out)
    fetcher[0] = local
