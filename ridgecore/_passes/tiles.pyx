"""Passes that generate the plan's terms for one cache-sized tile of rows at a time.

They return a matrix in the layout of `Sums.values`, which is valid unless the job has stopped.
"""

from libc.math cimport isfinite

from ridgecore._kernels.types cimport (
    PADDING, Block, Design, Kind, Matrix, Stream, Update, band_rows,
)
from ridgecore._numerics.blocks cimport gram_rows, gram_scratch, tile_rows
from ridgecore._numerics.dense cimport column, long_dot, part, suits_product
from ridgecore._numerics.lapack cimport syrk
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._passes.sweep cimport Sweep, open_sweep, run_sweep


cdef enum:
    BLAS_TERMS = 2500  # From here dsyrk on deep tiles is as quick, and needs only one copy of AᵀA.
    TARGET_GROUP = 3  # The columns of a patch of `cross`.
    SERIES_ROWS = 1024  # Contiguous series are read in long runs.


cdef bint fill_tile(
    const Sweep* sweep, const Block* block, Matrix terms, Matrix targets, double* squares
) noexcept nogil:
    """Returns False if the block must be screened first."""
    cdef const Job* job = sweep.job
    cdef const double** y = block.columns + job.rows.variables
    cdef Py_ssize_t j
    if not job.kernels.fill_terms(block, &sweep.plan.basis, terms):
        return False
    for j in range(targets.columns):
        squares[j] = job.kernels.fill_target(block, y[j], sweep.plan.levels[j], column(targets, j))
        if not (block.root or job.rows.separate_targets or isfinite(squares[j])):
            return False
    return True


cdef bint fill_beside(
    const Sweep* sweep, const Block* block, Matrix tile, double* squares
) noexcept nogil:
    """The targets follow the terms in one tile."""
    cdef Py_ssize_t size = sweep.plan.size
    cdef Matrix targets = part(tile, 0, tile.rows, size, sweep.job.rows.targets)
    return fill_tile(sweep, block, part(tile, 0, tile.rows, 0, size), targets, squares)


cdef Matrix sweep_tiles(Sweep* sweep, Py_ssize_t columns, Py_ssize_t tile_columns) noexcept nogil:
    """Run a sweep whose sums have this many columns, and whose scratch starts with a tile."""
    sweep.width = (sweep.plan.size + 1) * columns
    sweep.scratch += sweep.job.rows.targets + tile_pitch(sweep) * tile_columns
    return view_sums(sweep, run_sweep(sweep))


cdef bint visit_products(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    cdef const Design* design = <const Design*>sweep.context
    return sweep.job.kernels.gram_of_terms(block, design, view_sums(sweep, room), scratch)


cdef bint visit_with_blas(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    cdef Matrix tile = view_tile(sweep, block, scratch, sweep.plan.size + 1)
    cdef double squares = 0
    if not fill_beside(sweep, block, tile, &squares):
        return False
    syrk(tile, True, view_sums(sweep, room))
    return True


cdef Matrix sum_products(
    Job* job, const Plan* plan, const Substitution* substitution
) noexcept nogil:
    """[AᵀA, Aᵀy] for one target."""
    cdef Py_ssize_t size = plan.size, columns = size + 1
    cdef Design design = Design(&plan.basis, plan.levels[0], substitution)
    cdef Sweep sweep = open_sweep(job, plan, visit_products)
    sweep.row_cost = size * (size + 16) // 2
    if size >= BLAS_TERMS and substitution == NULL:
        sweep.visit = visit_with_blas
        sweep.serial = True
        sweep.block_rows = BLAS_ROWS
        return sweep_tiles(&sweep, columns, columns)
    sweep.context = &design
    sweep.lazy = plan.basis.terms.kind == Kind.LINEAR
    sweep.block_rows = gram_rows(columns)
    sweep.width = columns * columns
    sweep.scratch = columns * (band_rows(columns) + PADDING)
    sweep.scratch += gram_scratch(tile_pitch(&sweep), columns)
    return view_sums(&sweep, run_sweep(&sweep))


cdef bint visit_residuals(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    """Targets pass through the tile a few at a time, each group prefetching the next."""
    cdef const Matrix* z = <const Matrix*>sweep.context
    cdef const Job* job = sweep.job
    cdef const double** y = block.columns + job.rows.variables
    cdef Py_ssize_t size = sweep.plan.size, targets = job.rows.targets, first, count, j
    cdef Matrix terms = view_tile(sweep, block, scratch, size), tile = terms
    cdef Matrix sums = view_sums(sweep, room)
    cdef Stream ahead[TARGET_GROUP]
    cdef Block group = block[0]
    cdef double* target
    cdef double squares
    if not job.kernels.fill_terms(block, &sweep.plan.basis, terms):
        return False
    for first from 0 <= first < targets by TARGET_GROUP:
        count = min(<Py_ssize_t>TARGET_GROUP, targets - first)
        for j in range(first, first + count):
            target = column(tile, size + j - first)
            squares = job.kernels.fill_target(block, y[j], sweep.plan.levels[j], target)
            if z:
                squares = job.kernels.subtract(terms, column(z[0], j), target)
            column(sums, j)[size] += squares
            ahead[j - first] = Stream(<const char*>y[min(j + count, targets - 1)], 8)
        if first + count < targets:
            group.ahead, group.streams = ahead, count
        else:
            group.ahead, group.streams = block.ahead, min(block.streams, job.rows.variables + count)
        job.kernels.cross(&group, tile, NULL, size, part(sums, 0, size, first, count))
    return True


cdef bint visit_many_residuals(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    """Here the arithmetic outweighs the reading, so all targets go into one product."""
    cdef const Matrix* z = <const Matrix*>sweep.context
    cdef Py_ssize_t size = sweep.plan.size, count = sweep.job.rows.targets, j
    cdef Matrix tile = view_tile(sweep, block, scratch, size + count), sums = view_sums(sweep, room)
    cdef Matrix targets = part(tile, 0, tile.rows, size, count)
    cdef double* squares = column(tile, size + count)
    if not fill_beside(sweep, block, tile, squares):
        return False
    if z:
        sweep.job.kernels.multiply(tile, False, z[0], Update.SUBTRACT, targets)
    for j in range(count):
        if z:
            squares[j] = long_dot(column(targets, j), column(targets, j), tile.rows)
        column(sums, j)[size] += squares[j]
    sweep.job.kernels.multiply(tile, True, targets, Update.ADD, sums)
    return True


cdef Matrix sum_residuals(Job* job, const Plan* plan, const Matrix* z) noexcept nogil:
    """Aᵀ(B - Az), or AᵀB without z. Gaps in a single target must be known from an earlier pass."""
    cdef Py_ssize_t size = plan.size, targets = job.rows.targets
    cdef bint contiguous = -8 <= job.rows.columns[job.rows.variables].stride <= 8
    cdef Sweep sweep = open_sweep(job, plan, visit_residuals)
    sweep.context = z
    sweep.block_rows = SERIES_ROWS if targets > 1 and size <= 16 and contiguous else tile_rows(size)
    sweep.row_cost = (size + 4) * (targets + 6)
    if suits_product(size, targets):
        sweep.visit = visit_many_residuals
        return sweep_tiles(&sweep, targets, size + targets)
    return sweep_tiles(&sweep, targets, size + TARGET_GROUP)
