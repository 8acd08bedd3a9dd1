"""Deal the usable rows of a fit to its folds, in rounds that give one row to each."""

from libc.stdint cimport uint64_t

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Fault
from ridgecore._numerics.blocks cimport take_block, tile_rows
from ridgecore._numerics.workspace cimport take


cdef inline Py_ssize_t first_fold(const Deal* deal, uint64_t round_number) noexcept nogil:
    """Turned rounds start at a hash of their number, so that no period lines up with the folds."""
    cdef uint64_t mixed = round_number * 0x9E3779B97F4A7C15ULL
    mixed = (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15ULL
    return ((mixed >> 32) * <uint64_t>deal.folds) >> 32 if deal.turned else 0


cdef const double* usable_rows(
    const Rows* rows, Py_ssize_t start, Py_ssize_t count, Block* block
) noexcept nogil:
    """Above 0 for each row that counts. NULL keeps all, so that a summary meets their fault."""
    kernels().read(rows, start, count, block)
    if not block.root:
        kernels().screen(rows, block)
    cdef bint keeps_nan = rows.refuse_nan or rows.spread_nan
    if block.faults & Fault.FOUND_INVALID or (block.faults & Fault.FOUND_NAN and keeps_nan):
        return NULL
    return block.root


cdef Rows* deal_rows(
    const Rows* rows, const Deal* deal, int64_t* dealt, Workspace* space
) noexcept nogil:
    """The rows of each fold, or NULL without memory. `dealt` counts the fit's rows so far."""
    cdef Py_ssize_t room = most_in_fold(deal, rows.count), stop = min(deal.stop, rows.count)
    cdef Py_ssize_t step = min(tile_rows(rows.variables), max(rows.count, 1)), start = deal.start
    cdef Rows* folds = <Rows*>take(space, deal.folds, sizeof(Rows))
    cdef int64_t* index = <int64_t*>take(space, deal.folds * room, sizeof(int64_t))
    cdef Block block = take_block(rows, step if deal.gaps else 0, space)
    cdef Py_ssize_t round_number = dealt[0] // deal.folds, place = dealt[0] % deal.folds
    cdef Py_ssize_t fold, count, i
    cdef const double* root
    if space.failed:
        return NULL
    for fold in range(deal.folds):
        folds[fold] = rows[0]
        folds[fold].index = index + fold * room
        folds[fold].count = 0
    fold = (first_fold(deal, round_number) + place) % deal.folds
    while start < stop:
        count = min(step, stop - start)
        root = usable_rows(rows, start, count, &block) if deal.gaps else NULL
        for i in range(start, start + count):
            if root and not root[i - start] > 0:
                continue
            index[fold * room + folds[fold].count] = rows.index[i] if rows.index else i
            folds[fold].count += 1
            fold = fold + 1 if fold + 1 < deal.folds else 0
            place += 1
            if place == deal.folds:
                place = 0
                round_number += 1
                fold = first_fold(deal, round_number)
        start += count
    dealt[0] = round_number * deal.folds + place
    return folds
