"""Targets are summed as (y - shift) * scale. Here a summary gets y's own scale back."""

from libc.math cimport isfinite, sqrt

from ridgecore._kernels.types cimport Level, Matrix
from ridgecore._numerics.dense cimport column, dot, norm
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary, Tail, tail


cdef bint level_served(
    Level level, const Summary* summary, double squares, const double* rotated
) noexcept nogil:
    """Whether a level from a sample suited all rows, given the levelled Σwy² and Qᵀy."""
    cdef double shift = level.shift * level.scale * summary.factor.data[0]
    cdef double mean = rotated[0] + shift, spread = squares - rotated[0] * rotated[0]
    if squares == 0:
        return norm(rotated, summary.factor.rows) == 0
    # A shift far above the rms of y rounds digits of y away.
    return 1e-200 < squares < 1e280 and shift * shift <= 4096 * (mean * mean + max(spread, 0.0))


cdef void unlevel(
    Job* job, const Plan* plan, Summary* summary, Py_ssize_t target, double rss, double squares
) noexcept nogil:
    """Finish a target from its levelled Qᵀy, rss and Σwy², and note whether it is settled."""
    cdef Level level = plan.levels[target]
    cdef double* d = column(summary.rotated, target)
    cdef double origin = job.rows.columns[job.rows.variables + target].origin
    cdef double unit = 1 / level.scale
    cdef bint served = plan.surveyed or level_served(level, summary, squares, d)
    cdef Py_ssize_t k
    for k in range(summary.factor.rows):
        d[k] *= unit
    if job.used == summary.head.rank or rss < 0:
        rss = 0
    tail(summary, target)[0] = Tail(
        shift=origin + level.shift, residual=sqrt(rss) * unit, safe_size=0
    )
    job.settled[target] = served and isfinite(tail(summary, target).residual)


cdef void unlevel_summary(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    """Finish every target of a summary that was stored levelled."""
    cdef Matrix d = summary.rotated
    cdef Py_ssize_t j
    cdef Tail levelled
    cdef double rss
    for j in range(d.columns):
        levelled = tail(summary, j)[0]
        rss = levelled.residual * levelled.residual
        unlevel(job, plan, summary, j, rss, rss + dot(column(d, j), column(d, j), d.rows))
        tail(summary, j).safe_size = levelled.safe_size
