"""Passes that generate the first `size` terms for one cache-sized tile of rows at a time.

Sums come back as a matrix of `size` rows with one more value, a sum of squares, under the column
of each target. They are valid unless the job has stopped.
"""

from libc.math cimport isfinite

from ridgecore._kernels.types cimport PADDING, Stream
from ridgecore._numerics.blocks cimport pitch_for, tile_rows
from ridgecore._numerics.dense cimport column, dot, part
from ridgecore._numerics.lapack cimport absorb, absorb_scratch, syrk
from ridgecore._passes.sweep cimport Sweep, run_sweep


cdef enum:
    BLAS_TERMS = 1500  # From here dsyrk on deep tiles wins, and needs only one copy of AᵀA.
    BLAS_ROWS = 1024
    NARROW_TERMS = 6  # Tiles of twice the usual rows still fit the L1 cache.
    TARGET_GROUP = 3  # The columns of the Gram kernel's patch.
    SERIES_ROWS = 1024  # Contiguous series are read in long runs.
    QUIET_QR_TERMS = 128  # Up to here our kernel wins, and dtpqrt folds without starting threads.


cdef struct Plan:
    Py_ssize_t size
    Py_ssize_t targets
    Py_ssize_t pitch
    bint with_terms  # The sums hold the terms' own columns before the targets'.
    const Matrix* z  # NULL, or a fit to subtract from each target.


cdef inline Matrix view_sums(const Plan* plan, double* sums) noexcept nogil:
    return Matrix(sums, plan.size, plan.with_terms * plan.size + plan.targets, plan.size + 1)


cdef inline Matrix view_tile(const Plan* plan, const Block* block, double* room) noexcept nogil:
    return Matrix(room, block.padded, plan.size + plan.targets, plan.pitch)


cdef bint fill(
    const Job* job, const Block* block, Matrix terms, Matrix targets, double* squares
) noexcept nogil:
    """Returns False if the block must be screened first."""
    cdef const double** y = block.columns + job.rows.variables
    cdef Py_ssize_t j
    if not job.kernels.fill_terms(block, &job.summary.basis, terms):
        return False
    for j in range(targets.columns):
        squares[j] = job.kernels.fill_target(block, y[j], job.levels[j], column(targets, j))
        if not (block.root or job.rows.separate_targets or isfinite(squares[j])):
            return False
    return True


cdef bint fill_beside(
    const Job* job, const Block* block, Matrix tile, Py_ssize_t size, double* squares
) noexcept nogil:
    """The targets follow `size` terms in one tile."""
    cdef Matrix targets = part(tile, 0, tile.rows, size, job.rows.targets)
    return fill(job, block, part(tile, 0, tile.rows, 0, size), targets, squares)


