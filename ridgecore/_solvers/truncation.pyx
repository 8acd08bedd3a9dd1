"""Restate a problem on its truncated QR factorisation, which the graded solver can take.

That is for terms of very different sizes, whose true links may be as faint as rounding.
"""

from libc.math cimport INFINITY, fabs, sqrt

from ridgecore._kernels.types cimport Matrix, Terms
from ridgecore._numerics.dense cimport (
    clear, column, copy, fill_with, norm, part, solve_upper, vector,
)
from ridgecore._numerics.double_double cimport over, to_double
from ridgecore._numerics.workspace cimport take, take_doubles, take_matrix
from ridgecore._solvers.problem cimport GRADED_LIMIT, Tier
from ridgecore._summary.basis cimport Change, change_of_basis, copy_basis
from ridgecore._summary.rank cimport pivoted_qr, truncated_factor
from ridgecore._summary.record cimport (
    Head, design_width, store_rows, tail, target_width, view_summary,
)


# The spread of the terms' sizes times their condition, up to which float64 tells links from noise.
cdef double FLOAT64_SPREAD = 1e5
# Beyond these, less spread will do: errors grow with the norm of y, and may fall on one rare row.
cdef double FEW_ROWS = 256
# Shares of a column's length, and the margin of its noise over a sample of that.
cdef double LEAST_NOISE = 4e-15
cdef double LEAST_SAMPLE = 1e-17
cdef double SAMPLE_MARGIN = 16
# Of a column. Noise of 3e-16 then fits the square of their ratio, 1e-11, of a residual.
cdef double OWN_ROW = 1e-10


