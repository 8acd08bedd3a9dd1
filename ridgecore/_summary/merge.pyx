"""Summaries add up: change them to one basis, stack them and triangularise again."""

from libc.math cimport INFINITY, fabs, hypot, sqrt

from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.dense cimport clear, column, copy, norm, part
from ridgecore._numerics.rowwise cimport Stack, take_stack
from ridgecore._numerics.workspace cimport Mark, take, take_doubles
from ridgecore._summary.anchors cimport stack_polynomials
from ridgecore._summary.centres cimport Centre, centre_variables, stack_products
from ridgecore._summary.far cimport has_far_nodes, keep_far_nodes
from ridgecore._summary.rank cimport PivotedQR, pivoted_terms
from ridgecore._summary.record cimport (
    Form, Route, Tail, clear_head, has_rows, offset_of, set_height, tail,
)
from ridgecore._summary.stiff cimport has_giant_weights, store_restated


cdef double MOST_CANCELLED = 1e3  # The threshold of rank can still allow for this much rounding.
cdef double CLEAR_PIVOT = 1e-5  # Fainter ones may come from an outlier, which has moved the means.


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


cdef void merge_polynomials(
    const Summary* parts, Py_ssize_t count, Stack stack, Summary* out, Workspace* space
) noexcept nogil:
    clear(stack.terms)
    stack.terms.columns = stack_polynomials(parts, count, &out.basis, True, stack.terms, space)
    if not space.failed:
        stack_targets(parts, count, out, stack.targets)
        store_restated(parts, count, &stack, out, space)


cdef double merge_about(
    Centre centre, const Summary* parts, Py_ssize_t count, Stack stack, Summary* out,
    Workspace* space,
) noexcept nogil:
    """For several variables. Returns how much the change of centre has cancelled."""
    cdef Mark mark = space.top
    cdef Py_ssize_t p
    clear(stack.terms)
    centre_variables(parts, count, out.head.weight, centre, &out.basis)
    if not has_giant_weights(out):
        keep_far_nodes(parts, count, &out.basis, space)
    cdef double cancelled = stack_products(
        parts, count, &out.basis, stack.terms, stack.length, space
    )
    if space.failed:
        return 0
    out.head.magnification = cancelled
    for p in range(count):
        out.head.magnification = max(out.head.magnification, parts[p].head.magnification)
    stack_targets(parts, count, out, stack.targets)
    store_restated(parts, count, &stack, out, space)
    space.top = mark
    return cancelled


cdef bint has_clear_rank(const Summary* summary, Workspace* space) noexcept nogil:
    cdef Mark mark = space.top
    cdef PivotedQR qr = pivoted_terms(summary, space)
    cdef Py_ssize_t last = qr.rank - 1
    cdef bint is_clear = not space.failed and fabs(column(qr.upper, last)[last]) > CLEAR_PIVOT
    space.top = mark
    return is_clear


cdef void merge_surfaces(
    const Summary* parts, Py_ssize_t count, Stack stack, Summary* out, Workspace* space
) noexcept nogil:
    """Medians are safe from outliers, but they are values of the rows.

    If those are the only rows of a category, its products nearly vanish and leave the rounding of
    the parts to pass for a term. About the means they keep their length.
    """
    cdef double cancelled = merge_about(Centre.MEDIANS, parts, count, stack, out, space)
    if cancelled < MOST_CANCELLED or has_giant_weights(out) or has_far_nodes(&out.basis):
        return
    if merge_about(Centre.MEANS, parts, count, stack, out, space) < MOST_CANCELLED:
        if has_clear_rank(out, space):
            return
    merge_about(Centre.MEDIANS, parts, count, stack, out, space)


cdef void merge(
    const Summary* parts, Py_ssize_t count, Summary* out, Workspace* space
) noexcept nogil:
    """Summarise the rows of all parts. `out` needs room for all their rows of R, or all terms."""
    cdef Mark mark = space.top
    cdef Py_ssize_t rows = 0, kept = 0, columns = out.factor.columns, p, v
    cdef Summary* filled = <Summary*>take(space, count, sizeof(Summary))
    cdef bint spoiled = False
    cdef double offset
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
        out.head.lightest = min(out.head.lightest or INFINITY, lightest_of(filled + p))
        offset = offset_of(filled + p, &out.basis, 0)
        out.head.low = min(out.head.low, filled[p].head.low + offset)
        out.head.high = max(out.head.high, filled[p].head.high + offset)
    cdef Stack stack = take_stack(rows, columns, out.rotated.columns, space)
    if spoiled or not kept or space.failed:
        set_height(out, 0, Form.SPOILED if spoiled else Form.NO_ROWS)
        space.top = mark
        return
    if out.basis.terms.kind == Kind.POLYNOMIAL:
        merge_polynomials(filled, kept, stack, out, space)
    elif out.basis.terms.degree > 1:
        merge_surfaces(filled, kept, stack, out, space)
    else:
        merge_about(Centre.MEANS, filled, kept, stack, out, space)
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
