"""One decomposition that gives the ridge fit at every alpha.

With F = R M⁻¹W⁻¹ = U S Vᵀ, the hat matrix on Qᵀy is U diag(s² / (s² + alpha)) Uᵀ.
"""

from libc.math cimport INFINITY, NAN, fabs

from ridgecore._numerics.dense cimport (
    add_gram, add_scaled, clear, column, copy, norm, part, set_identity, solve_positive, vector,
)
from ridgecore._numerics.double_double cimport DoubleDouble, absolute, dd, exceeds, over, to_double
from ridgecore._numerics.lapack cimport gemm, left_singular
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._solvers.constrained.precision cimport factor_prior
from ridgecore._solvers.extended cimport elimination_long
from ridgecore._solvers.extended.cancellation cimport DD_LIMIT, LONG_LIMIT, powers_cancel
from ridgecore._solvers.extended.elimination_long cimport Factors
from ridgecore._solvers.problem cimport GRADED_MOST, TIER_GAP, Tier
from ridgecore._solvers.truncation cimport describe_truncation
from ridgecore._summary.basis cimport Change, change_of_basis
from ridgecore._summary.rank cimport (
    PivotedQR, is_surely_full_rank, lightest_row, pivoted_qr, pivoted_terms, truncated_factor,
)
from ridgecore._summary.record cimport UNKNOWN_RANK, Summary

include "../_numerics/real_dd.pxi"
include "extended/elimination.pxi"


# Singular values are held within this factor of 1, which keeps their squares finite and changes
# no fit with an alpha within 1e±250. A term without a penalty is at the top.
cdef double RANGE = 1e150
# GCV of rows that are interpolated depends on the ratios of the least singular values, however
# large those are. So all are scaled until the least is in reach, which leaves room for the rest.
cdef double MOST_PENALISED = 1e143
cdef double MOST_FOR_LEAST = 1e133
cdef double SVD_SPREAD = 1e4  # Of columns or rows, up to which an ordinary SVD is accurate.


cdef bint fill_centred(const Problem* problem, const Change* inverse, Matrix f) noexcept nogil:
    """F without the constant's row and column. Returns whether an ordinary SVD suits it."""
    cdef Matrix r = problem.summary.factor
    cdef double shortest = INFINITY, longest = 0, scale, size
    cdef Py_ssize_t k
    clear(f)
    for k in range(1, r.columns):
        scale = to_double(over(inverse.value[inverse.start[k + 1] - 1], problem.weight[k]))
        add_scaled(column(f, k - 1), scale, column(r, k) + 1, f.rows)
        size = norm(column(f, k - 1), f.rows)
        if not size > 0:
            continue
        if problem.tier[k] != Tier.PENALISED:
            return False
        shortest = min(shortest, size)
        longest = max(longest, size)
    return longest < SVD_SPREAD * shortest and 1 / RANGE < longest < MOST_FOR_LEAST


cdef void cut_to_rank(const Summary* summary, double* s, Workspace* space) noexcept nogil:
    """Zero the singular values past the rank. They descend, and s[0] is the constant's."""
    cdef Py_ssize_t height = summary.factor.rows, k
    cdef double ratio = s[height - 1] / s[1]
    if summary.head.rank != UNKNOWN_RANK or is_surely_full_rank(summary, ratio * ratio):
        return
    cdef PivotedQR qr = pivoted_terms(summary, space)
    for k in range(qr.rank, height):
        s[k] = 0


cdef bint find_by_svd(
    const Problem* problem, const Change* inverse, Matrix u, double* s, Workspace* space
) noexcept nogil:
    """For a linear fit with a free intercept and columns of like size. Returns False for others."""
    cdef Matrix r = problem.summary.factor
    cdef Py_ssize_t rows = r.rows - 1
    if problem.summary.basis.terms.degree != 1 or problem.tier[0] != Tier.FREE or rows == 0:
        return False
    if lightest_row(problem.summary) * SVD_SPREAD < 1:
        return False
    cdef Mark mark = space.top
    cdef Matrix f = take_matrix(space, rows, r.columns - 1)
    if space.failed or not fill_centred(problem, inverse, f):
        space.top = mark
        return False
    left_singular(f, False, s + 1, space)
    copy(part(f, 0, rows, 0, rows), part(u, 1, rows, 1, rows))
    space.top = mark
    u.data[0] = 1
    s[0] = RANGE
    cut_to_rank(problem.summary, s, space)
    return True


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
        if should_stop_if_large(space, rank):
            return
        for i in range(j, rank):
            share = column(mixing, i)[j] * to_double(over(work.pivots[i], work.pivots[j]))
            add_scaled(column(u, j), share * scales[j], column(work.left, i), u.rows)
    left_singular(part(u, 0, u.rows, 0, rank), True, s, space)


