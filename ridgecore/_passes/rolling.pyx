"""Rolling fits: the windows of a piece of the rows go through the lanes, a batch at a time.

A window that fails their tests is then fitted by itself. Pieces depend on the rows alone.
"""

from libc.math cimport NAN, isnan
from libc.string cimport memset

from ridgecore._kernels.simd cimport prefetch
from ridgecore._kernels.windows cimport (
    WINDOW_BATCH, WindowBatch, Windows, packed_at, plan_width, staged, sums_width, window_scratch,
)
from ridgecore._numerics.workspace cimport Mark, should_stop, take, take_doubles
from ridgecore._passes.cores cimport Core, take_cores
from ridgecore._passes.edges cimport find_edges
from ridgecore._passes.one_window cimport Window, clear_results, fit_window
from ridgecore._passes.staging cimport Tallies, stage_rows
from ridgecore._passes.stretches cimport Stretch, open_stretch, take_stretch, turn_pages
from ridgecore._solvers.problem cimport Intercept
from ridgecore._solvers.status cimport Status, is_solved

include "flat.pxi"


cdef enum:
    LANE_TERMS = 128  # Beyond this, a batch of sums takes more memory than a fit should.
    POLLED_ROWS = 1024  # Their windows take under 0.1 s in lanes.


cdef struct Roller:
    const Rolling* call
    Workspace* space
    Column* columns
    Windows windows
    double* strength
    bint has_lanes
    double* plans  # A ring, since each window of a batch may have its own.
    int plan  # The last one made.
    WindowBatch batch
    # Of the piece:
    Py_ssize_t series
    Py_ssize_t offset  # Of the staged rows among all. The rest count from there.
    Py_ssize_t first  # The row of the first window,
    Py_ssize_t end  # and that after the last.
    Py_ssize_t* starts
    Py_ssize_t* stops
    Tallies tallies
    Core* core
    Flats flats
    Stretch stretch
    Py_ssize_t stretch_end  # Among the windows.


cdef double* take_zeros(Workspace* space, Py_ssize_t count) noexcept nogil:
    cdef double* values = take_doubles(space, count)
    if values:
        memset(values, 0, 8 * count)
    return values


cdef void open_roller(Roller* roller, const Rolling* call, Workspace* space) noexcept nogil:
    cdef Windows* windows = &roller.windows
    cdef Py_ssize_t variables = call.terms.variables, size = call.terms.size, i
    memset(roller, 0, sizeof(Roller))
    roller.call = call
    roller.space = space
    roller.columns = <Column*>take(space, variables + 2, sizeof(Column))
    roller.strength = take_doubles(space, size)
    windows.variables = variables
    windows.size = size
    windows.is_local = call.is_local
    windows.has_intercept = call.penalty.intercept != Intercept.NO_INTERCEPT
    windows.statistics = call.results.stderr != NULL
    windows.origin = take_doubles(space, variables)
    windows.epsilon = take_doubles(space, variables)
    if size > LANE_TERMS:
        return
    windows.width = sums_width(size, call.kernels.lanes)
    windows.scratch = take_zeros(space, window_scratch(windows))
    roller.batch.sums = take_zeros(space, WINDOW_BATCH * windows.width)
    roller.plans = take_zeros(space, (WINDOW_BATCH + 1) * plan_width(variables, size))
    for i in range(WINDOW_BATCH):
        roller.batch.plans[i] = roller.plans


cdef void set_penalty(Roller* roller) noexcept nogil:
    cdef const Penalty* penalty = &roller.call.penalty
    cdef double alpha = roller.call.alphas[roller.series]
    cdef Py_ssize_t k
    roller.strength[0] = alpha if penalty.intercept == Intercept.PENALISED_INTERCEPT else 0
    for k in range(1, roller.windows.size):
        roller.strength[k] = alpha * penalty.factors[k - 1] if penalty.factors else alpha
    roller.windows.strength = roller.strength if alpha else NULL
    roller.windows.standardize = penalty.standardize and alpha > 0


cdef inline bint suits_lanes(const Roller* roller) noexcept nogil:
    cdef const Windows* windows = &roller.windows
    if windows.size > LANE_TERMS or roller.tallies.is_y_rounded:
        return False
    return not windows.is_local or (windows.has_intercept and not windows.standardize)


