# Sums of Chebyshev terms of one variable, from which all of AᵀA and AᵀB follow.
#
# sums[0:3] = Σyy, ΣT₀T₀, ΣT₀y and, for k ≥ 1, sums[3k:3k+3] = ΣTₖ₋₁Tₖ, ΣTₖTₖ, ΣTₖy.
# The recurrence is linear, so starting it at T₀ = sqrt(weight) weights every sum.

cdef enum:
    STRIP = 256  # Rows whose four working arrays stay in a 32 kB L1 cache beside the input.
    STEP = 3  # Degrees per sweep: nine sums and four values fit sixteen registers.
    MAX_SUMS = 3 * (MAX_DEGREE + 1)

# Where a sweep starts: at the input, at T₀ with the strip filled, or where the last one ended.
cdef enum Start:
    FROM_INPUT, FROM_ROOTS, FROM_STRIP


cdef struct Strip:
    double twice_t[STRIP]
    double y[STRIP]
    double older[STRIP]
    double newer[STRIP]


cdef struct Walk:
    Strip* strip
    Py_ssize_t count
    const double* x
    const double* y
    const double* root
    Stream ahead[3]
    vec centre
    vec stretch
    vec shift
    vec scale
    vec low
    vec high


cdef struct Point:
    vec t  # All 0 in rows that do not count.
    vec y
    vec root


cdef inline Point map_point(const Walk* walk, Py_ssize_t i, bint rooted) noexcept nogil:
    cdef Point point
    cdef int k
    for k in range(3 if rooted else 2):
        prefetch(walk.ahead[k].start + i * walk.ahead[k].step)
    point.t = (load(walk.x + i) - walk.centre) * walk.stretch
    point.y = muladd(load(walk.y + i), walk.scale, walk.shift)
    point.root = load(walk.root + i) if rooted else spread(1)
    if rooted:
        point.t = if_positive(point.root, point.t, spread(0))
        point.y = if_positive(point.root, point.y * point.root, spread(0))
    return point


cdef inline void climb(
    Walk* walk, Start start, bint rooted, bint squares, int steps, bint more, vec* sums
) noexcept nogil:
    """Add the sums of `steps` more degrees, after sums[0:3] if starting from the input."""
    cdef Strip* strip = walk.strip
    cdef vec local[3 + 3 * STEP]
    cdef vec twice_t, y, older, newer, term
    cdef Point point
    cdef Py_ssize_t i
    cdef int k
    for k in range(3 + 3 * steps):
        local[k] = spread(0)
    for i from 0 <= i < walk.count by LANES:
        if start == Start.FROM_INPUT:
            point = map_point(walk, i, rooted)
            twice_t, y, newer = point.t + point.t, point.y, point.root
            if rooted:
                local[2] = muladd(newer, y, local[2])
            else:
                local[0], local[2] = muladd(y, y, local[0]), local[2] + y
            if more:
                store(strip.twice_t + i, twice_t)
            if more or rooted:
                store(strip.y + i, y)
        else:
            twice_t, y = load(strip.twice_t + i), load(strip.y + i)
            point.t = twice_t * spread(0.5)
            newer = load(walk.root + i) if rooted else spread(1)
        older = newer
        if start == Start.FROM_STRIP:
            older, newer = load(strip.older + i), load(strip.newer + i)
        for k in range(1, steps + 1):
            if k == 1 and start != Start.FROM_STRIP:
                term = point.t * newer if rooted else point.t
            else:
                term = muladd(twice_t, newer, -older)
            if k == 1 and start == Start.FROM_INPUT and not rooted:
                local[3] += term
            elif squares:
                local[3 * k] = muladd(term, newer, local[3 * k])
            if squares:
                local[3 * k + 1] = muladd(term, term, local[3 * k + 1])
            local[3 * k + 2] = muladd(term, y, local[3 * k + 2])
            older, newer = newer, term
        if more:
            store(strip.older + i, older)
            store(strip.newer + i, newer)
    for k in range(0 if start == Start.FROM_INPUT else 3, 3 + 3 * steps):
        sums[k] += local[k]


cdef inline void climb_by(
    Walk* walk, Start start, bint rooted, bint squares, Py_ssize_t left, vec* sums
) noexcept nogil:
    if left > STEP:
        climb(walk, start, rooted, squares, STEP, True, sums)
    elif left == STEP:
        climb(walk, start, rooted, squares, STEP, False, sums)
    elif left == 2:
        climb(walk, start, rooted, squares, 2, False, sums)
    elif left == 1:
        climb(walk, start, rooted, squares, 1, False, sums)
    else:
        climb(walk, start, rooted, squares, 0, False, sums)


