"""Turn a pass's sums into R, Qᵀy and the residual, reading the rows again where they cancel.

A target whose level did not suit it gets a residual of NaN.
"""

from libc.math cimport NAN, sqrt

from ridgecore._kernels.types cimport PADDING
from ridgecore._numerics.dense cimport (
    add_scaled, cancels, clear, column, copy, dot, part, solve_positive, solve_upper, trusted,
    vector,
)
from ridgecore._numerics.double_double cimport DoubleDouble, add_product, dd, minus, to_double
from ridgecore._numerics.workspace cimport Mark, take_doubles, take_matrix
from ridgecore._passes.across cimport lie_across, sum_across
from ridgecore._passes.chebyshev cimport sum_residual_moments
from ridgecore._passes.columns cimport centre_columns
from ridgecore._passes.survey cimport level_served
from ridgecore._passes.sweep cimport stopped
from ridgecore._passes.tiles cimport collect_rows, sum_residuals, triangularise
from ridgecore._summary.record cimport Form, Summary, Tail, assess, set_height, store_rows, tail


cdef inline Matrix triangle(const Summary* summary) noexcept nogil:
    return part(summary.factor, 0, summary.factor.rows, 0, summary.factor.rows)


cdef void unlevel(Job* job, Py_ssize_t target, double rss, double squares) noexcept nogil:
    cdef double* d = column(job.summary.rotated, target)
    cdef double unit = 1 / job.levels[target].scale
    cdef double origin = job.rows.columns[job.rows.variables + target].origin
    cdef Py_ssize_t k
    cdef bint served = job.surveyed or level_served(job, target, squares, d)
    for k in range(job.summary.factor.rows):
        d[k] *= unit
    if job.used == job.summary.head.rank or rss < 0:
        rss = 0
    tail(job.summary, target)[0] = Tail(
        origin + job.levels[target].shift, sqrt(rss) * unit if served else NAN
    )


cdef inline bint is_refined(const Job* job) noexcept nogil:
    return job.summary.rotated_low != NULL


cdef void settle_targets(Job* job, Matrix z) noexcept nogil:
    """From the least-squares solutions, with each target's sum of squares under its column."""
    cdef Summary* summary = job.summary
    cdef Py_ssize_t size = z.rows, j, k
    cdef double* rss = take_doubles(job.space, z.columns + size)
    cdef double* diagonal = rss + z.columns
    cdef double* d
    cdef double parts
    cdef bint again = False
    cdef Matrix rest
    if stopped(job):
        return
    for k in range(size):
        diagonal[k] = dot(column(summary.factor, k), column(summary.factor, k), k + 1)
    clear(summary.rotated)
    for j in range(z.columns):
        d, parts = column(summary.rotated, j), 0
        for k in range(size):
            add_scaled(d, column(z, j)[k], column(summary.factor, k), k + 1)
            parts += column(z, j)[k] * column(z, j)[k] * diagonal[k]
        rss[j] = column(z, j)[size] - dot(d, d, size)
        again |= cancels(rss[j], max(column(z, j)[size], parts))
    if again and not is_refined(job):
        if summary.basis.chebyshev and not job.rows.separate_targets:
            rest = sum_residual_moments(job, z.data)
        else:
            rest = sum_residuals(job, size, &z)
        if stopped(job):
            return
        solve_upper(triangle(summary), True, rest)
        for j in range(z.columns):
            d = column(rest, j)
            add_scaled(column(summary.rotated, j), 1, d, size)
            rss[j] = d[size] - dot(d, d, size)
    for j in range(z.columns):
        unlevel(job, j, rss[j], column(z, j)[size])


cdef bint factor_sums(Job* job, Matrix sums, double floor) noexcept nogil:
    """Solve the normal equations of one target. Returns False if they cannot be trusted."""
    cdef Summary* summary = job.summary
    cdef Py_ssize_t size = sums.rows
    cdef Matrix gram = part(sums, 0, size, 0, size), z = part(sums, 0, size, size, 1)
    if stopped(job):
        return False
    summary.head.weight = sums.data[0]
    summary.head.rcond = solve_positive(gram, z.data, floor * sums.data[0], job.space)
    if not trusted(summary.head.rcond):
        return False
    summary.head.rank = size
    set_height(summary, size, Form.CHOLESKY)
    clear(part(summary.factor, 0, size, size, summary.factor.columns - size))
    copy(gram, summary.factor)
    settle_targets(job, z)
    return True


