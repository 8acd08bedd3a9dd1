"""Summarise a batch: on one design where the series allow it, and otherwise each on its own."""

import numpy as np

from libc.math cimport isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ridgecore._bindings.arrays cimport Batch, Data, Series, rows_of, series_column
from ridgecore._bindings.buffers cimport address, indices
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, for_each
from ridgecore._bindings.records cimport (
    Model, Records, Summaries, new_summaries, new_targets, summary_of,
)
from ridgecore._bindings.single cimport row_cost
from ridgecore._bindings.threads cimport ThreadPool
from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.simd cimport prefetch
from ridgecore._kernels.types cimport Block, Column, Dtype, Extent, Rows, plain_column
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Mark, Workspace, close_workspace, open_workspace, take
from ridgecore._passes.across cimport SERIES_GRAIN, lie_across
from ridgecore._passes.gaps cimport Frame, Tallies, summarise_tallied, tally_panel
from ridgecore._passes.origins cimport needs_origin, outdoes_float64, read_from_origins
from ridgecore._passes.summarise cimport project, summarise
from ridgecore._summary.record cimport Form, Summary, has_rows, stride_for, tail, target_width


cdef enum:
    PANEL = 48  # Series read side by side: several cache lines of a row, and within L2 with terms.
    WIDE_PANEL = 10 * PANEL  # About a page of each row, for series that need no transposing.
    STAGED_PANEL = 4 * PANEL  # Series that are transposed together, to be fitted one by one,
    STAGED_ROWS = 2048  # if they are short enough to stay in the cache meanwhile.
    TALLIED_ROWS = 1 << 16  # Keeps a sorted copy of x small.
    SHORT_GROUP = 128  # Longer ones overlap their own reads.
    FIT_COST = 5000  # The multiply-adds that setting up one fit is worth.

cdef double LONG_FIT = 2e7  # From this cost a fit keeps all threads busy by itself.


cdef struct Work:
    const Batch* batch
    const Records* records
    const int64_t* fits
    const Frame* frame


cdef bint is_worth_staging(const Batch* batch, const Series* series) noexcept nogil:
    """Whether samples lie so far apart that reading one series alone wastes the cache."""
    return (
        series.ndim > 0 and batch.bounds == NULL and batch.rows.count <= STAGED_ROWS
        and not -64 <= series.first.stride <= 64
    )


cdef void stage(
    const Work* work, const Series* series, Py_ssize_t start, Rows* panel, Block* block
) noexcept nogil:
    cdef Column* columns = <Column*>panel.columns
    cdef Py_ssize_t j
    for j in range(panel.targets):
        columns[j] = series_column(series, work.fits[start + j])
        columns[j].mask = NULL
    kernels().read(panel, 0, panel.count, block)


cdef inline void use_staged(Column* column, const Block* block, Py_ssize_t j) noexcept nogil:
    """Unless staging has rounded values that an origin would keep apart."""
    cdef double peak
    if outdoes_float64(column):
        peak = kernels().peak(block.columns[j], block.padded)
        if needs_origin(column, Extent(-peak, peak, 0)):
            return
    column.data, column.stride = <const char*>block.columns[j], 8
    column.dtype, column.swapped_bytes = Dtype.FLOAT64, 0


cdef void look_ahead(const Batch* batch, const Rows* rows) noexcept nogil:
    """Ask for the next group's scattered rows, so that they arrive while this one is solved."""
    cdef const int64_t* following = rows.index + rows.count
    cdef Py_ssize_t left = batch.rows.index + batch.bounds[batch.groups] - following, i, j
    for j in range(rows.variables + 1 if rows.count <= SHORT_GROUP else 0):
        for i in range(min(rows.count, left)):
            prefetch(rows.columns[j].data + following[i] * rows.columns[j].stride)


cdef Outcome summarise_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Work* work = <const Work*>context
    cdef const Batch* batch = work.batch
    cdef Py_ssize_t variables = batch.rows.variables, i, k
    cdef Column* columns = <Column*>take(space, variables + 2 + STAGED_PANEL, sizeof(Column))
    cdef Rows panel = Rows(
        columns + variables + 2, 0, STAGED_PANEL, NULL, batch.rows.count, NULL,
        True, False, False, False,
    )
    cdef const Series* sources[3]
    cdef Block blocks[3]
    cdef Rows rows
    cdef Summary summary
    cdef Outcome outcome
    sources[:] = [&batch.x, &batch.y, &batch.weight]
    for k in range(3):
        if is_worth_staging(batch, sources[k]):
            blocks[k] = take_block(&panel, panel.count, space)
        else:
            sources[k] = NULL
    for i in range(start, start if space.failed else stop):
        rows = rows_of(batch, work.fits[i], columns)
        if rows.index and batch.series == 1:
            look_ahead(batch, &rows)
        for k in range(3):
            if sources[k]:
                if (i - start) % STAGED_PANEL == 0:
                    panel.targets = min(<Py_ssize_t>STAGED_PANEL, stop - i)
                    stage(work, sources[k], i, &panel, blocks + k)
                use_staged(columns + variables - 1 + k, blocks + k, (i - start) % STAGED_PANEL)
        summary = summary_of(work.records, work.fits[i], 1)
        outcome = summarise(&rows, &summary, runner, space)
        if outcome != Outcome.DONE:
            return outcome
    return Outcome.DONE


