"""The solver for ill-conditioned or dependent columns: QR of the data stacked on the penalty.

It works in b, the coefficients of the independent columns scaled to unit length.
"""

from libc.math cimport fabs

from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, norm, part, solve_upper, triangular_rcond,
)
from ridgecore._numerics.double_double cimport DoubleDouble, dd, over, times, to_double
from ridgecore._numerics.lapack cimport reduce_by_qr
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._solvers.delicate cimport solve_if_delicate
from ridgecore._solvers.nullspace cimport Reduction, reduce_terms, spread_coefficients
from ridgecore._solvers.problem cimport FARTHEST_MOVE, Tier
from ridgecore._solvers.rank cimport Revealed, find_dependence, reveal
from ridgecore._summary.basis cimport Change, apply_change
from ridgecore._summary.record cimport tail


# A row this much heavier than all others holds to the last digit.
cdef double CONSTRAINT_WEIGHT = 1e18


cdef void full_rank_penalty(
    const Problem* problem, const Revealed* revealed, Matrix penalty
) noexcept nogil:
    cdef const Change* m = &problem.monomial
    cdef Py_ssize_t k, term, entry
    clear(penalty)
    for k in range(m.size):
        term = revealed.order[k]
        for entry in range(m.start[term], m.start[term + 1]):
            column(penalty, k)[m.row[entry]] = to_double(over(
                times(problem.weight[m.row[entry]], m.value[entry]), dd(revealed.length[term])
            ))


cdef void reduced_penalty(const Reduction* reduction, Matrix penalty) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(penalty.rows):
        for k in range(penalty.columns):
            column(penalty, k)[i] = (
                reduction.weight[reduction.basic[i]] * column(reduction.mixing, i)[k]
            )
    solve_upper(reduction.coupling, True, penalty)


cdef double solve_stacked(
    Matrix upper, Matrix penalty, const Tier* tier, Matrix b, Workspace* space
) noexcept nogil:
    """Replace the data's right-hand sides b by the solutions, and return the rcond.

    With the heavy rows first and pivoted columns, each row keeps its own relative accuracy.
    """
    cdef Py_ssize_t rank = upper.rows, rows = rank, i, j, k, at
    for i in range(rank):
        rows += tier[i] >= Tier.PENALISED
    if rows == rank:
        solve_upper(upper, False, b)
        return triangular_rcond(upper, space)
    cdef Matrix stack = take_matrix(space, rows, rank), sides = take_matrix(space, rows, b.columns)
    cdef double* size = take_doubles(space, 2 * rank)
    cdef int* order = <int*>take(space, rank, sizeof(int))
    cdef double heaviest = 1, scale
    cdef Matrix source
    if space.failed:
        return 0
    for i in range(2 * rank):
        source, size[i] = upper if i < rank else penalty, 0
        for k in range(rank):
            size[i] = max(size[i], fabs(column(source, k)[i % rank]))
        if i >= rank and tier[i - rank] < Tier.PENALISED:
            size[i] = -1
        heaviest = max(heaviest, size[i])
    for i in range(rank):
        if tier[i] == Tier.FORBIDDEN:
            scale, size[rank + i] = size[rank + i], min(CONSTRAINT_WEIGHT * heaviest, 1e305)
            for k in range(rank):
                column(penalty, k)[i] = column(penalty, k)[i] / scale * size[rank + i]
    for at in range(rows):
        i = 0
        for j in range(2 * rank):
            i = j if size[j] > size[i] else i
        source, size[i] = upper if i < rank else penalty, -1
        for k in range(rank):
            column(stack, k)[at] = column(source, k)[i % rank]
        for j in range(b.columns):
            column(sides, j)[at] = column(b, j)[i] if i < rank else 0
    reduce_by_qr(stack, order, sides, space)
    if space.failed:
        return 0
    stack.rows = sides.rows = rank
    solve_upper(stack, False, sides)
    for j in range(b.columns):
        for k in range(rank):
            column(b, j)[order[k]] = column(sides, j)[k]
    return triangular_rcond(stack, space)


