"""Values of a polynomial's x that only rounding separates count as one, if the rank rests on them.

A steep curve tells such twins apart, so both the summary and `predict` move them onto one node.
"""

from libc.math cimport INFINITY, fabs

from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport clear, copy, reciprocal_power, vector
from ridgecore._numerics.rowwise cimport Stack, take_stack
from ridgecore._numerics.workspace cimport take_doubles, take_matrix
from ridgecore._summary.anchors cimport Anchoring, add_anchored_terms, anchor
from ridgecore._summary.basis cimport Candidates, use_newton
from ridgecore._summary.record cimport Route
from ridgecore._summary.stiff cimport store_restated


cdef double TWIN_STEPS = 4


cdef double spacing_at(double size, double epsilon) noexcept nogil:
    return epsilon / reciprocal_power(size) if size else 0


cdef double twin_reach(double x, double epsilon) noexcept nogil:
    """Of an x that counts from 0."""
    return TWIN_STEPS * spacing_at(x, epsilon)


cdef Py_ssize_t find_twin(const Basis* basis, Py_ssize_t count, double x) noexcept nogil:
    """The first of this many nodes that is a twin of x, or else their count."""
    cdef double reach = twin_reach(basis.origin[0] + x, basis.epsilon[0])
    cdef Py_ssize_t k
    for k in range(count):
        if fabs(x - basis.node[k]) < reach:
            return k
    return count


cdef bint is_twin(const Basis* basis, Py_ssize_t k) noexcept nogil:
    """Of an earlier Newton node."""
    return not basis.chebyshev and find_twin(basis, k, basis.node[k]) < k


cdef bint rests_on_twins(const Summary* summary) noexcept nogil:
    """Every x is near a node if there are spare terms, or if the last node is a twin.

    On the Newton routes any twin tells, since the rows have been searched for separate values.
    """
    cdef Py_ssize_t height = summary.factor.rows, k
    cdef bint is_searched = summary.head.route in (Route.NEWTON, Route.NEWTON_QR)
    if height == summary.factor.columns and not is_searched:
        return is_twin(&summary.basis, height - 1)
    for k in range(height):
        if is_twin(&summary.basis, k):
            return True
    return False


cdef void join_upward(const Basis* basis, Candidates points) noexcept nogil:
    """Move each point onto the least of its twins, from the lowest up, which leaves the most."""
    cdef double lowest = -INFINITY, following
    cdef Py_ssize_t k
    while lowest < INFINITY:
        following = INFINITY
        for k in range(points.count):
            if points.x[k] <= lowest:
                continue
            if points.x[k] - lowest < twin_reach(basis.origin[0] + points.x[k], basis.epsilon[0]):
                points.x[k] = lowest
            else:
                following = min(following, points.x[k])
        lowest = following


cdef void join_twins(Summary* summary, Workspace* space) noexcept nogil:
    """Restate the design and its targets on nodes that have no twins."""
    cdef Py_ssize_t height = summary.factor.rows, k
    cdef double largest = 0
    cdef double* strength = take_doubles(space, height)
    cdef Candidates anchors = Candidates(take_doubles(space, height), strength, height)
    cdef Candidates joined = Candidates(take_doubles(space, height), strength, height)
    cdef Matrix values = take_matrix(space, height, height)
    cdef Stack stack = take_stack(height, height, summary.rotated.columns, space)
    if space.failed:
        return
    cdef Anchoring anchored = anchor(summary, anchors, space)
    if space.failed:
        return
    copy(vector(anchors.x, height), vector(joined.x, height))
    join_upward(&summary.basis, joined)
    for k in range(height):
        if joined.x[k] != anchors.x[k]:
            largest = max(largest, fabs(summary.basis.origin[0] + anchors.x[k]))
    cdef double step = spacing_at(largest, summary.basis.epsilon[0])
    summary.head.rounding = step / (summary.head.high - summary.head.low)
    clear(stack.terms)
    stack.terms.columns = use_newton(&summary.basis, joined, space)
    if space.failed:
        return
    cdef const double* x = joined.x if moves_twins(summary) else anchors.x
    add_anchored_terms(&summary.basis, x, anchored.mixing, values, stack.terms)
    copy(summary.rotated, stack.targets)
    clear(summary.factor)
    summary.rotated_low = NULL
    store_restated(summary, 1, &stack, summary, space)


cdef void move_to_nodes(const Summary* summary, Block* block) noexcept nogil:
    """Treat the x of these rows as the summary has treated its own."""
    cdef Py_ssize_t height = summary.factor.rows, twin, i
    cdef const double* x = block.columns[0]
    if not moves_twins(summary):
        return
    for i in range(block.padded):
        twin = find_twin(&summary.basis, height, x[i])
        block.buffer[i] = summary.basis.node[twin] if twin < height else x[i]
    block.columns[0] = block.buffer
