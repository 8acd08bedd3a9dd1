"""Positive definite and triangular systems."""

from libc.math cimport INFINITY

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport PADDING, Block
from ridgecore._numerics.blocks cimport gram_scratch, idle_block
from ridgecore._numerics.lapack cimport pocon, posv, syrk, trcon, trsm
from ridgecore._numerics.workspace cimport Mark, should_stop_if_large, take_doubles, take_matrix


cdef enum:
    TINY = 12  # Under this size the calls of dposv and dpocon cost more than their work.
    # Up to these sizes our own code is about as fast as BLAS, and starts no threads.
    LOOP_LIMIT = 128
    KERNEL_LIMIT = 320
    HALVING_LIMIT = 1024
    HALVED_TARGETS = 128  # Stay in the L2 cache while the halves pass over them.
    UPPER_STRIP = 24  # Rows of a product with a triangle that skip the same zeros.


cdef bint posv_tiny(Matrix a, double* b) noexcept nogil:
    cdef Py_ssize_t size = a.rows, i, j
    cdef double reciprocal[TINY]
    cdef double pivot
    cdef double* entries
    for j in range(size):
        entries = column(a, j)
        for i in range(j):
            entries[i] = (entries[i] - dot(column(a, i), entries, i)) * reciprocal[i]
        pivot = entries[j] - dot(entries, entries, j)
        if not pivot > 0:
            return False
        entries[j] = sqrt(pivot)
        reciprocal[j] = 1 / entries[j]
        b[j] = (b[j] - dot(entries, b, j)) * reciprocal[j]
    for j in range(size - 1, -1, -1):
        b[j] *= reciprocal[j]
        add_scaled(b, -b[j], column(a, j), j)
    return True


cdef double pocon_tiny(Matrix upper, double size_of_a) noexcept nogil:
    """The value that dpocon estimates, from the inverse itself."""
    cdef Py_ssize_t size = upper.rows, i, j
    cdef double inverse[TINY][TINY]
    cdef double sums[TINY]
    cdef double entry, largest = 0
    for j in range(size):
        inverse[j][j], sums[j] = 1 / column(upper, j)[j], 0
        for i in range(j):
            inverse[i][j] = -dot(&inverse[i][i], column(upper, j) + i, j - i) * inverse[j][j]
    for j in range(size):
        for i in range(j + 1):
            entry = fabs(dot(&inverse[i][j], &inverse[j][j], size - j))
            sums[i] += entry
            sums[j] += entry if i < j else 0
    for j in range(size):
        largest = max(largest, sums[j])
    return 1 / (size_of_a * largest)


