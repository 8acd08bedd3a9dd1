# stderr, rss and r2 of the windows whose systems have been solved.

cdef inline vec find_unit_errors(const Windows* windows, const LaneSystem* lanes) noexcept nogil:
    """Put each coefficient's variance for a σ of 1 in c. Returns the trace of the hat matrix."""
    cdef vec trace = spread(lanes.size - (not windows.has_intercept)), variance
    cdef vec* response = lanes.work
    cdef int j, k
    for j in range(lanes.size):
        for k in range(lanes.size):
            response[k] = share_in(windows, lanes, j, k) if k >= j else spread(0)
        forward_lanes(lanes.upper, lanes.size, response)
        variance = spread(0)
        for k in range(j, lanes.size):
            variance = muladd(response[k] * response[k], lanes.upper[packed_at(k, k)], variance)
            response[k] *= lanes.upper[packed_at(k, k)]
        if windows.strength:
            trace -= strength_in(windows, lanes, j) * variance
            backward_lanes(lanes.upper, lanes.size, response, response)
            variance = quadratic_form(lanes.sums, lanes.size, response)
        lanes.c[j] = variance
    return trace


cdef struct LaneSquares:
    vec rss
    vec total  # What r2 compares it with.
    vec whole  # Of y about 0.
    vec summed  # Of all that was added up to find rss,
    vec taken  # and of what the pilot took from y.


cdef inline LaneSquares find_squares(const Windows* windows, LaneSystem lanes) noexcept nogil:
    cdef Py_ssize_t size = lanes.size, k
    cdef const vec* pilot = lanes.plan + pilot_at(windows, 0)
    cdef vec* z = lanes.work
    cdef vec mean = lanes.sums[packed_at(0, size)], pull
    cdef LaneSquares squares
    squares.summed = lanes.sums[packed_at(size, size)]
    squares.taken = spread(0)
    for k in range(size):
        z[k] = -lanes.z[k]
        squares.summed = muladd(z[k] * z[k], lanes.sums[packed_at(k, k)], squares.summed)
    squares.rss = magnitude(squares_about(lanes.sums, size, z))
    for k in range(1, size):
        z[k] = pilot[k]
        mean = muladd(z[k], lanes.sums[packed_at(0, k)], mean)
        squares.taken = muladd(z[k] * z[k], lanes.sums[packed_at(k, k)], squares.taken)
        pull = (lanes.penalised[packed_at(k, k)] - lanes.sums[packed_at(k, k)]) * z[k]
        squares.summed = muladd(pull, pull / lanes.penalised[packed_at(k, k)], squares.summed)
    z[0] = lanes.plan[PLAN_SHIFT]
    squares.total = squares.whole = squares_about(lanes.sums, size, z)
    if windows.has_intercept:
        z[0] = -mean / lanes.sums[0]
        squares.total = squares_about(lanes.sums, size, z)
    return squares


cdef inline vec slack_of_squares(
    const Windows* windows, LaneSquares squares, LaneDoubts doubts
) noexcept nogil:
    """Against the promise on the root of rss, of whose share for y's size a tenth is used."""
    cdef vec root = square_root(squares.rss), rounded = squares.taken
    cdef vec bound = muladd(spread(1e-10), root, spread(1e-15) * square_root(squares.whole))
    if windows.is_rounded:
        rounded = muladd(doubts.rounding * spread(1 / ROUNDED_EPSILON ** 2), squares.total, rounded)
    cdef vec of_rows = bound * bound * spread(100 / DBL_EPSILON ** 2) - rounded
    cdef vec of_rss = bound * (root + bound) - spread(RSS_ERROR) * squares.summed
    cdef vec error = spread(RSS_ERROR) * (squares.summed + squares.taken)
    return least_slack(least_slack(of_rows, of_rss), spread(1e-10) * squares.total - error)


cdef vec describe_lanes(
    const Windows* windows, LaneSystem lanes, LaneDoubts doubts, WindowBatch* batch, int at,
    const WindowResults* out,
) noexcept nogil:
    """Write the statistics, and add the pilot to z. Returns their slack."""
    cdef LaneSquares squares = find_squares(windows, lanes)
    cdef vec dof = load(batch.used + at) - find_unit_errors(windows, &lanes)
    cdef vec sigma = square_root(squares.rss / dof), r2 = spread(1) - squares.rss / squares.total
    cdef Py_ssize_t first = out.first_term, k
    for k in range(lanes.size):
        lanes.c[k] = square_root(lanes.c[k]) * sigma
    scatter_lanes(lanes.c + first, lanes.size - first, batch.places + at, out.stderr)
    scatter_lanes(&squares.rss, 1, batch.places + at, out.rss)
    scatter_lanes(&r2, 1, batch.places + at, out.r2)
    for k in range(1, lanes.size):
        lanes.z[k] += lanes.plan[pilot_at(windows, k)]
    cdef vec slack = slack_of_y(&lanes, squares.whole, doubts.condition)
    slack = least_slack(slack, slack_of_squares(windows, squares, doubts))
    return least_slack(slack, dof - spread(0.5))
