# A Cholesky factor UᵀU that is updated as columns come and go. None of this starts BLAS's threads.

cdef enum:
    SUBSTITUTED_ROWS = 8  # Are solved one by one, between products of all the rows before them.
    GROUP = 24  # Right sides that share one reading of U.


cdef inline Matrix leading(Matrix square, Py_ssize_t size) noexcept nogil:
    return part(square, 0, size, 0, size)


cdef void forward_substitute(Matrix upper, Py_ssize_t start, Matrix sides) noexcept nogil:
    """Multiply up to GROUP sides by U⁻ᵀ. Their rows before `start` are solved already."""
    cdef double products[SUBSTITUTED_ROWS * GROUP]
    cdef Matrix sums = Matrix(&products[0], SUBSTITUTED_ROWS, sides.columns, SUBSTITUTED_ROWS)
    cdef Py_ssize_t row, count, i, j
    cdef const double* entries
    cdef double* x
    cdef double reciprocal
    for row from start <= row < upper.columns by SUBSTITUTED_ROWS:
        count = min(<Py_ssize_t>SUBSTITUTED_ROWS, upper.columns - row)
        clear(sums)
        if row:
            kernels().multiply_listed(all_of(part(upper, 0, row, row, count)), all_of(sides), sums)
        for i in range(count):
            entries = column(upper, row + i) + row
            reciprocal = 1 / entries[i]
            for j in range(sides.columns):
                x = column(sides, j) + row
                x[i] = (x[i] - column(sums, j)[i] - dot(entries, x, i)) * reciprocal


cdef void back_substitute(Matrix upper, double* x) noexcept nogil:
    """Multiply by U⁻¹."""
    cdef double weights[SUBSTITUTED_ROWS]
    cdef Py_ssize_t stop = upper.columns, row, j
    while stop:
        row = (stop - 1) // SUBSTITUTED_ROWS * SUBSTITUTED_ROWS
        for j in range(stop - 1, row - 1, -1):
            x[j] /= column(upper, j)[j]
            weights[j - row] = -x[j]
            add_scaled(x + row, -x[j], column(upper, j) + row, j - row)
        if row:
            kernels().add_listed(all_of(part(upper, 0, row, row, stop - row)), weights, x)
        stop = row


cdef void delete_column(Matrix upper, Py_ssize_t place, Matrix rotations) noexcept nogil:
    """Closing the gap leaves U upper Hessenberg, and Givens rotations make it triangular again."""
    cdef double* cosine = column(rotations, 0)
    cdef double* sine = column(rotations, 1)
    cdef const double* old
    cdef double* new
    cdef double carried
    cdef Py_ssize_t i, j
    for j in range(place, upper.columns - 1):
        old = column(upper, j + 1)
        new = column(upper, j)
        memcpy(new, old, 8 * place)
        carried = old[place]
        for i in range(place, j):
            new[i] = cosine[i] * carried + sine[i] * old[i + 1]
            carried = cosine[i] * old[i + 1] - sine[i] * carried
        new[j] = sqrt(carried * carried + old[j + 1] * old[j + 1])
        cosine[j] = carried / new[j]
        sine[j] = old[j + 1] / new[j]


cdef double trace_of_inverse(
    Matrix upper, const double* weights, Matrix scratch, Workspace* space
) noexcept nogil:
    """Σ weights[j]·(UᵀU)⁻¹[j, j]. Column j of U⁻ᵀ has only zeros above row j."""
    cdef Py_ssize_t size = upper.columns, start, j
    cdef Matrix sides
    cdef double trace = 0
    for start from 0 <= start < size by GROUP:
        if should_stop_if_large(space, size):
            break
        sides = part(scratch, 0, size - start, 0, min(<Py_ssize_t>GROUP, size - start))
        set_identity(sides)
        forward_substitute(part(upper, start, sides.rows, start, sides.rows), 0, sides)
        for j in range(sides.columns):
            trace += weights[start + j] * kernels().sum_of_squares(column(sides, j), sides.rows)
    return trace
