# Least squares and ridge with a free intercept, one fit in each lane.

cdef struct LaneSizes:
    vec least
    vec greatest


cdef inline void note_size(LaneSizes* sizes, vec size) noexcept nogil:
    sizes.least = lesser(size, sizes.least)
    sizes.greatest += size


cdef inline void store_sizes(LaneSizes sizes, int at, PackedSizes* out) noexcept nogil:
    store(out.least + at, sizes.least)
    store(out.greatest + at, sizes.greatest)


cdef inline void expand_lane_terms(
    const PackedSummary* summary, int at, int size, bint is_polynomial, PackColumn* m
) noexcept nogil:
    """The upper triangular M of c = Mz."""
    cdef vec node, scale
    cdef int i, k
    m[0][0] = spread(1)
    for k in range(1, size):
        node = load(summary.origin[0 if is_polynomial else k - 1] + at)
        node += load(summary.node[node_of(k, is_polynomial)] + at)
        scale = load(summary.scale[node_of(k, is_polynomial)] + at)
        if is_polynomial:
            expand_chebyshev(m[max(k - 2, 0)], m[k - 1], k, -node * scale, scale, m[k])
        else:
            for i in range(1, k):
                m[k][i] = spread(0)
            m[k][0] = -node * scale
            m[k][k] = scale


cdef inline LaneSizes measure_lane_terms(
    const PackedSummary* summary, PackColumn* m, int at, int size, bint is_polynomial, Pack* out
) noexcept nogil:
    """Write the reach of each term, as from `reach_of`. Returns its size and its scale's."""
    cdef LaneSizes sizes = LaneSizes(least=spread(1), greatest=spread(0))
    cdef vec reach = spread(1), origin, low, high
    cdef int k
    store(out[0] + at, reach)
    for k in range(1, size):
        if is_polynomial:
            origin = load(summary.origin[0] + at)
            low, high = load(summary.extents[0].low + at), load(summary.extents[0].high + at)
            reach *= greater(-(origin + low), origin + high)
        else:
            reach = (magnitude(m[k][0]) + spread(1)) / m[k][k]
        store(out[k] + at, reach)
        note_size(&sizes, reach)
        note_size(&sizes, m[k][k])
    return sizes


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


cdef inline void write_lane_response(
    PackColumn* r, PackColumn* m, PackColumn* response, int at, int size, PackedAnswer* out
) noexcept nogil:
    cdef PackColumn c
    cdef vec trace = spread(0)
    cdef int i, j
    for j in range(size):
        times_upper(m, size, response[j], c)
        for i in range(size):
            store(out.z_response[j][i] + at, response[j][i])
            store(out.c_response[j][i] + at, c[i])
            trace = muladd(r[i][j], response[j][i], trace)
    store(out.trace + at, trace)


cdef inline vec lane_residual(
    const PackedProblem* problem, PackColumn* r, const vec* z, int at, int size
) noexcept nogil:
    cdef vec residual = load(problem.summary.residual + at), squares = residual * residual, gap
    cdef PackColumn fitted
    cdef int j
    if problem.penalty == NULL:
        return residual
    times_upper(r, size, z, fitted)
    for j in range(size):
        gap = fitted[j] - load(problem.summary.rotated[j] + at)
        squares = muladd(gap, gap, squares)
    return square_root(squares)


cdef inline void write_lane_solution(
    const PackedSummary* summary, PackColumn* m, vec* z, LaneSizes sizes, int at, int size,
    PackedAnswer* out,
) noexcept nogil:
    """For z without the shift."""
    cdef vec shift = load(summary.shift + at), first = load(summary.factor[0][0] + at)
    cdef vec growth = spread(0), part = load(summary.residual + at), centred = part * part
    cdef PackColumn c
    cdef int j
    z[0] += shift
    times_upper(m, size, z, c)
    for j in range(size):
        store(out.z[j] + at, z[j])
        store(out.c[j] + at, c[j] + spread(0))  # No negative zeros.
        growth = muladd(magnitude(c[j]), load(out.reach[j] + at), growth)
    for j in range(1, size):
        part = load(summary.rotated[j] + at)
        centred = muladd(part, part, centred)
    part = muladd(shift, first, load(summary.rotated[0] + at))
    cdef vec whole = square_root(muladd(part, part, centred)), rms = whole / magnitude(first)
    store(out.total + at, square_root(centred))
    store(out.evaluation_error + at, spread(DBL_EPSILON) * growth / rms)
    note_size(&sizes, whole)
    note_size(&sizes, rms)
    note_size(&sizes, growth)
    store_sizes(sizes, at, &out.sizes)


cdef inline void solve_lanes(
    const PackedProblem* problem, int at, int size, bint is_polynomial, PackedAnswer* out
) noexcept nogil:
    cdef const PackedSummary* summary = problem.summary
    cdef PackColumn r[PACK_TERMS]
    cdef PackColumn m[PACK_TERMS]
    cdef PackColumn response[PACK_TERMS]
    cdef PackColumn z
    cdef int i, j
    for j in range(size):
        z[j] = spread(0)
        for i in range(size):
            r[j][i] = load(summary.factor[j][i] + at) if i <= j else spread(0)
            response[j][i] = spread(0)
    expand_lane_terms(summary, at, size, is_polynomial, m)
    cdef LaneSizes sizes = measure_lane_terms(summary, m, at, size, is_polynomial, out.reach)
    store_sizes(sizes, at, &out.term_sizes)
    if problem.penalty:
        store(out.rcond + at, respond_with_penalty(r, m, problem.penalty, at, size, response))
    else:
        store(out.rcond + at, load(summary.rcond + at))
        invert_upper(r, size, response)
    if problem.wants_response:
        write_lane_response(r, m, response, at, size, out)
        return
    for j in range(size):
        for i in range(size):
            z[i] = muladd(response[j][i], load(summary.rotated[j] + at), z[i])
    store(out.residual + at, lane_residual(problem, r, z, at, size))
    write_lane_solution(summary, m, z, sizes, at, size, out)


cdef void solve_pack(const PackedProblem* problem, PackedAnswer* out) noexcept nogil:
    cdef const Terms* terms = problem.summary.terms
    cdef int at
    for at from 0 <= at < problem.lanes by LANES:
        if terms.kind == Kind.LINEAR or terms.size > 4:
            solve_lanes(problem, at, terms.size, terms.kind == Kind.POLYNOMIAL, out)
        elif terms.size == 2:
            solve_lanes(problem, at, 2, True, out)
        elif terms.size == 3:
            solve_lanes(problem, at, 3, True, out)
        else:
            solve_lanes(problem, at, 4, True, out)
