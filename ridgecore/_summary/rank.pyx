"""Decide which terms are combinations of the others.

A polynomial's rank is the height of R: the pass over its rows has counted the distinct x. For
several variables it is the number of pivots of `pivoted_qr` above `rank_threshold`, and
`is_surely_full_rank` spares most fits that factorisation.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, pow, sqrt

from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, norm, part, set_identity, solve_upper, triangular_rcond,
    vector,
)
from ridgecore._numerics.lapack cimport reduce_by_qr
from ridgecore._numerics.rowwise cimport Stack, sort_rows, take_stack
from ridgecore._numerics.workspace cimport (
    Mark, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._summary.basis cimport degree_of, power_in, reach_of_term
from ridgecore._summary.far cimport (
    has_far_node, is_zero_only_at_far_row, loss_to_far_values, shares_far_rows,
)
from ridgecore._summary.record cimport UNKNOWN_RANK, Form, Head


cdef enum:
    MOST_REFITTED = 64  # Shares of one dependent column; more would cost a large QR for each.

# Far enough above the square of the threshold to cover the error of an estimated rcond.
cdef double SURELY_FULL_RANK = 1e-22
# Of the constant's row. A stiff R without lighter rows can be judged by its columns like any other.
cdef double FAINT_ROW = 1e-5
cdef double MERGED_ROUNDING = 20 * DBL_EPSILON  # Of the longest part that a column is made from.
# Times the threshold: the share of a column that its ordinary rows need, at a modest condition.
cdef double LEAST_ORDINARY = 1000


cdef double rank_threshold(const Summary* summary) noexcept nogil:
    """The length under which what a unit column adds to the others is rounding.

    That grows with the columns that it may be a sum of, and with the rows of a tile, whose
    errors add up when rows repeat. It stays under the reciprocal of a condition of 1e12, unless
    a change of centre has left less than that of some column.
    """
    cdef double columns = max(1.0, summary.factor.columns / 4.0)
    cdef double rows = max(1.0, min(summary.head.count, 1024.0) / 16)
    cdef double magnification = max(summary.head.magnification / 4, 1.0)
    return min(min(1e-14 * sqrt(columns * rows), 5e-13) * magnification, 1e-11)


cdef bint is_surely_full_rank(const Summary* summary, double rcond) noexcept nogil:
    """Whether `pivoted_qr` would keep every row of R, given about the rcond of RᵀR."""
    return rcond > max(SURELY_FULL_RANK, (20 * rank_threshold(summary)) ** 2)


cdef void assess(Summary* summary, Workspace* space) noexcept nogil:
    """Note the weight, rcond and rank of a factor that did not come from normal equations."""
    cdef Head* head = summary.head
    cdef Py_ssize_t height = summary.factor.rows
    head.weight = summary.factor.data[0] * summary.factor.data[0]
    head.rcond = 0
    if head.form == Form.HOUSEHOLDER:
        head.rcond = triangular_rcond(part(summary.factor, 0, height, 0, height), space)
    if summary.basis.terms.kind == Kind.POLYNOMIAL or is_surely_full_rank(summary, head.rcond):
        head.rank = height
    else:
        head.rank = UNKNOWN_RANK


cdef Py_ssize_t rank_without_constant(const Summary* summary) noexcept nogil:
    """The rank of the other terms, if the summary knows its own."""
    cdef Py_ssize_t rank = summary.head.rank, k
    if rank == UNKNOWN_RANK:
        return rank
    if rank == summary.factor.columns:
        return rank - 1
    # A polynomial whose nodes are all the distinct x. Without a constant, x = 0 says nothing.
    for k in range(rank):
        if summary.basis.node[k] == -summary.basis.origin[0]:
            return rank - 1
    return rank


cdef double length_of(const Summary* summary, Py_ssize_t term) noexcept nogil:
    """Of a column of R. For one of zeros, what it would be if its variable varied by its size."""
    cdef Py_ssize_t degree = summary.basis.terms.degree
    cdef Py_ssize_t at = summary.basis.terms.variable[term] * (degree + 1)
    cdef double length = norm(column(summary.factor, term), summary.factor.rows)
    if length or summary.basis.terms.kind != Kind.LINEAR:
        return length or fabs(summary.factor.data[0])
    return fabs(summary.factor.data[0]) * summary.basis.scale[at] / summary.basis.scale[at + degree]


cdef void cut_at(PivotedQR* qr, Py_ssize_t rank) noexcept nogil:
    cdef Py_ssize_t size = qr.upper.columns + qr.dependence.columns
    qr.rank = rank
    qr.dependence = part(qr.upper, 0, rank, rank, size - rank)
    qr.upper = part(qr.upper, 0, rank, 0, rank)


cdef PivotedQR factorise_in_units(
    Matrix columns, double* length, double noise, Matrix sides, Workspace* space
) noexcept nogil:
    """Each column is divided by its length. The first, which has only one row, stays first."""
    cdef Py_ssize_t height = columns.rows, size = columns.columns, rank = 1, i, k
    cdef Matrix r = take_matrix(space, height, size)
    cdef PivotedQR qr = PivotedQR(
        rank=1,
        upper=r,
        dependence=part(r, 0, height, 0, 0),
        rotated=take_matrix(space, height, sides.columns),
        order=<int*>take(space, size, sizeof(int)),
        length=length,
        is_stiff=False,
        noise=noise,
    )
    if space.failed:
        return qr
    copy(sides, qr.rotated)
    for k in range(size):
        for i in range(height):
            column(r, k)[i] = column(columns, k)[i] / length[k]
    reduce_by_qr(
        part(r, 1, height - 1, 1, size - 1), qr.order + 1,
        part(qr.rotated, 1, height - 1, 0, sides.columns), space,
    )
    if space.failed:
        return qr
    qr.order[0] = -1
    for k in range(size):
        qr.order[k] += 1
        column(r, k)[0] = column(columns, qr.order[k])[0] / length[qr.order[k]]
    while rank < min(height, size) and fabs(column(r, rank)[rank]) > noise:
        rank += 1
    cut_at(&qr, rank)
    return qr


cdef double lightest_row(const Summary* summary) noexcept nogil:
    """The least size of a row of a stiff R, as a share of the constant's. 1 for any other R."""
    cdef double share = 1
    cdef Py_ssize_t i
    if summary.head.form == Form.STIFF:
        for i in range(summary.factor.rows):
            share = min(share, summary.row_size[i] / fabs(summary.factor.data[0]))
    return share


