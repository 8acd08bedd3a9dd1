# AᵀA, from one band of rows at a time: narrow ones add up in lanes, and wide ones in panels.
#
# The upper triangle of the sums is added to, and perhaps a few entries under it.

cdef struct Gram:
    Py_ssize_t columns
    bint is_narrow
    bint has_ones  # In the first column.
    vec* entries  # In lanes.
    Panels panels
    vec total  # Of the values in the panels.
    Fetcher fetcher


cdef inline Gram open_gram(
    const Block* block, Matrix shape, Py_ssize_t turns, double* room
) noexcept nogil:
    """`turns` are the caller's own, at prefetching."""
    cdef Gram gram
    gram.columns = shape.columns
    gram.is_narrow = shape.columns <= NARROW_COLUMNS
    gram.has_ones = False
    gram.entries = <vec*>room
    gram.panels = Panels(
        data=room, rows=shape.rows, count=parts(shape.columns, LANES), columns=shape.columns,
        inner_end=0,
    )
    gram.total = spread(0)
    if gram.is_narrow:
        memset(room, 0, triangle_size(shape.columns) * sizeof(vec))
        turns += count_lane_turns(shape.rows, shape.columns)
    else:
        turns += count_panel_turns(gram.panels)
    gram.fetcher = open_fetcher(block, turns)
    return gram


cdef inline void take_band(Gram* gram, Matrix band, Py_ssize_t start) noexcept nogil:
    if gram.is_narrow:
        add_to_lanes(&band, gram.has_ones, gram.entries, &gram.fetcher)
    else:
        gram.total += pack(band, start, gram.panels, &gram.fetcher)


cdef inline bint has_finite_terms(const Gram* gram) noexcept nogil:
    """The constant's products show any value that is not."""
    if gram.is_narrow:
        return isfinite(sum_of(sum_first_row(gram.entries, gram.columns)))
    return isfinite(sum_of(gram.total))


cdef inline void close_gram(const Gram* gram, Matrix sums) noexcept nogil:
    if gram.is_narrow:
        add_lane_sums(gram.entries, gram.columns, sums)
    else:
        add_outer_products(gram.panels, sums, gram.fetcher)


cdef void gram_of_tile(
    const Block* block, Matrix tile, Matrix sums, double* scratch
) noexcept nogil:
    cdef Gram gram = open_gram(block, tile, 0, scratch)
    cdef Py_ssize_t start
    for start from 0 <= start < tile.rows by BAND_ROWS:
        take_band(&gram, rows_of(tile, start, min(<Py_ssize_t>BAND_ROWS, tile.rows - start)), start)
    close_gram(&gram, sums)
