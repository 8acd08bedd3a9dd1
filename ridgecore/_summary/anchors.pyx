"""Restate the R of polynomials in one Newton basis, by way of their values at a few points."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, M_PI, cos, fabs

from ridgecore._numerics.dense cimport add_scaled, column, copy, norm, part, solve_upper, vector
from ridgecore._numerics.double_double cimport to_double
from ridgecore._numerics.lapack cimport gesv
from ridgecore._numerics.workspace cimport take, take_doubles, take_matrix
from ridgecore._summary.basis cimport (
    Candidates, Change, add_candidate, change_of_basis, evaluate_terms, use_newton,
)
from ridgecore._summary.record cimport offset_of


# Against a part's weakest node. Fainter points lie in gaps of the data, where terms can overflow.
cdef double FAINTEST_NODE = 0.01
# Of x less its origin: what a tree of merges may have rounded, moving that origin each time.
cdef double MOVED_ROUNDING = 16 * DBL_EPSILON
# A column of R this many times longer than the anchors explain rests on rows far from them.
cdef double STRAY_LENGTH = 30


cdef bint may_have_twins(const Summary* parts, Py_ssize_t count) noexcept nogil:
    """Whether the rank rests on x that different origins may have rounded differently."""
    cdef bint has_origin = False
    cdef Py_ssize_t p
    for p in range(count):
        if parts[p].factor.rows == parts[p].factor.columns:
            return False
        has_origin |= parts[p].basis.origin[0] != 0
    return has_origin


cdef void join_moved(Candidates points) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(points.count):
        for k in range(i):
            if fabs(points.x[i] - points.x[k]) < MOVED_ROUNDING * fabs(points.x[i]):
                points.x[i] = points.x[k]
                break


cdef double greatest_root_weight(const Summary* summary, double x, double* scratch) noexcept nogil:
    """The largest s with s·|p(x)| ≤ ‖p‖ for all polynomials p: Christoffel's function, rooted."""
    cdef Py_ssize_t size = summary.factor.rows
    evaluate_terms(&summary.basis, &x, vector(scratch, size))
    solve_upper(summary.factor, True, vector(scratch, size))
    return 1 / norm(scratch, size)


cdef Py_ssize_t count_anchored(
    const Summary* summary, Matrix values, Matrix scratch
) noexcept nogil:
    """How many leading terms are about as large at the anchors as on the rows.

    A basis from a sample that missed an outlier can still pass the condition test. Its last
    terms then rest on that row, and values at the anchors would cancel.
    """
    cdef Py_ssize_t size = values.rows, count = size, k
    cdef double at_anchors
    if size < summary.factor.columns:  # Every distinct x is an anchor.
        return size
    copy(values, scratch)
    solve_upper(summary.factor, True, scratch)
    for k in range(size):
        column(scratch, k)[0] = 1 / norm(column(scratch, k), size)  # The greatest root weight.
    while count > 1:
        at_anchors = 0
        for k in range(size):
            at_anchors += column(scratch, k)[0] * fabs(column(values, k)[count - 1])
        if not norm(column(summary.factor, count - 1), count) > STRAY_LENGTH * at_anchors:
            break
        count -= 1
    return count


cdef Anchoring anchor(const Summary* summary, Candidates anchors, Workspace* space) noexcept nogil:
    """Find points, and a matrix that turns any polynomial's values there into its column of R.

    Terms of another basis are then plain products at these points. Converting coefficients
    instead would cancel without limit around an outlier.
    """
    cdef Py_ssize_t rank = summary.factor.rows, terms, i, k
    cdef Matrix values = take_matrix(space, rank, rank), mixing = take_matrix(space, rank, rank)
    if space.failed:
        return Anchoring(mixing, rank)
    for k in range(rank):
        anchors.x[k] = summary.basis.node[k]
        if summary.basis.chebyshev and rank > 1:
            anchors.x[k] += cos(M_PI * k / (rank - 1)) / summary.basis.scale[0]
    evaluate_terms(&summary.basis, anchors.x, values)
    terms = count_anchored(summary, values, mixing)
    for k in range(rank):
        for i in range(rank):
            column(mixing, i)[k] = column(summary.factor, k)[i] if k < terms else 0
    if summary.basis.chebyshev:
        gesv(values, mixing, space)
    else:
        # Triangular already, and pivoting would mix rows of very different weight.
        solve_upper(values, False, mixing)
    for k in range(rank):
        for i in range(rank):
            values.data[i] = column(mixing, i)[k]
        anchors.strength[k] = norm(values.data, rank)
    return Anchoring(mixing, terms)