cdef PivotedQR factorise_stiff(
    const Summary* summary, Matrix sides, Workspace* space
) noexcept nogil:
    """Every row counts. With the heavy ones first, each keeps its own relative accuracy."""
    cdef Matrix r = summary.factor
    cdef double* length = take_doubles(space, r.columns)
    cdef Stack stack = take_stack(r.rows, r.columns, sides.columns, space)
    cdef Py_ssize_t i, k
    if not space.failed:
        copy(r, stack.terms)
        copy(sides, stack.targets)
        clear(vector(stack.size, r.rows))
        for k in range(r.columns):
            length[k] = fabs(r.data[0]) * reach_of_term(&summary.basis, k)
            for i in range(r.rows):
                stack.size[i] = max(stack.size[i], fabs(column(r, k)[i]) / length[k])
        stack.size[0] = INFINITY
        sort_rows(&stack)
    cdef PivotedQR qr = factorise_in_units(stack.terms, length, 0, stack.targets, space)
    qr.is_stiff = True
    qr.noise = rank_threshold(summary)
    return qr


cdef PivotedQR factorise_by_columns(
    const Summary* summary, Matrix sides, Workspace* space
) noexcept nogil:
    cdef Matrix r = summary.factor
    cdef double* length = take_doubles(space, r.columns)
    cdef Py_ssize_t k
    if not space.failed:
        for k in range(r.columns):
            length[k] = length_of(summary, k)
    return factorise_in_units(r, length, rank_threshold(summary), sides, space)


cdef PivotedQR pivoted_qr(const Summary* summary, Matrix sides, Workspace* space) noexcept nogil:
    """The rank-revealing factorisation of R."""
    if lightest_row(summary) < FAINT_ROW:
        return factorise_stiff(summary, sides, space)
    return factorise_by_columns(summary, sides, space)


cdef PivotedQR pivoted_terms(const Summary* summary, Workspace* space) noexcept nogil:
    """`pivoted_qr` without right-hand sides."""
    return pivoted_qr(summary, part(summary.rotated, 0, summary.factor.rows, 0, 0), space)


cdef Py_ssize_t rank_without(
    const Summary* summary, int variable, int degree, Workspace* space
) noexcept nogil:
    """Of the terms up to this degree that do not hold this variable."""
    cdef const Terms* terms = summary.basis.terms
    cdef Mark mark = space.top
    cdef Summary rest = summary[0]
    cdef int k
    rest.factor = take_matrix(space, summary.factor.rows, summary.factor.columns)
    if space.failed:
        return 0
    copy(summary.factor, rest.factor)
    for k in range(rest.factor.columns):
        if power_in(terms, k, variable) or degree_of(terms, k) > degree:
            clear(part(rest.factor, 0, rest.factor.rows, k, 1))
    cdef Matrix no_sides = part(summary.rotated, 0, summary.factor.rows, 0, 0)
    cdef Py_ssize_t rank = factorise_by_columns(&rest, no_sides, space).rank
    space.top = mark
    return rank


