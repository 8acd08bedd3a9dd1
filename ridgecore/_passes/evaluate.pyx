"""Evaluate fits in their working basis, a tile of rows at a time."""

from libc.math cimport NAN, hypot, isfinite, sqrt
from libc.string cimport memcpy

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Column, Fault, Matrix, Rows, Update
from ridgecore._numerics.blocks cimport pitch_for, take_block, tile_rows
from ridgecore._numerics.dense cimport part, suits_product
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport (
    Workspace, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.series cimport Batch, rows_of
from ridgecore._summary.record cimport Summary, has_rows
from ridgecore._summary.records cimport run_of_design, summary_of


cdef enum:
    PRODUCT_FITS = 128  # Their values and coefficients stay in the L2 cache.


cdef struct Scratch:
    Block block
    Matrix tile
    double* values
    double* squares
    Matrix product  # The values of several fits. It has no columns if they are not to be used.
    Workspace* space


cdef bint evaluate_tile(const Evaluation* task, Py_ssize_t fit, Scratch* scratch) noexcept nogil:
    """Returns whether all values are finite."""
    cdef const double* z = task.z + (task.z_of[fit] if task.z_of else fit) * task.z_step
    cdef Py_ssize_t count = scratch.block.count, i, j
    cdef bint finite = True, safe = True
    cdef double value
    if task.depth == 0:
        return kernels().combine(scratch.tile, z, scratch.values)
    for j in range(task.depth):
        finite &= kernels().combine(scratch.tile, z + j * scratch.tile.columns, scratch.values)
        for i in range(count):
            value = scratch.values[i]
            scratch.squares[i] = (scratch.squares[i] if j else 0) + value * value
    for i in range(count):
        scratch.values[i] = sqrt(scratch.squares[i])
        safe &= 1e-140 < scratch.values[i] < 1e140
    if safe:
        return finite
    for j in range(task.depth):  # Squares would leave float64's range.
        kernels().combine(scratch.tile, z + j * scratch.tile.columns, scratch.squares)
        for i in range(count):
            scratch.values[i] = hypot(scratch.values[i] if j else 0, scratch.squares[i])
    return finite


cdef bint evaluate_among(
    const Evaluation* task, Py_ssize_t first, Py_ssize_t fit, Py_ssize_t end, Scratch* scratch
) noexcept nogil:
    """Likewise, for each fit of a range in turn. One product serves several of them."""
    cdef Py_ssize_t place = (fit - first) % PRODUCT_FITS, rows = scratch.tile.rows
    cdef Matrix z = Matrix(
        data=<double*>task.z + fit * task.z_step, rows=scratch.tile.columns,
        columns=min(<Py_ssize_t>PRODUCT_FITS, end - fit), stride=task.z_step,
    )
    cdef double one = 1
    if not (scratch.product.columns and suits_product(z.rows, end - first)):
        return evaluate_tile(task, fit, scratch)
    if place == 0:
        kernels().multiply(
            scratch.tile, False, z, Update.ASSIGN, part(scratch.product, 0, rows, 0, z.columns)
        )
    return kernels().combine(part(scratch.product, 0, rows, place, 1), &one, scratch.values)


cdef void deliver(
    const Evaluation* task, Py_ssize_t fit, const Rows* rows, Py_ssize_t start, Scratch* scratch
) noexcept nogil:
    cdef const Batch* batch = task.batch
    cdef double* out = task.out + fit % batch.series * batch.rows.count
    cdef Py_ssize_t i
    if scratch.block.used < scratch.block.count:
        for i in range(scratch.block.count):
            scratch.values[i] = scratch.values[i] if scratch.block.root[i] else NAN
    if rows.index:
        for i in range(scratch.block.count):
            out[rows.index[start + i]] = scratch.values[i]
    else:
        start += batch.bounds[fit // batch.series] if batch.bounds else 0
        memcpy(out + start, scratch.values, 8 * scratch.block.count)


cdef Outcome evaluate_rows(
    const Evaluation* task, Py_ssize_t fit, Py_ssize_t fits, const Rows* rows, Py_ssize_t piece,
    Scratch* scratch,
) noexcept nogil:
    """For consecutive fits that share their rows and their design."""
    cdef Summary summary = summary_of(task.records, fit, 1)
    cdef Py_ssize_t step = tile_rows(scratch.tile.columns), start, each, i
    cdef Py_ssize_t share = (rows.count // task.pieces // step + 1) * step
    cdef Py_ssize_t stop = min((piece + 1) * share, rows.count)
    read_from_origins(&summary.basis, <Column*>rows.columns)
    for start from piece * share <= start < stop by step:
        if should_stop_if_large(scratch.space, scratch.tile.columns):
            break
        kernels().read(rows, start, min(step, stop - start), &scratch.block)
        scratch.tile.rows = scratch.block.padded
        if not kernels().fill_terms(&scratch.block, &summary.basis, scratch.tile):
            kernels().screen(rows, &scratch.block)
            kernels().fill_terms(&scratch.block, &summary.basis, scratch.tile)
        if scratch.block.faults & Fault.FOUND_INVALID:
            return Outcome.BAD_VALUE
        for each in range(fit, fit + fits):
            if not has_rows(&summary):
                for i in range(scratch.block.count):
                    scratch.values[i] = NAN
            elif not evaluate_among(task, fit, each, fit + fits, scratch):
                if not task.spares:
                    return Outcome.OUT_OF_RANGE
                for i in range(scratch.block.count):
                    scratch.values[i] = scratch.values[i] if isfinite(scratch.values[i]) else NAN
            deliver(task, each, rows, start, scratch)
    return Outcome.DONE


cdef Outcome evaluate_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    """Items run through all fits for one piece, and then for the next."""
    cdef const Evaluation* task = <const Evaluation*>context
    cdef const Batch* batch = task.batch
    cdef Py_ssize_t size = task.records.terms.size, step = tile_rows(size), fit, fits
    cdef Py_ssize_t count = batch.series * batch.groups
    cdef Column* columns = <Column*>take(space, batch.rows.variables + 2, sizeof(Column))
    cdef bint has_products = task.depth == 0 and suits_product(size, stop - start)
    cdef Scratch scratch = Scratch(
        block=take_block(&batch.rows, step, space),
        tile=take_matrix(space, pitch_for(step), size),
        values=take_doubles(space, step),
        squares=take_doubles(space, step),
        product=take_matrix(space, pitch_for(step), PRODUCT_FITS if has_products else 0),
        space=space,
    )
    cdef Outcome outcome = Outcome.DONE
    cdef Rows rows
    while start < stop and outcome == Outcome.DONE and not space.failed:
        fit = start % count
        fits = 1
        if batch.x.ndim == 0:  # Then the series of a group share their rows.
            most = min(stop - start, batch.series - fit % batch.series)
            fits = run_of_design(task.records, fit, most)
        rows = rows_of(batch, fit, columns)
        outcome = evaluate_rows(task, fit, fits, &rows, start // count, &scratch)
        start += fits
    return outcome
