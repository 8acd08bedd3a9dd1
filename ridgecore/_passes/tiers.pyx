"""The route for giant weights on several variables: a QR for each tier of like weights.

Mixed with heavy rows, the light ones would be lost in rounding. `stiff.pyx` joins the triangles.
"""

from libc.math cimport INFINITY, sqrt

from ridgecore._kernels.types cimport PADDING, Block, Matrix
from ridgecore._numerics.blocks cimport tile_rows
from ridgecore._numerics.dense cimport binary_exponent, clear, column, copy, nth_matrix, part
from ridgecore._numerics.lapack cimport absorb_scratch
from ridgecore._numerics.rowwise cimport TIER_BITS, Stack, take_stack
from ridgecore._numerics.workspace cimport Mark
from ridgecore._passes.householder cimport QUIET_QR_TERMS, join_triangles, reflect_tile
from ridgecore._passes.levels cimport unlevel_summary
from ridgecore._passes.steps cimport finished, stopped
from ridgecore._passes.sweep cimport Sweep, open_sweep, run_sweep
from ridgecore._passes.tiles cimport fill_beside, tile_pitch, view_tile
from ridgecore._summary.record cimport clear_tails
from ridgecore._summary.stiff cimport fold_leftovers, reduce_stack, size_by_columns, store_stack


cdef enum:
    TIER_DOUBLES = 1 << 17  # The memory for the triangles of one pass and stripe.


# The tiers of one pass. Its sums are the heaviest root under them, and then a triangle for each.
cdef struct Tiers:
    int top  # The binary exponent of the heaviest root in the first.
    Py_ssize_t count


cdef inline Py_ssize_t tier_of(const Tiers* tiers, double root) noexcept nogil:
    """Negative for a row that an earlier pass took, or that does not count."""
    cdef int depth = tiers.top - binary_exponent(root)
    return depth // TIER_BITS if depth >= 0 and root > 0 else -1


cdef inline Matrix view_tier(const Sweep* sweep, double* sums, Py_ssize_t tier) noexcept nogil:
    """In the layout of `Sums.values`."""
    cdef Py_ssize_t size = sweep.plan.size, columns = size + sweep.job.rows.targets
    return nth_matrix(Matrix(data=sums + 1, rows=size, columns=columns, stride=size + 1), tier)


cdef Matrix gather(Matrix tile, const int* rows, Py_ssize_t count, double* room) noexcept nogil:
    cdef Py_ssize_t padded = (count + PADDING - 1) // PADDING * PADDING, i, k
    cdef Matrix out = Matrix(data=room, rows=padded, columns=tile.columns, stride=tile.stride)
    for k in range(tile.columns):
        for i in range(padded):
            column(out, k)[i] = column(tile, k)[rows[i]] if i < count else 0
    return out


