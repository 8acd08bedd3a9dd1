"""Evaluate fits in their working basis, a tile of rows at a time."""

from libc.math cimport NAN, hypot, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ridgecore._bindings.arrays cimport Batch, Data, rows_of
from ridgecore._bindings.buffers cimport doubles, indices, require, writable_doubles
from ridgecore._bindings.loop cimport Items, for_each
from ridgecore._bindings.records cimport Records, Summaries, design_number, summary_of
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Column, Fault, Matrix, Rows
from ridgecore._numerics.blocks cimport pitch_for, take_block, tile_rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace, take, take_doubles
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._solvers.solution cimport Solution
from ridgecore._summary.record cimport Summary, has_rows


cdef enum:
    PIECE = 16384  # The rows of one fit that make an item of work.
    LONG_PIECE = 1 << 19  # Two huge pages, so that threads seldom wait for the same fresh one.


cdef struct Request:
    const Batch* batch
    const Records* records
    Py_ssize_t pieces  # Per fit.
    const double* z  # `depth` vectors for each fit, or for each number in `z_of`.
    const int64_t* z_of
    Py_ssize_t z_step
    Py_ssize_t depth  # 0 asks for the values of one vector; more, for the norm of their values.
    double* out  # A row per series.


cdef struct Bench:
    Block block
    Matrix tile
    double* values
    double* squares


cdef bint evaluate_tile(const Request* request, Py_ssize_t fit, Bench* bench) noexcept nogil:
    """Returns whether all values are finite."""
    cdef const double* z = request.z + (request.z_of[fit] if request.z_of else fit) * request.z_step
    cdef Py_ssize_t count = bench.block.count, i, j
    cdef bint finite = True, safe = True
    if request.depth == 0:
        return kernels().combine(bench.tile, z, bench.values)
    for j in range(request.depth):
        finite &= kernels().combine(bench.tile, z + j * bench.tile.columns, bench.values)
        for i in range(count):
            bench.squares[i] = (bench.squares[i] if j else 0) + bench.values[i] * bench.values[i]
    for i in range(count):
        bench.values[i] = sqrt(bench.squares[i])
        safe &= 1e-140 < bench.values[i] < 1e140
    if safe:
        return finite
    for j in range(request.depth):  # Squares would leave float64's range.
        kernels().combine(bench.tile, z + j * bench.tile.columns, bench.squares)
        for i in range(count):
            bench.values[i] = hypot(bench.values[i] if j else 0, bench.squares[i])
    return finite


