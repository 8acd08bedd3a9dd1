"""Replace some variables by combinations of the others, in every column of R that holds them."""

from libc.math cimport fabs

from ridgecore._kernels.types cimport Terms
from ridgecore._numerics.dense cimport add_scaled, clear, column, copy, norm, vector
from ridgecore._numerics.workspace cimport should_stop, take_doubles
from ridgecore._summary.basis cimport raised
from ridgecore._summary.record cimport note_change


cdef int times_variable(const Terms* terms, int term, int variable) noexcept nogil:
    if variable >= terms.variable[term]:
        return raised(terms, term, variable)
    return raised(terms, times_variable(terms, terms.parent[term], variable), terms.variable[term])


cdef bint is_affected(const Terms* terms, const Substitution* rule, int term) noexcept nogil:
    while term and rule.place[terms.variable[term] + 1] < rule.shares.rows:
        term = terms.parent[term]
    return term != 0


cdef void multiply(
    const Terms* terms, const Substitution* rule, int variable, const double* factor, double* out
) noexcept nogil:
    """Multiply a polynomial, given by the share of each term, by what a variable becomes."""
    cdef Py_ssize_t place = rule.place[variable + 1] - rule.shares.rows, i, k
    cdef const double* shares
    clear(vector(out, terms.size))
    for k in range(terms.size):
        if factor[k] == 0:
            continue
        if place < 0:
            out[times_variable(terms, k, variable)] += factor[k]
            continue
        shares = column(rule.shares, place)
        out[k] += shares[0] * factor[k]
        for i in range(1, rule.shares.rows):
            out[times_variable(terms, k, rule.order[i] - 1)] += shares[i] * factor[k]


cdef void replace_product(
    Summary* summary, const Substitution* rule, int term, double* shares, double* spare
) noexcept nogil:
    cdef const Terms* terms = summary.basis.terms
    cdef Py_ssize_t height = summary.factor.rows, k
    cdef double* out = column(summary.factor, term)
    cdef double longest = 0
    clear(vector(shares, terms.size))
    shares[0] = 1
    while term:
        multiply(terms, rule, terms.variable[term], shares, spare)
        shares, spare = spare, shares
        term = terms.parent[term]
    clear(vector(out, height))
    for k in range(terms.size):
        if shares[k]:
            add_scaled(out, shares[k], column(summary.factor, k), height)
            longest = max(longest, fabs(shares[k]) * norm(column(summary.factor, k), height))
    if longest:
        summary.head.magnification = max(summary.head.magnification, longest / norm(out, height))


cdef void replace_variable(
    Summary* summary, const Substitution* rule, Py_ssize_t k, double* change
) noexcept nogil:
    cdef Matrix r = summary.factor
    cdef double* out = column(r, rule.order[rule.shares.rows + k])
    cdef double length = norm(out + 1, r.rows - 1)
    cdef Py_ssize_t i
    copy(vector(out, r.rows), vector(change, r.rows))
    clear(vector(out, r.rows))
    for i in range(rule.shares.rows):
        add_scaled(out, column(rule.shares, k)[i], column(r, rule.order[i]), r.rows)
    add_scaled(change, -1, out, r.rows)
    if length:
        note_change(summary, norm(change, r.rows) / length)


cdef void substitute(Summary* summary, Substitution rule, Workspace* space) noexcept nogil:
    """The working terms must be plain powers. R is then triangular only in its first column."""
    cdef const Terms* terms = summary.basis.terms
    cdef double* scratch = take_doubles(space, 2 * terms.size)
    cdef Py_ssize_t k
    if space.failed:
        return
    for k in range(rule.shares.columns):
        replace_variable(summary, &rule, k, scratch)
    for k in range(terms.variables + 1, terms.size):
        if is_affected(terms, &rule, k) and not should_stop(space):
            replace_product(summary, &rule, k, scratch, scratch + terms.size)