cdef bint visit_tiers(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    """The scratch holds two tiles, and a column of integers."""
    cdef const Tiers* tiers = <const Tiers*>sweep.context
    cdef Matrix tile = view_tile(sweep, block, scratch, sweep.plan.size + sweep.job.rows.targets)
    cdef int* tier = <int*>column(tile, 2 * tile.columns)
    cdef int* rows = tier + tile.stride
    cdef double* work = column(tile, 2 * tile.columns + 1)
    cdef Py_ssize_t first = tiers.count, last = -1, count, i, t
    cdef Matrix own
    for i in range(block.padded):
        t = tier[i] = tier_of(tiers, block.root[i])
        if t >= tiers.count:
            sums[0] = max(sums[0], block.root[i])
        elif t >= 0:
            first = min(first, t)
            last = max(last, t)
    if first <= last:
        fill_beside(sweep, block, tile, work)
    for t in range(first, last + 1):
        count = 0
        for i in range(block.padded):
            rows[count] = i
            count += tier[i] == t
        if count:
            own = gather(tile, rows, count, column(tile, tile.columns))
            reflect_tile(sweep, view_tier(sweep, sums, t), own, work)
    return True


cdef void fold_tiers(
    const Sweep* sweep, double* total, double* other, double* scratch
) noexcept nogil:
    cdef Py_ssize_t t
    total[0] = max(total[0], other[0])
    for t in range((<const Tiers*>sweep.context).count):
        if view_tier(sweep, other, t).data[0]:
            join_triangles(view_tier(sweep, total, t), view_tier(sweep, other, t), scratch)


cdef Sweep open_tiers(Job* job, const Plan* plan, const Tiers* tiers) noexcept nogil:
    cdef Py_ssize_t size = plan.size, targets = job.rows.targets
    cdef Sweep sweep = open_sweep(job, plan, visit_tiers)
    sweep.fold = fold_tiers
    sweep.context = tiers
    sweep.width = 1 + tiers.count * (size + 1) * (size + targets)
    sweep.serial = size > QUIET_QR_TERMS
    sweep.block_rows = tile_rows(size)
    sweep.scratch = (2 * (size + targets) + 1) * tile_pitch(&sweep) + absorb_scratch(size, targets)
    sweep.row_cost = 4 * size * (size + 4) if tiers.count else size
    return sweep


cdef void push_triangle(Stack* stack, Matrix sums) noexcept nogil:
    """Its residuals make a last row without terms, since they may be only its rounding."""
    cdef Py_ssize_t size = sums.rows, row = stack.terms.rows, targets = stack.targets.columns, j
    cdef Matrix triangle = part(sums, 0, size, 0, size)
    copy(triangle, part(stack.terms, row, size, 0, size))
    copy(part(sums, 0, size, size, targets), part(stack.targets, row, size, 0, targets))
    size_by_columns(triangle, stack.size + row)
    clear(part(stack.terms, row + size, 1, 0, size))
    for j in range(targets):
        column(stack.targets, j)[row + size] = sqrt(column(sums, size + j)[size])
    stack.size[row + size] = stack.size[row]
    stack.terms.rows = stack.targets.rows = row + size + 1


cdef double add_tiers(
    Job* job, const Plan* plan, Tiers tiers, Stack* stack, Summary* summary
) noexcept nogil:
    """Read the rows once. Returns the heaviest root that is left, or 0."""
    cdef Mark mark = job.space.top
    cdef Sweep sweep = open_tiers(job, plan, &tiers)
    cdef double* sums = run_sweep(&sweep)
    cdef Py_ssize_t t
    if finished(job):
        return 0
    summary.head.count = job.used
    summary.head.lightest = job.lightest
    for t in range(tiers.count):
        summary.head.weight += view_tier(&sweep, sums, t).data[0] ** 2
    for t in range(tiers.count):
        if view_tier(&sweep, sums, t).data[0]:
            fold_leftovers(stack, summary)
            push_triangle(stack, view_tier(&sweep, sums, t))
            reduce_stack(stack, summary, job.space)
    cdef double heaviest = sums[0]
    job.space.top = mark
    return heaviest


cdef void factor_by_tiers(Job* job, const Plan* plan, Summary* summary) noexcept nogil:
    """Nothing that shapes R depends on the targets."""
    cdef Mark mark = job.space.top
    cdef Py_ssize_t size = plan.size, most = max(1, TIER_DOUBLES // (size * size))
    cdef Stack stack = take_stack(2 * size + 1, size, job.rows.targets, job.space)
    cdef Tiers tiers = Tiers(top=binary_exponent(INFINITY), count=0)
    if stopped(job):
        return
    stack.terms.rows = stack.targets.rows = 0
    summary.head.weight = 0
    clear_tails(summary)
    cdef double heaviest = add_tiers(job, plan, tiers, &stack, summary)
    while heaviest:
        tiers.top = binary_exponent(heaviest)
        tiers.count = min(tier_of(&tiers, job.lightest) + 1, most)
        heaviest = add_tiers(job, plan, tiers, &stack, summary)
    if not finished(job):
        store_stack(&stack, summary, job.space)
        unlevel_summary(job, plan, summary)
    job.space.top = mark
