# Columns of any dtype and layout become a Block.

cdef enum:
    CACHE_LINE = 64
    NARROW_ROW = 64  # Bytes, up to which a block stays in L1 and the longer loop goes inside.
    STAGED_VALUES = 2048  # Converted at a time, before they are transposed.
    ROWS_AHEAD = 16  # Prefetch distance for scattered rows.

ctypedef fused Number:
    double
    float
    long double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef struct Span:
    Py_ssize_t start
    Py_ssize_t count
    const int64_t* index


cdef inline Py_ssize_t position(Span span, Py_ssize_t i) noexcept nogil:
    return span.index[span.start + i] if span.index else span.start + i


cdef inline void widen(
    const Number* data, Py_ssize_t stride, Span span, double* out
) noexcept nogil:
    """Items are copied bytewise because they may be unaligned."""
    cdef const char* first = <const char*>data + span.start * stride
    cdef Number value = 0
    cdef Py_ssize_t i, done = 0
    if span.index:
        for i in range(span.count):
            memcpy(&value, <const char*>data + span.index[span.start + i] * stride, sizeof(Number))
            out[i] = <double>value
    elif stride == sizeof(Number):
        if Number is float:
            done = span.count - span.count % LANES
            for i from 0 <= i < done by LANES:
                store(out + i, load_floats(<const float*>first + i))
        for i in range(done, span.count):
            memcpy(&value, first + i * sizeof(Number), sizeof(Number))
            out[i] = <double>value
    else:
        if Number is double:
            done = span.count - span.count % LANES
            for i from 0 <= i < done by LANES:
                store(out + i, load_strided(first + i * stride, stride))
        for i in range(done, span.count):
            memcpy(&value, first + i * stride, sizeof(Number))
            out[i] = <double>value


cdef inline double from_half(int bits) noexcept nogil:
    """Moved to a float's position, the bits are the value times 2**-112."""
    cdef uint32_t moved = (<uint32_t>(bits & 0x8000) << 16) | (<uint32_t>(bits & 0x7FFF) << 13)
    cdef float value = 0
    if bits & 0x7C00 == 0x7C00:
        moved |= 0x7F800000U
    memcpy(&value, &moved, 4)
    return value * 5192296858534827628530496329220096.0


cdef inline void convert_exactly(
    const Column* column, Span span, bint is_signed, bint adjacent, double* out
) noexcept nogil:
    """64-bit integers and times. Each is split in two parts that float64 holds exactly."""
    cdef double ticks = max(column.ticks, 1.0), seconds = max(-column.ticks, 1.0)
    cdef double origin = column.origin * ticks
    cdef double origin_low = fma(column.origin, ticks, -origin)
    cdef double high, low, value
    cdef bint has_nat = column.dtype == Dtype.TIME
    cdef const char* data = column.data
    cdef Py_ssize_t stride = column.stride, i
    cdef int64_t bits = 0
    for i in range(span.count):
        memcpy(&bits, data + (8 * (span.start + i) if adjacent else stride * position(span, i)), 8)
        high = <double>(bits & -2048) if is_signed else <double><uint64_t>(bits & -2048)
        low = <double>(bits & 2047)
        value = ((high * seconds - origin) + (low * seconds - origin_low)) / ticks
        out[i] = NAN if has_nat and bits == INT64_MIN else value


cdef void convert_pairs(const Column* column, Span span, double* out) noexcept nogil:
    cdef double pair[2]
    cdef Py_ssize_t i
    for i in range(span.count):
        memcpy(pair, column.data + position(span, i) * column.stride, 16)
        out[i] = (pair[0] - column.origin) + pair[1]


cdef void convert_swapped(const Column* column, Span span, double* out) noexcept nogil:
    cdef char native[64 * 16]
    cdef int size = column.swapped_bytes, byte
    cdef Column part = plain_column(native, size, column.dtype)
    cdef Py_ssize_t done = 0, count, i
    cdef const char* item
    part.ticks, part.origin = column.ticks, column.origin
    while done < span.count:
        count = min(64, span.count - done)
        for i in range(count):
            item = column.data + position(span, done + i) * column.stride
            for byte in range(size):
                native[i * size + byte] = item[size - 1 - byte]
        convert(&part, Span(0, count, NULL), out + done)
        done += count


cdef void convert(const Column* column, Span span, double* out) noexcept nogil:
    cdef Dtype dtype = column.dtype
    cdef double origin = column.origin
    cdef Py_ssize_t i
    if column.swapped_bytes:
        convert_swapped(column, span, out)
    elif dtype == Dtype.PAIR:
        convert_pairs(column, span, out)
    elif dtype == Dtype.TIME or (dtype == Dtype.INT64 and origin):
        if column.stride == 8 and not span.index:
            convert_exactly(column, span, True, True, out)
        else:
            convert_exactly(column, span, True, False, out)
    elif dtype == Dtype.UINT64 and origin:
        convert_exactly(column, span, False, False, out)
    else:
        convert_plainly(column, span, out)
        if origin:
            for i in range(span.count):
                out[i] -= origin


cdef inline void convert_plainly(const Column* column, Span span, double* out) noexcept nogil:
    cdef const char* data = column.data
    cdef Py_ssize_t stride = column.stride, i
    cdef Dtype dtype = column.dtype
    if dtype == Dtype.FLOAT64:
        widen(<const double*>data, stride, span, out)
    elif dtype == Dtype.FLOAT32:
        widen(<const float*>data, stride, span, out)
    elif dtype == Dtype.LONG_DOUBLE:
        widen(<const long double*>data, stride, span, out)
    elif dtype == Dtype.INT8:
        widen(<const int8_t*>data, stride, span, out)
    elif dtype == Dtype.INT16:
        widen(<const int16_t*>data, stride, span, out)
    elif dtype == Dtype.INT32:
        widen(<const int32_t*>data, stride, span, out)
    elif dtype == Dtype.INT64:
        widen(<const int64_t*>data, stride, span, out)
    elif dtype == Dtype.UINT32:
        widen(<const uint32_t*>data, stride, span, out)
    elif dtype == Dtype.UINT64:
        widen(<const uint64_t*>data, stride, span, out)
    elif dtype == Dtype.UINT16 or dtype == Dtype.FLOAT16:
        widen(<const uint16_t*>data, stride, span, out)
        if dtype == Dtype.FLOAT16:
            for i in range(span.count):
                out[i] = from_half(<int>out[i])
    else:
        widen(<const uint8_t*>data, stride, span, out)
        if dtype == Dtype.BOOL:
            for i in range(span.count):
                out[i] = min(out[i], 1.0)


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
    block.rows = rows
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
    """The variables, if `fill_unread` can take them, and then perhaps the target."""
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
