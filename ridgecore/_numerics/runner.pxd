"""A parallel-for that the caller supplies. NULL runs everything here, in order."""

ctypedef void (*Task)(void* context, Py_ssize_t index, int slot) noexcept nogil


cdef enum Outcome:
    DONE, BAD_VALUE, OUT_OF_RANGE, NO_MEMORY, INTERRUPTED


# `run` gives tasks that overlap in time different slots under `slots`, and returns False if it
# was interrupted. With one slot, tasks run in order and may call `run` themselves.
cdef struct Runner:
    bint (*run)(Runner*, Task task, void* context, Py_ssize_t count, int slots) noexcept nogil
    # For long tasks to call now and then. If it returns True they should end, with any result.
    bint (*interrupted)(Runner*, int slot) noexcept nogil
    int workers
    void* state


cdef inline int slots_for(const Runner* runner, Py_ssize_t count) noexcept nogil:
    return max(1, min(runner.workers, count)) if runner else 1


cdef inline bint run_tasks(
    Runner* runner, Task task, void* context, Py_ssize_t count, int slots
) noexcept nogil:
    cdef Py_ssize_t index
    if runner:
        return runner.run(runner, task, context, count, slots)
    for index in range(count):
        task(context, index, 0)
    return True
