"""One decomposition that gives the ridge fit at every alpha.

With F = R M⁻¹W⁻¹ = U S Vᵀ, the hat matrix on Qᵀy is U diag(s² / (s² + alpha)) Uᵀ.
"""

from libc.math cimport INFINITY, NAN, fabs, isnan, sqrt

from ridgecore._numerics.dense cimport (
    add_gram, add_scaled, clear, column, copy, norm, part, solve_positive, vector,
)
from ridgecore._numerics.double_double cimport DoubleDouble, absolute, dd, exceeds, over, to_double
from ridgecore._numerics.lapack cimport gemv, left_singular
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._solvers.extended cimport elimination_long
from ridgecore._solvers.extended.cancellation cimport DD_LIMIT, LONG_LIMIT, powers_cancel
from ridgecore._solvers.extended.elimination_long cimport Factors
from ridgecore._solvers.problem cimport TIER_GAP, Tier
from ridgecore._summary.basis cimport Change, change_of_basis
from ridgecore._summary.record cimport UNKNOWN_RANK, Summary, rank_threshold

include "../_numerics/real_dd.pxi"
include "extended/elimination.pxi"


# Singular values are held within this factor of 1, which keeps their squares finite and changes
# no fit with an alpha within 1e±250. A term without a penalty is at the top.
cdef double RANGE = 1e150
# GCV of rows that are interpolated depends on the ratios of the least singular values, however
# large those are. So all are scaled until the least is in reach, which leaves room for the rest.
cdef double MOST_PENALISED = 1e143
cdef double MOST_FOR_LEAST = 1e133
cdef double PLAIN_SPREAD = 1e4  # Of column lengths, up to which an ordinary SVD is accurate.


cdef bint find_plainly(
    const Problem* problem, const Change* inverse, Matrix u, double* s, Workspace* space
) noexcept nogil:
    """For columns of like size and a free intercept. Returns False for others."""
    cdef Matrix r = problem.summary.factor
    cdef Py_ssize_t rows = r.rows - 1, count = min(rows, r.columns - 1), k
    cdef double shortest = INFINITY, longest = 0, size
    cdef Matrix f = take_matrix(space, rows, r.columns - 1)
    if space.failed or problem.summary.basis.terms.degree != 1 or rows == 0:
        return False
    if problem.tier[0] != Tier.FREE:
        return False
    clear(f)
    for k in range(1, r.columns):
        size = to_double(over(inverse.value[inverse.start[k + 1] - 1], problem.weight[k]))
        add_scaled(column(f, k - 1), size, column(r, k) + 1, rows)
        size = norm(column(f, k - 1), rows)
        if size > 0:
            shortest, longest = min(shortest, size), max(longest, size)
            if problem.tier[k] != Tier.PENALISED:
                return False
    if not (longest < PLAIN_SPREAD * shortest and 1 / RANGE < longest < MOST_FOR_LEAST):
        return False
    left_singular(f, False, s + 1, space)
    copy(part(f, 0, rows, 0, count), part(u, 1, rows, 1, count))
    u.data[0], s[0] = 1, RANGE
    for k in range(count, 0, -1):
        if problem.summary.head.rank == UNKNOWN_RANK and s[k] < 1e-14 * sqrt(r.columns) * s[1]:
            s[k] = 0
    return True


cdef Matrix find_range(Summary* summary, Workspace* space) noexcept nogil:
    """Restate R in an orthonormal basis of what its columns span, and return that basis.

    Otherwise the rounding of dependent terms, times their offsets, would count as directions.
    Returns no columns, and leaves R, if it spans all its rows.
    """
    cdef Matrix r = summary.factor, none = Matrix(NULL, r.rows, 0, r.rows)
    cdef Py_ssize_t rows = r.rows - 1, rank = 1, k
    if summary.head.rank != UNKNOWN_RANK or rows == 0:
        return none
    cdef Matrix basis = take_matrix(space, r.rows, r.columns)
    cdef Matrix restated = take_matrix(space, r.rows, r.columns)
    cdef double* s = take_doubles(space, r.columns)
    if space.failed:
        return none
    clear(basis)
    basis.data[0] = 1
    for k in range(1, r.columns):
        add_scaled(
            column(basis, k) + 1, 1 / (norm(column(r, k), r.rows) or 1), column(r, k) + 1, rows
        )
    left_singular(part(basis, 1, rows, 1, r.columns - 1), False, s, space)
    while rank < r.rows and s[rank - 1] > rank_threshold(summary):
        rank += 1
    if space.failed or rank == r.rows or isnan(s[0]):
        return none
    basis.columns = restated.rows = rank
    clear(restated)
    for k in range(r.columns):
        gemv(basis, True, column(r, k), column(restated, k))
    summary.factor = restated
    return basis


