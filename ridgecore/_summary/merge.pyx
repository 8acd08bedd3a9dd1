"""Summaries add up: change them to one basis, stack them and triangularise again."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, M_PI, cos, fabs, hypot, sqrt
from libc.string cimport memcpy

from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, norm, part, solve_upper, vector,
)
from ridgecore._numerics.double_double cimport to_double
from ridgecore._numerics.lapack cimport gesv
from ridgecore._numerics.rowwise cimport Stack, take_stack
from ridgecore._numerics.workspace cimport (
    Mark, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._summary.basis cimport (
    Candidates, Change, add_candidate, change_of_basis, evaluate_terms, raised, use_newton,
    use_powers,
)
from ridgecore._summary.rank cimport rank_threshold
from ridgecore._summary.record cimport (
    Form, Route, Tail, clear_head, design_width, has_rows, has_uneven_weights, set_height, tail,
    view_summary,
)
from ridgecore._summary.stiff cimport store_restated


# Against a part's weakest node. Fainter points lie in gaps of the data, where terms can overflow.
cdef double FAINTEST_NODE = 0.01
# Of x less its origin: what a tree of merges may have rounded, moving that origin each time.
cdef double MOVED_ROUNDING = 16 * DBL_EPSILON
# A column of R this many times longer than the anchors explain rests on rows far from them.
cdef double STRAY_LENGTH = 30
# Of the size of a row in a stiff R: the most that a change of centre leaves of a zero.
cdef double LIGHT_ROUNDING = 1e-10


# Turns a polynomial's values at a part's anchors into what the leading `terms` add to its column.
cdef struct Anchoring:
    Matrix mixing
    Py_ssize_t terms


cdef inline double offset_of(
    const Summary* summary, const Basis* basis, Py_ssize_t variable
) noexcept nogil:
    """What a summary's x gains when it counts from the origin of this basis."""
    return summary.basis.origin[variable] - basis.origin[variable]


