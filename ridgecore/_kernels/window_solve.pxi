# From the sums of windows to their results, one window in each lane. Triangles are packed by
# columns. Each test gives a slack, which is negative or NaN where a window needs the careful route.

cdef extern from *:
    const double WINDOW_CONDITION "1e5"  # As `trusted` allows.
    const double LEAST_SQUARES "1e-100"  # Nothing is scaled, so products of sums must be in range.
    const double CHEBYSHEV_FLOOR "1e-2"  # The rounding of a term does not shrink with its size.
    const double ROUNDING_MARGIN "32"  # Over the squared steps at which the rule for rank acts.
    const double UNSEEN_ROUNDING "1e-24"  # A squared effect on the fit, far under the bounds.
    const double RSS_ERROR "2e-15"  # Of a sum of squares, as a share of its parts.


cdef struct LaneSystem:
    Py_ssize_t size
    bint is_local
    vec* plan
    vec* sums
    vec* penalised  # The sums, with the penalty added.
    vec* upper  # U of UᵀDU, with 1/D on its diagonal. The column of y holds Uz.
    vec* inverse  # U⁻¹ above its diagonal, by rows.
    vec* diagonal  # Of the inverse of UᵀDU.
    vec* powers  # M of c = Mz, for the centred terms.
    vec* z
    vec* c
    vec* work


cdef struct LaneDoubts:
    vec condition  # At least that of the matrix with its diagonal scaled to 1.
    vec rounding  # The squared share of the fit that the variables' steps at their centres move.


cdef inline LaneSystem lay_out_lanes(vec* room, int size, bint is_local) noexcept nogil:
    cdef LaneSystem lanes
    cdef Py_ssize_t triangle = packed_at(0, size + 1) + 3
    lanes.size = size
    lanes.is_local = is_local
    lanes.plan = room
    lanes.sums = lanes.plan + plan_width(size, size)
    lanes.penalised = lanes.sums + triangle
    lanes.upper = lanes.penalised + triangle
    lanes.powers = lanes.upper + triangle
    lanes.inverse = lanes.powers + triangle
    lanes.diagonal = lanes.inverse + size * size
    lanes.z = lanes.diagonal + size
    lanes.c = lanes.z + size
    lanes.work = lanes.c + size
    return lanes


cdef inline vec centre_in(const LaneSystem* lanes, int term) noexcept nogil:
    return lanes.plan[PLAN_CENTRES + (0 if lanes.is_local else term - 1)]