cdef void hold_in_range(const Factors* work, double* scales) noexcept nogil:
    cdef DoubleDouble unit = dd(1), least = absolute(work.pivots[0])
    cdef Py_ssize_t j
    for j in range(work.rank):
        least = absolute(work.pivots[j]) if exceeds(least, work.pivots[j]) else least
    if exceeds(least, dd(MOST_FOR_LEAST)):
        unit = over(least, dd(MOST_FOR_LEAST))
    for j in range(work.rank):
        scales[j] = min(max(fabs(to_double(over(work.pivots[j], unit))), 1 / RANGE), MOST_PENALISED)
        if work.pivots[j].scale > TIER_GAP // 2:
            scales[j] = RANGE


cdef void decompose(const Factors* work, Matrix u, double* s, Workspace* space) noexcept nogil:
    """The singular values and left vectors of left·pivots·rightᵀ."""
    cdef Py_ssize_t rank = work.rank, i, j
    cdef Matrix mixing = take_matrix(space, rank, rank)
    cdef double* scales = take_doubles(space, rank)
    cdef double share
    if space.failed:
        return
    clear(mixing)
    clear(vector(scales, rank))
    add_gram(part(work.right, 0, work.right.rows, 0, rank), mixing, space)
    solve_positive(mixing, scales, 0, space)
    hold_in_range(work, scales)
    for j in range(rank):
        for i in range(j, rank):
            share = column(mixing, i)[j] * to_double(over(work.pivots[i], work.pivots[j]))
            add_scaled(column(u, j), share * scales[j], column(work.left, i), u.rows)
    left_singular(part(u, 0, u.rows, 0, rank), True, s, space)


cdef void find_spectrum(
    const Problem* problem, Matrix u, double* s, Workspace* space
) noexcept nogil:
    """The problem is that at an alpha of 1. u and s start as zeros; where s is 0, u is ignored.

    Small singular values keep their relative accuracy: elimination in extra precision leaves
    well-conditioned columns times a scale, which is what Jacobi's method needs.
    """
    cdef Mark mark = space.top
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    if space.failed or find_plainly(problem, &inverse, u, s, space):
        space.top = mark
        return
    cdef Summary summary = problem.summary[0]
    cdef Matrix basis = find_range(&summary, space)
    cdef Problem reduced = Problem(&summary, problem.monomial, problem.weight, problem.tier)
    cdef Py_ssize_t rows = summary.factor.rows, j
    cdef Factors work = Factors(
        0, <DoubleDouble*>take(space, rows, sizeof(DoubleDouble)),
        take_matrix(space, rows, rows), take_matrix(space, inverse.size, rows),
    )
    # Pivoting copes with evenly spread x anywhere, but not with an outlier or heavy tails.
    if not summary.basis.chebyshev and powers_cancel(problem, DD_LIMIT, space):
        if powers_cancel(problem, LONG_LIMIT, space):
            s[0], space.top = NAN, mark
            return
        elimination_long.factorise(problem, &inverse, &work, space)
    else:
        factorise(&reduced, &inverse, &work, space)
    if work.rank and not space.failed:
        decompose(&work, part(u, 0, rows, 0, work.rank), s, space)
    for j in range(work.rank if basis.columns and not space.failed else 0):
        copy(part(u, 0, rows, j, 1), part(work.left, 0, rows, 0, 1))
        clear(vector(column(u, j), basis.rows))
        gemv(basis, False, work.left.data, column(u, j))
    space.top = mark
