# AᵀA, from one band of rows at a time: few columns add up in lanes, and many in panels.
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
    gram.panels = Panels(room, shape.rows, parts(shape.columns, LANES), shape.columns)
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


cdef outlined fill_from_block(
    const Block* block, const Basis* basis, Py_ssize_t start, const Matrix* band, Fetcher* fetcher
) noexcept nogil:
    cdef Fetcher local = fetcher[0]
    cdef Py_ssize_t k
    for k in range(1, band.columns - 1):
        fetch_ahead(&local, band.rows // BAND_ROWS)
        fill_any_term(block, basis, k, start, band[0])
    fetcher[0] = local


cdef outlined fill_newton(
    const Block* block, const Basis* basis, Py_ssize_t start, const Matrix* band, Fetcher* fetcher
) noexcept nogil:
    cdef const double* x = block.columns[0] + start
    cdef Py_ssize_t whole = band.rows - band.rows % HELD_ROWS, at
    cdef Matrix terms = band[0]
    cdef bint rooted = block.root != NULL
    terms.columns -= 1
    fetch_ahead(fetcher, (terms.columns - 1) * (band.rows // BAND_ROWS))
    for at from 0 <= at < whole by HELD_ROWS:
        fill_newton_strip(x + at, basis, HELD_DEPTH, rooted, rows_of(terms, at, HELD_ROWS))
    for at from whole <= at < band.rows by LANES:
        fill_newton_strip(x + at, basis, 1, rooted, rows_of(terms, at, LANES))


cdef inline void fill_band(
    const Block* block, const Design* design, Py_ssize_t start, Matrix band, Fetcher* fetcher
) noexcept nogil:
    """The terms and then y, of the block's rows from `start` on."""
    cdef const Basis* basis = design.basis
    cdef const Column* columns = block.rows.columns
    cdef const double* root = band.data if block.root else NULL
    cdef Py_ssize_t variables = basis.terms.variables
    cdef double* y = band.data + (band.columns - 1) * band.stride
    cdef Span span = Span(block.start + start, band.rows, NULL)
    if root or start == 0:
        fill_constant(block, start, band)
    if variables == 1:
        fill_newton(block, basis, start, &band, fetcher)
    elif not block.unread:
        fill_from_block(block, basis, start, &band, fetcher)
    elif columns.stride == sizeof(float):
        fill_from_singles(block, basis, span.start, &band, fetcher)
    else:
        fill_from_rows(block, basis, span.start, &band, fetcher)
    if block.unread > variables:
        fill_single(columns + variables, design.level, span, NULL, y)
    else:
        level_target(block.columns[variables] + start, root, band.rows, design.level, y)
    if design.substitution:
        substitute(design.substitution, band)


cdef bint gram_of_terms(
    const Block* block, const Design* design, Matrix sums, double* scratch
) noexcept nogil:
    """Of the terms and y. Returns False, having added nothing, if the block must be screened."""
    cdef Py_ssize_t columns = sums.columns, depth = band_rows(columns), start
    cdef Matrix band = Matrix(
        data=scratch, rows=block.padded, columns=columns, stride=depth + PADDING
    )
    cdef Py_ssize_t turns = (columns - 2) * (block.padded // BAND_ROWS)
    cdef Gram gram = open_gram(block, band, turns, scratch + columns * band.stride)
    cdef bint is_screened = block.root != NULL and not block.unread
    gram.has_ones = block.root == NULL
    for start from 0 <= start < block.padded by depth:
        band.rows = min(depth, block.padded - start)
        fill_band(block, design, start, band, &gram.fetcher)
        take_band(&gram, band, start)
    if not (is_screened or (columns > 2 and has_finite_terms(&gram))):
        return False
    close_gram(&gram, sums)
    return True
