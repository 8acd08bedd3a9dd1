"""Leave-one-out errors of ridge at many alphas, in one pass.

With t a row's coordinates on the singular vectors, p those of y, and g = alpha / (s² + alpha):

    error = (y - t·p + t·(g p)) / (1 - t·t + t²·g)
"""

import numpy as np

from libc.stdint cimport int64_t

from ridgecore._bindings.arrays cimport Batch, Data, rows_of
from ridgecore._bindings.buffers cimport address, doubles, flags, indices, require
from ridgecore._bindings.loop cimport Items, for_each
from ridgecore._bindings.records cimport Records, Summaries, summary_of
from ridgecore._kernels.types cimport Block, Column, Level, Matrix, Rows
from ridgecore._numerics.blocks cimport pitch_for
from ridgecore._numerics.dense cimport column, dot
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Mark, Workspace, take
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.sweep cimport Job, Sweep, open_job, run_sweep, stopped
from ridgecore._summary.record cimport Summary, has_rows


cdef enum:
    BLOCK_ROWS = 64  # Keeps a tile of some 60 columns in L1 while it is combined many times over.

# A row whose denominator is under this has lost nine digits to cancellation, and must be refitted.
cdef double LEAST_DENOMINATOR = 1e-7
cdef double LEAST_FLOOR = 1e-280  # So must every row, once g underflows.


# Of one fit. Values of y are in its level's units.
cdef struct Plan:
    Py_ssize_t depth
    Py_ssize_t alphas
    const double* vectors  # The working coefficients of each singular vector.
    const double* p
    const double* g  # A row per alpha.
    const double* gp
    const double* floor  # Per alpha: the largest g if the rows are interpolated, else 1.
    Level level
    bint interpolated


cdef inline void note_row(const Sweep* sweep, double* sums, double row) noexcept nogil:
    """Leverages sum to at most the depth, so that many places are enough."""
    cdef const Plan* plan = <const Plan*>sweep.context
    cdef double* count = sums + plan.alphas
    if count[0] < plan.depth:
        count[0] += 1
        count[<Py_ssize_t>count[0]] = row


cdef void fold(const Sweep* sweep, double* total, double* other, double* scratch) noexcept nogil:
    cdef Py_ssize_t alphas = (<const Plan*>sweep.context).alphas, j
    for j in range(alphas):
        total[j] += other[j]
    for j in range(<Py_ssize_t>other[alphas]):
        note_row(sweep, total, other[alphas + 1 + j])


cdef bint visit(const Sweep* sweep, const Block* block, double* sums, double* room) noexcept nogil:
    """The sums are the squared errors, then a count and a list of the rows to be refitted."""
    cdef const Plan* plan = <const Plan*>sweep.context
    cdef const Job* job = sweep.job
    cdef Py_ssize_t pitch = pitch_for(BLOCK_ROWS), size = job.summary.basis.terms.size, i, j
    cdef Matrix terms = Matrix(room + 5 * pitch, block.padded, size, pitch)
    cdef Matrix t = Matrix(column(terms, size), block.padded, plan.depth, pitch), squares = t
    cdef double* residual = room
    cdef double* slack = room + pitch
    cdef double* top = room + 2 * pitch
    cdef double* bottom = room + 3 * pitch
    cdef double* least = room + 4 * pitch
    cdef double* errors = room + (5 + size + 2 * plan.depth) * pitch
    squares.data = column(t, plan.depth)
    job.kernels.fill_terms(block, &job.summary.basis, terms)
    job.kernels.fill_target(block, block.columns[job.rows.variables], plan.level, residual)
    for i in range(t.rows):
        slack[i], least[i] = 1, 1
    for j in range(plan.depth):
        job.kernels.combine(terms, plan.vectors + j * size, column(t, j))
        for i in range(t.rows):
            column(squares, j)[i] = column(t, j)[i] * column(t, j)[i]
            slack[i] -= column(squares, j)[i]
    job.kernels.subtract(t, plan.p, residual)
    for i in range(t.rows if plan.interpolated else 0):
        residual[i], slack[i] = 0, terms.data[i] == 0
    for j in range(plan.alphas):
        job.kernels.combine(t, plan.gp + j * plan.depth, top)
        job.kernels.combine(squares, plan.g + j * plan.depth, bottom)
        for i in range(t.rows):
            errors[j * pitch + i] = (residual[i] + top[i]) / (slack[i] + bottom[i])
            least[i] = min(least[i], (slack[i] + bottom[i]) / plan.floor[j])
    for i in range(block.count):
        if not least[i] > LEAST_DENOMINATOR:
            for j in range(plan.alphas):
                errors[j * pitch + i] = 0
            note_row(sweep, sums, block.start + i)
    for j in range(plan.alphas):
        sums[j] += dot(errors + j * pitch, errors + j * pitch, block.count)
    return True