cdef void propose_nodes(
    const Summary* summary, Candidates anchors, bint strays, Candidates* out, double* scratch
) noexcept nogil:
    """Append a part's anchors and, if they may be stale, its ends and points between them.

    Old nodes alone would crowd into the oldest rows of a stream whose x drifts.
    """
    cdef Py_ssize_t rank = summary.factor.rows, k, i
    cdef bint renew = 1 < rank == summary.factor.columns and (strays or not summary.basis.chebyshev)
    cdef double weakest = INFINITY, x, above, strength
    for k in range(rank):
        x = anchors.x[k]
        strength = greatest_root_weight(summary, x, scratch) if renew else anchors.strength[k]
        if not 0 < strength < INFINITY:
            strength = anchors.strength[k]
        add_candidate(out, x, strength)
        weakest = min(weakest, strength)
    if not renew:
        return
    for k in range(rank + 2):
        if k < rank:
            above = summary.head.high
            for i in range(rank):
                above = min(above, anchors.x[i]) if anchors.x[i] > anchors.x[k] else above
            x = 0.5 * anchors.x[k] + 0.5 * above
        else:
            x = summary.head.low if k == rank else summary.head.high
        strength = greatest_root_weight(summary, x, scratch)
        if FAINTEST_NODE * weakest < strength < INFINITY:
            add_candidate(out, x, strength)


cdef void add_anchored_terms(
    const Basis* basis, const double* anchors, Matrix mixing, Matrix values, Matrix out
) noexcept nogil:
    cdef Py_ssize_t i, j, k
    evaluate_terms(basis, anchors, part(values, 0, out.columns, 0, out.rows))
    for k in range(out.rows):
        for j in range(out.columns):
            for i in range(out.rows):
                column(out, j)[i] += column(mixing, i)[k] * column(values, k)[j]


cdef void add_last_terms(
    const Summary* summary, Py_ssize_t first, const Basis* basis, Matrix out, Workspace* space
) noexcept nogil:
    """By their coefficients, since the leading ones of a polynomial hardly cancel."""
    cdef Change change = change_of_basis(basis, &summary.basis, space)
    cdef Py_ssize_t j, k
    cdef double share
    if space.failed:
        return
    for j in range(first, out.columns):
        for k in range(first, j + 1):
            share = to_double(change.value[change.start[j] + k])
            add_scaled(column(out, j), share, column(summary.factor, k), k + 1)


cdef Py_ssize_t stack_polynomials(
    const Summary* parts, Py_ssize_t count, Basis* basis, bint choose, Matrix stack,
    Workspace* space,
) noexcept nogil:
    """With `choose`, set the basis too, and return the rank, beyond which columns stay zero."""
    cdef Py_ssize_t row = 0, rank, p, k
    cdef Candidates anchors = Candidates(
        take_doubles(space, stack.rows), take_doubles(space, stack.rows), stack.rows
    )
    cdef Py_ssize_t most = 2 * (stack.rows + count)
    cdef Candidates nodes = Candidates(take_doubles(space, most), take_doubles(space, most), 0), own
    cdef Anchoring* anchored = <Anchoring*>take(space, count, sizeof(Anchoring))
    cdef Matrix values = take_matrix(space, stack.columns, parts.factor.columns)
    cdef Py_ssize_t proposed
    cdef Matrix rows
    if space.failed:
        return 0
    for p in range(count):
        own = Candidates(anchors.x + row, anchors.strength + row, parts[p].factor.rows)
        anchored[p] = anchor(parts + p, own, space)
        if space.failed:
            return 0
        row += own.count
        proposed = nodes.count
        if choose:
            propose_nodes(parts + p, own, anchored[p].terms < own.count, &nodes, values.data)
        for k in range(own.count):
            own.x[k] += offset_of(parts + p, basis, 0)
        for k in range(proposed, nodes.count):
            nodes.x[k] += offset_of(parts + p, basis, 0)
    if choose and may_have_twins(parts, count):
        join_moved(anchors)
        join_moved(nodes)
    rank = use_newton(basis, nodes, space) if choose else stack.columns
    row = 0
    for p in range(count):
        rows = part(stack, row, parts[p].factor.rows, 0, rank)
        add_anchored_terms(basis, anchors.x + row, anchored[p].mixing, values, rows)
        if anchored[p].terms < rows.rows:
            add_last_terms(parts + p, anchored[p].terms, basis, rows, space)
        row += rows.rows
    return rank
