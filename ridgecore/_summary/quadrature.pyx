"""Where a polynomial's x lie, from its summary alone: the Gauss rule of their weights.

q(x) = R⁻ᵀ·terms(x) holds the polynomials that are orthonormal on the rows, and the nodes are the
zeros of the last. A row that stands apart gets a node of its own, and crowded rows share one. The
eigenvalues of the Jacobi matrix would be quicker, but a far outlier leaves the others no digits.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fmax, isfinite, nextafter

from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport column, dot, solve_upper, vector
from ridgecore._numerics.workspace cimport take, take_doubles, take_matrix
from ridgecore._summary.basis cimport evaluate_terms
from ridgecore._summary.record cimport triangle


# Where a bisection cuts. The signs of q are noise at a row that outweighs its neighbours, and such
# a row is likelier to lie at the very middle.
cdef double SPLIT = 0.4871
cdef double MARGIN_RATIO = 0.0625  # After each success. A rule then takes about 20 steps, not 55.


cdef struct End:
    double x
    double value  # Of the last of q. NaN if the bracket may hold other nodes on this side.


cdef struct Bracket:
    End low
    End high
    double margin  # By how much of the width the secant may miss the node.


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


cdef double point_inside(const Bracket* bracket) noexcept nogil:
    """Past the secant's zero by the margin, so that the farther end is the one to move."""
    cdef double low = bracket.low.x, high = bracket.high.x, share = SPLIT
    cdef double secant = bracket.low.value / (bracket.low.value - bracket.high.value)
    if 0 <= secant < SPLIT - bracket.margin:
        share = secant + bracket.margin
    elif SPLIT + bracket.margin < secant <= 1:
        share = secant - bracket.margin
    cdef double x = (1 - share) * low + share * high
    if x <= low:
        return nextafter(low, high)
    return x if x < high else nextafter(high, low)


cdef void narrow(Bracket* bracket, double x, double value, Py_ssize_t surplus) noexcept nogil:
    """`surplus` counts the nodes above x, less those above this bracket's node."""
    cdef double width = bracket.high.x - bracket.low.x
    if surplus > 0:
        bracket.low = End(x, value if surplus == 1 else NAN)
    else:
        bracket.high = End(x, value if surplus == 0 else NAN)
    # A secant that keeps halving the bracket is trusted more. After a failure comes a bisection.
    if bracket.high.x - bracket.low.x > (1 - 0.99 * SPLIT) * width:
        bracket.margin = SPLIT
    elif isfinite(bracket.low.value + bracket.high.value):
        bracket.margin *= MARGIN_RATIO


cdef bint split_brackets(const Bracket* brackets, Quadrature rule, double apart) noexcept nogil:
    """Put each node inside its bracket. False if all are known well enough.

    That is to eps of the least distance between them, which is at most `apart`.
    """
    cdef bint is_open = False
    cdef double low, high
    cdef Py_ssize_t j
    for j in range(1, rule.count):
        apart = min(apart, brackets[j].low.x - brackets[j - 1].high.x)
    for j in range(rule.count):
        low = brackets[j].low.x
        high = brackets[j].high.x
        rule.node[j] = point_inside(brackets + j)
        is_open |= low < rule.node[j] < high and high - low > DBL_EPSILON * apart
    return is_open


cdef double weight_near(const Summary* summary, double x) noexcept nogil:
    """Christoffel's function: the weight of the rows that a polynomial cannot tell from x."""
    cdef double q[MAX_DEGREE + 1]
    evaluate_orthonormal(summary, &x, vector(q, summary.factor.rows))
    return 1 / dot(q, q, summary.factor.rows)


cdef void raise_weights(const Summary* summary, Quadrature rule, Matrix q) noexcept nogil:
    """To those at the nodes. The last of q is left out: it is 0 at a node, and steep beside it."""
    cdef Py_ssize_t j
    evaluate_orthonormal(summary, rule.node, q)
    for j in range(rule.count):
        rule.weight[j] = fmax(rule.weight[j], 1 / dot(column(q, j), column(q, j), rule.count))


cdef Quadrature gauss_rule(const Summary* summary, Workspace* space) noexcept nogil:
    """Of one node fewer than the rank. Valid unless the workspace has failed."""
    cdef Py_ssize_t count = summary.factor.rows - 1, surplus, j
    cdef Quadrature rule = Quadrature(count, take_doubles(space, count), take_doubles(space, count))
    cdef Bracket* brackets = <Bracket*>take(space, count, sizeof(Bracket))
    cdef Matrix q = take_matrix(space, count + 1, count)
    if space.failed:
        return rule
    for j in range(count):
        brackets[j] = Bracket(End(summary.head.low, NAN), End(summary.head.high, NAN), SPLIT)
        rule.weight[j] = 0
    while split_brackets(brackets, rule, summary.head.high - summary.head.low):
        evaluate_orthonormal(summary, rule.node, q)
        for j in range(count):
            surplus = zeros_above(column(q, j), summary.factor) - (count - 1 - j)
            if brackets[j].low.x < rule.node[j] < brackets[j].high.x:
                narrow(brackets + j, rule.node[j], column(q, j)[count], surplus)
    # q is so steep at an outlier that only the outlier itself gives its weight, not its neighbour.
    for j in range(count):
        rule.node[j] = brackets[j].low.x
    raise_weights(summary, rule, q)
    for j in range(count):
        rule.node[j] = brackets[j].high.x
    raise_weights(summary, rule, q)
    return rule
