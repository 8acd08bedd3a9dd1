"""A key for the gaps of each series, so that those with the same gaps can share a design."""

from libc.math cimport isnan

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Column, Dtype, Rows, bare_rows
from ridgecore._numerics.blocks cimport take_block, tile_rows
from ridgecore._numerics.workspace cimport should_stop
from ridgecore._passes.series cimport series_column


cdef double ZERO = 0


cdef inline uint64_t scrambled(uint64_t row) noexcept nogil:
    """SplitMix64, so that no two sets of rows are likely to have the same sum."""
    row = (row + 1) * 0x9E3779B97F4A7C15ULL
    row = (row ^ (row >> 30)) * 0xBF58476D1CE4E5B9ULL
    row = (row ^ (row >> 27)) * 0x94D049BB133111EBULL
    return row ^ (row >> 31)


cdef Column gaps_as_nan(const Batch* batch, Py_ssize_t series) noexcept nogil:
    """Masked entries are read as NaN. A NaN among the values is a gap only if it is omitted."""
    cdef Column values = series_column(&batch.y, series)
    if batch.rows.refuse_nan or batch.rows.spread_nan:
        values.data = <const char*>&ZERO
        values.stride = values.swapped_bytes = 0
        values.dtype = Dtype.FLOAT64
    return values


cdef void note_gaps(
    const Patterns* task, const Block* block, const double* values, uint64_t* key
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(block.count):
        if isnan(values[i]):
            key[0] += scrambled(block.start + i)
            if task.is_gap:
                task.is_gap[block.start + i] = True


cdef Outcome pattern_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Patterns* task = <const Patterns*>context
    cdef Column columns[PATTERN_PANEL]
    cdef Rows panel = bare_rows(columns, 0, PATTERN_PANEL, task.batch.rows.count)
    cdef Py_ssize_t step = tile_rows(PATTERN_PANEL), first, row, j
    cdef Block block = take_block(&panel, step, space)
    panel.index = task.batch.rows.index
    panel.separate_targets = True
    for first from start <= first < stop by PATTERN_PANEL:
        panel.targets = min(<Py_ssize_t>PATTERN_PANEL, stop - first)
        for j in range(panel.targets):
            columns[j] = gaps_as_nan(task.batch, task.series[first + j])
        for row from 0 <= row < panel.count by step:
            if should_stop(space):
                return Outcome.DONE
            kernels().read(&panel, row, min(step, panel.count - row), &block)
            for j in range(panel.targets):
                note_gaps(task, &block, block.columns[j], task.keys + first + j)
    return Outcome.DONE