cdef inline void track_range(Walk* walk, bint rooted, vec* sums) noexcept nogil:
    """What the first sweep has no registers for: the range of x and, with roots, two sums."""
    cdef vec low[2]
    cdef vec high[2]
    cdef vec squares[2]
    cdef vec weight[2]
    cdef vec x, y, root
    cdef Py_ssize_t start, i
    cdef int j
    for j in range(2):
        low[j], high[j], squares[j], weight[j] = walk.low, walk.high, spread(0), spread(0)
    for start from 0 <= start < walk.count by PADDING:
        for j in range(PADDING // LANES):
            i = start + j * LANES
            x = load(walk.x + i)
            if rooted:
                y, root = load(walk.strip.y + i), load(walk.root + i)
                x = nan_if_zero(root, x)
                squares[j % 2] = muladd(y, y, squares[j % 2])
                weight[j % 2] = muladd(root, root, weight[j % 2])
            low[j % 2], high[j % 2] = lesser(x, low[j % 2]), greater(x, high[j % 2])
    walk.low, walk.high = lesser(low[0], low[1]), greater(high[0], high[1])
    sums[0] += squares[0] + squares[1]
    sums[1] += weight[0] + weight[1] if rooted else spread(walk.count // LANES)


cdef inline void subtract_series(
    const Walk* walk, Py_ssize_t degree, const double* z, bint rooted, vec* sums
) noexcept nogil:
    """Fill the strip with residuals."""
    cdef Strip* strip = walk.strip
    cdef vec twice_t[4]
    cdef vec older[4]
    cdef vec newer[4]
    cdef vec squares = spread(0), total = spread(0), root, residual
    cdef Point point
    cdef Py_ssize_t i, at
    cdef int j
    for i from 0 <= i < walk.count by 4 * LANES:
        for j in range(4):
            at = min(i + j * LANES, walk.count - LANES)
            point = map_point(walk, at, rooted)
            twice_t[j] = point.t + point.t
            store(strip.twice_t + at, twice_t[j])
            store(strip.y + at, point.y)
        run_clenshaw(twice_t, 4, z, degree, older, newer)
        for j in range(4):
            at = i + j * LANES
            if at < walk.count:
                root = load(walk.root + at) if rooted else spread(1)
                residual = muladd(twice_t[j] * spread(0.5), newer[j], spread(z[0]) - older[j])
                residual = load(strip.y + at) - residual * root
                store(strip.y + at, residual)
                squares = muladd(residual, residual, squares)
                total += residual * root
    sums[0] += squares
    sums[2] += total


cdef inline void add_short_residual(
    const Walk* walk, int degree, const double* z, bint rooted, vec* sums
) noexcept nogil:
    """Up to a degree of STEP, the terms stay in registers from the residual to its sums."""
    cdef vec local[STEP + 2]
    cdef vec terms[STEP + 1]
    cdef double series[STEP + 1]
    cdef vec residual
    cdef Point point
    cdef Py_ssize_t i
    cdef int k
    for k in range(degree + 1):
        local[k], series[k] = spread(0), -z[k]
    local[STEP + 1] = spread(0)
    for i from 0 <= i < walk.count by LANES:
        point = map_point(walk, i, rooted)
        fill_chebyshev(point.t, point.root, degree + 1, terms)
        residual = point.y
        for k in range(degree + 1):
            residual = muladd(terms[k], spread(series[k]), residual)
        for k in range(degree + 1):
            local[k] = muladd(terms[k], residual, local[k])
        local[STEP + 1] = muladd(residual, residual, local[STEP + 1])
    sums[0] += local[STEP + 1]
    for k in range(degree + 1):
        sums[3 * k + 2] += local[k]


cdef inline bint add_moments(
    const Block* block, const Basis* basis, Level level, const double* z, bint rooted,
    double* sums, Extent* extent,
) noexcept nogil:
    cdef char room[4 * 8 * STRIP + 64]  # A Strip, aligned to a cache line.
    cdef vec lanes[MAX_SUMS]
    cdef Py_ssize_t degree = basis.terms.degree, start, k
    cdef Walk walk
    walk.strip = <Strip*>(room + (-<size_t>room & 63))
    walk.centre, walk.stretch = spread(basis.node[0]), spread(basis.scale[0])
    walk.shift, walk.scale = spread(-level.shift * level.scale), spread(level.scale)
    walk.low, walk.high = spread(INFINITY), spread(-INFINITY)
    for k in range(3 * degree + 3):
        lanes[k] = spread(0)
    for start from 0 <= start < block.padded by STRIP:
        walk.count = min(<Py_ssize_t>STRIP, block.padded - start)
        walk.x, walk.y = block.columns[0] + start, block.columns[1] + start
        walk.root = block.root + start if rooted else NULL
        for k in range(3):
            walk.ahead[k] = block.ahead[min(k, block.streams - 1)]
            walk.ahead[k].start += start * walk.ahead[k].step
        if extent:
            climb_by(&walk, Start.FROM_INPUT, rooted, True, degree, lanes)
            track_range(&walk, rooted, lanes)
        elif degree == STEP:
            add_short_residual(&walk, STEP, z, rooted, lanes)
        elif degree == 2:
            add_short_residual(&walk, 2, z, rooted, lanes)
        elif degree == 1:
            add_short_residual(&walk, 1, z, rooted, lanes)
        else:
            subtract_series(&walk, degree, z, rooted, lanes)
            climb_by(&walk, Start.FROM_ROOTS, rooted, False, degree, lanes)
        for k from STEP <= k < degree by STEP:
            climb_by(&walk, Start.FROM_STRIP, False, extent != NULL, degree - k, lanes + 3 * k)
    if extent:
        if not rooted and (degree == 0 or not isfinite(sum_of(lanes[0] + lanes[3]))):
            return False
        extent.low = min(extent.low, least_of(walk.low))
        extent.high = max(extent.high, greatest_of(walk.high))
    for k in range(3 * degree + 3):
        sums[k] += sum_of(lanes[k])
    return True


cdef bint moments(
    const Block* block, const Basis* basis, Level level, double* sums, Extent* extent
) noexcept nogil:
    """Add a block's sums, or add nothing and return False if it must be screened first."""
    cdef Extent local = extent[0]  # A local is known not to be NULL, which prunes the branches.
    cdef bint added
    if block.root:
        added = add_moments(block, basis, level, NULL, True, sums, &local)
    else:
        added = add_moments(block, basis, level, NULL, False, sums, &local)
    extent[0] = local
    return added


cdef void residual_moments(
    const Block* block, const Basis* basis, Level level, const double* z, double* sums
) noexcept nogil:
    """Add only the sums that hold y, with the residual from the series z in its place."""
    if block.root:
        add_moments(block, basis, level, z, True, sums, NULL)
    else:
        add_moments(block, basis, level, z, False, sums, NULL)
