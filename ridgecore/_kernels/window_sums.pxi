# From rows to the sums of sliding windows. Products are formed with a row in each lane, and added
# up with a sum in each lane.

cdef double[8] LANE_NUMBERS
LANE_NUMBERS[:] = [0, 1, 2, 3, 4, 5, 6, 7]


cdef inline vec roots_before(const double* roots, Py_ssize_t row, Py_ssize_t stop) noexcept nogil:
    """Those of a vector of rows, with 0 from the stop on."""
    if row + LANES <= stop:
        return load(roots + row)
    return if_positive(spread(stop - row) - load(LANE_NUMBERS), load(roots + row), spread(0))


cdef inline double sum_of_rows(
    const Windows* windows, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Weighted. The column of the roots themselves gives the total weight."""
    cdef const double* roots = staged_roots(windows)
    cdef const double* values = staged(windows, column)
    cdef vec total = spread(0), root, value
    cdef Py_ssize_t i
    for i from start <= i < stop by LANES:
        root = roots_before(roots, i, stop)
        value = root if values == roots else root * load(values + i)
        total += if_positive(root, root * value, spread(0))
    return sum_of(total)


cdef inline Extent range_of_rows(
    const Windows* windows, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef vec low = spread(INFINITY), high = -low, value
    cdef Py_ssize_t i
    for i from start <= i < stop by LANES:
        value = load(staged(windows, column) + i)
        value = nan_if_zero(roots_before(staged_roots(windows), i, stop), value)
        low = lesser(value, low)
        high = greater(value, high)
    return Extent(low=least_of(low), high=greatest_of(high), total=0)


cdef bint plan_windows(
    const Windows* windows, Py_ssize_t start, Py_ssize_t stop, double reach, double* plan
) noexcept nogil:
    """Centre on these rows, for windows of `reach` times as many. False if they are too few."""
    cdef int variables = windows.variables, v
    cdef double share = 1 / sum_of_rows(windows, variables + 2, start, stop)
    cdef double shift = sum_of_rows(windows, variables, start, stop) * share
    cdef Extent extent
    if windows.statistics:
        extent = range_of_rows(windows, variables, start, stop)
        shift = max(extent.low, min(shift, extent.high))  # A constant y then leaves exactly 0.
        memset(plan + pilot_at(windows, 1), 0, 8 * (windows.size - 1))
    plan[PLAN_SHIFT] = shift if has_free_constant(windows) else 0
    if windows.is_local:
        extent = range_of_rows(windows, 0, start, stop)
        plan[PLAN_CENTRES] = 0.5 * extent.low + 0.5 * extent.high
        plan[PLAN_SCALE] = 2 / ((extent.high - extent.low) * reach)
        return extent.low < extent.high
    for v in range(variables):
        if windows.has_intercept:
            plan[PLAN_CENTRES + v] = sum_of_rows(windows, v, start, stop) * share
        else:
            plan[PLAN_CENTRES + v] = -windows.origin[v]
    return share < INFINITY


cdef inline void fill_window_terms(
    const Windows* windows, const double* plan, Py_ssize_t row, vec root, int size, bint is_local,
    vec* terms,
) noexcept nogil:
    """Times the root, and followed by y."""
    cdef int variables = 1 if is_local else size - 1, k
    cdef const double* centre = plan + PLAN_CENTRES
    cdef vec zero = spread(0), step
    if is_local:
        step = (load(staged(windows, 0) + row) - spread(centre[0])) * spread(plan[PLAN_SCALE])
        fill_chebyshev(if_positive(root, step, zero), root, size, terms)
    else:
        terms[0] = root
        for k in range(1, size):
            step = load(staged(windows, k - 1) + row) - spread(centre[k - 1])
            terms[k] = if_positive(root, step * root, zero)
    cdef vec y = (load(staged(windows, variables) + row) - spread(plan[PLAN_SHIFT])) * root
    if windows.statistics:
        for k in range(1, size):
            y = muladd(-terms[k], spread(plan[pilot_at(windows, k)]), y)
    terms[size] = if_positive(root, y, zero)


cdef inline void fill_products_of(
    const Windows* shared, const double* plan, Py_ssize_t start, Py_ssize_t stop, int size,
    bint is_local, vec* terms,
) noexcept nogil:
    """A column in the scratch for each sum. Rows are filled up to whole fours with zeros."""
    cdef Windows windows = shared[0]  # Stores cannot change a copy.
    cdef const double* roots = staged_roots(&windows)
    cdef double* out
    cdef Py_ssize_t row
    cdef int i, j
    for row from start <= row < start + (stop - start + 3 & ~3) by LANES:
        fill_window_terms(
            &windows, plan, row, roots_before(roots, row, stop), size, is_local, terms
        )
        out = windows.scratch + (row - start)
        for j in range(size + 1):
            for i in range(j + 1):
                store(out + packed_at(i, j) * PRODUCT_ROWS, terms[i] * terms[j])


cdef outlined fill_products(
    const Windows* windows, const double* plan, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef vec few[6]
    cdef vec* many = <vec*>(windows.scratch + windows.width * PRODUCT_ROWS)
    cdef int size = windows.size
    if windows.is_local and size == 3:  # Constant sizes keep the terms in registers.
        fill_products_of(windows, plan, start, stop, 3, True, few)
    elif windows.is_local and size == 4:
        fill_products_of(windows, plan, start, stop, 4, True, few)
    elif windows.is_local:
        fill_products_of(windows, plan, start, stop, size, True, many)
    elif size == 2:
        fill_products_of(windows, plan, start, stop, 2, False, few)
    elif size == 3:
        fill_products_of(windows, plan, start, stop, 3, False, few)
    elif size == 4:
        fill_products_of(windows, plan, start, stop, 4, False, few)
    elif size == 5:
        fill_products_of(windows, plan, start, stop, 5, False, few)
    else:
        fill_products_of(windows, plan, start, stop, size, False, many)


cdef inline void run_sums(
    const Windows* windows, Py_ssize_t count, bint backward, double* sums
) noexcept nogil:
    """Continue the set of sums at one end of these rows with their products, to the other end."""
    cdef const char* columns[LANES]
    cdef vec four[4]
    cdef vec total, pair
    cdef const double* products = windows.scratch
    cdef Py_ssize_t width = windows.width, step = -width if backward else width, entry, i
    cdef double* out
    cdef int lane, turn = 3 if backward else 0
    for entry from 0 <= entry < width by LANES:
        for lane in range(LANES):
            columns[lane] = <const char*>(products + (entry + lane) * PRODUCT_ROWS)
        out = sums + entry + (count * width if backward else 0)
        total = load(out)
        for i from 0 <= i < count by 4:
            load_columns4(columns, count - 4 - i if backward else i, False, four)
            pair = four[turn] + four[turn ^ 1]  # Each four then waits for one addition only.
            store(out + step, total + four[turn])
            store(out + 2 * step, total + pair)
            pair += four[turn ^ 2]
            store(out + 3 * step, total + pair)
            total += pair + four[turn ^ 3]
            out += 4 * step
            store(out, total)


cdef void sum_page(
    const Windows* windows, const double* plan, bint backward, const Page* page
) noexcept nogil:
    cdef Py_ssize_t count = page.stop - page.start, padded = count + 3 & ~3
    cdef Py_ssize_t tiles = parts(count, PRODUCT_ROWS), width = windows.width, tile, first, rows, i
    for i from 0 <= i < width by LANES:
        store(page.sums + (padded * width if backward else 0) + i, spread(0))
    for tile in range(tiles):
        first = (tiles - 1 - tile if backward else tile) * PRODUCT_ROWS
        rows = min(padded - first, <Py_ssize_t>PRODUCT_ROWS)
        fill_products(windows, plan, page.start + first, page.start + min(first + rows, count))
        if backward:
            run_sums(windows, rows, True, page.sums + first * width)
        else:
            run_sums(windows, rows, False, page.sums + first * width)


cdef inline int join_sums(
    Stacks stacks, const Py_ssize_t* starts, const Py_ssize_t* stops, int most, double* sums,
    Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const double* older
    cdef const double* newer
    cdef vec held[24]
    cdef vec* between = &held[0] if width <= 24 else <vec*>stacks.between
    cdef int done
    for i in range(min(width, 24) // LANES):
        held[i] = load(stacks.between + i * LANES)
    for done in range(most):
        if starts[done] > stacks.older.stop or stops[done] > stacks.newer.stop:
            return done
        older = stacks.older.sums + (starts[done] - stacks.older.start) * width
        newer = stacks.newer.sums + (stops[done] - stacks.newer.start) * width
        for i from 0 <= i < width by LANES:
            store(sums + i, load(older + i) + load(newer + i) + between[i // LANES])
        sums += width
    return most


cdef int join_stacks(
    const Windows* windows, const Stacks* stacks, const Py_ssize_t* starts, const Py_ssize_t* stops,
    int most, double* sums,
) noexcept nogil:
    """Write the sums of windows for as long as their ends lie on the pages. Returns how many."""
    if windows.width == 8:  # Constant widths unroll.
        return join_sums(stacks[0], starts, stops, most, sums, 8)
    if windows.width == 16:
        return join_sums(stacks[0], starts, stops, most, sums, 16)
    if windows.width == 24:
        return join_sums(stacks[0], starts, stops, most, sums, 24)
    return join_sums(stacks[0], starts, stops, most, sums, windows.width)
