# Least squares and ridge with a free intercept, one fit in each lane.

cdef inline void expand_lane_terms(
    const PackedSummary* summary, int at, PackColumn* m
) noexcept nogil:
    """The upper triangular M of c = Mz."""
    cdef bint is_polynomial = summary.terms.kind == Kind.POLYNOMIAL
    cdef vec node, scale
    cdef int i, k
    m[0][0] = spread(1)
    for k in range(1, summary.terms.size):
        node, scale = load(summary.node[k] + at), load(summary.scale[k] + at)
        for i in range(k + 1):
            m[k][i] = spread(0)
        if not is_polynomial:
            m[k][0] = -node * scale
            m[k][k] = scale
            continue
        for i in range(k):
            m[k][i] = muladd(-node * scale, m[k - 1][i], m[k][i])
            m[k][i + 1] = scale * m[k - 1][i]
        for i in range(k - 1):
            m[k][i] -= m[k - 2][i]


cdef inline vec respond_with_penalty(
    PackColumn* r, PackColumn* m, const Pack* penalty, int at, int size, PackColumn* response
) noexcept nogil:
    """H⁻¹Rᵀ, for H = RᵀR + Mᵀ·diag(penalty)·M. Returns the rcond of H."""
    cdef PackColumn h[PACK_TERMS]
    cdef PackColumn upper[PACK_TERMS]
    cdef PackColumn inverse[PACK_TERMS]
    cdef PackColumn side, half
    cdef int i, j, k
    for j in range(size):
        for i in range(j + 1):
            h[j][i] = spread(0)
            for k in range(i + 1):
                h[j][i] = muladd(r[i][k], r[j][k], h[j][i])
                h[j][i] = muladd(load(penalty[k] + at) * m[i][k], m[j][k], h[j][i])
    cdef vec rcond = factor_packed(h, size, spread(0), upper, inverse)
    for j in range(size):
        for k in range(size):
            side[k] = r[k][j] if k >= j else spread(0)
        times_transposed(inverse, size, side, half)
        times_upper(inverse, size, half, response[j])
    return rcond


cdef inline void solve_lanes(
    const PackedSummary* summary, const Pack* penalty, int at, int size, PackedAnswer* out
) noexcept nogil:
    cdef PackColumn r[PACK_TERMS]
    cdef PackColumn m[PACK_TERMS]
    cdef PackColumn response[PACK_TERMS]
    cdef PackColumn z, c, fitted
    cdef vec misfit = spread(0), trace = misfit, gap
    cdef int i, j
    for j in range(size):
        z[j] = spread(0)
        for i in range(size):
            r[j][i] = load(summary.factor[j][i] + at) if i <= j else spread(0)
            response[j][i] = spread(0)
    expand_lane_terms(summary, at, m)
    if penalty:
        store(out.rcond + at, respond_with_penalty(r, m, penalty, at, size, response))
    else:
        invert_upper(r, size, response)
    for j in range(size):
        times_upper(m, size, response[j], c)
        for i in range(size):
            store(out.z_response[j][i] + at, response[j][i])
            store(out.c_response[j][i] + at, c[i])
            z[i] = muladd(response[j][i], load(summary.rotated[j] + at), z[i])
            trace = muladd(r[i][j], response[j][i], trace)
    times_upper(r, size, z, fitted)
    z[0] += load(summary.shift + at)
    times_upper(m, size, z, c)
    for j in range(size):
        gap = fitted[j] - load(summary.rotated[j] + at)
        misfit = muladd(gap, gap, misfit)
        store(out.z[j] + at, z[j])
        store(out.c[j] + at, c[j] + spread(0))  # No negative zeros.
    store(out.misfit + at, square_root(misfit) if penalty else spread(0))
    store(out.trace + at, trace)


cdef void solve_pack(
    const PackedSummary* summary, const Pack* penalty, PackedAnswer* out
) noexcept nogil:
    """`penalty` is NULL, or multiplies the square of each c."""
    cdef int at
    for at from 0 <= at < PACK by LANES:
        solve_lanes(summary, penalty, at, summary.terms.size, out)
