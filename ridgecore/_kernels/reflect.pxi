# Householder reflections that rotate a tile into a triangle. On tiles this narrow, dtpqrt spends
# most of its time between BLAS calls.

cdef enum:
    REFLECTED = 6  # Columns per sweep, each with its sum in a register.


cdef inline void reflect_columns(
    const double* axis, double tau, Matrix tile, int count, double* top, Py_ssize_t top_stride
) noexcept nogil:
    """Apply I - tau·[1; axis][1; axis]ᵀ to an entry of `top` over each column of the tile."""
    cdef vec sums[REFLECTED]
    cdef vec along
    cdef double share
    cdef double* entries
    cdef Py_ssize_t i
    cdef int j
    for j in range(count):
        sums[j] = spread(0)
    for i from 0 <= i < tile.rows by LANES:
        along = load(axis + i)
        for j in range(count):
            sums[j] = muladd(along, load(tile.data + j * tile.stride + i), sums[j])
    for j in range(count):
        share = tau * (top[j * top_stride] + sum_of(sums[j]))
        top[j * top_stride] -= share
        sums[j] = spread(-share)
    for i from 0 <= i < tile.rows by LANES:
        along = load(axis + i)
        for j in range(count):
            entries = tile.data + j * tile.stride + i
            store(entries, muladd(along, sums[j], load(entries)))


cdef inline double scaled_length(const double* values, Py_ssize_t count, double by) noexcept nogil:
    cdef vec squares = spread(0), others = squares, value
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        value = load(values + i) * spread(by)
        squares, others = others, muladd(value, value, squares)
    return sqrt(sum_of(squares + others)) / by


cdef void reflect(Matrix top, Matrix tile) noexcept nogil:
    """Rotate the tile into top = [R, Qᵀy]. What is left of its targets is residual."""
    cdef Py_ssize_t k, i, j
    cdef double* axis
    cdef double* corner
    cdef double length, pivot, tau
    cdef Matrix rest = tile
    for k in range(top.rows):
        axis, corner = tile.data + k * tile.stride, top.data + k + k * top.stride
        length = scaled_length(axis, tile.rows, 1)
        if not 1e-140 < length < 1e140:
            length = scaled_length(axis, tile.rows, 1e-200 if length > 1 else 1e200)
        if length < 1e-300:
            continue
        pivot = -copysign(hypot(corner[0], length), corner[0])
        tau, length, corner[0] = (pivot - corner[0]) / pivot, 1 / (corner[0] - pivot), pivot
        for i from 0 <= i < tile.rows by LANES:
            store(axis + i, load(axis + i) * spread(length))
        j = k + 1
        while j < tile.columns:
            rest.data, corner = tile.data + j * tile.stride, top.data + k + j * top.stride
            if tile.columns - j >= REFLECTED:
                reflect_columns(axis, tau, rest, REFLECTED, corner, top.stride)
                j += REFLECTED
            elif tile.columns - j >= 3:
                reflect_columns(axis, tau, rest, 3, corner, top.stride)
                j += 3
            else:
                reflect_columns(axis, tau, rest, 1, corner, top.stride)
                j += 1
