"""The usual route for a polynomial: all of AᵀA from 2m + 1 sums of Chebyshev terms."""

from libc.math cimport INFINITY, acosh, cosh, fabs, sqrt

from ridgecore._kernels.types cimport Block, Terms
from ridgecore._numerics.dense cimport column, part
from ridgecore._numerics.workspace cimport take_doubles, take_matrix
from ridgecore._passes.steps cimport Plan, Sums, stopped
from ridgecore._passes.sweep cimport Sweep, Visit, fold_stripes, open_sweep, run_stripes, run_sweep


cdef enum:
    BLOCK_ROWS = 1024  # Makes the horizontal sums at the end of a block negligible.

# A range narrower than this share of its offset has too few floats to place anchors on.
cdef double NARROWEST_RANGE = 1e-11
# Times terms², the roundings in a range under which Chebyshev terms could rest on them.
cdef double TWIN_UNITS = 8
# One row's square of a term, over all the others', from which the test of condition must fail.
cdef double DOMINANT = 1e5
cdef double LEAST_REACH = 2  # In half ranges. Nearer rows are left to that test.


# Looks out for an x so far outside the plan's range that only the true range is still of use.
cdef struct Lookout:
    double reach  # From the centre.
    bint has_seen  # Only ever set.


cdef bint suits_chebyshev(const Basis* basis, Extent extent) noexcept nogil:
    # The rule for rank finds values that only rounding separates among Newton nodes.
    cdef double twins = TWIN_UNITS * basis.epsilon[0] * basis.terms.size * basis.terms.size
    cdef double narrowest = max(max(NARROWEST_RANGE, twins) * fabs(extent.low), 1e-300)
    return narrowest < extent.high - extent.low < INFINITY


cdef double far_reach(const Job* job, const Plan* plan) noexcept nogil:
    """Where a single row makes the last two terms parallel. A light row would not."""
    if plan.size < 3 or job.rows.weight != NULL or job.resident:
        return INFINITY
    cdef double reach = cosh(acosh(sqrt(DOMINANT * job.rows.count)) / (plan.size - 2))
    return max(reach, LEAST_REACH) / plan.basis.scale[0]


cdef void fold_moments(
    const Sweep* sweep, double* total, double* other, double* scratch
) noexcept nogil:
    """The kernel's sums are followed by the range of x, which counts only with some weight."""
    cdef Py_ssize_t end = sweep.width - 2, i
    if other[1] > 0:
        total[end] = min(total[end], other[end]) if total[1] > 0 else other[end]
        total[end + 1] = max(total[end + 1], other[end + 1]) if total[1] > 0 else other[end + 1]
    for i in range(end):
        total[i] += other[i]


cdef bint visit_moments(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef const Plan* plan = sweep.plan
    cdef double* ends = sums + sweep.width - 2
    cdef Extent extent = Extent(INFINITY, -INFINITY, 0)
    cdef Lookout* lookout = <Lookout*>sweep.context
    cdef Basis basis = plan.basis
    cdef Terms line = basis.terms[0]
    if lookout.has_seen:
        line.degree = 1
        basis.terms = &line
    if sums[1] > 0:
        extent.low, extent.high = ends[0], ends[1]
    cdef bint added = sweep.job.kernels.moments(block, &basis, plan.levels[0], sums, &extent)
    if max(extent.high - basis.node[0], basis.node[0] - extent.low) > lookout.reach:
        lookout.has_seen = True
    ends[0], ends[1] = extent.low, extent.high
    return added


cdef bint visit_residual(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    sweep.job.kernels.residual_moments(
        block, &sweep.plan.basis, sweep.plan.levels[0], <const double*>sweep.context, sums
    )
    return True


cdef void copy_target(const double* sums, Py_ssize_t size, double* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        out[k] = sums[3 * k + 2]
    out[size] = sums[0]


cdef void gram_from_moments(const double* moments, Matrix gram) noexcept nogil:
    """The upper triangle, from T[j] T[k] = (T[k + j] + T[k - j]) / 2."""
    cdef Py_ssize_t j, k
    for k in range(gram.columns):
        for j in range(k + 1):
            column(gram, k)[j] = 0.5 * (moments[k + j] + moments[k - j])


cdef Sweep open_moments(Job* job, const Plan* plan, Visit visit) noexcept nogil:
    cdef Sweep sweep = open_sweep(job, plan, visit)
    sweep.width = 3 * plan.size
    sweep.block_rows = BLOCK_ROWS
    sweep.row_cost = 4 * plan.size + 4
    return sweep


cdef Sums sum_moments(Job* job, const Plan* plan) noexcept nogil:
    """The kernel's squares and neighbouring products give the sums up to twice the degree."""
    cdef Py_ssize_t size = plan.size, k
    cdef Sweep sweep = open_moments(job, plan, visit_moments)
    cdef Lookout lookout = Lookout(reach=far_reach(job, plan), has_seen=False)
    sweep.context = &lookout
    sweep.fold = fold_moments
    sweep.width += 2
    cdef Matrix stripes = run_stripes(&sweep)
    cdef const double* sums = fold_stripes(&sweep, stripes)
    cdef double* moments = take_doubles(job.space, 2 * size)
    cdef Sums out = Sums(
        values=take_matrix(job.space, size + 1, size + 1), extent=plan.extent, ends=stripes,
        is_abandoned=lookout.has_seen,
    )
    if stopped(job):
        return out
    out.extent = Extent(sums[3 * size], sums[3 * size + 1], 0)
    out.ends = part(stripes, 3 * size, 2, 0, stripes.columns)
    moments[0] = sums[1]
    for k in range(1, size):
        moments[2 * k - 1] = 2 * sums[3 * k] - sums[3]
        moments[2 * k] = 2 * sums[3 * k + 1] - sums[1]
    gram_from_moments(moments, part(out.values, 0, size, 0, size))
    copy_target(sums, size, column(out.values, size))
    out.values.rows = size
    return out


cdef Matrix sum_residual_moments(Job* job, const Plan* plan, const double* z) noexcept nogil:
    """Aᵀ(y - Az), with the sum of squares under it."""
    cdef Sweep sweep = open_moments(job, plan, visit_residual)
    sweep.context = z
    cdef const double* sums = run_sweep(&sweep)
    cdef Matrix out = take_matrix(job.space, plan.size + 1, 1)
    if not stopped(job):
        copy_target(sums, plan.size, out.data)
    out.rows = plan.size
    return out
