# Linear terms straight from C-order rows, which `read_lazily` has left in the caller's memory.

cdef inline void fill_four(
    const Block* block, const Basis* basis, Span span, Py_ssize_t first, bint single, bint rooted,
    Matrix band,
) noexcept nogil:
    """A root of 0 turns an infinity into NaN, so that no bad value goes unnoticed."""
    cdef const char* data = block.unread.columns.data
    cdef const char* rows[LANES]
    cdef double* out = band.data + (1 + first) * band.stride
    cdef Py_ssize_t stride = block.unread.columns.stride, at
    cdef vec scale[4]
    cdef vec shift[4]
    cdef vec values[4]
    cdef int i, j
    for j in range(4):
        scale[j] = spread(basis.scale[2 * (first + j)])
        shift[j] = spread(-basis.node[2 * (first + j)]) * scale[j]
    for at from 0 <= at < span.count by LANES:
        for i in range(LANES):
            rows[i] = data + position(span, at + i) * stride
        load_columns4(rows, first, single, values)
        for j in range(4):
            values[j] = muladd(values[j], scale[j], shift[j])
            if rooted:
                values[j] *= load(band.data + at)
            store(out + j * band.stride + at, values[j])


cdef inline void fill_fours(
    const Block* block, const Basis* basis, Span span, bint single, bint rooted, Matrix band,
    Fetcher* fetcher,
) noexcept nogil:
    """The last four columns may overlap those before."""
    cdef Py_ssize_t count = block.unread.variables, first
    for first in range(0, count, 4):
        fetch_ahead(fetcher, 4)
        fill_four(block, basis, span, min(first, count - 4), single, rooted, band)


cdef inline void fill_floats(
    const Block* block, const Basis* basis, Span span, Matrix band, Fetcher* fetcher
) noexcept nogil:
    cdef bint single = block.unread.columns.dtype == Dtype.FLOAT32
    if single and block.root != NULL:
        fill_fours(block, basis, span, True, True, band, fetcher)
    elif single:
        fill_fours(block, basis, span, True, False, band, fetcher)
    elif block.root:
        fill_fours(block, basis, span, False, True, band, fetcher)
    else:
        fill_fours(block, basis, span, False, False, band, fetcher)


cdef void prefetch_rows(const Rows* rows, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef Span span = Span(start, min(count, rows.count - start), rows.index)
    cdef Py_ssize_t width = rows.variables * float_size(rows.columns), i
    for i in range(span.count):
        prefetch_row(rows.columns.data + position(span, i) * rows.columns.stride, width)


cdef inline void fill_unread(
    const Block* block, const Basis* basis, Py_ssize_t start, Matrix band, Fetcher* fetcher
) noexcept nogil:
    """The variables' terms, after the constant, for the block's rows from `start` on."""
    cdef const Rows* rows = block.unread
    start += block.start
    if are_scattered(rows.columns, rows.variables, rows.index):
        prefetch_rows(rows, start + band.rows, band.rows)
    if rows.index:
        fill_floats(block, basis, Span(start, band.rows, rows.index), band, fetcher)
    else:
        fill_floats(block, basis, Span(start, band.rows, NULL), band, fetcher)