cdef bint visit_products(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    cdef const Plan* plan = <const Plan*>sweep.context
    cdef Matrix tile = view_tile(plan, block, scratch), sums = view_sums(plan, room)
    cdef double squares = 0
    if not fill_beside(sweep.job, block, tile, plan.size, &squares):
        return False
    if sweep.serial:
        syrk(tile, True, sums)
    else:
        column(sums, plan.size)[plan.size] += squares
        sweep.job.kernels.cross(block, tile, 0, sums)
    return True


cdef bint visit_directly(
    const Job* job, Block* block, double* room, double* scratch
) noexcept nogil:
    cdef Py_ssize_t size = job.rows.variables + 1
    return job.kernels.cross_directly(
        job.rows, &job.summary.basis, job.levels[0], block,
        Matrix(room, size, size + 1, size + 1), scratch,
    )


cdef bint visit_residuals(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    """Targets pass through the tile a few at a time, each group prefetching the next."""
    cdef const Plan* plan = <const Plan*>sweep.context
    cdef const Job* job = sweep.job
    cdef const double** y = block.columns + job.rows.variables
    cdef Matrix tile = Matrix(scratch, block.padded, plan.size, plan.pitch), terms = tile
    cdef Matrix sums = view_sums(plan, room)
    cdef Stream ahead[TARGET_GROUP]
    cdef Block group = block[0]
    cdef Py_ssize_t first, count, j
    cdef double* target
    cdef double squares
    if not job.kernels.fill_terms(block, &job.summary.basis, terms):
        return False
    for first from 0 <= first < plan.targets by TARGET_GROUP:
        count = min(<Py_ssize_t>TARGET_GROUP, plan.targets - first)
        for j in range(first, first + count):
            target = column(tile, plan.size + j - first)
            squares = job.kernels.fill_target(block, y[j], job.levels[j], target)
            if plan.z:
                squares = job.kernels.subtract(terms, column(plan.z[0], j), target)
            column(sums, j)[plan.size] += squares
            ahead[j - first] = Stream(<const char*>y[min(j + count, plan.targets - 1)], 8)
        if first + count < plan.targets:
            group.ahead, group.streams = ahead, count
        else:
            group.ahead, group.streams = block.ahead, min(block.streams, job.rows.variables + count)
        tile.columns = plan.size + count
        job.kernels.cross(&group, tile, plan.size, part(sums, 0, plan.size, first, count))
    return True


cdef void add_leftovers(const Plan* plan, Matrix rows, Matrix sums) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(plan.size, rows.columns):
        column(sums, j)[plan.size] += dot(column(rows, j), column(rows, j), rows.rows)


cdef bint visit_reflections(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    cdef const Plan* plan = <const Plan*>sweep.context
    cdef Matrix tile = view_tile(plan, block, scratch), sums = view_sums(plan, room)
    cdef double* work = column(tile, tile.columns)
    if not fill_beside(sweep.job, block, tile, plan.size, work):
        return False
    if sweep.serial:
        absorb(sums, tile, False, work)
    else:
        sweep.job.kernels.reflect(sums, tile)
    add_leftovers(plan, tile, sums)
    return True


cdef void fold_triangles(
    const Sweep* sweep, double* total, double* other, double* scratch
) noexcept nogil:
    cdef const Plan* plan = <const Plan*>sweep.context
    cdef Matrix ours = view_sums(plan, total), theirs = view_sums(plan, other)
    absorb(ours, theirs, True, scratch)
    add_leftovers(plan, theirs, ours)
    cdef Py_ssize_t j
    for j in range(plan.size, ours.columns):
        column(ours, j)[plan.size] += column(theirs, j)[plan.size]


cdef Matrix sweep_tiles(Sweep* sweep, Plan plan) noexcept nogil:
    cdef Job* job = sweep.job
    plan.pitch = pitch_for(job.sample.padded if job.resident else sweep.block_rows)
    sweep.context = &plan
    sweep.width = (plan.size + 1) * view_sums(&plan, NULL).columns
    sweep.scratch += plan.targets + plan.pitch * (
        plan.size + (plan.targets if plan.with_terms else <Py_ssize_t>TARGET_GROUP)
    )
    return view_sums(&plan, run_sweep(sweep))


cdef Matrix sum_products(Job* job, Py_ssize_t size) noexcept nogil:
    """[AᵀA, AᵀB] for one target."""
    cdef bint blas = size >= BLAS_TERMS
    cdef Sweep sweep = Sweep(
        job, visit_products, NULL, NULL, 0, 0, BLAS_ROWS if blas else tile_rows(size),
        size * (size + 16) // 2, blas,
    )
    if size == job.rows.variables + 1 > 2 and not (blas or job.rows.weight or job.rows.index):
        job.shortcut, sweep.scratch = visit_directly, 3 * PADDING * size
        sweep.block_rows *= 2 if size <= NARROW_TERMS else 1
    cdef Matrix sums = sweep_tiles(&sweep, Plan(size, job.rows.targets, 0, True, NULL))
    job.shortcut = NULL
    return sums


cdef Matrix sum_residuals(Job* job, Py_ssize_t size, const Matrix* z) noexcept nogil:
    """Aᵀ(B - Az), or AᵀB without z. Gaps in a single target must be known from an earlier pass."""
    cdef Py_ssize_t targets = job.rows.targets
    cdef Sweep sweep = Sweep(
        job, visit_residuals, NULL, NULL, 0, 0, tile_rows(size), (size + 4) * (targets + 6), False
    )
    if targets > 1 and size <= 16 and -8 <= job.rows.columns[job.rows.variables].stride <= 8:
        sweep.block_rows = SERIES_ROWS
    return sweep_tiles(&sweep, Plan(size, targets, 0, False, z))


cdef Matrix triangularise(Job* job, Py_ssize_t size) noexcept nogil:
    """[R, QᵀB] by Householder reflections. Nothing that shapes R depends on the targets."""
    cdef bint blas = size > QUIET_QR_TERMS
    cdef Sweep sweep = Sweep(
        job, visit_reflections, fold_triangles, NULL, 0, absorb_scratch(size, job.rows.targets),
        BLAS_ROWS if blas else tile_rows(size), 4 * size * (size + 4), blas,
    )
    cdef bint resident = job.resident
    job.resident = resident and job.rows.count <= sweep.block_rows
    cdef Matrix sums = sweep_tiles(&sweep, Plan(size, job.rows.targets, 0, True, NULL))
    job.resident = resident
    return sums


cdef struct Collection:
    Matrix terms
    Matrix targets


cdef bint visit_rows(
    const Sweep* sweep, const Block* block, double* start, double* scratch
) noexcept nogil:
    cdef const Collection* out = <const Collection*>sweep.context
    cdef Py_ssize_t row = <Py_ssize_t>start[0]
    if not fill(
        sweep.job, block, part(out.terms, row, block.padded, 0, out.terms.columns),
        part(out.targets, row, block.padded, 0, out.targets.columns), scratch,
    ):
        return False
    start[0] += block.count
    return True


cdef void drop_unused(Matrix values, const double* root) noexcept nogil:
    """Backwards, because `root` may be the first column."""
    cdef Py_ssize_t i, j, kept
    for j in range(values.columns - 1, -1, -1):
        kept = 0
        for i in range(values.rows):
            if root[i] > 0:
                column(values, j)[kept] = column(values, j)[i]
                kept += 1


cdef void collect_rows(Job* job, Matrix* terms, Matrix* targets) noexcept nogil:
    """Write out the rows that count. The matrices need room for the padding."""
    cdef Collection out = Collection(terms[0], targets[0])
    cdef Sweep sweep = Sweep(
        job, visit_rows, NULL, &out, 1, targets.columns, tile_rows(terms.columns),
        8 * terms.columns, True,
    )
    if run_sweep(&sweep) and job.used < job.rows.count:
        drop_unused(targets[0], terms.data)
        drop_unused(terms[0], terms.data)
    terms.rows = targets.rows = job.used
