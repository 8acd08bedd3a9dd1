# AᵀA, from one band of rows at a time: few columns add up in lanes, and many in panels.
#
# The upper triangle of the sums is added to, and perhaps a few entries under it.

cdef struct Gram:
    bint is_narrow
    LaneSums lanes
    Panels panels
    vec total  # Of the values in the panels.
    Fetcher fetcher


cdef inline Gram open_gram(
    const Block* block, Matrix shape, Py_ssize_t other_turns, double* room
) noexcept nogil:
    cdef Gram gram
    gram.is_narrow = shape.columns <= NARROW_COLUMNS
    gram.lanes = LaneSums(<vec*>room, shape.columns)
    gram.panels = Panels(room, shape.rows, parts(shape.columns, LANES), shape.columns)
    gram.total = spread(0)
    if gram.is_narrow:
        clear_lanes(gram.lanes)
        gram.fetcher = open_fetcher(block, other_turns + count_lane_turns(shape.rows, shape.columns))
    else:
        gram.fetcher = open_fetcher(block, other_turns + count_panel_turns(gram.panels))
    return gram


cdef inline void take_band(Gram* gram, Matrix band, Py_ssize_t start) noexcept nogil:
    if gram.is_narrow:
        add_to_lanes(band, gram.lanes, &gram.fetcher)
    else:
        gram.total += pack(band, start, gram.panels, &gram.fetcher)


cdef inline bint has_finite_terms(const Gram* gram) noexcept nogil:
    return isfinite(sum_of(first_lane_row(gram.lanes) if gram.is_narrow else gram.total))


cdef inline void close_gram(const Gram* gram, Matrix sums) noexcept nogil:
    if gram.is_narrow:
        add_lane_sums(gram.lanes, sums)
    else:
        add_outer_products(gram.panels, sums, gram.fetcher)


cdef void gram_of_tile(const Block* block, Matrix tile, Matrix sums, double* scratch) noexcept nogil:
    cdef Gram gram = open_gram(block, tile, 0, scratch)
    cdef Py_ssize_t start
    for start from 0 <= start < tile.rows by BAND_ROWS:
        take_band(&gram, rows_of(tile, start, min(<Py_ssize_t>BAND_ROWS, tile.rows - start)), start)
    close_gram(&gram, sums)


cdef inline void fill_band(
    const Block* block, const Design* design, Py_ssize_t start, Matrix band, Fetcher* fetcher
) noexcept nogil:
    """The terms and then y, of the block's rows from `start` on."""
    cdef const Basis* basis = design.basis
    cdef const double* y = block.columns[basis.terms.variables] + start
    cdef Py_ssize_t size = band.columns - 1, k
    fill_constant(block, start, band)
    if block.unread:
        fill_unread(block, basis, start, band, fetcher)
    else:
        for k in range(1, size):
            fetch_ahead(fetcher, 1)
            fill_any_term(block, basis, k, start, band)
    level_target(
        y, band.data if block.root else NULL, band.rows, design.level, band.data + size * band.stride
    )
    if design.substitution:
        substitute(design.substitution, band)


cdef bint gram_of_terms(
    const Block* block, const Design* design, Matrix sums, double* scratch
) noexcept nogil:
    """Of the terms and y. Returns False, having added nothing, if the block must be screened."""
    cdef Py_ssize_t columns = sums.columns, start
    cdef Matrix band = Matrix(data=scratch, rows=block.padded, columns=columns, stride=BAND_PITCH)
    cdef Py_ssize_t turns = (columns - 2) * parts(block.padded, BAND_ROWS)
    cdef Gram gram = open_gram(block, band, turns, scratch + columns * BAND_PITCH)
    cdef bint is_screened = block.root != NULL and block.unread == NULL
    cdef Fetcher fetcher
    for start from 0 <= start < block.padded by BAND_ROWS:
        fetcher = gram.fetcher
        if block.padded - start >= BAND_ROWS:  # A constant length unrolls the loops.
            fill_band(block, design, start, rows_of(band, 0, BAND_ROWS), &fetcher)
        else:
            fill_band(block, design, start, rows_of(band, 0, block.padded - start), &fetcher)
        gram.fetcher = fetcher
        take_band(&gram, rows_of(band, 0, min(<Py_ssize_t>BAND_ROWS, block.padded - start)), start)
    if not (is_screened or (columns > 2 and has_finite_terms(&gram))):
        return False
    close_gram(&gram, sums)
    return True
