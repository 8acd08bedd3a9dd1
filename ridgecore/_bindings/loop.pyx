"""The loop over the fits of a batch, with a workspace for each thread."""

from ridgecore._bindings.threads cimport ThreadPool
from ridgecore._numerics.runner cimport run_tasks, slots_for
from ridgecore._numerics.workspace cimport close_workspace, open_workspace, take


cdef double RANGE_COST = 2e6  # About 0.2 ms: handing out a range is negligible, as is the last one.


cdef struct Seat:
    Workspace space
    char apart[128]  # Keeps each thread's workspace on cache lines of its own.


cdef struct Crew:
    Body body
    void* context
    Py_ssize_t count
    Py_ssize_t step
    Runner* inner
    Seat* seats
    Outcome outcome


cdef void work(void* context, Py_ssize_t index, int slot) noexcept nogil:
    cdef Crew* crew = <Crew*>context
    cdef Workspace* space = &crew.seats[slot].space
    cdef Py_ssize_t start = index * crew.step
    if crew.outcome != Outcome.DONE:
        return
    space.top.chunk = NULL
    cdef Outcome outcome = crew.body(
        crew.context, start, min(start + crew.step, crew.count), crew.inner, space
    )
    if space.failed or outcome != Outcome.DONE:
        crew.outcome = Outcome.NO_MEMORY if space.failed else outcome


cdef int for_each(Body body, void* context, Items items, object pool) except -1:
    """Ranges depend on the items alone, so results do not depend on the threads."""
    cdef ThreadPool threads = ThreadPool()
    cdef Runner* runner = threads.hire(pool, items.count * items.cost)
    cdef Py_ssize_t step = items.grain * <Py_ssize_t>max(1, RANGE_COST / items.cost / items.grain)
    cdef Py_ssize_t ranges = (items.count + step - 1) // step
    cdef int slots = 1 if items.one_by_one else slots_for(runner, ranges), slot
    cdef Workspace own = open_workspace()
    cdef Crew crew = Crew(
        body, context, items.count, step, NULL, <Seat*>take(&own, slots, sizeof(Seat)), Outcome.DONE
    )
    if items.one_by_one:
        crew.inner = runner
    if own.failed:
        return threads.conclude(Outcome.NO_MEMORY)
    with nogil:
        for slot in range(slots):
            crew.seats[slot].space = open_workspace()
            crew.seats[slot].space.many_fits = items.count > 1
        run_tasks(runner, work, &crew, ranges, slots)
        for slot in range(slots):
            close_workspace(&crew.seats[slot].space)
        close_workspace(&own)
    return threads.conclude(crew.outcome)
