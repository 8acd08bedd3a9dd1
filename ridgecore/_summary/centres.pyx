"""Restate the R of several variables about one centre."""

from libc.math cimport INFINITY, fabs

from ridgecore._numerics.dense cimport clear, column, norm, part
from ridgecore._numerics.double_double cimport to_double
from ridgecore._numerics.workspace cimport Mark, should_stop_if_large
from ridgecore._summary.basis cimport Change, change_of_basis, use_powers
from ridgecore._summary.far cimport middle_of, node_in
from ridgecore._summary.rank cimport rank_threshold
from ridgecore._summary.record cimport Form, has_uneven_weights


# Of the size of a row in a stiff R: the most that a change of centre leaves of a zero.
cdef double LIGHT_ROUNDING = 1e-10


cdef double median_centre(
    const Summary* parts, Py_ssize_t count, const Basis* basis, Py_ssize_t variable
) noexcept nogil:
    """Powers need a centre that no outlier moves. A tie goes to the one nearer to 0."""
    cdef double best = 0, least = INFINITY, centre, cost
    cdef Py_ssize_t p, other
    for p in range(count):
        centre, cost = middle_of(parts + p, basis, variable), 0
        for other in range(count):
            cost += fabs(middle_of(parts + other, basis, variable) - centre) * (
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
    const Summary* parts, Py_ssize_t count, double weight, Centre kind, Basis* basis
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
        first, offset, reach = node_in(heaviest, basis, v, 0), 0, 0
        if basis.terms.degree == 0:  # R has no column for the variable.
            use_powers(basis, v, first, 0)
            continue
        for p in range(count):
            each = parts + p
            mean = node_in(each, basis, v, 0) - first + (
                column(each.factor, v + 1)[0] / each.factor.data[0] / each.basis.scale[v * step]
            )
            offset += mean * (each.head.weight / weight)
            reach = max(reach, fabs(mean), reach_of(each, v))
        centre = first + offset if kind == Centre.MEANS else median_centre(parts, count, basis, v)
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