cdef bint is_badly_scaled(
    const Problem* problem, const PivotedQR* qr, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t last = qr.rank - 1, k, entry
    cdef double largest = 0, least = INFINITY, size = 0
    if problem.summary.basis.terms.degree == 1 and problem.tier[0] == Tier.FREE:
        return False  # The links are those of the centred columns.
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    if space.failed:
        return False
    for k in range(1, inverse.size):
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            size = fabs(to_double(over(inverse.value[entry], problem.weight[k])))
            size *= qr.length[inverse.row[entry]]
            largest = max(largest, size)
        least = min(least, size)  # The last entry of a column is its diagonal.
    if problem.summary.head.rank == inverse.size <= GRADED_LIMIT:
        largest *= sqrt(max(problem.summary.head.count / FEW_ROWS, 1.0))
    return not largest < FLOAT64_SPREAD * least * fabs(column(qr.upper, last)[last])


cdef void measure_noise(
    const Summary* summary, const PivotedQR* qr, double* noise, double* shares
) noexcept nogil:
    """A dependent column has the errors of all those that it is a sum of.

    What it has past the rank is a sample of them. Without one, the rank's threshold stands in.
    """
    cdef Py_ssize_t rank = qr.rank, k, term
    cdef double sample, least, floor = LEAST_NOISE * max(summary.head.magnification / 4, 1.0)
    for k in range(rank):
        noise[qr.order[k]] = 0
    for k in range(qr.dependence.columns):
        term = qr.order[rank + k]
        copy(part(qr.dependence, 0, rank, k, 1), vector(shares, rank))
        solve_upper(qr.upper, False, vector(shares, rank))
        sample = norm(column(qr.dependence, k) + rank, qr.rotated.rows - rank)
        least = (floor if sample > LEAST_SAMPLE else max(floor, qr.noise)) * norm(shares, rank)
        noise[term] = qr.length[term] * max(SAMPLE_MARGIN * sample, least)


cdef void measure_exposure(
    const Summary* summary, const PivotedQR* qr, double* exposure
) noexcept nogil:
    """The rows of a stiff R were factorised by falling size, and have errors in proportion."""
    cdef Py_ssize_t i, k
    cdef double share
    if not qr.is_stiff:
        fill_with(vector(exposure, summary.factor.rows), 1)
        return
    for k in range(summary.factor.rows):
        share = SAMPLE_MARGIN * summary.row_size[k] / fabs(summary.factor.data[0])
        i = k
        while i and exposure[i - 1] < share:
            exposure[i] = exposure[i - 1]
            i -= 1
        exposure[i] = share


cdef Truncation* describe_truncation(
    const Summary* summary, const PivotedQR* qr, Workspace* space
) noexcept nogil:
    """Valid unless the workspace has failed."""
    cdef Py_ssize_t targets = qr.rotated.columns, j
    cdef Truncation* truncation = <Truncation*>take(space, 1, sizeof(Truncation))
    cdef double* noise = take_doubles(space, qr.rank + qr.dependence.columns)
    cdef double* exposure = take_doubles(space, summary.factor.rows)
    cdef double* misfit = take_doubles(space, targets)
    cdef double* scratch = take_doubles(space, qr.rank)
    if space.failed:
        return truncation
    for j in range(targets):
        misfit[j] = norm(column(qr.rotated, j) + qr.rank, qr.rotated.rows - qr.rank)
    measure_noise(summary, qr, noise, scratch)
    measure_exposure(summary, qr, exposure)
    truncation[0] = Truncation(order=qr.order, noise=noise, exposure=exposure, misfit=misfit)
    return truncation


cdef Problem truncate_to_rank(
    const Problem* problem, const PivotedQR* qr, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t targets = qr.rotated.columns, j
    cdef Problem truncated = problem[0]
    cdef Summary* summary = <Summary*>take(space, 1, sizeof(Summary))
    cdef Matrix factor = truncated_factor(qr, space)
    cdef double* rotated = take_doubles(space, problem.summary.rotated.stride * targets)
    truncated.truncation = describe_truncation(problem.summary, qr, space)
    if space.failed:
        return truncated
    summary[0] = problem.summary[0]
    summary.factor = factor
    summary.rotated.data = rotated
    summary.rotated_low = NULL
    copy(qr.rotated, summary.rotated)
    for j in range(targets):
        tail(summary, j)[0] = tail(problem.summary, j)[0]
    truncated.summary = summary
    return truncated


cdef Summary* with_full_rank(
    const Summary* summary, double misfit, Workspace* space
) noexcept nogil:
    """A triangular R in which each dependent term has a faint row of its own. NULL without memory.

    The row outweighs the term's noise, so that a solver without a rule for noise cannot use that.
    There is the less to use it for, the smaller `misfit` is, as a share of y.
    """
    cdef const Terms* terms = summary.basis.terms
    cdef Py_ssize_t size = terms.size, k, term
    cdef PivotedQR qr = pivoted_qr(summary, summary.rotated, space)
    cdef Matrix truncated = truncated_factor(&qr, space)
    cdef Matrix rows = take_matrix(space, size, size), target = take_matrix(space, size, 1)
    cdef Summary* out = <Summary*>take(space, 1, sizeof(Summary))
    cdef double* design = take_doubles(space, design_width(terms, size))
    cdef double* rotated = take_doubles(space, target_width(size))
    if space.failed:
        return NULL
    (<Head*>design)[0] = summary.head[0]
    out[0] = view_summary(terms, size, design, rotated, 1)
    copy_basis(&summary.basis, &out.basis)
    clear(rows)
    clear(target)
    copy(truncated, rows)
    copy(part(qr.rotated, 0, qr.rank, 0, 1), target)
    for k in range(qr.rank, size):
        term = qr.order[k]
        column(rows, term)[k] = OWN_ROW * sqrt(misfit) * qr.length[term]
        if norm(column(truncated, term), qr.rank) == 0:  # Zeros have no noise to outweigh.
            column(rows, term)[k] *= OWN_ROW
    tail(out, 0)[0] = tail(summary, 0)[0]
    store_rows(out, rows, target, space)
    out.head.rank = size
    return NULL if space.failed else out
