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
from ridgecore._numerics.workspace cimport (
    Mark, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._solvers.nullspace cimport Reduction, reduce_terms, spread_coefficients
from ridgecore._solvers.problem cimport FARTHEST_MOVE, Tier
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._solvers.verification cimport give_the_same_fit, jittered
from ridgecore._summary.basis cimport Change, apply_change
from ridgecore._summary.leftovers cimport MET_ROW
from ridgecore._summary.rank cimport PivotedQR, pivoted_qr, solve_dependence
from ridgecore._summary.record cimport Summary, tail


# A row this much heavier than all others holds to the last digit.
cdef double CONSTRAINT_WEIGHT = 1e18


cdef void full_rank_penalty(
    const Problem* problem, const PivotedQR* qr, Matrix penalty
) noexcept nogil:
    cdef const Change* m = &problem.monomial
    cdef Py_ssize_t k, term, entry
    clear(penalty)
    for k in range(m.size):
        term = qr.order[k]
        for entry in range(m.start[term], m.start[term + 1]):
            column(penalty, k)[m.row[entry]] = to_double(over(
                times(problem.weight[m.row[entry]], m.value[entry]), dd(qr.length[term])
            ))


cdef void reduced_penalty(const Reduction* reduction, Matrix penalty) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(penalty.rows):
        for k in range(penalty.columns):
            column(penalty, k)[i] = (
                reduction.weight[reduction.basic[i]] * column(reduction.mixing, i)[k]
            )
    solve_upper(reduction.coupling, True, penalty)


cdef double largest_in_row(Matrix a, Py_ssize_t row) noexcept nogil:
    cdef double largest = 0
    cdef Py_ssize_t k
    for k in range(a.columns):
        largest = max(largest, fabs(column(a, k)[row]))
    return largest


cdef void size_rows(Matrix upper, Matrix penalty, const Tier* tier, double* size) noexcept nogil:
    """Of upper's rows, then the penalty's: -1 for those left out. Constraints are made heavy."""
    cdef Py_ssize_t rank = upper.rows, i, k
    cdef double heaviest = 1, scale
    for i in range(rank):
        size[i] = largest_in_row(upper, i)
        size[rank + i] = largest_in_row(penalty, i) if tier[i] >= Tier.PENALISED else -1
        heaviest = max(heaviest, size[i], size[rank + i])
    for i in range(rank):
        if tier[i] == Tier.FORBIDDEN:
            scale = size[rank + i]
            size[rank + i] = min(CONSTRAINT_WEIGHT * heaviest, 1e305)
            for k in range(rank):
                column(penalty, k)[i] = column(penalty, k)[i] / scale * size[rank + i]


cdef Py_ssize_t pop_largest(double* size, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t best = 0, i
    for i in range(count):
        if size[i] > size[best]:
            best = i
    size[best] = -1
    return best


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
    cdef Matrix stack = take_matrix(space, rows, rank)
    cdef Matrix sides = take_matrix(space, rows, b.columns)
    cdef double* size = take_doubles(space, 2 * rank)
    cdef int* order = <int*>take(space, rank, sizeof(int))
    if space.failed:
        return 0
    size_rows(upper, penalty, tier, size)
    clear(sides)
    for at in range(rows):
        i = pop_largest(size, 2 * rank)
        if i < rank:
            copy(part(upper, i, 1, 0, rank), part(stack, at, 1, 0, rank))
            copy(part(b, i, 1, 0, b.columns), part(sides, at, 1, 0, b.columns))
        else:
            copy(part(penalty, i - rank, 1, 0, rank), part(stack, at, 1, 0, rank))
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
    const Problem* problem, const PivotedQR* qr, const Reduction* reduction, double* b,
    Answer* answer, Py_ssize_t target, Workspace* space,
) noexcept nogil:
    """Find c and z from b. z moves from b only along dependences, so it gives the same fit.

    Returns False if the move is so far that it may follow a link that is only rounding.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t rank = qr.rank, size = problem.monomial.size, k, term
    cdef double* z = column(answer.z, target)
    cdef DoubleDouble* c = answer.c + target * size
    cdef DoubleDouble* work = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    cdef double* scratch = take_doubles(space, rank)
    cdef double distance = 0, length = norm(b, rank)
    cdef double reach = problem.farthest_move * sizes_of(problem.summary, target).whole
    if space.failed:
        return True
    if rank < size:
        spread_coefficients(problem, reduction, b, z, scratch)
        for k in range(size):
            c[k] = dd(z[k])
        apply_change(&reduction.inverse, c, work)
    for k in range(rank, size):
        term = qr.order[k]
        distance += fabs(to_double(work[term])) * qr.length[term]
    for k in range(rank, size):
        term = qr.order[k]
        z[term] = to_double(work[term]) if distance <= reach else 0
        add_scaled(b, -z[term] * qr.length[term], column(qr.dependence, k - rank), rank)
    for k in range(rank):
        term = qr.order[k]
        z[term] = b[k] / qr.length[term]
        work[term] = dd(z[term])
    if rank == size:
        apply_change(&problem.monomial, work, c)
    space.top = mark
    return distance <= FARTHEST_MOVE * length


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


cdef void drop_met_rows(Matrix upper, const double* b, double* misfit) noexcept nogil:
    """The rounding of a heavy row would outweigh the misfit of the light ones."""
    cdef double rounding = MET_ROW * norm(b, upper.rows)
    cdef Py_ssize_t i
    for i in range(upper.rows):
        if fabs(misfit[i]) < rounding * fabs(column(upper, i)[i]):
            misfit[i] = 0


cdef bint solve_at_noise_level(
    const Problem* problem, const PivotedQR* qr, Answer* answer, Workspace* space
) noexcept nogil:
    """Returns False if the answer relies on a link between terms that is as faint as rounding."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t rank = qr.rank, targets = answer.z.columns, i, j
    cdef bint is_deficient = rank < problem.monomial.size
    cdef bint has_free_intercept = problem.tier[0] == Tier.FREE
    cdef Matrix misfit = take_matrix(space, qr.rotated.rows, targets)
    cdef Matrix penalty = take_matrix(space, rank, rank)
    cdef Matrix b = take_matrix(space, rank, targets)
    cdef Tier* tier = <Tier*>take(space, rank, sizeof(Tier))
    cdef Reduction reduction
    if is_deficient:
        reduction = reduce_terms(problem, qr, space)
    if space.failed:
        return True
    if is_deficient:
        reduced_penalty(&reduction, penalty)
        mark_undetermined(problem, &reduction, answer)
    else:
        full_rank_penalty(problem, qr, penalty)
    answer.rank = rank
    for i in range(rank):
        tier[i] = problem.tier[reduction.basic[i] if is_deficient else i]
        answer.rank -= tier[i] == Tier.FORBIDDEN

    copy(qr.rotated, misfit)
    if not has_free_intercept:
        for j in range(targets):
            column(misfit, j)[0] += tail(summary, j).shift * summary.factor.data[0]
    copy(part(misfit, 0, rank, 0, targets), b)
    answer.rcond = solve_stacked(qr.upper, penalty, tier, b, space)
    if space.failed:
        return True

    cdef bint stayed_near = True
    for j in range(targets):
        if should_stop_if_large(space, problem.monomial.size):
            return True
        for i in range(rank):
            add_scaled(column(misfit, j), -column(b, j)[i], column(qr.upper, i), i + 1)
        if qr.is_stiff:
            drop_met_rows(qr.upper, column(b, j), column(misfit, j))
        answer.misfit[j] = norm(column(misfit, j), misfit.rows)
        if has_free_intercept:
            column(b, j)[0] += tail(summary, j).shift * fabs(summary.factor.data[0])
        stayed_near &= recover(problem, qr, &reduction, column(b, j), answer, j, space)
    return stayed_near


cdef bint solve_pivoted(
    const Problem* problem, PivotedQR* qr, Answer* answer, Workspace* space
) noexcept nogil:
    """Returns False only if memory runs out. The factorisation is used up."""
    cdef Mark mark = space.top
    if qr.dependence.columns:
        solve_dependence(qr, False, space)
    if not solve_at_noise_level(problem, qr, answer, space):
        space.top = mark
        qr.noise *= 1000
        solve_at_noise_level(problem, qr, answer, space)
    space.top = mark
    return not space.failed


cdef bint is_reproducible(
    const Problem* problem, const Answer* answer, double condition, Workspace* space
) noexcept nogil:
    """Whether other rounding errors give the same fit. No bound on them is sharp enough to use."""
    cdef Mark mark = space.top
    cdef Py_ssize_t size = answer.z.rows, targets = answer.z.columns
    cdef Problem moved = jittered(problem, space)
    cdef PivotedQR qr = pivoted_qr(moved.summary, moved.summary.rotated, space)
    cdef Answer other = answer[0]
    other.z = take_matrix(space, size, targets)
    other.c = <DoubleDouble*>take(space, size * targets, sizeof(DoubleDouble))
    other.misfit = take_doubles(space, targets)
    other.undetermined = <char*>take(space, size, 1)
    cdef bint is_solved = not space.failed and solve_pivoted(&moved, &qr, &other, space)
    cdef bint agrees = is_solved and give_the_same_fit(problem, answer, &other, condition, space)
    space.top = mark
    return agrees