cdef bint may_lack_rank(
    const Summary* summary, Py_ssize_t rank, int variable, Workspace* space
) noexcept nogil:
    """Not if the rows or the other variables allow no more, nor if this one adds only a far row."""
    cdef int top = summary.basis.terms.degree, degree
    cdef Py_ssize_t most = rank_without(summary, variable, top, space)
    if rank <= most + 1:
        return False
    for degree in range(top):  # Each of those times a power of the variable.
        most += rank_without(summary, variable, degree, space)
    return rank < min(most, summary.factor.rows, summary.head.count)


cdef bint loses_terms(
    const Summary* summary, const PivotedQR* qr, int variable, bint standardises, Workspace* space
) noexcept nogil:
    """Whether this variable's far values have cost a dependent term what the fit needs of it.

    From degree 3 a product can hold the far node. If the user's term is 0 at the far row, a
    standardised penalty uses it even where it adds no rank.
    """
    cdef const Terms* terms = summary.basis.terms
    cdef double limit = 1 / (LEAST_ORDINARY * rank_threshold(summary))
    cdef bint is_any_lost = False
    cdef bint uses_zero_terms = standardises and terms.degree > 2
    cdef int term
    cdef Py_ssize_t k
    for k in range(qr.rank, summary.factor.columns):
        term = qr.order[k]
        if power_in(terms, term, variable) and loss_to_far_values(summary, term) > limit:
            is_any_lost = True
            if uses_zero_terms and is_zero_only_at_far_row(summary, term, variable):
                return True
    return is_any_lost and may_lack_rank(summary, qr.rank, variable, space)


cdef bint loses_terms_jointly(
    const Summary* summary, const PivotedQR* qr, int variable
) noexcept nogil:
    """Whether rows that are far in this variable and another may be why a term is dependent."""
    cdef const Terms* terms = summary.basis.terms
    cdef const double* scale = summary.basis.scale + variable * (terms.degree + 1)
    cdef double limit = 1 / (LEAST_ORDINARY * rank_threshold(summary))
    cdef Py_ssize_t k
    if qr.rank >= min(summary.factor.rows, summary.head.count):
        return False
    if terms.degree > 1 and pow(scale[1] / scale[0], terms.degree) < limit:
        return False
    for k in range(qr.rank, summary.factor.columns):
        if power_in(terms, qr.order[k], variable):
            return shares_far_rows(summary, variable)
    return False


cdef bint may_lose_terms(const Summary* summary) noexcept nogil:
    cdef Py_ssize_t v
    if summary.head.rank != UNKNOWN_RANK or summary.basis.terms.degree == 0:
        return False
    for v in range(summary.basis.terms.variables):
        if has_far_node(&summary.basis, v):
            return True
    return False


cdef bint has_faint_pivot(const Summary* summary, const PivotedQR* qr) noexcept nogil:
    """Whether a change of centre has cancelled so much that a pivot may be only its rounding."""
    cdef double pivot = fabs(column(qr.upper, qr.rank - 1)[qr.rank - 1])
    return not qr.is_stiff and pivot < MERGED_ROUNDING * summary.head.magnification


cdef bint is_blurred(const Summary* summary, bint standardises, Workspace* space) noexcept nogil:
    """Whether rounding, and not the data, may have decided which terms count."""
    cdef bint has_cancelled = MERGED_ROUNDING * summary.head.magnification > rank_threshold(summary)
    cdef bint has_far_values = may_lose_terms(summary)
    if not (has_cancelled or has_far_values):
        return False
    cdef Mark mark = space.top
    cdef PivotedQR qr = pivoted_terms(summary, space)
    if space.failed:
        return False
    cdef bint blurred = has_cancelled and has_faint_pivot(summary, &qr)
    cdef int v
    for v in range(summary.basis.terms.variables):
        if blurred or not (has_far_values and has_far_node(&summary.basis, v)):
            continue
        blurred = loses_terms_jointly(summary, &qr, v)
        if summary.basis.terms.kind == Kind.SURFACE:
            blurred |= loses_terms(summary, &qr, v, standardises, space)
    space.top = mark
    return blurred


