# AᵀA of many columns, as a sum of each row's outer product.
#
# A panel holds LANES columns, with a vector for each row, so no vector is summed across its lanes.
# Where the last panel overlaps the one before, it has zeros.

cdef enum:
    PATCH_PANELS = (REGISTERS - 1) // (LANES + 1)  # Each takes LANES sums and an operand.
    STEP_ROWS = 8  # Between turns to prefetch.


cdef struct Panels:
    double* data
    Py_ssize_t rows
    Py_ssize_t count
    Py_ssize_t columns
    Py_ssize_t inner_end  # The panels from 1 up to this one are packed straight from the rows.


cdef inline double* panel_of(Panels panels, Py_ssize_t panel) noexcept nogil:
    return panels.data + panel * (panels.rows + 1) * LANES


cdef inline Py_ssize_t first_column(Panels panels, Py_ssize_t panel) noexcept nogil:
    return min(panel * LANES, panels.columns - LANES)


cdef double[BAND_ROWS] ZEROS


cdef vec pack(Matrix band, Py_ssize_t start, Panels panels, Fetcher* fetcher) noexcept nogil:
    """Copy a band to these rows of the panels. Returns the sum of its values."""
    cdef const char* columns[LANES]
    cdef vec values[4]
    cdef vec total = spread(0)
    cdef double* out
    cdef Py_ssize_t p, row, j
    cdef int i
    for p in range(panels.count):
        if 0 < p < panels.inner_end:
            continue
        fetch_ahead(fetcher, band.rows // STEP_ROWS)
        for i in range(LANES):
            j = first_column(panels, p) + i
            columns[i] = <const char*>(band.data + j * band.stride if j >= p * LANES else ZEROS)
        out = panel_of(panels, p) + start * LANES
        for row in range(0, band.rows, 4):
            load_columns4(columns, row, False, values)
            for i in range(4):
                store(out + (row + i) * LANES, values[i])
            total += (values[0] + values[1]) + (values[2] + values[3])
    return total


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
        fetch_ahead(fetcher, 1)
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
    cdef Py_ssize_t height = right - left + 1
    if height >= PATCH_PANELS:
        add_outer_patch(panels, left, PATCH_PANELS, right, width, sums, fetcher)
        return
    for left from left <= left < right by 2:
        add_outer_patch(panels, left, 2, right, width, sums, fetcher)
    if height % 2:
        add_outer_patch(panels, right, 1, right, width, sums, fetcher)


cdef void add_outer_products(Panels panels, Matrix sums, Fetcher fetcher) noexcept nogil:
    """Entries under the diagonal are written too, within a panel."""
    cdef Py_ssize_t left, right
    for left from 0 <= left < panels.count by PATCH_PANELS:
        for right in range(left, panels.count):
            if panels.columns - right * LANES > LANES // 2:
                add_outer_patches(panels, left, right, LANES, sums, &fetcher)
            else:
                add_outer_patches(panels, left, right, (LANES + 1) // 2, sums, &fetcher)


cdef inline Py_ssize_t count_panel_turns(Panels panels) noexcept nogil:
    """One for each step of packing a panel, and of a patch."""
    cdef Py_ssize_t loops = panels.count, left
    for left from 0 <= left < panels.count by PATCH_PANELS:
        loops += panels.count - left
    return loops * panels.rows // STEP_ROWS
