"""Evaluate fits in their working basis, a tile of rows at a time."""

from libc.math cimport NAN, hypot, isfinite, sqrt
from libc.string cimport memcpy

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Basis, Block, Column, Fault, Matrix, Rows, Update
from ridgecore._numerics.blocks cimport pitch_for, take_block, tile_rows
from ridgecore._numerics.dense cimport column, part, suits_product
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport (
    Workspace, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.series cimport Batch, rows_of
from ridgecore._summary.curve cimport Interval, curve_of, x_at
from ridgecore._summary.inverse cimport Inverse, invert, tabulate
from ridgecore._summary.record cimport Summary, has_rows
from ridgecore._summary.records cimport run_of_design, summary_of
from ridgecore._summary.twins cimport move_to_nodes


cdef enum:
    PRODUCT_FITS = 128  # Their values and coefficients stay in the L2 cache.


cdef struct Piece:
    Py_ssize_t start
    Py_ssize_t stop
    Py_ssize_t step  # The rows of a tile.


cdef struct Scratch:
    Block block
    Matrix tile
    double* values
    double* squares
    const Basis* basis
    double* z  # Room for the coefficients of a derivative.
    Matrix product  # The values of several fits. It has no columns if they are not to be used.
    Workspace* space


cdef void differentiate_terms(Scratch* scratch, Py_ssize_t order) noexcept nogil:
    """Of a Newton basis, by its recurrence. Beside an outlier, new coefficients would cancel."""
    cdef const double* x = scratch.block.columns[0]
    cdef const double* root = scratch.block.root
    cdef double* lower = scratch.values
    cdef double node, scale, gap, new
    cdef Py_ssize_t m, k, i
    cdef Matrix tile = scratch.tile
    for m in range(1, order + 1):
        for i in range(tile.rows):
            lower[i], tile.data[i] = tile.data[i], 0
        for k in range(1, tile.columns):
            node, scale = scratch.basis.node[k - 1], scratch.basis.scale[k - 1]
            for i in range(tile.rows):
                gap = x[i] - node if root == NULL or root[i] else 0
                new = (gap * column(tile, k - 1)[i] + m * lower[i]) * scale
                lower[i], column(tile, k)[i] = column(tile, k)[i], new


cdef bint combine(
    const Evaluation* task, const double* z, Scratch* scratch, double* out
) noexcept nogil:
    """A Chebyshev series is differentiated by its coefficients, which costs nothing a row."""
    cdef Py_ssize_t k
    cdef double next, after
    for _ in range(task.derivative if scratch.basis.chebyshev else 0):
        next = after = 0
        for k in range(scratch.tile.columns - 1, 0, -1):
            next, after = after + 2 * k * scratch.basis.scale[0] * z[k], next
            scratch.z[k] = after
        scratch.z[0] = next / 2
        z = scratch.z
    return kernels().combine(scratch.tile, z, out)


cdef bint evaluate_tile(const Evaluation* task, Py_ssize_t fit, Scratch* scratch) noexcept nogil:
    """Returns whether all values are finite."""
    cdef const double* z = task.z + (task.z_of[fit] if task.z_of else fit) * task.z_step
    cdef Py_ssize_t count = scratch.block.count, i, j
    cdef bint finite = True, safe = True
    cdef double value
    if task.depth == 0:
        return combine(task, z, scratch, scratch.values)
    for j in range(task.depth):
        finite &= combine(task, z + j * scratch.tile.columns, scratch, scratch.values)
        for i in range(count):
            value = scratch.values[i]
            scratch.squares[i] = (scratch.squares[i] if j else 0) + value * value
    for i in range(count):
        scratch.values[i] = sqrt(scratch.squares[i])
        safe &= 1e-140 < scratch.values[i] < 1e140
    if safe:
        return finite
    for j in range(task.depth):  # Squares would leave float64's range.
        combine(task, z + j * scratch.tile.columns, scratch, scratch.squares)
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


cdef inline Piece piece_of(
    const Evaluation* task, const Rows* rows, Py_ssize_t number
) noexcept nogil:
    cdef Py_ssize_t step = tile_rows(task.records.terms.size)
    cdef Py_ssize_t share = (rows.count // task.pieces // step + 1) * step
    return Piece(start=number * share, stop=min((number + 1) * share, rows.count), step=step)


cdef Outcome invert_rows(
    const Evaluation* task, Py_ssize_t fit, const Rows* rows, Piece piece, Scratch* scratch
) noexcept nogil:
    cdef Summary summary = summary_of(task.records, fit, 1)
    cdef Block* block = &scratch.block
    cdef Inverse inverse
    cdef Py_ssize_t start, i
    inverse.curve = curve_of(&summary, task.z + fit * task.z_step)
    tabulate(&inverse, (<const Interval*>task.spans)[fit], max(piece.stop - piece.start, 0))
    for start from piece.start <= start < piece.stop by piece.step:
        if should_stop_if_large(scratch.space, scratch.tile.columns):
            break
        kernels().read(rows, start, min(piece.step, piece.stop - start), block)
        if not block.root:
            kernels().screen(rows, block)
        if block.faults & Fault.FOUND_INVALID:
            return Outcome.BAD_VALUE
        invert(&inverse, block.columns[0], block.count, scratch.values)
        for i in range(block.count):
            scratch.values[i] = x_at(&summary, scratch.values[i])
        deliver(task, fit, rows, start, scratch)
    return Outcome.DONE


cdef Outcome evaluate_rows(
    const Evaluation* task, Py_ssize_t fit, Py_ssize_t fits, const Rows* rows, Piece piece,
    Scratch* scratch,
) noexcept nogil:
    """For consecutive fits that share their rows and their design."""
    cdef Summary summary = summary_of(task.records, fit, 1)
    cdef Py_ssize_t start, each, i
    scratch.basis = &summary.basis
    read_from_origins(&summary.basis, <Column*>rows.columns)
    for start from piece.start <= start < piece.stop by piece.step:
        if should_stop_if_large(scratch.space, scratch.tile.columns):
            break
        kernels().read(rows, start, min(piece.step, piece.stop - start), &scratch.block)
        move_to_nodes(&summary, &scratch.block)
        scratch.tile.rows = scratch.block.padded
        if not kernels().fill_terms(&scratch.block, &summary.basis, scratch.tile):
            kernels().screen(rows, &scratch.block)
            kernels().fill_terms(&scratch.block, &summary.basis, scratch.tile)
        if scratch.block.faults & Fault.FOUND_INVALID:
            return Outcome.BAD_VALUE
        if not summary.basis.chebyshev:
            differentiate_terms(scratch, task.derivative)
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
    cdef bint is_plain = task.depth == task.derivative == 0
    cdef bint has_products = is_plain and suits_product(size, stop - start)
    cdef Scratch scratch = Scratch(
        block=take_block(&batch.rows, step, space),
        tile=take_matrix(space, pitch_for(step), size),
        values=take_doubles(space, step),
        squares=take_doubles(space, step),
        basis=NULL,
        z=take_doubles(space, size),
        product=take_matrix(space, pitch_for(step), PRODUCT_FITS if has_products else 0),
        space=space,
    )
    cdef Outcome outcome = Outcome.DONE
    cdef Rows rows
    cdef Piece piece
    while start < stop and outcome == Outcome.DONE and not space.failed:
        fit = start % count
        fits = 1
        if batch.x.ndim == 0 and not task.spans:  # Then the series of a group share their rows.
            most = min(stop - start, batch.series - fit % batch.series)
            fits = run_of_design(task.records, fit, most)
        rows = rows_of(batch, fit, columns)
        piece = piece_of(task, &rows, start // count)
        if task.spans:
            outcome = invert_rows(task, fit, &rows, piece, &scratch)
        else:
            outcome = evaluate_rows(task, fit, fits, &rows, piece, &scratch)
        start += fits
    return outcome