cdef double condition_of(const PivotedQR* qr, Workspace* space) noexcept nogil:
    """About that of the independent terms."""
    return 1 / sqrt(triangular_rcond(qr.upper, space))


cdef Matrix truncated_factor(const PivotedQR* qr, Workspace* space) noexcept nogil:
    """The rows of QᵀR up to the rank, with the columns in their own order and lengths."""
    cdef Matrix r = take_matrix(space, qr.rank, qr.rank + qr.dependence.columns)
    cdef Py_ssize_t k, term
    if space.failed:
        return r
    clear(r)
    for k in range(r.columns):
        term = qr.order[k]
        add_scaled(column(r, term), qr.length[term], column(qr.upper, k), min(k + 1, qr.rank))
    return r


cdef double make_up_for(
    const PivotedQR* qr, double* change, double* shares, Workspace* space
) noexcept nogil:
    """Fit a change by the columns whose shares are not 0, and return the length of what is left."""
    cdef int term[MOST_REFITTED]
    cdef int order[MOST_REFITTED]
    cdef Py_ssize_t rank = qr.rank, count = 0, i
    cdef Matrix kept = take_matrix(space, rank, MOST_REFITTED)
    if space.failed:
        return 0
    for i in range(rank):
        if shares[i] and count == MOST_REFITTED:
            return norm(change, rank)
        if shares[i]:
            copy(part(qr.upper, 0, rank, i, 1), part(kept, 0, rank, count, 1))
            term[count] = i
            count += 1
    reduce_by_qr(part(kept, 0, rank, 0, count), order, vector(change, rank), space)
    if space.failed:
        return 0
    solve_upper(part(kept, 0, count, 0, count), False, vector(change, count))
    for i in range(count):
        shares[term[order[i]]] += change[i]
    return norm(change + count, rank - count)


cdef void drop_rounding(
    const PivotedQR* qr, const double* sensitivity, double* shares, bint refit, Workspace* space
) noexcept nogil:
    """Zero the shares of one dependent column that are within their errors."""
    cdef Py_ssize_t rank = qr.rank, i
    cdef double noise = qr.noise * max(1.0, norm(shares, rank))
    cdef double* change = take_doubles(space, rank)
    cdef double* cleaned = take_doubles(space, rank)
    if space.failed:
        return
    clear(vector(change, rank))
    for i in range(rank):
        cleaned[i] = shares[i]
        if fabs(shares[i]) < noise * sensitivity[i]:
            add_scaled(change, shares[i], column(qr.upper, i), i + 1)
            cleaned[i] = 0
    # Between nearly parallel terms small shares can be real; then the column would change.
    cdef double left = norm(change, rank)
    if left and refit:
        left = make_up_for(qr, change, cleaned, space)
    if left < 4 * (noise if refit else qr.noise):
        copy(vector(cleaned, rank), vector(shares, rank))


cdef Matrix level_rows(Matrix upper, Workspace* space) noexcept nogil:
    """A copy with each row divided by its pivot."""
    cdef Matrix out = take_matrix(space, upper.rows, upper.rows)
    cdef Py_ssize_t i, k
    if space.failed:
        return out
    for k in range(upper.rows):
        for i in range(upper.rows):
            column(out, k)[i] = column(upper, k)[i] / column(upper, i)[i]
    return out


cdef void solve_dependence(PivotedQR* qr, bint refit, Workspace* space) noexcept nogil:
    """Replace `dependence` by upper⁻¹·dependence, with exact zeros for mere rounding.

    A stray 1e-16 would let the minimum norm trade a term against one of a very different scale.
    With `refit`, the other shares make up for those that are dropped.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t rank = qr.rank, i, j
    cdef double worst = 1
    cdef Matrix inverse = take_matrix(space, rank, rank)
    cdef double* sensitivity = take_doubles(space, rank)
    cdef PivotedQR level = qr[0]
    level.upper = level_rows(qr.upper, space) if qr.is_stiff else qr.upper
    cdef Mark ready = space.top
    if space.failed:
        return
    set_identity(inverse)
    solve_upper(level.upper, True, inverse)
    solve_upper(qr.upper, False, qr.dependence)
    for i in range(rank):
        sensitivity[i] = norm(column(inverse, i), rank)
        worst = max(worst, sensitivity[i])
    for j in range(qr.dependence.columns):
        if should_stop_if_large(space, rank):
            return
        drop_rounding(&level, sensitivity, column(qr.dependence, j), refit, space)
        space.top = ready
    qr.noise *= min(worst, 1e3)
    space.top = mark
