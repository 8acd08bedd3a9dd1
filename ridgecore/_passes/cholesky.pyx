"""R, Qᵀy and the residual from normal equations, reading the rows again where they cancel."""

from libc.float cimport DBL_EPSILON

from ridgecore._kernels.types cimport Block, Kind, Matrix
from ridgecore._numerics.dense cimport (
    add_scaled, cancels, clear, column, copy, dot, part, solve_positive, solve_upper, trusted,
)
from ridgecore._numerics.workspace cimport take_doubles, take_matrix
from ridgecore._passes.chebyshev cimport sum_residual_moments
from ridgecore._passes.levels cimport unlevel
from ridgecore._passes.steps cimport stopped
from ridgecore._passes.tiles cimport sum_residuals
from ridgecore._summary.record cimport Form, set_height, triangle


cdef enum:
    COMPARED_ROWS = 16  # Two of these are equal if x has few values.

# Under this, the rounding that repeated rows pile up in the sums can show at a rare x.
cdef double REPEATS_RCOND = 1e-3
cdef double SUM_ROUNDING = 32 * DBL_EPSILON  # Of RᵀR.
cdef double LEAST_RCOND = 1e-5  # QR, which serves below this, loses fewer digits.


cdef bint may_pile_up_rounding(const Job* job, const Summary* summary) noexcept nogil:
    """Equal rows round alike, so that their errors add where those of other rows cancel."""
    cdef const Block* sample = &job.sample
    cdef Py_ssize_t i, k
    if summary.head.rcond > REPEATS_RCOND or summary.basis.terms.kind != Kind.POLYNOMIAL:
        return False
    for i in range(min(sample.count, <Py_ssize_t>COMPARED_ROWS)):
        for k in range(i):
            if sample.columns[0][i] == sample.columns[0][k]:
                return True
    return False


cdef bint find_rss(const Summary* summary, Matrix z, double* rss, double* diagonal) noexcept nogil:
    """Write each rss as a difference. Returns whether any of those has cancelled."""
    cdef Py_ssize_t size = z.rows, j, k
    cdef double* d
    cdef double parts, squares
    cdef bint cancelled = False
    for k in range(size):
        diagonal[k] = dot(column(summary.factor, k), column(summary.factor, k), k + 1)
    for j in range(z.columns):
        d = column(summary.rotated, j)
        squares = column(z, j)[size]
        parts = 0
        for k in range(size):
            parts += column(z, j)[k] * column(z, j)[k] * diagonal[k]
        rss[j] = squares - dot(d, d, size)
        cancelled |= cancels(rss[j], max(squares, parts))
    return cancelled


cdef double rss_after(const Summary* summary, const double* change, double rss) noexcept nogil:
    """What is left of an rss once Qᵀy is corrected.

    A polynomial with spare terms meets copies of a row exactly. The error of the correction must
    not pass for their scatter, which a score would magnify.
    """
    cdef double explained = dot(change, change, summary.factor.rows), error = 0
    if summary.factor.rows < summary.factor.columns:
        error = SUM_ROUNDING / max(summary.head.rcond, LEAST_RCOND) * explained
    return 0 if rss - explained < error else rss - explained


cdef void correct_from_residuals(
    Job* job, const Plan* plan, Summary* summary, Matrix z, double* rss
) noexcept nogil:
    cdef Py_ssize_t size = z.rows, j
    cdef Matrix rest
    cdef double* d
    if plan.basis.chebyshev and not job.rows.separate_targets:
        rest = sum_residual_moments(job, plan, z.data)
    else:
        rest = sum_residuals(job, plan, &z)
    if stopped(job):
        return
    solve_upper(triangle(summary), True, rest)
    for j in range(z.columns):
        d = column(rest, j)
        add_scaled(column(summary.rotated, j), 1, d, size)
        rss[j] = rss_after(summary, d, d[size])


cdef void settle_targets(Job* job, const Plan* plan, Matrix z, Summary* summary) noexcept nogil:
    """From Qᵀy and the solutions z, with each target's sum of squares under its column of z."""
    cdef double* rss = take_doubles(job.space, z.columns + z.rows)
    cdef Py_ssize_t j
    if stopped(job):
        return
    cdef bint has_cancelled = find_rss(summary, z, rss, rss + z.columns)
    if not job.refine and (has_cancelled or may_pile_up_rounding(job, summary)):
        correct_from_residuals(job, plan, summary, z, rss)
    for j in range(z.columns):
        unlevel(job, plan, summary, j, rss[j], column(z, j)[z.rows])


cdef bint factor_by_cholesky(
    Job* job, const Plan* plan, Matrix sums, double floor, Summary* summary
) noexcept nogil:
    """Of one target. Returns False if the equations cannot be trusted. The sums stay as they are.

    `floor` is the share of the weight under which a diagonal entry is mostly rounding.
    """
    cdef Py_ssize_t size = plan.size, k
    cdef Matrix upper = part(summary.factor, 0, size, 0, size)
    cdef Matrix z = take_matrix(job.space, size + 1, 1)
    if stopped(job):
        return False
    copy(part(sums, 0, size, 0, size), upper)
    copy(part(sums, 0, size + 1, size, 1), z)
    z.rows = size
    summary.head.weight = sums.data[0]
    summary.head.rcond = solve_positive(upper, z.data, floor * sums.data[0], job.space)
    if not trusted(summary.head.rcond):
        return False
    summary.head.rank = size
    set_height(summary, size, Form.CHOLESKY)
    clear(part(summary.factor, 0, size, size, summary.factor.columns - size))
    clear(summary.rotated)
    for k in range(size):  # Qᵀy = Rz
        add_scaled(summary.rotated.data, z.data[k], column(summary.factor, k), k + 1)
    settle_targets(job, plan, z, summary)
    return True
