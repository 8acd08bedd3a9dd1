# Columns that share their rows in memory become columns of float64, several at a time.

cdef enum:
    CACHE_LINE = 64
    NARROW_ROW = 64  # Bytes, up to which a block stays in L1 and the longer loop goes inside.
    STAGED_VALUES = 2048  # Converted at a time, before they are transposed.
    ROWS_AHEAD = 16  # Prefetch distance for scattered rows.


cdef inline Py_ssize_t float_size(const Column* column) noexcept nogil:
    """The item size of native, aligned float32 or float64 without an origin; else 0."""
    cdef Py_ssize_t size = 8 if column.dtype == Dtype.FLOAT64 else 4
    if column.dtype > Dtype.FLOAT32 or column.swapped_bytes or column.origin:
        return 0
    return 0 if (<size_t>column.data | <size_t>column.stride) & (size - 1) else size


cdef inline Py_ssize_t side_by_side(const Column* columns, Py_ssize_t count) noexcept nogil:
    """How many of these columns are floats that neighbour each other within a row."""
    cdef Py_ssize_t size = float_size(columns), run = 1
    while (
        size and run < count
        and columns[run].data == columns.data + run * size
        and columns[run].stride == columns.stride
        and float_size(columns + run) == size
    ):
        run += 1
    return run


cdef inline bint are_scattered(
    const Column* first, Py_ssize_t run, const int64_t* index
) noexcept nogil:
    """Whether the rows of neighbouring columns are not one range of memory, or nearly so."""
    return index != NULL or not 0 <= first.stride <= run * (float_size(first) or 8) + CACHE_LINE


cdef inline void prefetch_row(const char* row, Py_ssize_t width) noexcept nogil:
    """The hardware follows a long row once it has seen the start."""
    cdef Py_ssize_t line
    for line from 0 <= line < min(width + CACHE_LINE - 1, 1024) by CACHE_LINE:
        prefetch(row + line)


cdef inline void transpose_four(
    const char** rows, bint single, Py_ssize_t first, Py_ssize_t at, Matrix out
) noexcept nogil:
    """Up to four columns of eight rows, which fill a cache line of each."""
    cdef vec columns[4]
    cdef int i, j
    for i in range(8 // LANES):
        load_columns4(rows + i * LANES, first, single, columns)
        for j in range(4):
            if j < out.columns:
                store(out.data + at + i * LANES + (first + j) * out.stride, columns[j])


cdef inline void transpose_rows(
    const char** rows, bint single, Py_ssize_t at, Matrix out
) noexcept nogil:
    """The last four columns may overlap those before."""
    cdef Py_ssize_t j
    for j in range(0, out.columns, 4):
        transpose_four(rows, single, max(0, min(j, out.columns - 4)), at, out)


cdef inline void transpose(const Column* first, bint single, Span span, Matrix out) noexcept nogil:
    cdef const char* rows[8]
    cdef const char* data = first.data
    cdef Py_ssize_t i, j, k, line
    cdef Py_ssize_t stride = first.stride, width = out.columns * (4 if single else 8)
    cdef bint scattered = are_scattered(first, out.columns, span.index)
    cdef Py_ssize_t regular = 0 if scattered else span.count - span.count % 8
    if width <= NARROW_ROW:
        for j in range(0, out.columns, 4):
            line = max(0, min(j, out.columns - 4))
            for i in range(0, regular, 8):
                for k in range(8):
                    rows[k] = data + (span.start + i + k) * stride
                transpose_four(rows, single, line, i, out)
    else:
        for i in range(0, regular, 8):
            for k in range(8):
                rows[k] = data + (span.start + i + k) * stride
            transpose_rows(rows, single, i, out)
    for i in range(regular, span.count, 8):
        for k in range(8):
            rows[k] = data + position(span, min(i + k, span.count - 1)) * stride
            if i + k + ROWS_AHEAD < span.count:
                prefetch_row(data + position(span, i + k + ROWS_AHEAD) * stride, width)
        transpose_rows(rows, single, i, out)


cdef void transpose_doubles(const Column* first, Span span, Matrix out) noexcept nogil:
    transpose(first, False, span, out)


cdef inline bint is_read_alike(const Column* a, const Column* b) noexcept nogil:
    if a.dtype != b.dtype or a.swapped_bytes != b.swapped_bytes:
        return False
    return a.stride == b.stride and a.ticks == b.ticks and a.origin == b.origin


cdef inline Py_ssize_t interleaved(const Column* columns, Py_ssize_t count) noexcept nogil:
    """How many columns fill their rows with evenly spaced values, and so read like one column."""
    cdef Py_ssize_t spacing = <size_t>columns[count > 1].data - <size_t>columns.data, run, j
    if not 0 < spacing < columns.stride or columns.stride % spacing:
        return 1
    run = columns.stride // spacing
    if run > min(count, STAGED_VALUES // PADDING):
        return 1
    for j in range(1, run):
        if columns[j].data != columns.data + j * spacing or not is_read_alike(columns, columns + j):
            return 1
    return run


cdef void convert_rows(const Column* first, Span span, Matrix out) noexcept nogil:
    """For interleaved columns."""
    cdef double values[STAGED_VALUES + 4]  # With room for the last load of four.
    cdef Py_ssize_t run = out.columns, step = STAGED_VALUES // run // PADDING * PADDING
    cdef Py_ssize_t start, count
    cdef Column flat = first[0]
    cdef Column staged = plain_column(values, 8 * run, Dtype.FLOAT64)
    flat.stride //= run
    for start from 0 <= start < span.count by step:
        count = min(step, span.count - start)
        convert(&flat, Span((span.start + start) * run, count * run, NULL), values)
        transpose_doubles(&staged, Span(0, count, NULL), rows_of(out, start, count))