cdef struct Request:
    const Batch* batch
    const Records* records
    const int64_t* fits
    Plan first  # That of each further fit follows it in memory.
    const int64_t* vectors_of
    const Level* levels
    const char* interpolated
    double* out


cdef Outcome score_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Request* request = <const Request*>context
    cdef Py_ssize_t depth = request.first.depth, alphas = request.first.alphas, item, j
    cdef Py_ssize_t size = request.records.terms.size, width = alphas + 1 + depth
    cdef Column* columns = <Column*>take(space, request.batch.rows.variables + 2, sizeof(Column))
    cdef Plan plan
    cdef Rows rows = request.batch.rows
    cdef Summary summary
    cdef Job job = open_job(&rows, &summary, runner, space)
    cdef Mark mark = space.top
    cdef Sweep sweep = Sweep(
        &job, visit, fold, &plan, width, (5 + size + 2 * depth + alphas) * pitch_for(BLOCK_ROWS),
        BLOCK_ROWS, depth * (size + 2 * alphas) + 8 * alphas, False,
    )
    cdef const double* sums
    for item in range(start, stop):
        summary = summary_of(request.records, item, 1)
        if stopped(&job) or not has_rows(&summary):
            continue
        rows = rows_of(request.batch, request.fits[item], columns)
        read_from_origins(&summary.basis, columns)
        job.gaps = summary.head.count < rows.count or size == 1
        plan = request.first
        plan.vectors += request.vectors_of[item] * depth * size
        plan.p += item * depth
        plan.g += item * alphas * depth
        plan.gp += item * alphas * depth
        plan.floor += item * alphas
        plan.level, plan.interpolated = request.levels[item], request.interpolated[item]
        sums = run_sweep(&sweep)
        for j in range(width if sums else 0):
            request.out[item * width + j] = sums[j]
        space.top = mark
    return job.outcome


def leave_one_out(
    Data data not None, fits, Summaries summaries not None, vectors, vectors_of, p, g, levels,
    interpolated, pool,
):
    """For the data's listed fits: each alpha's sum of squared errors, and the rows left out of it.

    Those are padded with -1. `levels` holds the shift and the scale of y that p refers to.
    """
    count, alphas, depth = g.shape
    data.check(summaries.records.terms, 1)
    require(count == len(summaries), "a spectrum for each fit")
    gp = g * p[:, None]
    floor = np.where(interpolated[:, None], np.maximum(g.max(axis=2), LEAST_FLOOR), 1.0)
    out = np.zeros((count, alphas + 1 + depth))
    cdef Plan first = Plan(
        depth=depth,
        alphas=alphas,
        vectors=doubles(vectors, len(vectors) * depth * summaries.model.size),
        p=doubles(p, count * depth),
        g=doubles(g, count * alphas * depth),
        gp=doubles(gp, count * alphas * depth),
        floor=doubles(floor, count * alphas),
        level=Level(0, 1),
        interpolated=False,
    )
    cdef Request request = Request(
        batch=&data.batch,
        records=&summaries.records,
        fits=indices(fits, count, data.batch.groups * data.batch.series),
        first=first,
        vectors_of=indices(vectors_of, count, len(vectors)),
        levels=<Level*>doubles(levels, 2 * count),
        interpolated=flags(interpolated, count),
        out=<double*>address(out),
    )
    cdef double rows = data.batch.rows.count / <double>data.batch.groups
    cdef double cost = 5000 + rows * (depth * (summaries.model.size + 2 * alphas) + 8 * alphas)
    for_each(score_range, &request, Items(count, cost, 1, cost > 2e7), pool)
    listed = np.arange(depth) < out[:, alphas, None]
    return out[:, :alphas], np.where(listed, out[:, alphas + 1 :], -1).astype(np.int64)
