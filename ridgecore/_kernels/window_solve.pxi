# From the sums of windows to their results, one window in each lane.

include "window_systems.pxi"
include "window_statistics.pxi"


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
