"""The first route of shuffled groups: each row is added to its group's sums, with no sorting.

Each thread reads all rows and takes those of its own groups, so sums do not depend on the threads.
A group that needs any care is left for the other routes.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.packs cimport is_ordinary
from ridgecore._kernels.simd cimport prefetch
from ridgecore._kernels.types cimport Block, Extent, Fault, Kind
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.dense cimport add_scaled, cancels, clear, column, solve_positive, trusted
from ridgecore._numerics.workspace cimport should_stop, take, take_doubles
from ridgecore._passes.chebyshev cimport MOMENT_FLOOR, suits_chebyshev
from ridgecore._passes.origins cimport needs_origin, record_columns
from ridgecore._passes.survey cimport centre_of, radius_of
from ridgecore._summary.basis cimport triangle_start, use_chebyshev, use_powers
from ridgecore._summary.record cimport Form, Route, Summary, are_uneven, set_height, tail
from ridgecore._summary.records cimport summary_of


cdef enum:
    MOST_TERMS = 4
    FEWEST_ROWS = 32  # In the mean group. With fewer, the sums miss the cache as an index does.
    MOST_ROWS = 2048  # With more, a running sum loses too much.
    SHORT_SUM = 64  # Rows whose sum has about the rounding that `cancels` allows for.
    BLOCK_ROWS = 1024
    AHEAD = 16  # Rows between asking for a tally and using it.


# A group's tally is first this, and then its plan and sums. Both end with the terms in use.
cdef struct Measures:
    double count
    double weight
    double lightest
    Extent extents[MOST_TERMS]  # The variables, then y.


cdef struct Tally:
    double* shift
    double* node  # By variable.
    double* scale
    double* z  # The fit so far, which is taken from y.
    double* sums  # The packed triangle of the products of the terms and what is left of y.


cdef struct Part:
    const Scatter* scatter
    Py_ssize_t first  # Of its groups.
    Py_ssize_t count
    double* tallies
    Py_ssize_t width
    char* is_wanted  # By group: whether it needs another reading of the rows.
    Py_ssize_t wanted
    Block block
    int chosen[BLOCK_ROWS]  # The rows of the block that are wanted.
    double ones[BLOCK_ROWS]


cdef bint suits_scatter(const Rows* rows, const Terms* terms, Py_ssize_t groups) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(rows.variables + 1):
        if needs_origin(rows.columns + j, Extent(low=0, high=0, total=0)):
            return False
    if terms.kind == Kind.SURFACE or not 2 <= terms.size <= MOST_TERMS:
        return False
    return FEWEST_ROWS * groups <= rows.count <= MOST_ROWS * groups


cdef inline Tally tally_in(double* room, Py_ssize_t variables, Py_ssize_t size) noexcept nogil:
    cdef double* z = room + 1 + 2 * variables
    return Tally(shift=room, node=room + 1, scale=room + 1 + variables, z=z, sums=z + size)


cdef inline Py_ssize_t tally_width(Py_ssize_t variables, Py_ssize_t size) noexcept nogil:
    return 1 + 2 * variables + size + triangle_start(size + 1)


cdef inline void measure_row(
    const double* values, double root, int variables, Measures* out
) noexcept nogil:
    cdef int j
    out.count += 1
    out.weight += root * root
    out.lightest = min(out.lightest, root)
    for j in range(variables + 1):
        out.extents[j].low = min(out.extents[j].low, values[j])
        out.extents[j].high = max(out.extents[j].high, values[j])
        out.extents[j].total += root * root * values[j]


cdef inline void add_row(
    const double* values, double root, int variables, int size, Tally tally
) noexcept nogil:
    cdef double terms[MOST_TERMS + 1]
    cdef double step
    cdef int j, k, v
    terms[0] = root
    for k in range(1, size):
        v = min(k, variables) - 1
        step = (values[v] - tally.node[v]) * tally.scale[v]
        terms[k] = step * root if k <= variables else 2 * step * terms[k - 1] - terms[k - 2]
    terms[size] = (values[variables] - tally.shift[0]) * root
    for k in range(size):
        terms[size] -= tally.z[k] * terms[k]
    for k in range(size + 1):
        for j in range(size + 1):  # A loop over the triangle would not unroll.
            if j <= k:
                tally.sums[triangle_start(k) + j] += terms[j] * terms[k]


cdef inline Py_ssize_t choose_rows(Part* part, bint are_all_wanted) noexcept nogil:
    """Returns how many they are. There is no branch, which half the rows would defeat."""
    cdef const int64_t* groups = part.scatter.group_of + part.block.start
    cdef const double* root = part.block.root
    cdef size_t first = part.first, own = part.count
    cdef Py_ssize_t count = 0, kept = 0, i, row
    for i in range(part.block.count):
        part.chosen[count] = i
        count += groups[i] - first < own
    if are_all_wanted and part.block.used == part.block.count:
        return count
    for i in range(count):
        row = part.chosen[kept] = part.chosen[i]
        kept += part.is_wanted[groups[row] - first] & (root[row] > 0)
    return kept


cdef inline void tally_block(
    Part* part, bint is_measuring, Py_ssize_t count, int variables, int size
) noexcept nogil:
    cdef const int64_t* groups = part.scatter.group_of + part.block.start
    cdef Py_ssize_t width = tally_width(variables, size), first = part.first, i, row
    cdef double* tallies = part.tallies
    cdef double* own
    cdef double values[MOST_TERMS]
    cdef int j
    for i in range(count):
        own = tallies + (groups[part.chosen[min(i + AHEAD, count - 1)]] - first) * width
        prefetch(own)
        prefetch(own + width - 1)
        row = part.chosen[i]
        if i % 2:  # Often enough for each cache line of the next block.
            prefetch(groups + BLOCK_ROWS + row)
            for j in range(part.block.streams):
                prefetch(part.block.ahead[j].start + row * part.block.ahead[j].step)
        own = tallies + (groups[row] - first) * width
        for j in range(variables + 1):
            values[j] = part.block.columns[j][row]
        if is_measuring:
            measure_row(values, part.block.root[row], variables, <Measures*>own)
        else:
            add_row(values, part.block.root[row], variables, size, tally_in(own, variables, size))


cdef inline void find_roots(Part* part) noexcept nogil:
    """Screening takes longer than a test of whether it is needed."""
    cdef const Rows* rows = part.scatter.rows
    cdef double squares = 0
    cdef Py_ssize_t j
    for j in range(rows.variables + 1):
        squares += kernels().sum_of_squares(part.block.columns[j], part.block.count)
    if squares < INFINITY:
        part.block.root = part.ones
    else:
        kernels().screen(rows, &part.block)


cdef bint read_all(Part* part, bint is_measuring, Workspace* space) noexcept nogil:
    """Returns False if it met a fault, or Ctrl-C."""
    cdef const Rows* rows = part.scatter.rows
    cdef Py_ssize_t size = part.scatter.records.terms.size, start, count
    cdef int faults = Fault.FOUND_INVALID
    if rows.refuse_nan or rows.spread_nan:
        faults |= Fault.FOUND_NAN
    for start from 0 <= start < rows.count by BLOCK_ROWS:
        kernels().read(rows, start, min(<Py_ssize_t>BLOCK_ROWS, rows.count - start), &part.block)
        if part.block.root == NULL:
            find_roots(part)
        if part.block.faults & faults or should_stop(space):
            return False
        count = choose_rows(part, part.wanted == part.count)
        if size == 2:  # Constant sizes unroll the loops.
            tally_block(part, is_measuring, count, 1, 2)
        elif size == 3 and rows.variables == 1:
            tally_block(part, is_measuring, count, 1, 3)
        else:
            tally_block(part, is_measuring, count, rows.variables, size)
    return True


cdef bint plan_group(const Rows* rows, Measures found, Summary* summary, Tally out) noexcept nogil:
    """Returns False if the group needs another route."""
    cdef bint is_polynomial = summary.basis.terms.kind == Kind.POLYNOMIAL
    cdef Extent extent = found.extents[rows.variables]
    cdef double largest = max(-extent.low, extent.high), centre
    cdef Py_ssize_t v
    if not is_ordinary(found.weight) or are_uneven(found.lightest, found.weight, found.count):
        return False
    if not is_ordinary(largest) or needs_origin(rows.columns + rows.variables, extent):
        return False
    out.shift[0] = centre_of(extent, found.weight)
    record_columns(rows, &summary.basis)
    for v in range(rows.variables):
        extent = found.extents[v]
        if not is_ordinary(extent.high - extent.low) or needs_origin(rows.columns + v, extent):
            return False
        centre = centre_of(extent, found.weight)
        if is_polynomial:
            use_chebyshev(&summary.basis, extent.low, extent.high)
        else:
            use_powers(&summary.basis, v, centre, radius_of(extent, centre))
        out.node[v], out.scale[v] = summary.basis.node[2 * v], summary.basis.scale[2 * v]
    summary.head.count, summary.head.weight = found.count, found.weight
    summary.head.chebyshev = is_polynomial
    summary.head.route = Route.CHEBYSHEV if is_polynomial else Route.CENTRED
    if not is_polynomial:
        summary.head.lightest = found.lightest
        return True
    summary.head.low, summary.head.high = extent.low, extent.high
    return suits_chebyshev(&summary.basis, extent)


cdef bint factor_group(Tally tally, Summary* summary, Workspace* space) noexcept nogil:
    """Add the solution for the sums to z. Returns whether the summary is written and trusted."""
    cdef Py_ssize_t size = summary.factor.columns, i, j
    cdef double floor = MOMENT_FLOOR if summary.basis.terms.kind == Kind.POLYNOMIAL else 0
    cdef const double* side = tally.sums + triangle_start(size)
    cdef double rss = side[size]
    cdef double change[MOST_TERMS]
    summary.head.rank = size
    set_height(summary, size, Form.CHOLESKY)
    for j in range(size):
        change[j] = side[j]
        for i in range(j + 1):
            column(summary.factor, j)[i] = tally.sums[triangle_start(j) + i]
    summary.head.rcond = solve_positive(summary.factor, change, floor * tally.sums[0], space)
    clear(summary.rotated)
    for j in range(size):
        rss -= change[j] * side[j]
        tally.z[j] += change[j]
        add_scaled(summary.rotated.data, tally.z[j], column(summary.factor, j), j + 1)
    tail(summary, 0).shift = tally.shift[0]
    tail(summary, 0).residual = sqrt(max(rss, 0.0)) if summary.head.count > size else 0
    return trusted(summary.head.rcond / summary.head.count)


cdef inline bint has_cancelled(Tally tally, const Summary* summary) noexcept nogil:
    cdef double squares = tally.sums[triangle_start(summary.factor.columns + 1) - 1]
    cdef double residual = tail(summary, 0).residual, sums = 1 + summary.head.count / SHORT_SUM
    return cancels(residual * residual * summary.head.rcond, squares * sums)


cdef void advance(Part* part, int round, Workspace* space) noexcept nogil:
    """Each group, after a reading of the rows."""
    cdef const Scatter* scatter = part.scatter
    cdef Py_ssize_t size = scatter.records.terms.size, own
    cdef bint goes_on
    cdef Summary summary
    cdef Measures found
    cdef Tally tally
    for own in range(part.count):
        if not part.is_wanted[own]:
            continue
        summary = summary_of(scatter.records, part.first + own, 1)
        tally = tally_in(part.tallies + own * part.width, scatter.rows.variables, size)
        if round == 0:
            memcpy(&found, tally.shift, min(sizeof(Measures), <size_t>(8 * part.width)))
            memset(tally.shift, 0, 8 * part.width)
            goes_on = plan_group(scatter.rows, found, &summary, tally)
        else:
            scatter.settled[part.first + own] = factor_group(tally, &summary, space)
            goes_on = scatter.settled[part.first + own] and round == 1
            goes_on = goes_on and has_cancelled(tally, &summary)
            memset(tally.sums, 0, 8 * triangle_start(size + 1))
        part.is_wanted[own] = goes_on
        part.wanted -= not goes_on


cdef void start_measuring(Part* part) noexcept nogil:
    cdef Measures* each
    cdef Py_ssize_t own, j
    part.wanted = part.count
    for j in range(BLOCK_ROWS):
        part.ones[j] = 1
    for own in range(part.count):
        part.is_wanted[own] = True
        each = <Measures*>(part.tallies + own * part.width)
        each.count, each.weight, each.lightest = 0, 0, INFINITY
        for j in range(part.scatter.rows.variables + 1):
            each.extents[j] = Extent(low=INFINITY, high=-INFINITY, total=0)


cdef Outcome summarise_scattered(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    """Of a `Scatter`. After a fault in the rows, nothing is settled."""
    cdef Part part
    part.scatter = <const Scatter*>context
    cdef const Terms* terms = part.scatter.records.terms
    cdef int round = 0
    part.first = part.scatter.groups * start // part.scatter.parts
    part.count = part.scatter.groups * stop // part.scatter.parts - part.first
    part.width = tally_width(terms.variables, terms.size)
    part.tallies = take_doubles(space, part.count * part.width)
    part.is_wanted = <char*>take(space, part.count, 1)
    part.block = take_block(part.scatter.rows, BLOCK_ROWS, space)
    if space.failed:
        return Outcome.NO_MEMORY
    space.many_fits = True
    start_measuring(&part)
    while part.wanted and read_all(&part, round == 0, space):
        advance(&part, round, space)
        round += 1
    return Outcome.DONE