cdef void deliver(
    const Request* request, Py_ssize_t fit, const Rows* rows, Py_ssize_t start, Bench* bench
) noexcept nogil:
    cdef const Batch* batch = request.batch
    cdef double* out = request.out + fit % batch.series * batch.rows.count
    cdef Py_ssize_t i
    for i in range(bench.block.count if bench.block.used < bench.block.count else 0):
        bench.values[i] = bench.values[i] if bench.block.root[i] else NAN
    if rows.index:
        for i in range(bench.block.count):
            out[rows.index[start + i]] = bench.values[i]
    else:
        start += batch.bounds[fit // batch.series] if batch.bounds else 0
        memcpy(out + start, bench.values, 8 * bench.block.count)


cdef Outcome evaluate_rows(
    const Request* request, Py_ssize_t fit, Py_ssize_t fits, const Rows* rows, Py_ssize_t piece,
    Bench* bench,
) noexcept nogil:
    """For consecutive fits that share their rows and their design."""
    cdef Summary summary = summary_of(request.records, fit, 1)
    cdef Py_ssize_t step = tile_rows(bench.tile.columns), start, each, i
    cdef Py_ssize_t share = (rows.count // request.pieces // step + 1) * step
    cdef Py_ssize_t stop = min((piece + 1) * share, rows.count)
    read_from_origins(&summary.basis, <Column*>rows.columns)
    for start from piece * share <= start < stop by step:
        kernels().read(rows, start, min(step, stop - start), &bench.block)
        bench.tile.rows = bench.block.padded
        if not kernels().fill_terms(&bench.block, &summary.basis, bench.tile):
            kernels().screen(rows, &bench.block)
            kernels().fill_terms(&bench.block, &summary.basis, bench.tile)
        if bench.block.faults & Fault.FOUND_INVALID:
            return Outcome.BAD_VALUE
        for each in range(fit, fit + fits):
            if not has_rows(&summary):
                for i in range(bench.block.count):
                    bench.values[i] = NAN
            elif not evaluate_tile(request, each, bench):
                return Outcome.OUT_OF_RANGE
            deliver(request, each, rows, start, bench)
    return Outcome.DONE


cdef Outcome evaluate_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    """Items run through all fits for one piece, and then for the next."""
    cdef const Request* request = <const Request*>context
    cdef const Batch* batch = request.batch
    cdef Py_ssize_t size = request.records.terms.size, step = tile_rows(size), fit, fits
    cdef Py_ssize_t count = batch.series * batch.groups
    cdef Column* columns = <Column*>take(space, batch.rows.variables + 2, sizeof(Column))
    cdef Bench bench = Bench(
        take_block(&batch.rows, step, space),
        Matrix(take_doubles(space, size * pitch_for(step)), 0, size, pitch_for(step)),
        take_doubles(space, step),
        take_doubles(space, step),
    )
    cdef Outcome outcome = Outcome.DONE
    cdef Rows rows
    while start < stop and outcome == Outcome.DONE and not space.failed:
        fit, fits = start % count, 1
        while (
            batch.x.ndim == 0 and start + fits < stop and (fit + fits) % batch.series
            and design_number(request.records, fit + fits) == design_number(request.records, fit)
        ):
            fits += 1
        rows = rows_of(batch, fit, columns)
        outcome = evaluate_rows(request, fit, fits, &rows, start // count, &bench)
        start += fits
    return outcome


cdef int evaluate(Data data, Summaries summaries, Request request, out, pool) except -1:
    """Fill `out`, of shape (series, rows). The request has its coefficients so far."""
    cdef Batch batch = data.batch
    data.check(summaries.records.terms, 0)
    require(batch.x.ndim == 0 or batch.series == len(out), "an x for each series")
    batch.series = len(out)
    require(len(summaries) == batch.series * batch.groups, "a summary for each fit")
    request.out = writable_doubles(out, batch.series * batch.rows.count)
    if out.size == 0 or batch.groups == 0:
        return 0
    cdef double rows = <double>batch.rows.count / batch.groups
    cdef double piece = LONG_PIECE if rows > 8 * LONG_PIECE else PIECE
    request.batch = &batch
    request.records = &summaries.records
    request.pieces = <Py_ssize_t>(rows / piece) + 1
    cdef Items items = Items(
        count=request.pieces * batch.series * batch.groups,
        cost=500 + rows / request.pieces * (summaries.model.size + 2) * (request.depth + 4),
        grain=1,
        one_by_one=False,
    )
    return for_each(evaluate_range, &request, items, pool)


def fitted_values(
    Data data not None, Summaries summaries not None, Solutions solutions not None, out, pool
):
    cdef Request request
    require(solutions.count == len(summaries), "a solution for each fit")
    require(solutions.size == summaries.model.size, "a coefficient for each term")
    request.z = solutions.first + sizeof(Solution) // 8
    request.z_of = NULL
    request.z_step = solutions.width
    request.depth = 0
    evaluate(data, summaries, request, out, pool)


def response_norms(Data data not None, Summaries summaries not None, z, z_of, out, pool):
    """The norm of the values of several vectors of coefficients: z[z_of[fit]] for each fit."""
    cdef Request request
    request.depth = z.shape[1]
    require(request.depth > 0, "some vectors")
    request.z_step = request.depth * summaries.model.size
    request.z = doubles(z, len(z) * request.z_step)
    request.z_of = indices(z_of, len(summaries), len(z))
    evaluate(data, summaries, request, out, pool)
