# Small triangular and positive definite systems, one in each lane. Matrices are stored by columns.

ctypedef vec[PACK_TERMS] PackColumn


cdef inline void invert_upper(PackColumn* upper, int size, PackColumn* inverse) noexcept nogil:
    cdef vec total
    cdef int i, j, k
    for j in range(size):
        inverse[j][j] = spread(1) / upper[j][j]
        for i in range(j):
            total = spread(0)
            for k in range(i, j):
                total = muladd(inverse[k][i], upper[j][k], total)
            inverse[j][i] = -total * inverse[j][j]


cdef inline vec scaled_norm(PackColumn* a, const vec* scale, int size) noexcept nogil:
    """The 1-norm of a symmetric matrix with its rows and columns scaled. NaN is kept."""
    cdef vec largest = spread(0), check = largest, total
    cdef int i, j
    for j in range(size):
        total = spread(0)
        for i in range(size):
            total = muladd(magnitude(a[max(i, j)][min(i, j)]), scale[i], total)
        largest = greater(total * scale[j], largest)
        check += total - total
    return largest + check


cdef inline vec factor_packed(
    PackColumn* a, int size, vec floor, PackColumn* upper, PackColumn* inverse
) noexcept nogil:
    """Cholesky and its inverse. Returns the rcond that `solve_positive` would, or NaN."""
    cdef PackColumn whole_inverse[PACK_TERMS]
    cdef PackColumn length, scale, reciprocal
    cdef vec rest
    cdef int i, j, k
    for j in range(size):
        length[j] = square_root(greater(floor, a[j][j]))
        scale[j] = spread(1) / length[j]
        for i in range(j + 1):
            rest = a[j][i]
            for k in range(i):
                rest = muladd(-upper[i][k], upper[j][k], rest)
            upper[j][i] = rest * reciprocal[i] if i < j else square_root(rest)
        reciprocal[j] = spread(1) / upper[j][j]
    invert_upper(upper, size, inverse)
    for j in range(size):
        for i in range(j + 1):
            whole_inverse[j][i] = spread(0)
            for k in range(j, size):
                whole_inverse[j][i] = muladd(inverse[k][i], inverse[k][j], whole_inverse[j][i])
    return spread(1) / (scaled_norm(a, scale, size) * scaled_norm(whole_inverse, length, size))


cdef inline void times_upper(PackColumn* upper, int size, const vec* b, vec* out) noexcept nogil:
    cdef int i, k
    for i in range(size):
        out[i] = spread(0)
        for k in range(i, size):
            out[i] = muladd(upper[k][i], b[k], out[i])


cdef inline void times_transposed(
    PackColumn* upper, int size, const vec* b, vec* out
) noexcept nogil:
    cdef int i, k
    for i in range(size):
        out[i] = spread(0)
        for k in range(i + 1):
            out[i] = muladd(upper[i][k], b[k], out[i])
