"""Copy the rows that some windows cover to columns of float64, and count those that are usable."""

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, isnan
from libc.string cimport memcpy, memset

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport PADDING, Block, Column, Extent, Fault
from ridgecore._kernels.windows cimport ROUNDED_EPSILON, staged
from ridgecore._numerics.blocks cimport pitch_for, take_block, tile_rows
from ridgecore._numerics.workspace cimport should_stop, should_stop_if_large, take, take_matrix
from ridgecore._passes.origins cimport needs_origin, outdoes_float64


cdef inline bint is_masked(const Rows* rows, const Column* column, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t place = rows.index[row] if rows.index else row
    return column.mask and column.mask[place * column.mask_stride]


cdef bint spreads_nan(const Rows* rows, const Block* block, Py_ssize_t i) noexcept nogil:
    """For a row that does not count: whether a NaN is the only cause."""
    cdef Py_ssize_t j
    for j in range(rows.variables + 1):
        if is_masked(rows, rows.columns + j, block.start + i):
            return False
    return not (rows.weight and block.weight[i] == 0)  # A masked weight is read as 0.


cdef void tally_block(const Rows* rows, const Block* block, Tallies* tallies) noexcept nogil:
    cdef Py_ssize_t* used = tallies.used + block.start
    cdef Py_ssize_t count = block.count, total = used[0], i
    if block.used == count:
        for i in range(count):
            used[i + 1] = total + i + 1
    else:
        for i in range(count):
            total += block.root[i] > 0
            used[i + 1] = total
    if tallies.spoiled:
        total = tallies.spoiled[block.start]
        for i in range(count):
            total += block.root[i] == 0 and spreads_nan(rows, block, i)
            tallies.spoiled[block.start + i + 1] = total


cdef void copy_block(const Rows* rows, const Block* block, Windows* windows) noexcept nogil:
    """What was not read into place. A masked variable becomes NaN, as does its fitted value."""
    cdef Py_ssize_t i, j
    for j in range(rows.variables + 1):
        if block.columns[j] != staged(windows, j) + block.start:
            memcpy(staged(windows, j) + block.start, block.columns[j], 8 * block.count)
    for j in range(rows.variables):
        if rows.columns[j].mask:
            for i in range(block.start, block.start + block.count):
                if is_masked(rows, rows.columns + j, i):
                    staged(windows, j)[i] = NAN


cdef Outcome copy_rows(
    const Rows* rows, Windows* windows, Tallies* tallies, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t step = tile_rows(rows.variables), start
    cdef Block block = take_block(rows, 0, space)
    block.pitch = windows.rows.stride
    for start from 0 <= start < rows.count by step:
        if space.failed or (start and should_stop(space)):
            return Outcome.NO_MEMORY
        block.buffer = windows.rows.data + start
        kernels().read(rows, start, min(step, rows.count - start), &block)
        if block.root == NULL:
            kernels().screen(rows, &block)
        if block.faults & Fault.FOUND_INVALID or (block.faults and rows.refuse_nan):
            return Outcome.BAD_VALUE
        copy_block(rows, &block, windows)
        tally_block(rows, &block, tallies)
    return Outcome.DONE


cdef bint was_rounded(const Rows* rows, const Windows* windows, Py_ssize_t j) noexcept nogil:
    if not outdoes_float64(rows.columns + j):
        return False
    cdef double peak = kernels().peak(staged(windows, j), rows.count)
    return needs_origin(rows.columns + j, Extent(low=-peak, high=peak, total=0))


cdef double middle_value(const Windows* windows, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t count = windows.rows.rows, i
    for i in range(count):
        if not isnan(staged(windows, j)[(count // 2 + i) % count]):
            return staged(windows, j)[(count // 2 + i) % count]
    return 0


cdef Outcome stage_rows(
    const Rows* rows, Windows* windows, Tallies* tallies, Workspace* space
) noexcept nogil:
    """Times and large integers among the variables get an origin, and are then read again."""
    cdef Py_ssize_t count = rows.count, j
    cdef Column* columns = <Column*>rows.columns
    windows.rows = take_matrix(space, pitch_for(count + 2 * PADDING), rows.variables + 3)
    windows.rows.rows = count
    tallies.used = <Py_ssize_t*>take(space, 2 * (count + 1), sizeof(Py_ssize_t))
    if space.failed:
        return Outcome.NO_MEMORY
    tallies.spoiled = tallies.used + count + 1 if rows.spread_nan else NULL
    tallies.used[0] = tallies.used[count + 1] = 0
    for j in range(rows.variables + 3):
        if should_stop_if_large(space, j):  # Each column may be the first use of a huge page.
            return Outcome.NO_MEMORY
        memset(staged(windows, j) + count, 0, 8 * 2 * PADDING)
    cdef Outcome outcome = copy_rows(rows, windows, tallies, space)
    if outcome != Outcome.DONE:
        return outcome
    tallies.is_y_rounded = was_rounded(rows, windows, rows.variables)
    windows.is_rounded = False
    for j in range(rows.variables):
        windows.epsilon[j] = columns[j].epsilon
        if was_rounded(rows, windows, j):
            windows.is_rounded = True
            windows.epsilon[j] = ROUNDED_EPSILON * DBL_EPSILON
            columns[j].origin = middle_value(windows, j)
        windows.origin[j] = columns[j].origin
    return copy_rows(rows, windows, tallies, space) if windows.is_rounded else outcome