cdef Outcome open_piece(Roller* roller, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    cdef const Rolling* call = roller.call
    cdef Py_ssize_t count = end - first, i
    cdef Py_ssize_t* edges = <Py_ssize_t*>take(roller.space, 2 * count, sizeof(Py_ssize_t))
    if roller.space.failed:
        return Outcome.NO_MEMORY
    find_edges(&call.reach, first, end, edges, edges + count)
    cdef Py_ssize_t offset = edges[0], stop = edges[2 * count - 1]
    for i in range(2 * count):
        edges[i] -= offset
    roller.starts = edges
    roller.stops = edges + count
    roller.offset = offset
    roller.first = first - offset
    roller.end = end - offset
    roller.stretch_end = 0
    roller.core = take_cores(call.batch, roller.series, call.terms, stop - offset, roller.space)
    set_penalty(roller)
    cdef Rows rows = rows_between(call.batch, roller.series, offset, stop, roller.columns)
    cdef Outcome outcome = stage_rows(&rows, &roller.windows, &roller.tallies, roller.space)
    roller.has_lanes = suits_lanes(roller)
    if outcome == Outcome.DONE and roller.has_lanes:
        roller.stretch = take_stretch(call.kernels, &roller.windows, roller.space)
        roller.flats = take_flats(&roller.windows, roller.space)
    return Outcome.NO_MEMORY if roller.space.failed else outcome


cdef inline void fetch_places(
    const Rolling* call, Py_ssize_t base, const int64_t* rows, Py_ssize_t count
) noexcept nogil:
    """Those of the next batch, which lie far apart if groups are mixed."""
    cdef Py_ssize_t terms = call.terms.size - call.results.first_term, place, i
    for i in range(count):
        place = base + rows[i]
        prefetch(call.n_samples + place)
        prefetch(call.status + place)
        prefetch(call.results.fitted + place)
        prefetch(call.results.coef + place * terms)
        prefetch(call.results.coef + (place + 1) * terms - 1)


cdef void count_batch(Roller* roller) noexcept nogil:
    """Find each window's place and usable rows. Too few of those make it empty."""
    cdef const Rolling* call = roller.call
    cdef WindowBatch* batch = &roller.batch
    cdef const Py_ssize_t* starts = roller.starts + batch.row - roller.first
    cdef const Py_ssize_t* stops = roller.stops + batch.row - roller.first
    cdef const Py_ssize_t* tally = roller.tallies.used
    cdef const int64_t* index = call.batch.rows.index
    cdef Py_ssize_t base = roller.series * call.batch.rows.count, row = roller.offset + batch.row
    cdef Py_ssize_t least = call.min_samples, count = batch.count, used, place, i
    cdef int64_t* n_samples = call.n_samples
    cdef int8_t* status = call.status
    if index:
        fetch_places(call, base, index + row + count, min(count, roller.end - batch.row - count))
    for i in range(count):
        used = tally[stops[i]] - tally[starts[i]]
        place = base + (index[row + i] if index else row + i)
        batch.places[i] = place
        n_samples[place] = used
        status[place] = Status.OK if used >= least else Status.EMPTY
    for i in range(count, WINDOW_BATCH):
        batch.places[i] = batch.places[count - 1]
    if roller.windows.statistics:
        for i in range(count):
            batch.used[i] = n_samples[batch.places[i]]


cdef void mark_nan(Roller* roller) noexcept nogil:
    """In windows to which one spreads, and where there is no x to take powers about."""
    cdef const WindowBatch* batch = &roller.batch
    cdef const Py_ssize_t* spoiled = roller.tallies.spoiled
    cdef const double* x = staged(&roller.windows, 0) + batch.row
    cdef Py_ssize_t before = batch.row - roller.first, i
    for i in range(batch.count):
        if spoiled and spoiled[roller.stops[before + i]] > spoiled[roller.starts[before + i]]:
            roller.call.status[batch.places[i]] = Status.HAS_NAN
        if roller.windows.is_local and isnan(x[i]):
            roller.call.status[batch.places[i]] = Status.HAS_NAN


cdef inline double* next_plan(Roller* roller) noexcept nogil:
    roller.plan = (roller.plan + 1) % (WINDOW_BATCH + 1)
    return roller.plans + roller.plan * plan_width(roller.windows.variables, roller.windows.size)


cdef void sum_batch(Roller* roller) noexcept nogil:
    """Lanes without a fit may keep the sums and the plan of an earlier window."""
    cdef WindowBatch* batch = &roller.batch
    cdef Stretch* stretch = &roller.stretch
    cdef const Windows* windows = &roller.windows
    cdef Py_ssize_t before = batch.row - roller.first, at
    cdef int done = 0, most, joined, i
    while done < batch.count and not roller.space.failed:
        at = before + done
        if at >= roller.stretch_end:
            if roller.call.status[batch.places[done]] != Status.OK:
                done += 1
                continue
            stretch.plan = next_plan(roller)
            roller.stretch_end = at + open_stretch(
                stretch, roller.starts + at, roller.stops + at, roller.end - roller.first - at
            )
        most = min(batch.count - done, roller.stretch_end - at)
        joined = roller.call.kernels.join(
            windows, &stretch.stacks, roller.starts + at, roller.stops + at, most,
            batch.sums + done * windows.width,
        )
        for i in range(done, done + joined):
            batch.plans[i] = stretch.plan
        if joined < most:
            turn_pages(stretch, roller.starts[at + joined], roller.stops[at + joined])
        done += joined


cdef inline bint needs_care(const Roller* roller, int i) noexcept nogil:
    cdef const WindowBatch* batch = &roller.batch
    return not batch.slack[i] >= 0 and roller.call.status[batch.places[i]] == Status.OK


cdef void mark_open_terms(const Roller* roller, int i) noexcept nogil:
    cdef const WindowResults* results = &roller.call.results
    cdef Py_ssize_t size = roller.windows.size, first = results.first_term, k
    cdef Py_ssize_t place = roller.batch.places[i]
    roller.call.status[place] = Status.RANK_DEFICIENT
    for k in range(first, size):
        if results.stderr and roller.flats.is_open[i * size + k]:
            results.stderr[place * (size - first) + k - first] = NAN


cdef void solve_without_flats(Roller* roller) noexcept nogil:
    """For a batch in which the lanes may have refused some windows."""
    cdef WindowBatch* batch = &roller.batch
    cdef const Windows* windows = &roller.windows
    cdef Py_ssize_t before = batch.row - roller.first, cut
    cdef int changed[WINDOW_BATCH]
    cdef int count = 0, i
    cdef char* is_open
    for i in range(batch.count):
        if not needs_care(roller, i):
            continue
        is_open = roller.flats.is_open + i * windows.size
        memset(is_open, False, windows.size)
        cut = cut_flat_terms(
            &roller.flats, windows, roller.tallies.used, roller.starts[before + i],
            roller.stops[before + i], batch.sums + i * windows.width, is_open,
        )
        if cut:
            batch.used[i] += cut  # The lanes take a degree of freedom for every term.
            changed[count] = i
            count += 1
    if count:
        roller.call.kernels.solve(windows, batch, &roller.call.results)
    for i in changed[:count]:
        if batch.slack[i] >= 0:
            mark_open_terms(roller, i)


cdef Outcome finish_batch(Roller* roller) noexcept nogil:
    cdef const Rolling* call = roller.call
    cdef const WindowBatch* batch = &roller.batch
    cdef const int8_t* status = call.status
    cdef Outcome outcome
    cdef Window window
    cdef int i
    for i in range(batch.count):
        if not is_solved(<Status>status[batch.places[i]]):
            clear_results(call, batch.places[i])
        elif not batch.slack[i] >= 0:
            window = Window(
                series=roller.series,
                start=roller.offset + roller.starts[batch.row - roller.first + i],
                stop=roller.offset + roller.stops[batch.row - roller.first + i],
                row=roller.offset + batch.row + i,
                place=batch.places[i],
            )
            outcome = fit_window(call, window, roller.core, roller.space)
            if outcome != Outcome.DONE or should_stop(roller.space):
                return outcome
    return Outcome.DONE


cdef Outcome roll_piece(Roller* roller, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    cdef Outcome outcome = open_piece(roller, first, end)
    cdef WindowBatch* batch = &roller.batch
    batch.row = roller.first
    for i in range(WINDOW_BATCH):
        batch.slack[i] = -1  # Unless the lanes find otherwise.
    while outcome == Outcome.DONE and batch.row < roller.end and not roller.space.failed:
        batch.count = min(roller.end - batch.row, <Py_ssize_t>WINDOW_BATCH)
        count_batch(roller)
        if roller.tallies.used[roller.windows.rows.rows] < roller.windows.rows.rows:
            mark_nan(roller)
        if roller.has_lanes:
            sum_batch(roller)
            roller.call.kernels.solve(&roller.windows, batch, &roller.call.results)
        if roller.has_lanes and may_cut_flats(&roller.windows) and not roller.space.failed:
            solve_without_flats(roller)
        if not roller.space.failed:
            outcome = finish_batch(roller)
        batch.row += batch.count
        if (batch.row - roller.first) % POLLED_ROWS == 0:
            should_stop(roller.space)
    return outcome


cdef Outcome roll_pieces(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    """Items run through all series for one piece. The last comes first, since it may be longest."""
    cdef const Rolling* call = <const Rolling*>context
    cdef Roller roller
    open_roller(&roller, call, space)
    cdef Mark mark = space.top
    cdef Outcome outcome = Outcome.DONE
    cdef const int64_t* cut
    while start < stop and outcome == Outcome.DONE and not space.failed:
        roller.series = start % call.batch.series
        cut = call.cuts + call.pieces - 1 - start // call.batch.series
        outcome = roll_piece(&roller, cut[0], cut[1])
        space.top = mark
        start += 1
    return outcome
