"""The runner that Python callers use: their thread, helpers from a pool, and Ctrl-C."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.math cimport fabs
from libc.time cimport time_t

from ridgecore._numerics.runner cimport Task
from ridgecore._numerics.workspace cimport open_workspace


cdef extern from "pythread.h" nogil:
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int signals)


cdef extern from "<time.h>" nogil:
    enum: TIME_UTC
    struct timespec:
        time_t tv_sec
        long tv_nsec
    int timespec_get(timespec* now, int base)


cdef enum:
    POLLS_PER_SECOND = 20  # Taking the GIL more often would stall behind busy Python threads.

# Multiply-adds that take longer than waking a helper does.
cdef double THREADED_WORK = 1e6


@cython.final
cdef class Loop:
    """Hands out task numbers. A helper that starts late finds none and touches nothing else."""

    cdef Task task
    cdef void* context
    cdef Py_ssize_t next, count, running
    cdef PyThread_type_lock guard, idle  # `idle` is held while a helper runs a task.

    def __cinit__(self):
        self.guard, self.idle = PyThread_allocate_lock(), PyThread_allocate_lock()
        if not self.guard or not self.idle:
            raise MemoryError

    def __dealloc__(self):
        if self.guard:
            PyThread_free_lock(self.guard)
        if self.idle:
            PyThread_free_lock(self.idle)

    cdef bint step(self, int slot) noexcept nogil:
        """Run one task, if any is left."""
        PyThread_acquire_lock(self.guard, WAIT_LOCK)
        cdef Py_ssize_t index = self.next
        cdef bint found = index < self.count
        self.next += found
        if found and slot:
            if self.running == 0:
                PyThread_acquire_lock(self.idle, WAIT_LOCK)
            self.running += 1
        PyThread_release_lock(self.guard)
        if found:
            self.task(self.context, index, slot)
        if found and slot:
            PyThread_acquire_lock(self.guard, WAIT_LOCK)
            self.running -= 1
            if self.running == 0:
                PyThread_release_lock(self.idle)
            PyThread_release_lock(self.guard)
        return found

    def help(self, int slot):
        with nogil:
            while self.step(slot):
                pass

    cdef void lead(self, Runner* runner) noexcept nogil:
        """Returns only when no task runs, because tasks use the caller's memory."""
        while not is_interrupted(runner, 0) and self.step(0):
            pass
        PyThread_acquire_lock(self.guard, WAIT_LOCK)
        self.next = self.count
        PyThread_release_lock(self.guard)
        while PyThread_acquire_lock_timed(self.idle, 1000000 // POLLS_PER_SECOND, 0) != 1:
            is_interrupted(runner, 0)
        PyThread_release_lock(self.idle)


cdef inline double seconds() noexcept nogil:
    """The time of day, which unlike `clock` needs no system call. It may be set back."""
    cdef timespec now
    timespec_get(&now, TIME_UTC)
    return now.tv_sec + 1e-9 * now.tv_nsec


cdef inline bint is_due(double* polled) noexcept nogil:
    cdef double now = seconds()
    if polled[0] == 0:
        polled[0] = now
    return fabs(now - polled[0]) * POLLS_PER_SECOND > 1


cdef bint is_interrupted(Runner* runner, int slot) noexcept nogil:
    """Only the caller's own thread can receive Ctrl-C."""
    if (<ThreadPool>runner.state).failed:
        return True
    if slot == 0 and is_due(&(<ThreadPool>runner.state).polled):
        with gil:
            threads = <ThreadPool>runner.state
            try:
                PyErr_CheckSignals()
            except BaseException as error:
                threads.error, threads.failed = error, True
            threads.polled = seconds()
    return (<ThreadPool>runner.state).failed


cdef bint run_in_pool(
    Runner* runner, Task task, void* context, Py_ssize_t count, int slots
) noexcept with gil:
    cdef ThreadPool threads = <ThreadPool>runner.state
    cdef Loop loop = None
    try:
        loop = Loop()
        loop.task, loop.context, loop.count = task, context, count
        if slots > 1:
            threads.pool.start(loop.help, slots - 1)
    except BaseException as error:
        threads.error, threads.failed = error, True
    if loop is not None:
        with nogil:
            loop.lead(runner)
    return not threads.failed


OUT_OF_RANGE = "These values lead beyond the range of float64. Rescale them."


class BadValue(Exception):
    """The rows hold a value that is refused; the caller finds out which."""


@cython.final
cdef class ThreadPool:
    def __cinit__(self):
        self.runner = Runner(
            run=run_in_pool, interrupted=is_interrupted, workers=1, state=<void*>self
        )

    cdef Runner* hire(self, object pool, double work) except? NULL:
        """NULL if the work is too small to share."""
        if work < THREADED_WORK or pool is None:
            return NULL
        self.pool = pool
        self.runner.workers = pool.size()
        return &self.runner

    cdef Workspace workspace(self, int slot) noexcept nogil:
        """One that Ctrl-C stops, with or without helpers: few rows can have a slow solver."""
        cdef Workspace space = open_workspace()
        space.watcher = &self.runner
        space.slot = slot
        return space

    cdef int conclude(self, Outcome outcome) except -1:
        """The error comes first, since work that Ctrl-C has stopped may report anything."""
        error, self.error = self.error, None
        if error is not None:
            raise error
        if outcome == Outcome.BAD_VALUE:
            raise BadValue
        if outcome == Outcome.NO_MEMORY:
            raise MemoryError("There is not enough memory for the matrices of this fit.")
        if outcome == Outcome.OUT_OF_RANGE:
            raise OverflowError(OUT_OF_RANGE)
        return 0
