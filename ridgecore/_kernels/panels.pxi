# AᵀA and Aᵀy of a linear fit on many plain floats, as a sum of each row's outer product.
#
# A panel holds LANES columns, with a vector for each row. So C-order rows are not transposed, and
# no vector is summed across its lanes. Where the last panel overlaps the one before, it has zeros.

cdef enum:
    PATCH_PANELS = 3  # With LANES sums for each, they fill three quarters of the registers.
    STEP_ROWS = 8  # Between turns to prefetch.


cdef struct Panels:
    double* data
    Py_ssize_t rows
    Py_ssize_t count
    Py_ssize_t columns


cdef inline double* panel_of(Panels panels, Py_ssize_t panel) noexcept nogil:
    return panels.data + panel * (panels.rows + 1) * LANES


cdef inline Py_ssize_t first_column(Panels panels, Py_ssize_t panel) noexcept nogil:
    return min(panel * LANES, panels.columns - LANES)


# A value enters as value * scale + shift.
cdef struct PanelSums:
    vec scale
    vec shift
    vec total
    vec with_y


cdef inline void pack_panel(
    const Column* first, Span span, const int64_t* later, bint single, bint by_rows,
    const double* y, PanelSums* sums, double* out, Fetcher* fetcher,
) noexcept nogil:
    """`by_rows` says that the columns lie side by side. Otherwise each is contiguous.

    With an index, `later` has as many positions to prefetch.
    """
    cdef const char* data = first.data
    cdef const char* source
    cdef const char* columns[LANES]
    cdef Py_ssize_t size = 4 if single else 8, stride = first.stride, step, row
    cdef PanelSums local = sums[0]
    cdef vec values[4]
    cdef vec with_y
    cdef int i
    for i in range(0 if by_rows else LANES):
        columns[i] = first[i].data + span.start * stride
    for step from 0 <= step < span.count by STEP_ROWS:
        fetch_ahead(fetcher)
        for row in range(step, step + STEP_ROWS, 4):
            if not by_rows:
                load_columns4(columns, row, single, values)
            for i in range(4):
                if by_rows:
                    source = data + position(span, row + i) * stride
                    values[i] = load_any(source, size, single)
                if span.index:
                    prefetch(data + later[row + i] * stride + (LANES - 1) * size)
                values[i] = muladd(values[i], local.scale, local.shift)
                store(out + (row + i) * LANES, values[i])
            with_y = values[0] * spread(y[row])
            for i in range(1, 4):
                with_y = muladd(values[i], spread(y[row + i]), with_y)
            local.with_y += with_y
            local.total += (values[0] + values[1]) + (values[2] + values[3])
    sums[0] = local


cdef inline void pack(
    const Rows* rows, Span span, bint single, bint by_rows, const double* y, Panels panels,
    PanelSums* sums, Fetcher* fetcher,
) noexcept nogil:
    cdef Span band = Span(span.start, BAND_ROWS if by_rows else span.count, span.index)
    cdef const int64_t* later = NULL
    cdef Py_ssize_t row, p
    for row from 0 <= row < span.count by band.count:
        band.start = span.start + row
        if span.index:
            later = span.index + min(band.start + band.count, rows.count - band.count)
        for p in range(panels.count):
            pack_panel(
                rows.columns + first_column(panels, p), band, later, single, by_rows, y + row,
                sums + p, panel_of(panels, p) + row * LANES, fetcher,
            )


cdef inline void pack_floats(
    const Rows* rows, Span span, bint by_rows, const double* y, Panels panels, PanelSums* sums,
    Fetcher* fetcher,
) noexcept nogil:
    if rows.columns.dtype == Dtype.FLOAT32:
        pack(rows, span, True, by_rows, y, panels, sums, fetcher)
    else:
        pack(rows, span, False, by_rows, y, panels, sums, fetcher)


cdef inline void add_outer_patch(
    Panels panels, Py_ssize_t left, int height, Py_ssize_t right, int width, Matrix sums,
    Fetcher* fetcher,
) noexcept nogil:
    """`height` panels from `left` on, times the last `width` columns of the panel `right`."""
    cdef const double* factors = panel_of(panels, right) + LANES - width
    cdef double* out = sums.data + (first_column(panels, right) + LANES - width) * sums.stride
    cdef double* entries
    cdef vec patch[PATCH_PANELS][LANES]
    cdef vec held[PATCH_PANELS]
    cdef vec factor
    cdef Py_ssize_t step, row
    cdef int i, j
    for i in range(height):
        for j in range(width):
            prefetch(out + j * sums.stride + first_column(panels, left + i))
            patch[i][j] = spread(0)
    for step from 0 <= step < panels.rows by STEP_ROWS:
        fetch_ahead(fetcher)
        for row in range(step, step + STEP_ROWS):
            for i in range(height):
                held[i] = load(panel_of(panels, left + i) + row * LANES)
            for j in range(width):
                factor = spread(factors[row * LANES + j])
                for i in range(height):
                    patch[i][j] = muladd(held[i], factor, patch[i][j])
    for i in range(height):
        for j in range(width):
            entries = out + j * sums.stride + first_column(panels, left + i)
            store(entries, load(entries) + patch[i][j])


