# Variables that are constant throughout a window, as dummies often are. With a free constant, or if
# they are 0, least norm gives them no coefficient. So they are cut loose, and the lanes try again.

# The usable rows from `start` to `stop` have one value of a variable.
cdef struct Run:
    Py_ssize_t start
    Py_ssize_t stop
    Py_ssize_t past_usable  # The row after the last of them.
    double value


cdef struct Flats:
    Run* runs  # By variable.
    char* is_open  # By window of the batch and term: whether the data leave it undetermined.


cdef Flats take_flats(const Windows* windows, Workspace* space) noexcept nogil:
    cdef Run* runs = <Run*>take(space, windows.variables, sizeof(Run))
    cdef Py_ssize_t v
    if runs:
        for v in range(windows.variables):
            runs[v].stop = -1
    return Flats(runs=runs, is_open=<char*>take(space, WINDOW_BATCH * windows.size, 1))


cdef inline bint may_cut_flats(const Windows* windows) noexcept nogil:
    return not (windows.is_local or windows.strength or windows.is_rounded)


cdef bint is_flat(
    Run* run, const double* values, const Py_ssize_t* used, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Windows never move back, so each row is looked at once."""
    cdef Py_ssize_t i
    if run.stop < start:
        run[0] = Run(start=start, stop=start, past_usable=start, value=NAN)
    for i in range(run.stop, stop):
        if used[i + 1] == used[i]:
            continue
        if values[i] != run.value:
            run.start = run.past_usable
            run.value = values[i]
        run.past_usable = i + 1
    run.stop = stop
    return run.start <= start


cdef void cut_loose(double* sums, Py_ssize_t size, Py_ssize_t term, double value) noexcept nogil:
    """Its square stays large enough to pass the tests of the lanes."""
    cdef Py_ssize_t k
    for k in range(size + 1):
        sums[packed_at(min(k, term), max(k, term))] = 0
    sums[packed_at(term, term)] = sums[0] * (1 + value * value)


cdef Py_ssize_t cut_flat_terms(
    const Flats* flats, const Windows* windows, const Py_ssize_t* used, Py_ssize_t start,
    Py_ssize_t stop, double* sums, char* is_open,
) noexcept nogil:
    """From the sums of one window. Returns their number."""
    cdef Py_ssize_t count = 0, v
    cdef Run* run
    for v in range(windows.variables):
        run = flats.runs + v
        if not is_flat(run, staged(windows, v), used, start, stop):
            continue
        if windows.has_intercept or run.value == 0:
            cut_loose(sums, windows.size, v + 1, run.value)
            is_open[0] |= run.value != 0
            is_open[v + 1] = True
            count += 1
    return count
