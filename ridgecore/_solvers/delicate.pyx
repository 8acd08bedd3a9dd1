"""Dependent terms whose true links may be as faint as rounding go to the graded solver."""

from libc.math cimport INFINITY, fabs, hypot

from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, norm, part, solve_upper, vector,
)
from ridgecore._numerics.double_double cimport over, to_double
from ridgecore._numerics.workspace cimport take_doubles, take_matrix
from ridgecore._solvers.extended cimport graded_dd
from ridgecore._solvers.problem cimport GRADED_LIMIT, Dependent, Tier
from ridgecore._summary.basis cimport Change, change_of_basis
from ridgecore._summary.record cimport Summary, tail


# The spread of the terms' sizes times their condition, up to which float64 tells links from noise.
cdef double PLAIN_SPREAD = 1e5
cdef double TYPICAL_NOISE = 0.25  # Of the rank threshold, which has a wider margin to keep.


cdef bint is_delicate(
    const Problem* problem, const Revealed* revealed, Workspace* space
) noexcept nogil:
    """With a free intercept, the links of a linear fit are those of its centred columns."""
    cdef Py_ssize_t last = revealed.upper.rows - 1, k, entry
    cdef double largest = 0, least = INFINITY, size = 0
    if problem.monomial.size > GRADED_LIMIT or (
        problem.summary.basis.terms.degree == 1 and problem.tier[0] == Tier.FREE
    ):
        return False
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    for k in range(1, 0 if space.failed else inverse.size):
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            size = fabs(to_double(over(inverse.value[entry], problem.weight[k])))
            size *= revealed.length[inverse.row[entry]]
            largest = max(largest, size)
        least = min(least, size)  # The last entry of a column is its diagonal.
    return not largest < PLAIN_SPREAD * least * fabs(column(revealed.upper, last)[last])


cdef void restore_columns(
    const Revealed* revealed, Matrix r, double* noise, double* shares
) noexcept nogil:
    cdef Py_ssize_t k, term
    cdef double length
    clear(r)
    for k in range(r.columns):
        term = revealed.order[k]
        length, noise[term] = revealed.length[term], 0
        add_scaled(column(r, term), length, column(revealed.upper, k), min(k + 1, r.rows))
        if k >= r.rows:
            copy(part(revealed.dependence, 0, r.rows, k - r.rows, 1), vector(shares, r.rows))
            solve_upper(revealed.upper, False, vector(shares, r.rows))
            noise[term] = TYPICAL_NOISE * revealed.noise * length * norm(shares, r.rows)


cdef bint solve_if_delicate(
    const Problem* problem, const Revealed* revealed, Answer* answer, Workspace* space
) noexcept nogil:
    """Returns whether the problem was solved."""
    if not is_delicate(problem, revealed, space):
        return False
    cdef Py_ssize_t rank = revealed.upper.rows, j
    cdef Summary summary = problem.summary[0]
    cdef Problem reduced = problem[0]
    cdef double* noise = take_doubles(space, problem.monomial.size)
    cdef Dependent dependent = Dependent(revealed.order, noise)
    cdef double lost
    summary.factor, reduced.summary = take_matrix(space, rank, problem.monomial.size), &summary
    summary.rotated.data = take_doubles(space, summary.rotated.stride * summary.rotated.columns)
    if space.failed:
        return False
    summary.rotated_low = NULL
    copy(revealed.rotated, summary.rotated)
    for j in range(summary.rotated.columns):
        tail(&summary, j)[0] = tail(problem.summary, j)[0]
    restore_columns(revealed, summary.factor, noise, answer.z.data)
    if not graded_dd.solve_graded(&reduced, &dependent, True, answer, space):
        return False
    for j in range(summary.rotated.columns):
        lost = norm(column(revealed.rotated, j) + rank, revealed.rotated.rows - rank)
        answer.misfit[j] = hypot(answer.misfit[j], lost)
    return True