cdef inline void add_outer_patches(
    Panels panels, Py_ssize_t left, Py_ssize_t right, int width, Matrix sums, Fetcher* fetcher
) noexcept nogil:
    if right - left + 1 >= PATCH_PANELS:
        add_outer_patch(panels, left, PATCH_PANELS, right, width, sums, fetcher)
    elif right - left + 1 == 2:
        add_outer_patch(panels, left, 2, right, width, sums, fetcher)
    else:
        add_outer_patch(panels, left, 1, right, width, sums, fetcher)


cdef void add_outer_products(Panels panels, Matrix sums, Fetcher fetcher) noexcept nogil:
    """Entries under the diagonal are written too, within a panel."""
    cdef Py_ssize_t left, right
    for left from 0 <= left < panels.count by PATCH_PANELS:
        for right in range(left, panels.count):
            if panels.columns - right * LANES > LANES // 2:
                add_outer_patches(panels, left, right, LANES, sums, &fetcher)
            else:
                add_outer_patches(panels, left, right, (LANES + 1) // 2, sums, &fetcher)


cdef inline bint suits_panels(Py_ssize_t columns, bint by_rows) noexcept nogil:
    """Where outer products have measured faster than `cross`, which favours whole columns."""
    if LANES == 8:
        return columns >= (8 if by_rows else 12)
    return LANES == 4 and by_rows and columns >= 32


cdef inline bint are_contiguous(const Column* columns, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t size = float_size(columns), j
    for j in range(count):
        if not columns[j].stride == float_size(columns + j) == size:
            return False
    return True


cdef inline Py_ssize_t count_turns(Panels panels) noexcept nogil:
    """One for each step of packing a panel, and of a patch."""
    cdef Py_ssize_t loops = panels.count, left
    for left from 0 <= left < panels.count by PATCH_PANELS:
        loops += panels.count - left
    return loops * panels.rows // STEP_ROWS


cdef inline void open_panels(const Basis* basis, Panels panels, PanelSums* sums) noexcept nogil:
    cdef double scale[LANES]
    cdef double shift[LANES]
    cdef Py_ssize_t p, j
    cdef int lane
    for p in range(panels.count):
        for lane in range(LANES):
            j = first_column(panels, p) + lane
            scale[lane] = basis.scale[2 * j] if j >= p * LANES else 0
            shift[lane] = -basis.node[2 * j] * scale[lane]
        sums[p] = PanelSums(load(scale), load(shift), spread(0), spread(0))


cdef inline void add_panel_sums(Panels panels, const PanelSums* totals, Matrix sums) noexcept nogil:
    """The products of each variable with the constant and with y."""
    cdef double* with_y = sums.data + (panels.columns + 1) * sums.stride
    cdef double lanes[LANES]
    cdef Py_ssize_t p, term
    cdef int lane
    for p in range(panels.count):
        term = 1 + first_column(panels, p)
        store(with_y + term, load(with_y + term) + totals[p].with_y)
        store(lanes, totals[p].total)
        for lane in range(LANES):
            sums.data[(term + lane) * sums.stride] += lanes[lane]


cdef bint cross_by_panels(
    const Rows* rows, const Basis* basis, Level level, Block* block, bint by_rows, Matrix sums,
    double* scratch,
) noexcept nogil:
    cdef Py_ssize_t count = rows.variables, panel_count = (count + LANES - 1) // LANES, p
    cdef PanelSums* totals = <PanelSums*>scratch
    cdef Panels panels = Panels(<double*>(totals + panel_count), block.count, panel_count, count)
    cdef Fetcher fetcher = open_fetcher(rows, count if by_rows else 1, count_turns(panels), block)
    cdef Matrix y = Matrix(data=block.buffer, rows=block.count, columns=1, stride=block.pitch)
    cdef Entry entry = open_entry(level)
    cdef Span span = Span(block.start, block.count, NULL)
    cdef Span indexed = Span(block.start, block.count, rows.index)
    cdef const double* target = fetch(rows.columns + count, indexed, y.data)
    cdef vec squares = enter_column(<const char*>target, 8, False, &entry, y), check = squares
    open_panels(basis, panels, totals)
    if rows.index:
        pack_floats(rows, indexed, True, y.data, panels, totals, &fetcher)
    elif by_rows:
        pack_floats(rows, span, True, y.data, panels, totals, &fetcher)
    else:
        pack_floats(rows, span, False, y.data, panels, totals, &fetcher)
    for p in range(panels.count):
        check += totals[p].total
    if not isfinite(sum_of(check)):
        return False
    cdef double* with_y = sums.data + (count + 1) * sums.stride
    sums.data[0] += block.count
    with_y[0] += sum_of(entry.total)
    with_y[count + 1] += sum_of(squares)
    add_panel_sums(panels, totals, sums)
    sums.data += 1 + sums.stride
    add_outer_products(panels, sums, fetcher)
    return True