cdef bint recover(
    const Problem* problem, const Revealed* revealed, const Reduction* reduction, double* b,
    Answer* answer, Py_ssize_t target, Workspace* space,
) noexcept nogil:
    """Find c and z from b. z moves from b only along dependences, so it gives the same fit.

    Returns False if it would have had to move too far.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t rank = revealed.upper.rows, size = problem.monomial.size, k, term
    cdef double* z = column(answer.z, target)
    cdef DoubleDouble* c = answer.c + target * size
    cdef DoubleDouble* work = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    cdef double* scratch = take_doubles(space, rank)
    cdef double distance = 0, reach = FARTHEST_MOVE * norm(b, rank)
    if space.failed:
        return True
    if rank < size:
        spread_coefficients(problem, reduction, b, z, scratch)
        for k in range(size):
            c[k] = dd(z[k])
        apply_change(&reduction.inverse, c, work)
    for k in range(rank, size):
        term = revealed.order[k]
        distance += fabs(to_double(work[term])) * revealed.length[term]
    for k in range(rank, size):
        term = revealed.order[k]
        z[term] = to_double(work[term]) if distance <= reach else 0
        add_scaled(b, -z[term] * revealed.length[term], column(revealed.dependence, k - rank), rank)
    for k in range(rank):
        term = revealed.order[k]
        z[term] = b[k] / revealed.length[term]
        work[term] = dd(z[term])
    if rank == size:
        apply_change(&problem.monomial, work, c)
    space.top = mark
    return distance <= reach


cdef void mark_undetermined(
    const Problem* problem, const Reduction* reduction, Answer* answer
) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(reduction.links.rows):
        answer.undetermined[k] = False
    for k in range(reduction.links.rows):
        if reduction.row_of[k] < 0 and problem.tier[k] < Tier.PENALISED:
            answer.undetermined[k] = True
            for i in range(reduction.links.columns):
                answer.undetermined[reduction.basic[i]] |= column(reduction.links, i)[k] != 0


cdef bint solve_revealed(
    const Problem* problem, Revealed revealed, Answer* answer, Workspace* space
) noexcept nogil:
    """Returns False if the answer relies on a link between terms that is as faint as rounding."""
    cdef Matrix rotated = revealed.rotated
    revealed.rotated = take_matrix(space, rotated.rows, rotated.columns)
    cdef Py_ssize_t rank = revealed.upper.rows, size = problem.monomial.size, i, j
    cdef Matrix penalty = take_matrix(space, rank, rank)
    cdef Matrix b = take_matrix(space, rank, answer.z.columns)
    cdef Tier* tier = <Tier*>take(space, rank, sizeof(Tier))
    cdef Reduction reduction
    cdef double* misfit
    cdef double first = problem.summary.factor.data[0]
    cdef bint free = problem.tier[0] == Tier.FREE, near = True
    if rank < size and not space.failed:
        reduction = reduce_terms(problem, &revealed, space)
    if space.failed:
        return True
    copy(rotated, revealed.rotated)
    if rank < size:
        reduced_penalty(&reduction, penalty)
        mark_undetermined(problem, &reduction, answer)
    else:
        full_rank_penalty(problem, &revealed, penalty)
    answer.rank = rank
    for i in range(rank):
        tier[i] = problem.tier[reduction.basic[i] if rank < size else i]
        answer.rank -= tier[i] == Tier.FORBIDDEN
    for j in range(0 if free else b.columns):
        column(revealed.rotated, j)[0] += tail(problem.summary, j).shift * first
    copy(part(revealed.rotated, 0, rank, 0, b.columns), b)
    answer.rcond = solve_stacked(revealed.upper, penalty, tier, b, space)
    for j in range(0 if space.failed else b.columns):
        misfit = column(revealed.rotated, j)
        for i in range(rank):
            add_scaled(misfit, -column(b, j)[i], column(revealed.upper, i), i + 1)
        answer.misfit[j] = norm(misfit, revealed.rotated.rows)
        if free:
            column(b, j)[0] += tail(problem.summary, j).shift * fabs(first)
        near &= recover(problem, &revealed, &reduction, column(b, j), answer, j, space)
    return near


cdef void solve_pivoted(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    cdef Revealed revealed = reveal(problem.summary, space)
    cdef Mark mark = space.top
    if space.failed or solve_if_delicate(problem, &revealed, answer, space):
        return
    space.top = mark
    if revealed.dependence.columns:
        find_dependence(&revealed, space)
    if not space.failed and not solve_revealed(problem, revealed, answer, space):
        space.top, revealed.noise = mark, revealed.noise * 1000
        solve_revealed(problem, revealed, answer, space)