cdef inline Py_ssize_t group_rows(const Batch* batch, Py_ssize_t group) noexcept:
    return batch.bounds[group + 1] - batch.bounds[group] if batch.bounds else batch.rows.count


cdef int summarise_each(Data data, Summaries out, fits, pool) except -1:
    """Short fits share the threads out among themselves, and then each long one has them all."""
    cdef const Batch* batch = &data.batch
    cdef const int64_t* listed = <int64_t*>address(fits)
    cdef Py_ssize_t count, i
    cdef double row = row_cost(out.model), cost, total
    cdef bint alone, staged
    chosen = np.empty(len(fits), np.int64)
    cdef int64_t* kept = <int64_t*>address(chosen)
    cdef Work work = Work(batch, &out.records, kept, NULL)
    for alone in range(2):
        count, total, staged = 0, 0, is_worth_staging(batch, &batch.y) and not alone
        for i in range(len(fits)):
            cost = row * group_rows(batch, listed[i] // batch.series if batch.bounds else 0)
            if (cost >= LONG_FIT or out.model.size > QUIET_TERMS) == alone:
                kept[count], count, total = listed[i], count + 1, total + cost
        if count:
            for_each(summarise_range, &work, Items(
                count, FIT_COST + total / count, STAGED_PANEL if staged else 1, alone
            ), pool)
    return 0


cdef Py_ssize_t next_panel(
    const Work* work, Py_ssize_t start, Py_ssize_t stop, bint may_be_wide, Column* columns
) noexcept nogil:
    """Describe the next series to be read together, and return how many they are."""
    cdef Py_ssize_t count = min(<Py_ssize_t>PANEL, stop - start), run, j
    for j in range(count):
        columns[j] = series_column(&work.batch.y, work.fits[start + j])
    if not (may_be_wide and lie_across(columns, count)):
        return count
    run = min(<Py_ssize_t>WIDE_PANEL, stop - start)
    for j in range(count, run):
        columns[j] = series_column(&work.batch.y, work.fits[start + j])
    return kernels().side_by_side(columns, run) // SERIES_GRAIN * SERIES_GRAIN


cdef Outcome project_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Work* work = <const Work*>context
    cdef Rows rows = work.batch.rows
    cdef Py_ssize_t width = target_width(work.records.stride), j
    cdef Column* columns = <Column*>take(space, rows.variables + WIDE_PANEL, sizeof(Column))
    cdef Summary summary = summary_of(work.records, 0, 0)
    cdef Outcome outcome
    summary.rotated.data = <double*>take(space, WIDE_PANEL * width, 8)
    if space.failed:
        return Outcome.NO_MEMORY
    memcpy(columns, rows.columns, rows.variables * sizeof(Column))
    rows.columns, rows.separate_targets = columns, True
    while start < stop:
        rows.targets = summary.rotated.columns = next_panel(
            work, start, stop, summary.head.form == Form.CHOLESKY, columns + rows.variables
        )
        outcome = project(&rows, &summary, runner, space)
        if outcome != Outcome.DONE:
            return outcome
        for j in range(rows.targets):
            memcpy(
                work.records.targets + work.fits[start + j] * width,
                summary.rotated.data + j * width, 8 * width,
            )
        start += rows.targets
    return Outcome.DONE


cdef Outcome tally_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Work* work = <const Work*>context
    cdef Rows panel = work.batch.rows, rows
    cdef Column* columns = <Column*>take(space, 1 + WIDE_PANEL, sizeof(Column))
    cdef Column own[3]
    cdef Mark mark = space.top
    cdef Outcome outcome = Outcome.DONE
    cdef Tallies tallies
    cdef Summary summary
    cdef Py_ssize_t j
    panel.columns, panel.separate_targets = columns, True
    while start < stop and outcome == Outcome.DONE and not space.failed:
        columns[0] = work.batch.rows.columns[0]
        panel.targets = next_panel(work, start, stop, True, columns + 1)
        tallies = tally_panel(work.frame, &panel, space)
        for j in range(panel.targets):
            if outcome == Outcome.DONE and not space.failed:
                rows = rows_of(work.batch, work.fits[start + j], own)
                summary = summary_of(work.records, work.fits[start + j], 1)
                outcome = summarise_tallied(work.frame, &tallies, j, &rows, &summary, space)
        start, space.top = start + panel.targets, mark
    return outcome


cdef bint tally_gaps(Data data, Summaries shared, Summaries out, order, pool) except -1:
    """Summarise all series as polynomials with gaps. Returns False if the data do not allow it."""
    cdef const Rows* rows = &data.batch.rows
    cdef Frame frame = Frame(summary_of(&shared.records, 0, 1), NULL, NULL)
    cdef Work work = Work(&data.batch, &out.records, <int64_t*>address(order), &frame)
    cdef Column first[PANEL]
    if (
        rows.refuse_nan or rows.spread_nan or rows.weight != NULL or len(order) < PANEL
        or not frame.design.basis.chebyshev or frame.design.head.count != rows.count
        or rows.count > TALLIED_ROWS or out.model.size > QUIET_TERMS
        or outdoes_float64(&data.batch.y.first)
        or is_worth_staging(&data.batch, &data.batch.y)
        and not lie_across(first, next_panel(&work, 0, PANEL, False, first))
    ):
        return False
    x = data.first_variable()
    by_x = np.argsort(x).astype(np.int64)
    x = x[by_x]
    frame.x, frame.order = <double*>address(x), <int64_t*>address(by_x)
    for_each(tally_range, &work, Items(
        len(order), FIT_COST + rows.count * row_cost(out.model), WIDE_PANEL, False
    ), pool)
    return True


cdef object share_design(Data data, Summaries out, fits, pool):
    """Summarise all series on the design of a target without gaps. Returns those left over."""
    cdef Model model = out.model
    cdef Rows rows = data.batch.rows
    cdef Summary summary = summary_of(&out.records, 0, 1)
    cdef double zero = 0, cost = rows.count * (model.size + 8.0)
    cdef ThreadPool threads = ThreadPool()
    cdef Runner* runner = threads.hire(pool, rows.count * row_cost(model))
    cdef Workspace space = open_workspace()
    cdef Work work = Work(&data.batch, &out.records, <int64_t*>address(fits), NULL)
    cdef Outcome outcome
    cdef Py_ssize_t j
    data.columns[rows.variables] = plain_column(&zero, 0, Dtype.FLOAT64)
    with nogil:
        outcome = summarise(&rows, &summary, runner, &space)
        close_workspace(&space)
    data.columns[rows.variables] = data.batch.y.first
    # A NaN in x is no fault where every series masks it, so each series decides.
    if outcome == Outcome.BAD_VALUE:
        return fits
    threads.conclude(outcome)
    if not has_rows(&summary):
        return fits
    read_from_origins(&summary.basis, data.columns)
    for_each(project_range, &work, Items(
        len(fits), FIT_COST / 10 + cost, WIDE_PANEL if cost < LONG_FIT / WIDE_PANEL else PANEL,
        model.size > QUIET_TERMS or min(len(fits), PANEL) * cost >= LONG_FIT or len(fits) <= PANEL,
    ), pool)
    for j in range(len(fits)):
        summary = summary_of(&out.records, j, 1)
        if not isfinite(tail(&summary, 0).residual):
            return fits[~np.isfinite(out.tail("residual"))[fits]]
    return ()


def summarise_all(Data data not None, Model model not None, order, pool):
    """Summarise every fit. `order` lists them all, in the order in which memory is best read."""
    cdef const Batch* batch = &data.batch
    cdef Py_ssize_t count = batch.groups * batch.series, rows = 0, group
    data.check(&model.terms, 1)
    indices(order, count, count)
    for group in range(batch.groups):
        rows = max(rows, group_rows(batch, group))
    cdef Py_ssize_t stride = stride_for(&model.terms, rows)
    targets, design_of, left = new_targets(count, stride), None, order
    if count > 1 and not (batch.bounds or batch.x.ndim or batch.weight.ndim):
        design_of = np.zeros(count, np.int64)
        shared = new_summaries(model, stride, 1, targets, design_of)
        left = share_design(data, shared, order, pool)
        if len(left) == 0:
            return shared
        if 4 * len(left) > 3 * count:  # Too few share the design for it to be worth keeping.
            out = new_summaries(model, stride, count, targets, None)
            if not tally_gaps(data, shared, out, order, pool):
                summarise_each(data, out, order, pool)
            return out
    if design_of is None:
        out = new_summaries(model, stride, count, targets, None)
    else:
        design_of[left] = np.arange(1, len(left) + 1)
        out = new_summaries(model, stride, len(left) + 1, targets, design_of)
        out.designs[0] = shared.designs[0]
    if count:
        summarise_each(data, out, left, pool)
    return out
