# AᵀA of a block's terms and y, which are made a band at a time.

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
    const Block* block, const Design* design, Py_ssize_t start, Matrix band, Gram* gram
) noexcept nogil:
    """The terms and then y, of the block's rows from `start` on."""
    cdef const Basis* basis = design.basis
    cdef const double* root = band.data if block.root else NULL
    cdef Py_ssize_t variables = basis.terms.variables
    cdef double* y = band.data + (band.columns - 1) * band.stride
    cdef Span span = Span(block.start + start, band.rows, NULL)
    if root or start == 0:
        fill_constant(block, start, band)
    if variables == 1:
        fill_newton(block, basis, start, &band, &gram.fetcher)
    elif not block.unread:
        fill_from_block(block, basis, start, &band, &gram.fetcher)
    elif has_unread_rows(block):
        fill_from_rows(block, basis, span.start, &band, gram)
    else:
        fill_from_singles(block, basis, span.start, &band, &gram.fetcher)
    if block.unread > variables:
        fill_single(block.rows.columns + variables, design.level, span, NULL, y)
    else:
        level_target(block.columns[variables] + start, root, band.rows, design.level, y)
    if design.substitution:
        substitute(design.substitution, band)


cdef bint gram_of_terms(
    const Block* block, const Design* design, Matrix sums, double* scratch
) noexcept nogil:
    """Of the terms and y. Returns False, having added nothing, if the block must be screened."""
    if suits_registers(block, design, sums.columns - 1):
        return gram_of_few(block, design, sums)
    cdef Py_ssize_t columns = sums.columns, depth = band_rows(columns), start
    cdef Matrix band = Matrix(
        data=scratch, rows=block.padded, columns=columns, stride=depth + PADDING
    )
    cdef bint packs_rows = columns > NARROW_COLUMNS and has_unread_rows(block)
    packs_rows &= design.substitution == NULL
    cdef Py_ssize_t turns = 0 if packs_rows else (columns - 2) * (block.padded // BAND_ROWS)
    cdef Gram gram = open_gram(block, band, turns, scratch + columns * band.stride)
    cdef bint is_screened = block.root != NULL and not block.unread
    if packs_rows:  # The first panel holds the constant, and the last one y.
        gram.panels.inner_end = (columns - 1) // LANES
    gram.has_ones = block.root == NULL
    for start from 0 <= start < block.padded by depth:
        band.rows = min(depth, block.padded - start)
        fill_band(block, design, start, band, &gram)
        take_band(&gram, band, start)
    if not (is_screened or (columns > 2 and has_finite_terms(&gram))):
        return False
    close_gram(&gram, sums)
    return True
