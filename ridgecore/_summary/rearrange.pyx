"""The summary of the same rows at a lower degree, or with the variables in another order."""

from libc.string cimport memcpy

from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.dense cimport column, copy, part
from ridgecore._numerics.rowwise cimport Stack, take_stack
from ridgecore._numerics.workspace cimport Mark, take_doubles
from ridgecore._summary.basis cimport last_node, raised
from ridgecore._summary.record cimport design_width, has_rows, tail, view_summary
from ridgecore._summary.stiff cimport store_restated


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
            if e == lower.degree and lower.kind != Kind.POLYNOMIAL:
                source = last_node(&summary.basis, v)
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
