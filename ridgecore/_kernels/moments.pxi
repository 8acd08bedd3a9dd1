# Sums of Chebyshev terms of one variable, from which all of AᵀA and AᵀB follow.
#
# sums[0:3] = Σyy, ΣT₀T₀, ΣT₀y and, for k ≥ 1, sums[3k:3k+3] = ΣTₖ₋₁Tₖ, ΣTₖTₖ, ΣTₖy.
# The recurrence is linear, so starting it at T₀ = sqrt(weight) weights every sum.

cdef enum:
    STRIP = 256  # Rows whose four working arrays stay in a 32 kB L1 cache beside the input.
    STEP = 3  # Degrees per sweep: nine sums and four values fit sixteen registers.
    MAX_SUMS = 3 * 101
    AHEAD = 2 * STRIP  # Prefetch distance, in rows.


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
    vec low
    vec high


cdef inline void map_strip(
    Walk* walk, const Basis* basis, Level level, bint rooted, vec* sums
) noexcept nogil:
    """Fill in 2t and the levelled y, track the range of x, and add the sums of degree 0."""
    cdef Strip* strip = walk.strip
    cdef const double* xs = walk.x
    cdef const double* ys = walk.y
    cdef const double* roots = walk.root
    cdef vec centre = spread(basis.node[0]), stretch = spread(2 * basis.scale[0])
    cdef vec shift = spread(-level.shift * level.scale), scale = spread(level.scale)
    cdef vec zero = spread(0), low = walk.low, high = walk.high, x, y, twice_t, root
    cdef vec squares = zero, weight = zero, total = zero
    cdef Py_ssize_t i
    for i from 0 <= i < walk.count by LANES:
        x = load(xs + i)
        twice_t = (x - centre) * stretch
        y = muladd(load(ys + i), scale, shift)
        if rooted:
            root = load(roots + i)
            x = if_positive(root, x, spread(NAN))
            twice_t = if_positive(root, twice_t, zero)
            y = if_positive(root, y * root, zero)
            weight = muladd(root, root, weight)
            total = muladd(root, y, total)
        else:
            total += y
        low, high = lesser(x, low), greater(x, high)
        squares = muladd(y, y, squares)
        store(strip.twice_t + i, twice_t)
        store(strip.y + i, y)
    walk.low, walk.high = low, high
    sums[0] += squares
    sums[1] += weight if rooted else spread(walk.count // LANES)
    sums[2] += total


cdef inline void climb(
    Walk* walk, bint first, bint rooted, int steps, bint squares, vec* sums
) noexcept nogil:
    """Raise the degree by `steps`, adding three sums for each."""
    cdef Strip* strip = walk.strip
    cdef const double* xs = walk.x
    cdef const double* ys = walk.y
    cdef const double* roots = walk.root
    cdef vec local[3 * STEP]
    cdef vec twice_t, y, older, newer, term
    cdef Py_ssize_t i
    cdef int k
    for k in range(3 * steps):
        local[k] = spread(0)
    for i from 0 <= i < walk.count by LANES:
        twice_t, y = load(strip.twice_t + i), load(strip.y + i)
        if first:
            # Memory is fetched while the multipliers are busy.
            prefetch(xs + i + AHEAD)
            prefetch(ys + i + AHEAD)
            older = newer = load(roots + i) if rooted else spread(1)
        else:
            older, newer = load(strip.older + i), load(strip.newer + i)
        for k in range(steps):
            if first and k == 0:
                term = twice_t * spread(0.5) * newer
            else:
                term = muladd(twice_t, newer, -older)
            if squares:
                local[3 * k] = muladd(term, newer, local[3 * k])
                local[3 * k + 1] = muladd(term, term, local[3 * k + 1])
            local[3 * k + 2] = muladd(term, y, local[3 * k + 2])
            older, newer = newer, term
        if steps == STEP:
            store(strip.older + i, older)
            store(strip.newer + i, newer)
    for k in range(3 * steps):
        sums[k] += local[k]


cdef inline void climb_by(
    Walk* walk, bint first, bint rooted, Py_ssize_t left, bint squares, vec* sums
) noexcept nogil:
    if left >= STEP:
        climb(walk, first, rooted, STEP, squares, sums)
    elif left == 2:
        climb(walk, first, rooted, 2, squares, sums)
    elif left == 1:
        climb(walk, first, rooted, 1, squares, sums)


cdef inline void subtract_series(
    Walk* walk, Py_ssize_t degree, const double* z, bint rooted, vec* sums
) noexcept nogil:
    """Replace y by its residual, by Clenshaw's recurrence on four vectors to hide its latency."""
    cdef Strip* strip = walk.strip
    cdef vec twice_t[4]
    cdef vec older[4]
    cdef vec newer[4]
    cdef vec squares = spread(0), total = spread(0), root, residual
    cdef Py_ssize_t i, k, at
    cdef int j
    for i from 0 <= i < walk.count by 4 * LANES:
        for j in range(4):
            twice_t[j] = load(strip.twice_t + min(i + j * LANES, walk.count - LANES))
            older[j] = newer[j] = spread(0)
        for k in range(degree, 0, -1):
            for j in range(4):
                older[j], newer[j] = newer[j], muladd(twice_t[j], newer[j], spread(z[k]) - older[j])
        for j in range(4):
            at = i + j * LANES
            if at < walk.count:
                root = load(walk.root + at) if rooted else spread(1)
                residual = muladd(twice_t[j] * spread(0.5), newer[j], spread(z[0]) - older[j])
                residual = load(strip.y + at) - residual * root
                store(strip.y + at, residual)
                squares = muladd(residual, residual, squares)
                total = muladd(residual, root, total)
    sums[0] += squares
    sums[2] += total


cdef inline bint add_moments(
    const Block* block, const Basis* basis, Level level, const double* z, bint rooted,
    double* sums, Extent* extent,
) noexcept nogil:
    cdef char room[4 * 8 * STRIP + 64]  # A Strip, aligned to a cache line.
    cdef vec lanes[MAX_SUMS]
    cdef vec unused[3]
    cdef Py_ssize_t degree = basis.terms.degree, start, k
    cdef Walk walk
    walk.strip = <Strip*>(room + (-<size_t>room & 63))
    walk.low, walk.high = spread(INFINITY), spread(-INFINITY)
    for k in range(3 * degree + 3):
        lanes[k] = spread(0)
    for k in range(3):
        unused[k] = spread(0)
    for start from 0 <= start < block.padded by STRIP:
        walk.count = min(<Py_ssize_t>STRIP, block.padded - start)
        walk.x, walk.y = block.columns[0] + start, block.columns[1] + start
        walk.root = block.root + start if rooted else NULL
        if extent:
            map_strip(&walk, basis, level, rooted, lanes)
        else:
            map_strip(&walk, basis, level, rooted, unused)
            subtract_series(&walk, degree, z, rooted, lanes)
        climb_by(&walk, True, rooted, degree, extent != NULL, lanes + 3)
        for k from STEP <= k < degree by STEP:
            climb_by(&walk, False, False, degree - k, extent != NULL, lanes + 3 + 3 * k)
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
