"""One decomposition that gives the ridge fit at every alpha.

With F = R M⁻¹W⁻¹ = U S Vᵀ, the hat matrix on Qᵀy is U diag(s² / (s² + alpha)) Uᵀ.
"""

from libc.math cimport INFINITY, NAN, sqrt

from ridgecore._linalg cimport elimination_long
from ridgecore._linalg.basis cimport Change, change_of_basis
from ridgecore._linalg.cancellation cimport LONG_LIMIT, PAIRED_LIMIT, powers_cancel
from ridgecore._linalg.dense cimport (
    add_gram, add_scaled, clear, column, copy, norm, part, solve_positive,
)
from ridgecore._linalg.elimination_long cimport Factors
from ridgecore._linalg.lapack cimport left_singular
from ridgecore._linalg.problem cimport Tier
from ridgecore._linalg.summary cimport UNKNOWN_RANK
from ridgecore._linalg.wide cimport Wide, absolute, narrow, over
from ridgecore._linalg.workspace cimport Mark, take, take_doubles, take_matrix

include "real_paired.pxi"
include "elimination.pxi"


# Singular values are held within this factor of 1, which keeps their squares finite and changes
# no fit with an alpha within 1e±250. A term without a penalty is at the top.
cdef double RANGE = 1e140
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
        size = narrow(over(inverse.value[inverse.start[k + 1] - 1], problem.weight[k]))
        add_scaled(column(f, k - 1), size, column(r, k) + 1, rows)
        size = norm(column(f, k - 1), rows)
        if size > 0:
            shortest, longest = min(shortest, size), max(longest, size)
            if problem.tier[k] != Tier.PENALISED:
                return False
    if not (longest < PLAIN_SPREAD * shortest and 1 / RANGE < longest < RANGE):
        return False
    left_singular(f, False, s + 1, space)
    copy(part(f, 0, rows, 0, count), part(u, 1, rows, 1, count))
    u.data[0], s[0] = 1, RANGE
    for k in range(count, 0, -1):
        if problem.summary.head.rank == UNKNOWN_RANK and s[k] < 1e-14 * sqrt(r.columns) * s[1]:
            s[k] = 0
    return True


cdef void find_spectrum(
    const Problem* problem, Matrix u, double* s, Workspace* space
) noexcept nogil:
    """The problem is that at an alpha of 1. u and s start as zeros; where s is 0, u is ignored.

    Small singular values keep their relative accuracy: elimination in extra precision leaves
    well-conditioned columns times a scale, which is what Jacobi's method needs.
    """
    cdef Mark mark = space.top
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    cdef Py_ssize_t rows = problem.summary.factor.rows, size = inverse.size, rank, i, j
    if space.failed or find_plainly(problem, &inverse, u, s, space):
        space.top = mark
        return
    cdef Factors work = Factors(
        0, <Wide*>take(space, rows, sizeof(Wide)),
        take_matrix(space, rows, rows), take_matrix(space, size, rows),
    )
    cdef Matrix mixing = take_matrix(space, rows, rows)
    cdef double* unused = take_doubles(space, rows)
    cdef double scale
    # Pivoting copes with evenly spread x anywhere, but not with an outlier or heavy tails.
    if not problem.summary.basis.chebyshev and powers_cancel(problem, PAIRED_LIMIT, space):
        if powers_cancel(problem, LONG_LIMIT, space):
            s[0], space.top = NAN, mark
            return
        elimination_long.factorise(problem, &inverse, &work, space)
    else:
        factorise(problem, &inverse, &work, space)
    if space.failed:
        return
    rank = work.rank
    mixing.rows = mixing.columns = work.right.columns = u.columns = rank
    u.rows = rows
    clear(mixing)
    clear(Matrix(unused, rows, 1, rows))
    if rank:
        add_gram(work.right, mixing, space)
        solve_positive(mixing, unused, 0, space)
        for j in range(rank):
            scale = narrow(absolute(work.pivots[j]))
            for i in range(j, rank):
                add_scaled(
                    column(u, j),
                    column(mixing, i)[j] * narrow(over(work.pivots[i], work.pivots[j]))
                    * min(max(scale, 1 / RANGE), RANGE),
                    column(work.left, i), rows,
                )
        left_singular(u, True, s, space)
    space.top = mark
