"""The summary of a long window, from its two ends and a core that it shares with its neighbours.

A long core has a core in turn, so a window costs the logarithm of its rows. As in the lanes,
nothing is subtracted.
"""

from ridgecore._kernels.types cimport Column, Kind, Rows, parts
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Mark, take, take_doubles
from ridgecore._passes.rolling cimport rows_between
from ridgecore._passes.summarise cimport summarise
from ridgecore._summary.merge cimport merge
from ridgecore._summary.record cimport (
    Head, clear_head, design_width, has_rows, has_uneven_weights, is_finite, stride_for,
    target_width, view_summary,
)
from ridgecore._summary.rounding cimport may_hold_rounding


cdef enum:
    FINEST_GRAIN = 128  # Reading fewer rows takes hardly less time.
    POLYNOMIAL_GRAIN = 512  # Its rows are quicker to read, and its summaries slower to merge.
    GRAINS = 16  # In the shortest range that has a core, and in the grain of that core's own.


cdef Summary take_summary(const Terms* terms, Py_ssize_t rows, Workspace* space) noexcept nogil:
    """Of no rows yet, with room for so many. Valid unless the workspace has failed."""
    cdef Py_ssize_t stride = stride_for(terms, rows)
    cdef double* design = take_doubles(space, design_width(terms, stride))
    cdef double* target = take_doubles(space, target_width(stride))
    cdef Summary summary
    summary.head = NULL
    if not space.failed:
        clear_head(<Head*>design)
        summary = view_summary(terms, stride, design, target, 1)
    return summary


cdef Core* take_cores(
    const Batch* batch, Py_ssize_t series, const Terms* terms, Py_ssize_t rows, Workspace* space
) noexcept nogil:
    """The outermost, for windows of up to so many rows. NULL if those are too short for one."""
    cdef Py_ssize_t grain = POLYNOMIAL_GRAIN if terms.kind == Kind.POLYNOMIAL else FINEST_GRAIN
    grain = max(grain, terms.size)
    cdef Core* outermost = NULL
    cdef Core** link = &outermost
    cdef Core* core
    while GRAINS * grain <= rows:
        core = <Core*>take(space, 1, sizeof(Core))
        if space.failed:
            return NULL
        core[0] = Core(
            batch=batch, series=series, grain=grain, start=0, stop=0, is_sound=False,
            summary=take_summary(terms, rows, space), inner=NULL,
        )
        link[0] = core
        link = &core.inner
        grain *= GRAINS
    return outermost


cdef bint read_range(
    const Core* core, Py_ssize_t start, Py_ssize_t stop, Summary* out, Workspace* space
) noexcept nogil:
    cdef Column* columns = <Column*>take(space, out.basis.terms.variables + 2, sizeof(Column))
    if space.failed:
        return False
    cdef Rows rows = rows_between(core.batch, core.series, start, stop, columns)
    return start == stop or summarise(&rows, out, False, NULL, space) == Outcome.DONE


cdef void move_core(Core* core, Py_ssize_t start, Py_ssize_t stop, Workspace* space) noexcept nogil:
    if core.start == start and core.stop == stop:
        return
    core.start = start
    core.stop = stop
    core.is_sound = merge_with_core(core.inner, start, stop, &core.summary, space)
    if not core.is_sound:
        core.is_sound = read_range(core, start, stop, &core.summary, space)


cdef bint is_as_good_as_read(const Summary* merged) noexcept nogil:
    """Merging can lose light rows beside heavy ones, and which values of x count as one."""
    if not has_rows(merged) or not is_finite(merged) or has_uneven_weights(merged):
        return False
    return not (merged.basis.terms.kind == Kind.POLYNOMIAL and may_hold_rounding(merged))


cdef bint merge_with_core(
    Core* core, Py_ssize_t start, Py_ssize_t stop, Summary* out, Workspace* space
) noexcept nogil:
    """False if the rows are to be read in one piece."""
    if core == NULL or stop - start < GRAINS * core.grain:
        return False
    cdef Mark mark = space.top
    move_core(core, parts(start, core.grain) * core.grain, stop - stop % core.grain, space)
    cdef Summary[3] pieces
    pieces[0] = core.summary
    pieces[1] = take_summary(out.basis.terms, core.start - start, space)
    pieces[2] = take_summary(out.basis.terms, stop - core.stop, space)
    cdef bint is_sound = core.is_sound and not space.failed
    is_sound = is_sound and read_range(core, start, core.start, pieces + 1, space)
    is_sound = is_sound and read_range(core, core.stop, stop, pieces + 2, space)
    if is_sound:
        merge(pieces, 3, out, space)
    space.top = mark
    return is_sound and not space.failed and is_as_good_as_read(out)
