"""The loop over the fits of a batch, with a workspace for each thread."""

from ridgecore._bindings.buffers cimport indices
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.threads cimport ThreadPool
from ridgecore._numerics.runner cimport run_tasks, slots_for
from ridgecore._numerics.workspace cimport (
    Mark, close_workspace, open_workspace, should_stop_if_large, take,
)
from ridgecore._summary.record cimport Summary
from ridgecore._summary.records cimport run_of_design, summary_of


cdef double RANGE_COST = 2e6  # About 0.2 ms: handing out a range is negligible, as is the last one.


cdef struct PaddedWorkspace:
    Workspace space
    char apart[128]  # Keeps each thread's workspace on cache lines of its own.


cdef struct Ranges:
    Body body
    void* context
    Py_ssize_t count
    Py_ssize_t length
    Runner* inner
    PaddedWorkspace* spaces
    Outcome outcome


cdef struct Steps:
    Step step
    void* context
    Fits fits


cdef void run_range(void* context, Py_ssize_t index, int slot) noexcept nogil:
    cdef Ranges* ranges = <Ranges*>context
    cdef Workspace* space = &ranges.spaces[slot].space
    cdef Py_ssize_t start = index * ranges.length, stop = min(start + ranges.length, ranges.count)
    if ranges.outcome != Outcome.DONE:
        return
    space.top.chunk = NULL
    cdef Outcome outcome = ranges.body(ranges.context, start, stop, ranges.inner, space)
    if space.failed:
        ranges.outcome = Outcome.NO_MEMORY
    elif outcome != Outcome.DONE:
        ranges.outcome = outcome


cdef int for_each(Body body, void* context, Items items, object pool) except -1:
    """Ranges depend on the items alone, so results do not depend on the threads."""
    cdef ThreadPool threads = ThreadPool()
    cdef Runner* runner = threads.hire(pool, items.count * items.cost)
    cdef Py_ssize_t length = items.grain * <Py_ssize_t>max(1, RANGE_COST / items.cost / items.grain)
    cdef Py_ssize_t count = (items.count + length - 1) // length
    cdef int slots = 1 if items.one_by_one else slots_for(runner, count), slot
    cdef Workspace own = open_workspace()
    cdef PaddedWorkspace single
    cdef Ranges ranges = Ranges(
        body=body, context=context, count=items.count, length=length, inner=NULL, spaces=&single,
        outcome=Outcome.DONE,
    )
    if slots > 1:
        ranges.spaces = <PaddedWorkspace*>take(&own, slots, sizeof(PaddedWorkspace))
    if items.one_by_one:
        ranges.inner = runner
    if own.failed:
        return threads.conclude(Outcome.NO_MEMORY)
    with nogil:
        for slot in range(slots):
            ranges.spaces[slot].space = threads.workspace(slot)
            ranges.spaces[slot].space.many_fits = items.count > 1
        run_tasks(runner, run_range, &ranges, count, slots)
        for slot in range(slots):
            close_workspace(&ranges.spaces[slot].space)
        close_workspace(&own)
    return threads.conclude(ranges.outcome)


cdef Outcome take_steps(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Steps* steps = <const Steps*>context
    cdef const Fits* fits = &steps.fits
    cdef Turn turn = Turn(context=steps.context, item=start, runner=runner, space=space)
    cdef Mark mark = space.top
    cdef Py_ssize_t fit, count
    cdef Summary summary
    cdef Outcome outcome = Outcome.DONE
    while turn.item < stop and outcome == Outcome.DONE:
        if should_stop_if_large(space, fits.records.terms.size):
            break
        fit = fits.listed[turn.item] if fits.listed else turn.item
        count = run_of_design(fits.records, fit, min(fits.items.grain, stop - turn.item))
        summary = summary_of(fits.records, fit, count)
        outcome = steps.step(&turn, &summary)
        space.top = mark
        turn.item += count
    return outcome


cdef Fits fits_of(Summaries summaries, object listed, double solves) except *:
    """The listed fits, or all for None, one at a time. Each costs about this many solves."""
    cdef double size = summaries.model.size, height = summaries.stride
    cdef Items items = Items(
        count=len(summaries), cost=solves * (2000 + size * height * (100 + height)), grain=1,
        one_by_one=size > QUIET_TERMS,
    )
    if listed is None:
        return Fits(&summaries.records, NULL, items)
    items.count = len(listed)
    return Fits(&summaries.records, indices(listed, len(listed), len(summaries)), items)


cdef int for_each_fit(Step step, void* context, Fits fits, object pool) except -1:
    cdef Steps steps = Steps(step, context, fits)
    return for_each(take_steps, &steps, fits.items, pool)
