"""Replace some variables by combinations of the others, in every column of R that holds them."""

from libc.math cimport fabs

from ridgecore._kernels.types cimport Basis, Terms
from ridgecore._numerics.dense cimport add_scaled, clear, column, norm, vector
from ridgecore._numerics.workspace cimport should_stop_if_large, take_doubles
from ridgecore._summary.basis cimport power_in, raised


cdef int times_variable(const Terms* terms, int term, int variable) noexcept nogil:
    if variable >= terms.variable[term]:
        return raised(terms, term, variable)
    return raised(terms, times_variable(terms, terms.parent[term], variable), terms.variable[term])


cdef bint is_affected(const Terms* terms, const Substitution* rule, int term) noexcept nogil:
    while term and rule.place[terms.variable[term] + 1] < rule.shares.rows:
        term = terms.parent[term]
    return term != 0


cdef void add_multiple(
    const Basis* basis, int variable, int e, double share, const double* factor, double* out
) noexcept nogil:
    """Add a share of a polynomial, given by its terms' shares, times a variable's factor e."""
    cdef const Terms* terms = basis.terms
    cdef const double* node = basis.node + variable * (terms.degree + 1)
    cdef const double* scale = basis.scale + variable * (terms.degree + 1)
    cdef int k, f
    for k in range(terms.size):
        if factor[k]:
            f = power_in(terms, k, variable)
            out[times_variable(terms, k, variable)] += share * factor[k] * (scale[e] / scale[f])
            out[k] += share * factor[k] * (scale[e] * (node[f] - node[e]))


cdef void multiply(
    const Basis* basis, const Substitution* rule, int term, const double* factor, double* out
) noexcept nogil:
    """Multiply such a polynomial by what the last factor of a term becomes."""
    cdef int variable = basis.terms.variable[term], e = basis.terms.power[term] - 1
    cdef Py_ssize_t place = rule.place[variable + 1] - rule.shares.rows, i
    clear(vector(out, basis.terms.size))
    if place < 0:
        add_multiple(basis, variable, e, 1, factor, out)
        return
    cdef const double* node = basis.node + variable * (basis.terms.degree + 1)
    cdef const double* scale = basis.scale + variable * (basis.terms.degree + 1)
    cdef const double* shares = column(rule.shares, place)
    cdef double ratio = scale[e] / scale[0]
    add_scaled(out, ratio * shares[0] + scale[e] * (node[0] - node[e]), factor, basis.terms.size)
    for i in range(1, rule.shares.rows):
        add_multiple(basis, rule.order[i] - 1, 0, ratio * shares[i], factor, out)


cdef void expand_term(
    const Basis* basis, const Substitution* rule, int term, double* shares, double* spare
) noexcept nogil:
    """The share of each term in what this one becomes. In this order, no far node cancels."""
    if term == 0:
        clear(vector(shares, basis.terms.size))
        shares[0] = 1
        return
    expand_term(basis, rule, basis.terms.parent[term], spare, shares)
    multiply(basis, rule, term, spare, shares)


cdef void replace_product(
    Summary* summary, const Substitution* rule, int term, double* shares, double* spare
) noexcept nogil:
    cdef const Terms* terms = summary.basis.terms
    cdef Py_ssize_t height = summary.factor.rows, k
    cdef double* out = column(summary.factor, term)
    cdef double longest = 0
    if norm(out, height) == 0:  # Rounding in the shares would make a term of it.
        return
    expand_term(&summary.basis, rule, term, shares, spare)
    clear(vector(out, height))
    for k in range(terms.size):
        if shares[k]:
            add_scaled(out, shares[k], column(summary.factor, k), height)
            longest = max(longest, fabs(shares[k]) * norm(column(summary.factor, k), height))
    if longest:
        summary.head.magnification = max(summary.head.magnification, longest / norm(out, height))


cdef inline double* variable_of(
    const Summary* summary, const Substitution* rule, Py_ssize_t k
) noexcept nogil:
    """The column of R that column k of the shares replaces."""
    return column(summary.factor, rule.order[rule.shares.rows + k])


cdef void combine(
    const Summary* summary, const Substitution* rule, Py_ssize_t k, double* out
) noexcept nogil:
    cdef Matrix r = summary.factor
    cdef Py_ssize_t i
    clear(vector(out, r.rows))
    for i in range(rule.shares.rows):
        add_scaled(out, column(rule.shares, k)[i], column(r, rule.order[i]), r.rows)


cdef double largest_change(
    const Summary* summary, const Substitution* rule, Workspace* space
) noexcept nogil:
    """Of any variable, as a share of its deviation."""
    cdef Py_ssize_t height = summary.factor.rows, k
    cdef double* change = take_doubles(space, height)
    cdef double largest = 0, length
    for k in range(rule.shares.columns):
        if should_stop_if_large(space, height):
            break
        combine(summary, rule, k, change)
        add_scaled(change, -1, variable_of(summary, rule, k), height)
        length = norm(variable_of(summary, rule, k) + 1, height - 1)
        largest = max(largest, norm(change, height) / length if length else 0)
    return largest


cdef void substitute(Summary* summary, const Substitution* rule, Workspace* space) noexcept nogil:
    """R is then triangular only in its first column."""
    cdef const Terms* terms = summary.basis.terms
    cdef double* scratch = take_doubles(space, 2 * terms.size)
    cdef Py_ssize_t k
    for k in range(rule.shares.columns):
        if should_stop_if_large(space, terms.size):
            return
        combine(summary, rule, k, variable_of(summary, rule, k))
    for k in range(terms.variables + 1, terms.size):
        if should_stop_if_large(space, terms.size):
            return
        if is_affected(terms, rule, k):
            replace_product(summary, rule, k, scratch, scratch + terms.size)
