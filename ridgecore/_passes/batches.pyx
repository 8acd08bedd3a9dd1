"""Ranges of the fits of a batch: each by itself, on one shared design, or with tallied gaps."""

from libc.string cimport memcpy

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.simd cimport prefetch
from ridgecore._kernels.types cimport Block, Column, Dtype, Extent, Rows, bare_rows
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.dense cimport column, suits_product
from ridgecore._numerics.workspace cimport Mark, take, take_doubles
from ridgecore._passes.across cimport SERIES_GRAIN, lie_across
from ridgecore._passes.gaps cimport Tallies, summarise_tallied, tally_panel
from ridgecore._passes.origins cimport needs_origin, outdoes_float64
from ridgecore._passes.series cimport rows_of, series_column
from ridgecore._passes.shared cimport project
from ridgecore._passes.summarise cimport spare_others, summarise
from ridgecore._summary.record cimport Form, Route, target_width
from ridgecore._summary.records cimport summary_of


cdef enum:
    STAGED_ROWS = 2048  # Series up to this long stay in the cache while they are fitted in turn.
    TALLIED_ROWS = 1 << 16  # Keeps a sorted copy of x small.
    SHORT_GROUP = 128  # Longer ones overlap their own reads.


# Series that are transposed together, to be fitted one by one.
cdef struct Stage:
    const Series* series  # NULL if they are read where they are.
    Block block


cdef bint is_worth_staging(const Batch* batch, const Series* series) noexcept nogil:
    """Whether samples lie so far apart that reading one series alone wastes the cache."""
    if series.ndim == 0 or batch.bounds:
        return False
    return batch.rows.count <= STAGED_ROWS and not -64 <= series.first.stride <= 64


cdef Stage open_stage(
    const Batch* batch, const Series* series, const Rows* panel, Workspace* space
) noexcept nogil:
    cdef Stage stage
    stage.series = series if is_worth_staging(batch, series) else NULL
    if stage.series:
        stage.block = take_block(panel, panel.count, space)
    return stage


cdef void fill_stage(Stage* stage, const int64_t* fits, Rows* panel) noexcept nogil:
    cdef Column* columns = <Column*>panel.columns
    cdef Py_ssize_t j
    for j in range(panel.targets):
        columns[j] = series_column(stage.series, fits[j])
        columns[j].mask = NULL
    kernels().read(panel, 0, panel.count, &stage.block)


cdef inline void use_staged(Column* values, const Block* block, Py_ssize_t j) noexcept nogil:
    """Unless staging has rounded values that an origin would keep apart."""
    cdef double peak
    if outdoes_float64(values):
        peak = kernels().peak(block.columns[j], block.padded)
        if needs_origin(values, Extent(-peak, peak, 0)):
            return
    values.data, values.stride = <const char*>block.columns[j], 8
    values.dtype, values.swapped_bytes = Dtype.FLOAT64, 0


cdef void look_ahead(const Batch* batch, const Rows* rows) noexcept nogil:
    """Ask for the next group's scattered rows, so that they arrive while this one is solved."""
    cdef const int64_t* following = rows.index + rows.count
    cdef Py_ssize_t left = batch.rows.index + batch.bounds[batch.groups] - following, i, j
    for j in range(rows.variables + 1):
        for i in range(min(rows.count, left)):
            prefetch(rows.columns[j].data + following[i] * rows.columns[j].stride)


