# Columns of any dtype and layout become a Block.

cdef inline const double* fetch(const Column* column, Span span, double* buffer) noexcept nogil:
    """Use the caller's memory where it is already what the kernels want."""
    cdef Py_ssize_t i
    if span.count % PADDING == 0:
        if column.stride == 8 == float_size(column) and not span.index and not column.mask:
            return <const double*>column.data + span.start
    else:
        for i in range(PADDING):
            buffer[span.count - span.count % PADDING + i] = 0
    convert(column, span, buffer)
    return buffer


cdef inline void blank_masked(
    const Column* column, Span span, double blank, double* out, double* root
) noexcept nogil:
    """Blank the masked entries, and their roots unless those are NULL."""
    cdef char hidden[64]  # Side by side, so that the choice is made without a branch.
    cdef const char* mask = column.mask + span.start
    cdef Py_ssize_t stride = column.mask_stride, start, count, i
    for start in range(0, span.count, 64):
        count = min(64, span.count - start)
        if stride == 1 and not span.index:
            memcpy(hidden, mask + start, count)
        else:
            for i in range(count):
                hidden[i] = column.mask[position(span, start + i) * stride]
        for i in range(count):
            out[start + i] = blank if hidden[i] else out[start + i]
        if root == NULL:
            continue
        for i in range(count):
            root[start + i] = 0 if hidden[i] else root[start + i]


cdef inline double* buffer_of(const Block* block, Py_ssize_t column) noexcept nogil:
    return block.buffer + column * block.pitch


cdef inline double* start_roots(const Rows* rows, Block* block) noexcept nogil:
    cdef double* root = buffer_of(block, rows.variables + rows.targets + 1)
    cdef Py_ssize_t i
    if not block.root:
        for i from 0 <= i < block.padded by LANES:
            store(root + i, spread(1))
        for i in range(block.count, block.padded):
            root[i] = 0
        block.root = root
    return root


cdef inline void look_ahead(
    const Column* first, Py_ssize_t run, Span span, Block* block
) noexcept nogil:
    """Note where the next block of neighbouring columns lies."""
    cdef const char* start = first.data + (span.start + span.count) * first.stride
    if are_scattered(first, run, span.index):
        return
    if block.streams and <size_t>start - <size_t>block.ahead[block.streams - 1].start < CACHE_LINE:
        return  # In the same rows as the columns before.
    block.ahead[block.streams] = Stream(start, first.stride)
    block.streams += 1


cdef inline bint can_load_fours(
    const Rows* rows, const Column* first, Py_ssize_t run, Span span
) noexcept nogil:
    """Loads from rows of two or three values reach into the next row, so there must be one."""
    if run == 1 or run >= 4:
        return run >= 4
    if span.index or first.stride != run * float_size(first):
        return False
    return span.start + span.count < rows.count


cdef inline Py_ssize_t read_run(
    const Rows* rows, Py_ssize_t j, Span span, Block* block
) noexcept nogil:
    """Read column j, and those after it that share its rows. Returns how many they are."""
    cdef const Column* first = rows.columns + j
    cdef Py_ssize_t left = rows.variables + rows.targets - j, k
    cdef Matrix out = Matrix(
        data=buffer_of(block, j), rows=span.count, columns=side_by_side(first, left),
        stride=block.pitch,
    )
    if not can_load_fours(rows, first, out.columns, span):
        out.columns = 1 if span.index else interleaved(first, left)
        if out.columns == 1:
            block.columns[j] = fetch(first, span, out.data)
            return 1
        convert_rows(first, span, out)
    elif first.dtype == Dtype.FLOAT32:
        transpose(first, True, span, out)
    else:
        transpose_doubles(first, span, out)
    for k in range(j, j + out.columns):
        block.columns[k] = buffer_of(block, k)
    return out.columns


cdef void read_columns(const Rows* rows, Span span, Block* block) noexcept nogil:
    cdef Py_ssize_t total = rows.variables + rows.targets, count = span.count, k, run
    cdef Py_ssize_t j = 0
    cdef const Column* column
    block.rows = rows if block.unread else NULL  # A sample outlives its rows.
    block.start = span.start
    block.count = block.used = count
    block.padded = parts(count, PADDING) * PADDING
    block.root = block.weight = NULL
    block.faults = block.streams = 0
    while j < block.unread:
        run = side_by_side(rows.columns + j, block.unread - j)
        look_ahead(rows.columns + j, run, span, block)
        j += run
    while j < total:
        run = read_run(rows, j, span, block)
        look_ahead(rows.columns + j, run, span, block)
        j += run
    if rows.weight:
        block.weight = fetch(rows.weight, span, buffer_of(block, total))
        look_ahead(rows.weight, 1, span, block)
        if rows.root_weight:
            for k in range(block.padded):
                buffer_of(block, total)[k] = block.weight[k] * block.weight[k]
            block.weight = buffer_of(block, total)
    if block.streams == 0:
        block.ahead[0], block.streams = Stream(<const char*>block.buffer, 0), 1
    for j in range(total + (rows.weight != NULL)):
        column = rows.columns + j if j < total else rows.weight
        if column.mask and rows.separate_targets and rows.variables <= j < total:
            blank_masked(column, span, NAN, buffer_of(block, j), NULL)
        elif column.mask:
            blank_masked(column, span, 0, buffer_of(block, j), start_roots(rows, block))
    if block.root or block.weight or count != block.padded:
        screen(rows, block)


cdef void read(const Rows* rows, Py_ssize_t start, Py_ssize_t count, Block* block) noexcept nogil:
    """Load rows. They are screened only if weights, masks or padding need roots anyway."""
    block.unread = 0
    read_columns(rows, Span(start, count, rows.index), block)


cdef inline bint are_singles(const Column* columns, Py_ssize_t count) noexcept nogil:
    """Whether each is contiguous float32."""
    cdef Py_ssize_t j
    for j in range(count):
        if not columns[j].stride == float_size(columns + j) == 4:
            return False
    return True


cdef inline Py_ssize_t count_lazy_columns(const Rows* rows) noexcept nogil:
    """The variables, if unread.pxi can take them, and then perhaps the target."""
    cdef const Column* columns = rows.columns
    cdef Py_ssize_t count = rows.variables, j
    for j in range(count):
        if columns[j].mask:
            return 0
    if are_singles(columns, 1):
        if rows.index or not are_singles(columns, count):
            return 0
    elif count < 4 or side_by_side(columns, count) < count:
        return 0
    if rows.index or rows.weight or columns[count].mask:
        return count
    return count + are_singles(columns + count, 1)


cdef void read_lazily(
    const Rows* rows, Py_ssize_t start, Py_ssize_t count, Py_ssize_t most_unread, Block* block
) noexcept nogil:
    """Like `read`, but floats that would have to be copied may stay where they are."""
    block.unread = 0
    if most_unread and count % PADDING == 0:
        block.unread = min(most_unread, count_lazy_columns(rows))
    read_columns(rows, Span(start, count, rows.index), block)