cdef double solve_positive(Matrix a, double* b, double floor, Workspace* space) noexcept nogil:
    """Replace the upper triangle of a by its Cholesky factor, and b by the solution.

    Returns the rcond of a scaled to a unit diagonal, with diagonal entries under `floor` counted
    as that. It is 0 for NaN, infinity or underflow, all of which dposv lets through.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t size = a.rows, i, j
    cdef double* scale = take_doubles(space, 3 * size)
    if should_stop_if_large(space, size):
        return 0
    cdef double* length = scale + size
    cdef double* sums = length + size
    cdef double* entries
    cdef double largest = 0, total = 0, rcond = 0
    for j in range(size):
        entries = column(a, j)
        length[j] = sqrt(max(entries[j], floor)) if entries[j] > 1e-280 else 0
        scale[j] = 1 / length[j]
        b[j] *= scale[j]
        sums[j] = 0
        for i in range(j + 1):
            entries[i] = entries[i] * scale[i] * scale[j]
            sums[j] += fabs(entries[i])
        for i in range(j):
            sums[i] += fabs(entries[i])
    for j in range(size):
        largest, total = max(largest, sums[j]), total + sums[j]
    if total < INFINITY and (posv_tiny(a, b) if space.many_fits and size < TINY else posv(a, b)):
        rcond = pocon_tiny(a, largest) if size < TINY else pocon(a, largest, space)
    for j in range(size):
        entries = column(a, j)
        b[j] *= scale[j]
        for i in range(size):
            entries[i] = entries[i] * length[j] if i <= j else 0
    space.top = mark
    return rcond


cdef double triangular_rcond(Matrix upper, Workspace* space) noexcept nogil:
    """The rcond of upperᵀ·upper scaled to a unit diagonal, without forming it."""
    cdef Mark mark = space.top
    cdef Matrix scaled = take_matrix(space, upper.rows, upper.rows)
    cdef Py_ssize_t i, j
    cdef double length
    if should_stop_if_large(space, upper.rows):
        return 0
    for j in range(upper.rows):
        length = norm(column(upper, j), j + 1)
        for i in range(j + 1):
            column(scaled, j)[i] = column(upper, j)[i] / length if 0 < length < INFINITY else 0
    length = trcon(scaled, space)
    space.top = mark
    return length * length


cdef void solve_by_halves(Matrix upper, bint transposed, Matrix b) noexcept nogil:
    """Leaves nearly all the work to the products with the corner between the halves."""
    if upper.rows <= PADDING:
        solve_upper(upper, transposed, b)
        return
    cdef Py_ssize_t half = (upper.rows // 2 + PADDING - 1) // PADDING * PADDING
    cdef Py_ssize_t rest = upper.rows - half
    cdef Matrix corner = part(upper, 0, half, half, rest)
    cdef Matrix top = part(b, 0, half, 0, b.columns), bottom = part(b, half, rest, 0, b.columns)
    if transposed:
        solve_by_halves(part(upper, 0, half, 0, half), True, top)
        kernels().multiply(corner, True, top, Update.SUBTRACT, bottom)
        solve_by_halves(part(upper, half, rest, half, rest), True, bottom)
    else:
        solve_by_halves(part(upper, half, rest, half, rest), False, bottom)
        kernels().multiply(corner, False, bottom, Update.SUBTRACT, top)
        solve_by_halves(part(upper, 0, half, 0, half), False, top)


cdef void solve_upper(Matrix upper, bint transposed, Matrix b) noexcept nogil:
    cdef Py_ssize_t size = upper.rows, j, k
    cdef double* x
    cdef const double* entries
    if suits_product(size, b.columns) and size <= HALVING_LIMIT:
        for k from 0 <= k < b.columns by HALVED_TARGETS:
            j = min(<Py_ssize_t>HALVED_TARGETS, b.columns - k)
            solve_by_halves(upper, transposed, part(b, 0, size, k, j))
        return
    if size > LOOP_LIMIT or (size > TINY and b.columns == 1):
        trsm(upper, transposed, b)
        return
    # With the targets innermost, their divisions overlap.
    for j in range(size):
        for k in range(b.columns):
            x = column(b, k)
            if transposed:
                entries = column(upper, j)
                x[j] -= long_dot(entries, x, j) if j > TINY else dot(entries, x, j)
                x[j] /= entries[j]
            else:
                x[size - 1 - j] /= column(upper, size - 1 - j)[size - 1 - j]
                add_scaled(x, -x[size - 1 - j], column(upper, size - 1 - j), size - 1 - j)


cdef void multiply_upper(
    Matrix upper, bint transposed, Matrix b, Update update, Matrix out
) noexcept nogil:
    """As the kernels' `multiply`, for a matrix that holds zeros under its diagonal."""
    cdef Py_ssize_t row, rows
    cdef Matrix left, right
    for row from 0 <= row < out.rows by UPPER_STRIP:
        rows = min(<Py_ssize_t>UPPER_STRIP, out.rows - row)
        if transposed:
            left = part(upper, 0, min(row + rows, upper.rows), row, rows)
            right = part(b, 0, left.rows, 0, b.columns)
        else:
            left = part(upper, row, rows, row, upper.columns - row)
            right = part(b, row, left.columns, 0, b.columns)
        kernels().multiply(left, transposed, right, update, part(out, row, rows, 0, out.columns))


cdef void add_gram(Matrix a, Matrix out, Workspace* space) noexcept nogil:
    """Add aᵀa to the upper triangle of out, and perhaps to a few entries under it."""
    cdef Py_ssize_t i, j
    if a.columns < TINY:
        for j in range(a.columns):
            for i in range(j + 1):
                column(out, j)[i] += dot(column(a, i), column(a, j), a.rows)
        return
    if should_stop_if_large(space, a.columns):
        return
    if max(a.rows, a.columns) > KERNEL_LIMIT:
        syrk(a, True, out)
        return
    cdef Mark mark = space.top
    cdef Matrix tile = take_matrix(space, (a.rows // PADDING + 1) * PADDING, a.columns)
    cdef double* scratch = take_doubles(space, gram_scratch(tile.rows, tile.columns))
    cdef Block idle = idle_block()
    if not space.failed:
        clear(tile)
        copy(a, tile)
        kernels().gram_of_tile(&idle, tile, out, scratch)
    space.top = mark