cdef inline vec less_dot(vec rest, const vec* a, const vec* b, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        rest = muladd(-a[k], b[k], rest)
    return rest


cdef inline void forward_lanes(const vec* upper, Py_ssize_t size, vec* x) noexcept nogil:
    """Solve Uᵀx = x."""
    cdef Py_ssize_t i
    for i in range(1, size):
        x[i] = less_dot(x[i], upper + packed_at(0, i), x, i)


cdef inline void backward_lanes(const vec* upper, int size, const vec* b, vec* x) noexcept nogil:
    cdef vec rest
    cdef int i, k
    for i in range(size - 1, -1, -1):
        rest = b[i]
        for k in range(size - 1, i, -1):
            rest = muladd(-upper[packed_at(i, k)], x[k], rest)
        x[i] = rest


cdef inline void factor_column(const LaneSystem* lanes, const vec* a, Py_ssize_t j) noexcept nogil:
    """Extend U, U⁻¹ and the diagonal of the whole inverse. The column of y needs only the first."""
    cdef vec* column = lanes.upper + packed_at(0, j)
    cdef vec* row
    cdef Py_ssize_t i
    if j > lanes.size:
        return
    for i in range(j):
        lanes.work[i] = a[packed_at(i, j)]
    forward_lanes(lanes.upper, j, lanes.work)
    cdef vec pivot = a[packed_at(j, j)], reciprocal
    for i in range(j):
        reciprocal = lanes.upper[packed_at(i, i)]
        column[i] = lanes.work[i] * reciprocal
        pivot = muladd(-(lanes.work[i] * lanes.work[i]), reciprocal, pivot)  # The shortest wait.
    if j == lanes.size:
        return
    column[j] = spread(1) / pivot
    # A pivot that rounding has made negative is tiny too, and fails the test as such.
    lanes.diagonal[j] = magnitude(column[j])
    for i in range(j):
        row = lanes.inverse + i * lanes.size
        row[j] = less_dot(-column[i], row + i + 1, column + i + 1, j - i - 1)
        lanes.diagonal[i] = muladd(row[j] * row[j], lanes.diagonal[j], lanes.diagonal[i])


cdef inline LaneDoubts substitute_lanes(
    const Windows* windows, const LaneSystem* lanes, const vec* a
) noexcept nogil:
    """Find z. The trace of the scaled inverse is at least 1 over the least eigenvalue."""
    cdef vec floor = spread(LEAST_SQUARES), trace = spread(0), rounding = trace, step
    cdef int k
    backward_lanes(lanes.upper, lanes.size, lanes.upper + packed_at(0, lanes.size), lanes.z)
    if lanes.is_local:
        floor = muladd(lanes.sums[0], spread(CHEBYSHEV_FLOOR), floor)
    for k in range(lanes.size):
        trace = muladd(a[packed_at(k, k)] + floor, lanes.diagonal[k] + spread(LEAST_SQUARES), trace)
    for k in range(1, lanes.size):
        step = centre_in(lanes, k)
        if lanes.is_local:  # The slope of a Chebyshev term is at most k².
            step = muladd(magnitude(step), lanes.plan[PLAN_SCALE], spread(1)) * spread(k * k)
        step *= spread(windows.epsilon[0 if lanes.is_local else k - 1])
        rounding = muladd(step * step, lanes.diagonal[k], rounding)
    return LaneDoubts(condition=trace * spread(lanes.size), rounding=rounding * lanes.sums[0])


cdef LaneDoubts solve_system(const Windows* windows, LaneSystem lanes, const vec* a) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(lanes.size + 1):
        factor_column(&lanes, a, j)
    return substitute_lanes(windows, &lanes, a)


cdef inline vec least_slack(vec a, vec b) noexcept nogil:
    """`lesser` keeps a NaN only in b."""
    return if_number(a, lesser(a, b), a)


cdef inline vec slack_of(LaneDoubts doubts) noexcept nogil:
    return lesser(
        spread(1 / ROUNDING_MARGIN) - doubts.rounding, spread(WINDOW_CONDITION) - doubts.condition
    )


cdef inline vec quadratic_form(const vec* a, int size, const vec* x) noexcept nogil:
    """xᵀAx."""
    cdef vec total = spread(0), half
    cdef int i, j
    for j in range(size):
        half = spread(0.5) * a[packed_at(j, j)] * x[j]
        for i in range(j):
            half = muladd(a[packed_at(i, j)], x[i], half)
        total = muladd(half, x[j], total)
    return total + total


cdef inline vec squares_about(const vec* sums, int size, vec* z) noexcept nogil:
    """The sum of the squares of y plus z times the terms. z has room for one more."""
    z[size] = spread(1)
    return quadratic_form(sums, size + 1, z)


cdef inline void expand_term(vec* m, int k, vec step, vec scale) noexcept nogil:
    """Column k of M, for a recurrence whose factor is step + scale·h."""
    cdef int i
    for i in range(k):
        m[packed_at(i, k)] = step * m[packed_at(i, k - 1)]
    m[packed_at(k, k)] = spread(0)
    for i in range(k):
        m[packed_at(i + 1, k)] = muladd(scale, m[packed_at(i, k - 1)], m[packed_at(i + 1, k)])
    for i in range(k - 1):
        m[packed_at(i, k)] -= m[packed_at(i, k - 2)]


cdef inline void expand_about_row(const LaneSystem* lanes, vec x) noexcept nogil:
    """Each Chebyshev term in powers of h, the distance from x."""
    cdef vec scale = lanes.plan[PLAN_SCALE], step = (x - centre_in(lanes, 1)) * scale
    cdef int k
    lanes.powers[0] = spread(1)
    expand_term(lanes.powers, 1, step, scale)  # These two always have room, and so unroll.
    expand_term(lanes.powers, 2, step + step, scale + scale)
    for k in range(3, lanes.size):
        expand_term(lanes.powers, k, step + step, scale + scale)


cdef inline vec share_in(
    const Windows* windows, const LaneSystem* lanes, int j, int k
) noexcept nogil:
    """What coefficient j gains from term k ≥ j."""
    if lanes.is_local:
        return lanes.powers[packed_at(j, k)]
    if j == k:
        return spread(1)
    return spread(0) if j else -(centre_in(lanes, k) + spread(windows.origin[k - 1]))


cdef inline vec strength_in(const Windows* windows, const LaneSystem* lanes, int j) noexcept nogil:
    cdef vec mean
    if j == 0 or not windows.standardize:
        return spread(windows.strength[j])
    mean = lanes.sums[packed_at(0, j)] / lanes.sums[0]
    return spread(windows.strength[j]) * (lanes.sums[packed_at(j, j)] / lanes.sums[0] - mean * mean)


cdef inline void penalise_term(const Windows* windows, LaneSystem* lanes, int j) noexcept nogil:
    """Add the square of a coefficient, of which the pilot's part is known."""
    cdef vec strength = strength_in(windows, lanes, j), known = spread(0), share
    cdef int stop = lanes.size if lanes.is_local or j == 0 else j + 1, i, k
    if windows.statistics:
        for k in range(max(j, 1), stop):
            known = muladd(share_in(windows, lanes, j, k), lanes.plan[pilot_at(windows, k)], known)
    for k in range(j, stop):
        share = strength * share_in(windows, lanes, j, k)
        lanes.penalised[packed_at(k, lanes.size)] -= share * known
        for i in range(j, k + 1):
            lanes.penalised[packed_at(i, k)] += share * share_in(windows, lanes, j, i)


cdef void pose_lanes(const Windows* windows, LaneSystem lanes) noexcept nogil:
    """A constant that is not in the model is cut loose from the other terms, and so becomes 0."""
    cdef int j
    memcpy(lanes.penalised, lanes.sums, packed_at(0, lanes.size + 1) * sizeof(vec))
    for j in range(lanes.size):
        if windows.strength and windows.strength[j]:
            penalise_term(windows, &lanes, j)
    if not windows.has_intercept:
        for j in range(1, lanes.size + 1):
            lanes.penalised[packed_at(0, j)] = spread(0)


cdef inline vec solve_posed(
    const Windows* windows, LaneSystem lanes, LaneDoubts* doubts
) noexcept nogil:
    """A penalty hides the rank, which matters to statistics and where rounding could show."""
    pose_lanes(windows, lanes)
    doubts[0] = solve_system(windows, lanes, lanes.penalised)
    cdef vec slack = slack_of(doubts[0]), unseen = spread(UNSEEN_ROUNDING) - doubts.rounding
    cdef int v
    if not windows.strength:
        return slack
    for v in range(windows.variables):  # Steps grow away from a centre.
        unseen -= doubts.condition * spread(windows.epsilon[v] * windows.epsilon[v])
    if windows.statistics or windows.standardize:
        unseen = spread(-1)
    if least_of(if_number(unseen, unseen, spread(0))) > 0:
        return slack
    cdef vec plain = slack_of(solve_system(windows, lanes, lanes.sums))
    solve_system(windows, lanes, lanes.penalised)
    return if_positive(unseen, slack, least_slack(slack, plain))


cdef inline vec slack_of_y(const LaneSystem* lanes, vec whole, vec condition) noexcept nogil:
    """Errors follow the y that was summed, but the bounds follow the window's own."""
    cdef vec squares = lanes.sums[packed_at(lanes.size, lanes.size)], sides = spread(0)
    cdef int k
    for k in range(lanes.size):
        sides += magnitude(lanes.sums[packed_at(k, lanes.size)])
    cdef vec least = if_positive(sides, spread(LEAST_SQUARES), spread(0))
    cdef vec slack = lesser(squares - least, spread(1 / LEAST_SQUARES) - squares)
    cdef vec allowed = whole * spread(WINDOW_CONDITION * WINDOW_CONDITION)
    return lesser(slack, allowed - squares * condition * condition)


cdef inline void scatter_lanes(
    const vec* values, Py_ssize_t count, const Py_ssize_t* places, double* out
) noexcept nogil:
    """From the last, since idle lanes have the place of the last window."""
    cdef const double* each = <const double*>values
    cdef double* place
    cdef int lane, k
    for lane in range(LANES - 1, -1, -1):
        place = out + places[lane] * count
        for k in range(count):
            place[k] = each[k * LANES + lane]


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


cdef inline void load_lanes(const char** rows, Py_ssize_t count, vec* out) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < count by 4:
        load_columns4(rows, i, False, out + i)


cdef inline vec find_lane_coefficients(
    const Windows* windows, const LaneSystem* lanes, Py_ssize_t row
) noexcept nogil:
    """Returns the fitted value."""
    cdef vec fitted = lanes.z[0] + lanes.plan[PLAN_SHIFT], step
    cdef int j, k
    lanes.c[0] = fitted
    for k in range(1, lanes.size):
        lanes.c[0] = muladd(share_in(windows, lanes, 0, k), lanes.z[k], lanes.c[0])
        lanes.c[k] = share_in(windows, lanes, k, k) * lanes.z[k]
    if not lanes.is_local:
        for k in range(1, lanes.size):
            step = load(staged(windows, k - 1) + row) - centre_in(lanes, k)
            fitted = muladd(step, lanes.z[k], fitted)
        return fitted
    for k in range(2, lanes.size):
        for j in range(1, k):
            lanes.c[j] = muladd(lanes.powers[packed_at(j, k)], lanes.z[k], lanes.c[j])
    return lanes.c[0]


cdef inline void load_system(
    const Windows* windows, const WindowBatch* batch, int at, LaneSystem lanes, bint has_pilot
) noexcept nogil:
    cdef const char* rows[LANES]
    cdef Py_ssize_t variables = 1 if lanes.is_local else lanes.size - 1, lane
    for lane in range(LANES):
        rows[lane] = <const char*>(batch.sums + (at + lane) * sums_width(lanes.size, LANES))
    load_lanes(rows, packed_at(0, lanes.size + 1), lanes.sums)
    cdef Py_ssize_t count = plan_width(variables, lanes.size if has_pilot else 1)
    load_lanes(<const char**>batch.plans + at, count, lanes.plan)
    if lanes.is_local:
        expand_about_row(&lanes, load(staged(windows, 0) + batch.row + at))


cdef inline vec slack_without_pilot(const LaneSystem* lanes, vec condition) noexcept nogil:
    cdef vec shift = lanes.plan[PLAN_SHIFT]
    cdef const vec* with_y = lanes.sums + packed_at(0, lanes.size)
    cdef vec whole = muladd(shift, lanes.sums[0], with_y[0] + with_y[0])
    return slack_of_y(lanes, muladd(shift, whole, with_y[lanes.size]), condition)


cdef inline void write_coefficients(
    const Windows* windows, const LaneSystem* lanes, vec slack, WindowBatch* batch, int at,
    const WindowResults* out, int first,
) noexcept nogil:
    cdef vec fitted = find_lane_coefficients(windows, lanes, batch.row + at), top
    if lanes.is_local:
        top = lanes.powers[packed_at(lanes.size - 1, lanes.size - 1)]
        slack = least_slack(slack, lesser(top, spread(1) / top) - spread(LEAST_SQUARES))
    store(batch.slack + at, slack)
    scatter_lanes(lanes.c + first, lanes.size - first, batch.places + at, out.coef)
    scatter_lanes(&fitted, 1, batch.places + at, out.fitted)


cdef void solve_any_terms(
    const Windows* windows, WindowBatch* batch, const WindowResults* out
) noexcept nogil:
    cdef LaneSystem lanes = lay_out_lanes(<vec*>windows.scratch, windows.size, windows.is_local)
    cdef LaneDoubts doubts
    cdef vec slack
    cdef int at
    for at from 0 <= at < batch.count by LANES:
        load_system(windows, batch, at, lanes, windows.statistics)
        slack = solve_posed(windows, lanes, &doubts)
        if windows.statistics:
            slack = least_slack(slack, describe_lanes(windows, lanes, doubts, batch, at, out))
        else:
            slack = least_slack(slack, slack_without_pilot(&lanes, doubts.condition))
        write_coefficients(windows, &lanes, slack, batch, at, out, out.first_term)


cdef inline void solve_few_terms(
    const Windows* shared, WindowBatch* batch, const WindowResults* out, int size, bint is_local
) noexcept nogil:
    """Plain least squares of up to 5 terms."""
    cdef vec room[160]
    cdef Windows windows = shared[0]
    cdef LaneSystem lanes = lay_out_lanes(room, size, is_local)
    cdef LaneDoubts doubts
    cdef vec slack
    cdef int at
    for at from 0 <= at < batch.count by LANES:
        load_system(&windows, batch, at, lanes, False)
        factor_column(&lanes, lanes.sums, 0)  # Compilers would not unroll three loops deep.
        factor_column(&lanes, lanes.sums, 1)
        factor_column(&lanes, lanes.sums, 2)
        factor_column(&lanes, lanes.sums, 3)
        factor_column(&lanes, lanes.sums, 4)
        factor_column(&lanes, lanes.sums, 5)
        doubts = substitute_lanes(&windows, &lanes, lanes.sums)
        slack = lesser(slack_of(doubts), slack_without_pilot(&lanes, doubts.condition))
        write_coefficients(&windows, &lanes, slack, batch, at, out, 0)


cdef void solve_windows(
    const Windows* windows, WindowBatch* batch, const WindowResults* out
) noexcept nogil:
    cdef bint is_plain = windows.has_intercept and not (windows.strength or windows.statistics)
    cdef int size = windows.size if is_plain else 0
    if windows.is_local and size == 3:  # Constant sizes unroll.
        solve_few_terms(windows, batch, out, 3, True)
    elif windows.is_local and size == 4:
        solve_few_terms(windows, batch, out, 4, True)
    elif not windows.is_local and size == 2:
        solve_few_terms(windows, batch, out, 2, False)
    elif not windows.is_local and size == 3:
        solve_few_terms(windows, batch, out, 3, False)
    elif not windows.is_local and size == 4:
        solve_few_terms(windows, batch, out, 4, False)
    elif not windows.is_local and size == 5:
        solve_few_terms(windows, batch, out, 5, False)
    else:
        solve_any_terms(windows, batch, out)


cdef void fit_pilot(const Windows* windows, const double* sums, double* plan) noexcept nogil:
    """Put the fit of these sums in their plan, so that later sums of squares do not cancel."""
    cdef LaneSystem lanes = lay_out_lanes(<vec*>windows.scratch, windows.size, windows.is_local)
    cdef Py_ssize_t k
    for k in range(packed_at(0, lanes.size + 1)):
        lanes.sums[k] = spread(sums[k])
    for k in range(pilot_at(windows, lanes.size)):
        lanes.plan[k] = spread(plan[k])
    if lanes.is_local:
        expand_about_row(&lanes, centre_in(&lanes, 1))
    pose_lanes(windows, lanes)
    if not least_of(slack_of(solve_system(windows, lanes, lanes.penalised))) >= 0:
        return
    plan[PLAN_SHIFT] += least_of(lanes.z[0])
    for k in range(1, lanes.size):
        plan[pilot_at(windows, k)] = least_of(lanes.z[k])
