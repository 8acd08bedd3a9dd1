# Pose and solve the normal equations of windows, one in each lane. Triangles are packed by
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
    """Column k of a packed M."""
    cdef const vec* older = m + packed_at(0, k - 2)
    expand_chebyshev(older, m + packed_at(0, k - 1), k, step, scale, m + packed_at(0, k))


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