cdef void project_targets(Job* job) noexcept nogil:
    """Summarise more targets by a Cholesky factor that is there already."""
    cdef Matrix z
    if lie_across(job.rows.columns + job.rows.variables, job.rows.targets):
        z = sum_across(job, job.summary.factor.rows, 0)
    else:
        z = sum_residuals(job, job.summary.factor.rows, NULL)
    if not stopped(job):
        solve_upper(triangle(job.summary), True, z)
        solve_upper(triangle(job.summary), False, z)
        settle_targets(job, z)


cdef void store_triangle(Job* job, Matrix top) noexcept nogil:
    """Keep [R, Qᵀy], still levelled, for an R of any condition."""
    cdef Summary* summary = job.summary
    set_height(summary, top.rows, Form.HOUSEHOLDER)
    clear(summary.factor)
    copy(part(top, 0, top.rows, 0, top.rows), summary.factor)
    copy(part(top, 0, top.rows, top.rows, summary.rotated.columns), summary.rotated)
    assess(summary, job.space)


cdef void factor_by_reflections(Job* job, Py_ssize_t size) noexcept nogil:
    cdef Summary* summary = job.summary
    cdef Matrix sums = triangularise(job, size)
    cdef const double* d
    cdef Py_ssize_t j
    if stopped(job):
        return
    store_triangle(job, sums)
    for j in range(summary.rotated.columns):
        d = column(sums, size + j)
        unlevel(job, j, d[size], d[size] + dot(d, d, size))


cdef void unlevel_rows(Job* job) noexcept nogil:
    cdef Matrix d = job.summary.rotated
    cdef Py_ssize_t j
    for j in range(0 if stopped(job) or job.used == 0 else d.columns):
        unlevel(job, j, 0, dot(column(d, j), column(d, j), job.used))


cdef bint keep_columns(Job* job) noexcept nogil:
    """`keep_rows` for a linear fit, which needs only the levels. Returns False if rows drop out."""
    if not centre_columns(job):
        return False
    set_height(job.summary, job.rows.count, Form.CENTRED_ROWS)
    assess(job.summary, job.space)
    unlevel_rows(job)
    return True


cdef void keep_rows(Job* job) noexcept nogil:
    """With fewer rows than terms, the rows themselves are the smallest summary."""
    cdef Summary* summary = job.summary
    cdef Py_ssize_t count = job.rows.count, padded = (count + PADDING - 1) // PADDING * PADDING, j
    cdef Matrix terms = summary.factor, targets = summary.rotated
    cdef Mark mark = job.space.top
    if padded > terms.stride:
        terms = take_matrix(job.space, padded, terms.columns)
        targets = take_matrix(job.space, padded, targets.columns)
    terms.rows = targets.rows = count
    collect_rows(job, &terms, &targets)
    for j in range(targets.columns):
        tail(summary, j).residual = 0
    if job.used and not stopped(job):
        store_rows(summary, terms, targets, job.space)
    unlevel_rows(job)
    job.space.top = mark


cdef void refine_precisely(Job* job) noexcept nogil:
    """Correct Qᵀy so that it gives the least-squares solution to twice the usual digits."""
    cdef Summary* summary = job.summary
    cdef Py_ssize_t size = summary.factor.columns, rank = summary.factor.rows, i, k
    cdef double* z = take_doubles(job.space, (2 + 4 * PADDING) * size)
    cdef double* correction = z + size
    cdef double* d = summary.rotated.data
    cdef double scale = job.levels[0].scale, rss
    cdef DoubleDouble total
    if stopped(job):
        return
    for k in range(size):
        z[k] = d[k] * scale if k < rank else 0
    solve_upper(triangle(summary), False, vector(z, rank))
    rss = job.kernels.precise_residual(
        &job.sample, &summary.basis, job.levels[0], z, correction, correction + size
    )
    solve_upper(triangle(summary), True, vector(correction, rank))
    rss = max(rss - dot(correction, correction, rank), 0.0)
    tail(summary, 0).residual = sqrt(rss) / scale if job.used > rank else 0
    for i in range(rank):
        total = dd(correction[i])
        for k in range(i, rank):
            total = add_product(total, dd(column(summary.factor, k)[i]), dd(z[k]))
        d[i] = to_double(total) / scale
        summary.rotated_low[i] = to_double(minus(total, dd(to_double(total)))) / scale
