"""One step of iterative refinement in double-double, for a fit of few rows."""

from libc.math cimport sqrt

from ridgecore._kernels.types cimport PADDING
from ridgecore._numerics.dense cimport column, solve_upper, vector
from ridgecore._numerics.double_double cimport DoubleDouble, add_product, dd, minus, to_double
from ridgecore._numerics.workspace cimport take_doubles
from ridgecore._passes.cholesky cimport rss_after
from ridgecore._passes.steps cimport stopped
from ridgecore._summary.record cimport tail, triangle


cdef void refine_precisely(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    """Correct Qᵀy so that it gives the least-squares solution to twice the usual digits.

    The further digits go to `rotated_low`.
    """
    cdef Py_ssize_t size = summary.factor.columns, rank = summary.factor.rows, i, k
    cdef double* z = take_doubles(job.space, (2 + 4 * PADDING) * size)
    cdef double* correction = z + size
    cdef double* d = summary.rotated.data
    cdef double scale = plan.levels[0].scale, rss
    cdef DoubleDouble total
    if stopped(job):
        return
    for k in range(size):
        z[k] = d[k] * scale if k < rank else 0
    solve_upper(triangle(summary), False, vector(z, rank))
    rss = job.kernels.precise_residual(
        &job.sample, &summary.basis, plan.levels[0], z, correction, correction + size
    )
    solve_upper(triangle(summary), True, vector(correction, rank))
    rss = rss_after(summary, correction, rss)
    tail(summary, 0).residual = sqrt(rss) / scale if job.used > rank else 0
    for i in range(rank):
        total = dd(correction[i])
        for k in range(i, rank):
            total = add_product(total, dd(column(summary.factor, k)[i]), dd(z[k]))
        d[i] = to_double(total) / scale
        summary.rotated_low[i] = to_double(minus(total, dd(to_double(total)))) / scale
