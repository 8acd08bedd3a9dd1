"""Where a polynomial's x lie, from its summary alone: the Gauss rule of their weights.

q(x) = R⁻ᵀ·terms(x) holds the polynomials that are orthonormal on the rows, and the nodes are the
zeros of the last. A row that stands apart gets a node of its own, and crowded rows share one. The
eigenvalues of the Jacobi matrix would be quicker, but a far outlier leaves the others no digits.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fmax, isfinite

from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport column, dot, solve_upper, vector
from ridgecore._numerics.workspace cimport take_doubles, take_matrix
from ridgecore._summary.basis cimport evaluate_terms
from ridgecore._summary.record cimport triangle


# Where a bisection cuts. The signs of q are noise at a row that outweighs its neighbours, and such
# a row is likelier to lie at the very middle.
cdef double SPLIT = 0.4871


cdef void evaluate_orthonormal(const Summary* summary, const double* x, Matrix q) noexcept nogil:
    evaluate_terms(&summary.basis, x, q)
    solve_upper(triangle(summary), True, q)


cdef Py_ssize_t zeros_above(const double* q, Matrix r) noexcept nogil:
    """Sturm's count: the changes of sign in q(x), if each leading coefficient were positive."""
    cdef Py_ssize_t count = 0, k
    cdef bint was_negative = False, changed = False
    for k in range(1, r.rows):
        # q overflows only far from all rows, where its signs keep their pattern.
        if isfinite(q[k]):
            changed = ((q[k] < 0) != (column(r, k)[k] < 0)) != was_negative
        was_negative ^= changed
        count += changed
    return count


cdef bint split_brackets(
    const double* low, const double* high, Quadrature rule, double apart
) noexcept nogil:
    """Put each node inside its bracket. False if all are known well enough.

    That is to eps of the least distance between them, which is at most `apart`.
    """
    cdef bint is_open = False
    cdef Py_ssize_t j
    for j in range(1, rule.count):
        apart = min(apart, low[j] - high[j - 1])
    for j in range(rule.count):
        rule.node[j] = min(max((1 - SPLIT) * low[j] + SPLIT * high[j], low[j]), high[j])
        is_open |= low[j] < rule.node[j] < high[j] and high[j] - low[j] > DBL_EPSILON * apart
    return is_open


cdef double weight_near(const Summary* summary, double x) noexcept nogil:
    """Christoffel's function: the weight of the rows that a polynomial cannot tell from x."""
    cdef double q[MAX_DEGREE + 1]
    evaluate_orthonormal(summary, &x, vector(q, summary.factor.rows))
    return 1 / dot(q, q, summary.factor.rows)


cdef void raise_weights(
    const Summary* summary, const double* x, Matrix q, double* weight
) noexcept nogil:
    """To those of nodes at x. The last of q is left out: it is 0 at a node, and steep beside it."""
    cdef Py_ssize_t j
    evaluate_orthonormal(summary, x, q)
    for j in range(q.columns):
        weight[j] = fmax(weight[j], 1 / dot(column(q, j), column(q, j), q.columns))


cdef Quadrature gauss_rule(const Summary* summary, Workspace* space) noexcept nogil:
    """Of one node fewer than the rank. Valid unless the workspace has failed."""
    cdef Py_ssize_t count = summary.factor.rows - 1, j
    cdef Quadrature rule = Quadrature(count, take_doubles(space, count), take_doubles(space, count))
    cdef double* low = take_doubles(space, count)
    cdef double* high = take_doubles(space, count)
    cdef Matrix q = take_matrix(space, count + 1, count)
    if space.failed:
        return rule
    for j in range(count):
        low[j] = summary.head.low
        high[j] = summary.head.high
        rule.weight[j] = 0
    while split_brackets(low, high, rule, summary.head.high - summary.head.low):
        evaluate_orthonormal(summary, rule.node, q)
        for j in range(count):
            if zeros_above(column(q, j), summary.factor) >= count - j:
                low[j] = rule.node[j]
            else:
                high[j] = rule.node[j]
    # q is so steep at an outlier that only the outlier itself gives its weight, not its neighbour.
    raise_weights(summary, low, q, rule.weight)
    raise_weights(summary, high, q, rule.weight)
    return rule