cdef bint is_all_zero(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    cdef const Terms* terms = summary.basis.terms
    if summary.basis.origin[variable]:
        return False
    if terms.kind == Kind.POLYNOMIAL:
        return summary.head.low == summary.head.high == 0
    if terms.degree == 0 or summary.basis.node[variable * (terms.degree + 1)]:
        return False
    return norm(column(summary.factor, variable + 1), summary.factor.rows) == 0


cdef double common_origin(
    const Summary* parts, Py_ssize_t count, Py_ssize_t variable
) noexcept nogil:
    """The one nearest 0, as for a fit in one piece. A stray 0 among dates is exact from any."""
    cdef double origin = INFINITY
    cdef Py_ssize_t p
    for p in range(count):
        if fabs(parts[p].basis.origin[variable]) < fabs(origin):
            if not is_all_zero(parts + p, variable):
                origin = parts[p].basis.origin[variable]
    return origin if origin < INFINITY else 0


cdef bint may_have_twins(const Summary* parts, Py_ssize_t count) noexcept nogil:
    """Whether the rank rests on x that different origins may have rounded differently."""
    cdef bint has_origin = False
    cdef Py_ssize_t p
    for p in range(count):
        if parts[p].factor.rows == parts[p].factor.columns:
            return False
        has_origin |= parts[p].basis.origin[0] != 0
    return has_origin


cdef void join_twins(Candidates points) noexcept nogil:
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
        join_twins(anchors)
        join_twins(nodes)
    rank = use_newton(basis, nodes, space) if choose else stack.columns
    row = 0
    for p in range(count):
        rows = part(stack, row, parts[p].factor.rows, 0, rank)
        add_anchored_terms(basis, anchors.x + row, anchored[p].mixing, values, rows)
        if anchored[p].terms < rows.rows:
            add_last_terms(parts + p, anchored[p].terms, basis, rows, space)
        row += rows.rows
    return rank


cdef inline double centre_of(
    const Summary* summary, const Basis* basis, Py_ssize_t variable
) noexcept nogil:
    """A variable's node, from the origin of this basis."""
    cdef double node = summary.basis.node[variable * (basis.terms.degree + 1)]
    return offset_of(summary, basis, variable) + node


cdef double median_centre(
    const Summary* parts, Py_ssize_t count, const Basis* basis, Py_ssize_t variable
) noexcept nogil:
    """Powers need a centre that no outlier moves. A tie goes to the one nearer to 0."""
    cdef double best = 0, least = INFINITY, centre, cost
    cdef Py_ssize_t p, other
    for p in range(count):
        centre, cost = centre_of(parts + p, basis, variable), 0
        for other in range(count):
            cost += fabs(centre_of(parts + other, basis, variable) - centre) * (
                parts[other].head.weight / parts.head.weight
            )
        cost += 1e-6 * fabs(centre)
        if p == 0 or cost < least:
            best, least = centre, cost
    return best


cdef double reach_of(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    """About how far rows lie from the node. Where that includes light rows, R does not tell."""
    cdef Py_ssize_t degree = summary.basis.terms.degree, at = variable * (degree + 1)
    cdef double length = norm(column(summary.factor, variable + 1), summary.factor.rows)
    cdef double deviation = length / fabs(summary.factor.data[0]) / summary.basis.scale[at]
    cdef double radius = 1 / summary.basis.scale[at + degree]
    if length == 0 or not has_uneven_weights(summary):
        return deviation
    if deviation < 2 * radius:
        return radius
    return length / summary.head.lightest / summary.basis.scale[at]  # The sample missed an outlier.


cdef void centre_variables(
    const Summary* parts, Py_ssize_t count, double weight, Basis* basis
) noexcept nogil:
    cdef Py_ssize_t step = basis.terms.degree + 1, v, p
    cdef double first, offset, reach, mean, centre
    cdef const Summary* heaviest = parts
    cdef const Summary* each
    for p in range(count):
        if parts[p].head.weight > heaviest.head.weight:
            heaviest = parts + p
    for v in range(basis.terms.variables):
        # Working from one part's node keeps a constant column exactly zero.
        first, offset, reach = centre_of(heaviest, basis, v), 0, 0
        if basis.terms.degree == 0:  # R has no column for the variable.
            use_powers(basis, v, first, 0)
            continue
        for p in range(count):
            each = parts + p
            mean = centre_of(each, basis, v) - first + (
                column(each.factor, v + 1)[0] / each.factor.data[0] / each.basis.scale[v * step]
            )
            offset += mean * (each.head.weight / weight)
            reach = max(reach, fabs(mean), reach_of(each, v))
        centre = median_centre(parts, count, basis, v) if step > 2 else first + offset
        use_powers(basis, v, centre, reach)


cdef double combine_columns(
    const Summary* summary, const Change* change, Py_ssize_t k, double* out
) noexcept nogil:
    """Returns the length of the longest part, to which the rounding is in proportion."""
    cdef Py_ssize_t rows = summary.factor.rows, i, entry
    cdef const double* source
    cdef double share, length, parts = 0
    for entry in range(change.start[k], change.start[k + 1]):
        source, share = column(summary.factor, change.row[entry]), to_double(change.value[entry])
        for i in range(rows):
            # The share of a variable that was constant in this part may be infinite.
            out[i] += share * source[i] if source[i] else 0
        length = norm(source, rows)
        parts = max(parts, fabs(share) * length) if length else parts
    return parts


cdef bint is_zero_product(
    const Summary* summary, Py_ssize_t k, const double* values, double parts
) noexcept nogil:
    """A product such as that of two one-hot columns is zero. Its rounding would count as a term."""
    cdef Py_ssize_t i
    if k <= summary.basis.terms.variables:
        return False
    if summary.head.form == Form.STIFF:
        for i in range(summary.factor.rows):
            if fabs(values[i]) > LIGHT_ROUNDING * summary.row_size[i]:
                return False
    return norm(values, summary.factor.rows) < rank_threshold(summary) * parts


cdef double stack_products(
    const Summary* parts, Py_ssize_t count, const Basis* basis, Matrix stack, double* longest,
    Workspace* space,
) noexcept nogil:
    """Finds the longest part of each column, and returns how much a product's have cancelled."""
    cdef Py_ssize_t row = 0, p, k
    cdef Mark mark = space.top
    cdef Change change
    cdef double length, cancellation = 0
    for p in range(count):
        change = change_of_basis(basis, &parts[p].basis, space)
        if space.failed:
            return 0
        for k in range(stack.columns):
            if should_stop_if_large(space, stack.columns):
                return 0
            length = combine_columns(parts + p, &change, k, column(stack, k) + row)
            if is_zero_product(parts + p, k, column(stack, k) + row, length):
                clear(part(stack, row, parts[p].factor.rows, k, 1))
                length = 0
            longest[k] = max(longest[k], length) if p else length
        row += parts[p].factor.rows
        space.top = mark
    for k in range(basis.terms.variables + 1, stack.columns):
        if longest[k]:
            cancellation = max(cancellation, longest[k] / norm(column(stack, k), row))
    return cancellation


cdef void stack_targets(
    const Summary* parts, Py_ssize_t count, Summary* out, Matrix stack
) noexcept nogil:
    cdef Py_ssize_t j, p, row
    cdef Tail* merged
    cdef const Summary* each
    for j in range(stack.columns):
        merged, row = tail(out, j), 0
        merged[0] = Tail(shift=0, residual=0, safe_size=0)
        for p in range(count):
            each = parts + p
            merged.shift += each.head.weight / out.head.weight * (
                tail(each, j).shift - tail(parts, j).shift
                + column(each.rotated, j)[0] / each.factor.data[0]
            )
            merged.residual = hypot(merged.residual, tail(each, j).residual)
            merged.safe_size = max(merged.safe_size, tail(each, j).safe_size)
        merged.shift += tail(parts, j).shift
        for p in range(count):
            each = parts + p
            copy(part(each.rotated, 0, each.rotated.rows, j, 1), part(stack, row, 0, j, 1))
            column(stack, j)[row] += (tail(each, j).shift - merged.shift) * each.factor.data[0]
            row += each.rotated.rows


cdef double lightest_of(const Summary* summary) noexcept nogil:
    """The mean stands in where a file did not record it."""
    return summary.head.lightest or sqrt(summary.head.weight / summary.head.count)


cdef void merge(
    const Summary* parts, Py_ssize_t count, Summary* out, Workspace* space
) noexcept nogil:
    """Summarise the rows of all parts. `out` needs room for all their rows of R, or all terms."""
    cdef Mark mark = space.top
    cdef Py_ssize_t rows = 0, kept = 0, columns = out.factor.columns, p, v
    cdef Summary* filled = <Summary*>take(space, count, sizeof(Summary))
    cdef bint spoiled = False
    cdef double offset, cancellation
    if space.failed:
        return
    clear_head(out.head)
    out.head.route = Route.MERGED
    out.head.low, out.head.high = INFINITY, -INFINITY
    for p in range(count):
        spoiled |= parts[p].head.form == Form.SPOILED
        out.head.count += parts[p].head.count
        if has_rows(parts + p):
            filled[kept] = parts[p]
            kept += 1
            rows += parts[p].factor.rows
            out.head.weight += parts[p].head.weight
    for v in range(out.basis.terms.variables):
        out.basis.origin[v] = common_origin(filled, kept, v)
        out.basis.epsilon[v] = 0
        for p in range(kept):
            out.basis.epsilon[v] = max(out.basis.epsilon[v], filled[p].basis.epsilon[v])
    for p in range(kept):
        out.head.magnification = max(out.head.magnification, filled[p].head.magnification)
        out.head.lightest = min(out.head.lightest or INFINITY, lightest_of(filled + p))
        offset = offset_of(filled + p, &out.basis, 0)
        out.head.low = min(out.head.low, filled[p].head.low + offset)
        out.head.high = max(out.head.high, filled[p].head.high + offset)
    cdef Stack stack = take_stack(rows, columns, out.rotated.columns, space)
    if spoiled or not kept or space.failed:
        set_height(out, 0, Form.SPOILED if spoiled else Form.NO_ROWS)
        space.top = mark
        return
    clear(stack.terms)
    if out.basis.terms.kind == Kind.POLYNOMIAL:
        stack.terms.columns = stack_polynomials(filled, kept, &out.basis, True, stack.terms, space)
    else:
        centre_variables(filled, kept, out.head.weight, &out.basis)
        cancellation = stack_products(filled, kept, &out.basis, stack.terms, stack.length, space)
        out.head.magnification = max(out.head.magnification, cancellation)
    if not space.failed:
        stack_targets(filled, kept, out, stack.targets)
        store_restated(filled, kept, &stack, out, space)
    space.top = mark


cdef void restate(
    const Summary* summary, Basis* basis, Matrix out, Workspace* space
) noexcept nogil:
    """Write the summary's R in the terms of another basis. `out` starts as zeros."""
    cdef Mark mark = space.top
    out.rows = summary.factor.rows
    if basis.terms.kind == Kind.POLYNOMIAL:
        stack_polynomials(summary, 1, basis, False, out, space)
    else:
        stack_products(summary, 1, basis, out, take_doubles(space, out.columns), space)
    space.top = mark


cdef void truncate(const Summary* summary, Summary* out, Workspace* space) noexcept nogil:
    """The summary of a lower degree, whose terms are the leading columns."""
    cdef Mark mark = space.top
    cdef const Terms* lower = out.basis.terms
    cdef Py_ssize_t rows = summary.factor.rows, v, e, at, source
    cdef Py_ssize_t columns = min(lower.size, rows) if lower.kind == Kind.POLYNOMIAL else lower.size
    cdef Stack stack = take_stack(rows, columns, 1, space)
    out.head[0], tail(out, 0)[0] = summary.head[0], tail(summary, 0)[0]
    out.basis.chebyshev = summary.basis.chebyshev
    for v in range(lower.variables):
        out.basis.origin[v] = summary.basis.origin[v]
        out.basis.epsilon[v] = summary.basis.epsilon[v]
        for e in range(lower.degree + 1):
            at, source = v * (lower.degree + 1) + e, v * (summary.basis.terms.degree + 1) + e
            out.basis.node[at] = summary.basis.node[source]
            out.basis.scale[at] = summary.basis.scale[source]
    if has_rows(summary) and not space.failed:
        copy(part(summary.factor, 0, rows, 0, columns), stack.terms)
        copy(summary.rotated, stack.targets)
        store_restated(summary, 1, &stack, out, space)
    space.top = mark


cdef Py_ssize_t source_term(
    const Terms* terms, Py_ssize_t term, const int64_t* order
) noexcept nogil:
    """The term that has variable order[v] wherever this one has v."""
    cdef int64_t factors[MAX_DEGREE]  # Ascending, as a term multiplies them.
    cdef Py_ssize_t count = 0, source = 0, i
    while term:
        i = count
        while i and factors[i - 1] > order[terms.variable[term]]:
            factors[i] = factors[i - 1]
            i -= 1
        factors[i] = order[terms.variable[term]]
        count += 1
        term = terms.parent[term]
    for i in range(count):
        source = raised(terms, source, factors[i])
    return source


cdef void reorder_variables(
    Summary* summary, const int64_t* order, Workspace* space
) noexcept nogil:
    """Variable v becomes what order[v] was. R is then no longer triangular, so merge it next."""
    cdef const Terms* terms = summary.basis.terms
    cdef Py_ssize_t stride = summary.factor.stride, powers = terms.degree + 1, v, k
    cdef double* design = take_doubles(space, design_width(terms, stride))
    if space.failed:
        return
    memcpy(design, summary.head, 8 * design_width(terms, stride))
    cdef Summary old = view_summary(terms, stride, design, NULL, 0)
    for v in range(terms.variables):
        summary.basis.origin[v] = old.basis.origin[order[v]]
        summary.basis.epsilon[v] = old.basis.epsilon[order[v]]
        memcpy(summary.basis.node + v * powers, old.basis.node + order[v] * powers, 8 * powers)
        memcpy(summary.basis.scale + v * powers, old.basis.scale + order[v] * powers, 8 * powers)
    for k in range(terms.size):
        source = column(old.factor, source_term(terms, k, order))
        memcpy(column(summary.factor, k), source, 8 * stride)
