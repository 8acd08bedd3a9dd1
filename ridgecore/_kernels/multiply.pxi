# Matrix products that start no threads. An entry's bits depend only on its own row and column.
#
# A slab of the left factor is packed, and meets all columns of the right one where they lie.

cdef enum:
    SLAB_COLUMNS = REGISTERS // 4
    SLAB_VECTORS = 3  # With the columns, their sums fill three quarters of the registers.
    SLAB_DEPTH = 256  # Hides the update of the result, and keeps a slab about the size of L1.


# Rows of the left factor: `SLAB_VECTORS` vectors for each step of the depth, padded with zeros.
cdef struct Slab:
    double* data
    Py_ssize_t rows
    Py_ssize_t depth


cdef inline double* step_of(Slab slab, Py_ssize_t k) noexcept nogil:
    return slab.data + k * SLAB_VECTORS * LANES


cdef void pack_slab(const double* a, Py_ssize_t stride, Slab slab) noexcept nogil:
    cdef Py_ssize_t whole = slab.rows - slab.rows % LANES, i, k
    for k in range(slab.depth):
        for i from 0 <= i < whole by LANES:
            store(step_of(slab, k) + i, load(a + k * stride + i))
        if whole < slab.rows:
            store(step_of(slab, k) + whole, spread(0))
            for i in range(whole, slab.rows):
                step_of(slab, k)[i] = a[k * stride + i]


cdef void pack_transposed_slab(const double* a, Py_ssize_t stride, Slab slab) noexcept nogil:
    """The last row stands in for the padding."""
    cdef const char* rows[LANES]
    cdef vec values[4]
    cdef Py_ssize_t whole = slab.depth - slab.depth % 4, first, i, k
    for first from 0 <= first < slab.rows by LANES:
        for i in range(LANES):
            rows[i] = <const char*>(a + min(first + i, slab.rows - 1) * stride)
        for k in range(0, whole, 4):
            load_columns4(rows, k, False, values)
            for i in range(4):
                store(step_of(slab, k + i) + first, values[i])
        for k in range(whole, slab.depth):
            for i in range(LANES):
                step_of(slab, k)[first + i] = (<const double*>rows[i])[k]


cdef inline void update_entries(
    double* out, Py_ssize_t count, vec value, Update update
) noexcept nogil:
    """Up to a vector of them."""
    cdef double lanes[LANES]
    cdef Py_ssize_t i
    if update == Update.SUBTRACT:
        value = -value
    if count >= LANES:
        store(out, value if update == Update.ASSIGN else load(out) + value)
        return
    store(lanes, value)
    for i in range(count):
        out[i] = lanes[i] if update == Update.ASSIGN else out[i] + lanes[i]


cdef inline void multiply_patch(
    Slab slab, int height, Matrix b, Py_ssize_t first, int width, Update update, Matrix out
) noexcept nogil:
    """As in `combine`, the first term comes last."""
    cdef const double* right = b.data + first * b.stride
    cdef double* entries = out.data + first * out.stride
    cdef vec patch[SLAB_VECTORS][SLAB_COLUMNS]
    cdef vec held[SLAB_VECTORS]
    cdef vec factor
    cdef Py_ssize_t k
    cdef int i, j
    for j in range(width):
        for i in range(height):
            prefetch(entries + j * out.stride + i * LANES)
            patch[i][j] = spread(0)
    for k in range(slab.depth - 1, -1, -1):
        for i in range(height):
            held[i] = load(step_of(slab, k) + i * LANES)
        for j in range(width):
            factor = spread(right[j * b.stride + k])
            for i in range(height):
                patch[i][j] = muladd(held[i], factor, patch[i][j])
    for j in range(width):
        for i in range(height):
            update_entries(
                entries + j * out.stride + i * LANES, slab.rows - i * LANES, patch[i][j], update
            )


cdef inline void multiply_patches(
    Slab slab, int height, Matrix b, Update update, Matrix out
) noexcept nogil:
    cdef Py_ssize_t first = 0
    while first + SLAB_COLUMNS <= out.columns:
        multiply_patch(slab, height, b, first, SLAB_COLUMNS, update, out)
        first += SLAB_COLUMNS
    while first + 2 <= out.columns:
        multiply_patch(slab, height, b, first, 2, update, out)
        first += 2
    if first < out.columns:
        multiply_patch(slab, height, b, first, 1, update, out)


cdef outlined multiply_slab(Slab slab, Matrix b, Update update, Matrix out) noexcept nogil:
    if slab.rows > 2 * LANES:
        multiply_patches(slab, 3, b, update, out)
    elif slab.rows > LANES:
        multiply_patches(slab, 2, b, update, out)
    else:
        multiply_patches(slab, 1, b, update, out)


cdef void multiply(Matrix a, bint transposed, Matrix b, Update update, Matrix out) noexcept nogil:
    """Update `out` by aᵀb if transposed, else by ab. The depth is the rows of b."""
    cdef vec room[SLAB_VECTORS * SLAB_DEPTH]
    cdef Slab slab = Slab(data=<double*>room, rows=0, depth=0)
    cdef Py_ssize_t blocks = max(parts(b.rows, SLAB_DEPTH), 1), block, start, row
    for block in range(blocks - 1, -1, -1):
        start = block * b.rows // blocks
        slab.depth = (block + 1) * b.rows // blocks - start
        for row from 0 <= row < out.rows by SLAB_VECTORS * LANES:
            slab.rows = min(<Py_ssize_t>(SLAB_VECTORS * LANES), out.rows - row)
            if transposed:
                pack_transposed_slab(a.data + start + row * a.stride, a.stride, slab)
            else:
                pack_slab(a.data + row + start * a.stride, a.stride, slab)
            multiply_slab(
                slab, rows_of(b, start, slab.depth), update, rows_of(out, row, slab.rows)
            )
        if update == Update.ASSIGN:
            update = Update.ADD