cdef Outcome summarise_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Work* work = <const Work*>context
    cdef const Batch* batch = work.batch
    cdef Py_ssize_t variables = batch.rows.variables, i, k, place
    cdef Column* columns = <Column*>take(space, variables + 2 + STAGED_PANEL, sizeof(Column))
    cdef Rows panel = bare_rows(columns + variables + 2, 0, STAGED_PANEL, batch.rows.count), rows
    cdef Stage stages[3]  # In the order of a fit's last three columns.
    cdef Summary summary
    cdef Outcome outcome
    # Not by how many fits are left to this route, which must not change their bits.
    space.many_fits = batch.series * batch.groups > 1
    panel.separate_targets = True
    stages[0] = open_stage(batch, &batch.x, &panel, space)
    stages[1] = open_stage(batch, &batch.y, &panel, space)
    stages[2] = open_stage(batch, &batch.weight, &panel, space)
    if space.failed:
        return Outcome.NO_MEMORY
    for i in range(start, stop):
        rows = rows_of(batch, work.fits[i], columns)
        if rows.index and batch.series == 1 and rows.count <= SHORT_GROUP:
            look_ahead(batch, &rows)
        place = (i - start) % STAGED_PANEL
        for k in range(3):
            if stages[k].series == NULL:
                continue
            if place == 0:
                panel.targets = min(<Py_ssize_t>STAGED_PANEL, stop - i)
                fill_stage(stages + k, work.fits + i, &panel)
            use_staged(columns + variables - 1 + k, &stages[k].block, place)
        summary = summary_of(work.records, work.fits[i], 1)
        outcome = spare_others(summarise(&rows, &summary, False, runner, space), &summary)
        if outcome != Outcome.DONE:
            return outcome
    return Outcome.DONE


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
    cdef bint may_be_wide = summary.head.form == Form.CHOLESKY
    cdef Outcome outcome
    summary.rotated.data = take_doubles(space, WIDE_PANEL * width)
    if space.failed:
        return Outcome.NO_MEMORY
    memcpy(columns, rows.columns, rows.variables * sizeof(Column))
    rows.columns = columns
    rows.separate_targets = True
    while start < stop:
        if suits_product(work.records.terms.size, stop - start):
            rows.targets = min(<Py_ssize_t>WIDE_PANEL, stop - start)
            for j in range(rows.targets):
                columns[rows.variables + j] = series_column(&work.batch.y, work.fits[start + j])
        else:
            rows.targets = next_panel(work, start, stop, may_be_wide, columns + rows.variables)
        summary.rotated.columns = rows.targets
        outcome = project(&rows, &summary, work.settled + start, runner, space)
        if outcome != Outcome.DONE:
            return outcome
        for j in range(rows.targets):
            memcpy(
                work.records.targets + work.fits[start + j] * width,
                column(summary.rotated, j), 8 * width,
            )
        start += rows.targets
    return Outcome.DONE


cdef bint may_tally(const Work* work, const Summary* design) noexcept nogil:
    """Whether the series are polynomials that differ only in the NaNs that they omit."""
    cdef const Batch* batch = work.batch
    cdef const Rows* rows = &batch.rows
    cdef Column first[PANEL]
    if rows.refuse_nan or rows.spread_nan or rows.weight or outdoes_float64(&batch.y.first):
        return False
    if design.head.route != Route.CHEBYSHEV or design.head.count != rows.count:
        return False
    if batch.series < PANEL or rows.count > TALLIED_ROWS:
        return False
    if not is_worth_staging(batch, &batch.y):
        return True
    return lie_across(first, next_panel(work, 0, PANEL, False, first))


cdef Outcome tally_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Work* work = <const Work*>context
    cdef Rows panel = work.batch.rows, rows
    cdef Column* columns = <Column*>take(space, 1 + WIDE_PANEL, sizeof(Column))
    cdef Column own[3]
    cdef Mark mark = space.top
    cdef Outcome outcome
    cdef Tallies tallies
    cdef Summary summary
    cdef Py_ssize_t j
    if space.failed:
        return Outcome.NO_MEMORY
    columns[0] = panel.columns[0]
    panel.columns = columns
    panel.separate_targets = True
    while start < stop:
        panel.targets = next_panel(work, start, stop, True, columns + 1)
        tallies = tally_panel(work.shared, &panel, space)
        if space.failed:
            return Outcome.NO_MEMORY
        for j in range(panel.targets):
            rows = rows_of(work.batch, work.fits[start + j], own)
            summary = summary_of(work.records, work.fits[start + j], 1)
            outcome = summarise_tallied(work.shared, &tallies, j, &rows, &summary, space)
            outcome = spare_others(outcome, &summary)
            if outcome != Outcome.DONE:
                return outcome
        start += panel.targets
        space.top = mark
    return Outcome.DONE