cdef bint factorise_accurately(
    const Problem* problem, const Change* inverse, Factors* out, Workspace* space
) noexcept nogil:
    """In double-double, and again in long numbers if need be. False if those are too short."""
    cdef Mark mark = space.top
    cdef bint is_accurate = factorise(problem, inverse, out, space)
    space.top = mark
    if is_accurate:
        return True
    # The bounds are pessimistic. Pivoting copes with evenly spread x, or little cancellation.
    if problem.summary.basis.chebyshev or not powers_cancel(problem, DD_LIMIT, space):
        return True
    if inverse.size > GRADED_MOST or powers_cancel(problem, LONG_LIMIT, space):
        return False
    elimination_long.factorise(problem, inverse, out, space)
    return True


cdef Factors take_factors(Py_ssize_t rows, Py_ssize_t columns, Workspace* space) noexcept nogil:
    return Factors(
        rank=0,
        pivots=<DoubleDouble*>take(space, rows, sizeof(DoubleDouble)),
        left=take_matrix(space, rows, rows),
        right=take_matrix(space, columns, rows),
    )


cdef void find_by_elimination(
    const Problem* problem, const Change* inverse, Matrix u, double* s, Workspace* space
) noexcept nogil:
    """Small singular values keep their relative accuracy.

    Elimination in extra precision leaves well-conditioned columns times a scale, which is what
    Jacobi's method needs.
    """
    cdef Py_ssize_t rows = problem.summary.factor.rows
    cdef Factors factors = take_factors(rows, inverse.size, space)
    if not factorise_accurately(problem, inverse, &factors, space):
        s[0] = NAN
    elif factors.rank and not space.failed:
        decompose(&factors, part(u, 0, rows, 0, factors.rank), s, space)


cdef void find_within_rank(
    const Problem* problem, const Change* inverse, Matrix u, double* s, Workspace* space
) noexcept nogil:
    """Eliminate in an orthonormal basis of what R's columns span.

    Otherwise the rounding of dependent terms, times their offsets, would count as directions.
    """
    cdef Py_ssize_t height = problem.summary.factor.rows
    cdef Matrix square = take_matrix(space, height, height)
    if space.failed:
        return
    set_identity(square)
    cdef PivotedQR qr = pivoted_qr(problem.summary, square, space)
    cdef Summary summary = problem.summary[0]
    cdef Problem truncated = problem[0]
    summary.factor = truncated_factor(&qr, space)
    truncated.summary = &summary
    truncated.truncation = describe_truncation(problem.summary, &qr, space)
    if space.failed:
        return
    cdef Matrix vectors = part(square, 0, qr.rank, 0, qr.rank)
    clear(vectors)
    find_by_elimination(&truncated, inverse, vectors, s, space)
    gemm(part(qr.rotated, 0, qr.rank, 0, height), True, vectors, part(u, 0, height, 0, qr.rank))


cdef void find_under_equalities(
    const Problem* problem, Matrix u, double* s, double* limit, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t rows = problem.summary.factor.rows
    cdef Factors factors = take_factors(rows, rows, space)
    if space.failed:
        return
    set_identity(factors.right)
    factors.rank = factor_prior(problem, factors.left, factors.pivots, limit, space)
    if factors.rank < 0:
        s[0] = NAN
    elif factors.rank:
        decompose(&factors, part(u, 0, rows, 0, factors.rank), s, space)


cdef void find_spectrum(
    const Problem* problem, bint may_eliminate, Matrix u, double* s, double* limit,
    Workspace* space,
) noexcept nogil:
    """The problem is that at an alpha of 1. u and s start as zeros; where s is 0, u is ignored.

    NaN in s is failure. `limit` is that of `Components`, and is written only under constraints.
    """
    cdef Mark mark = space.top
    if problem.penalty.constraints:
        find_under_equalities(problem, u, s, limit, space)
        space.top = mark
        return
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    if space.failed or find_by_svd(problem, &inverse, u, s, space):
        space.top = mark
        return
    if not may_eliminate:
        s[0] = NAN
    elif problem.summary.head.rank == UNKNOWN_RANK:
        find_within_rank(problem, &inverse, u, s, space)
    else:
        find_by_elimination(problem, &inverse, u, s, space)
    space.top = mark
