from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.runner cimport Runner


cdef enum:
    ALIGNMENT = 64  # A cache line, which also keeps threads from sharing one.
    WATCHED_SIZE = 32  # Terms from which the work on one target dwarfs a reading of the clock.


cdef struct Chunk:
    Chunk* next
    size_t size


cdef struct Mark:
    Chunk* chunk
    size_t used


# A stack of scratch memory, owned by the outermost caller and used by one thread.
# After a failed allocation or Ctrl-C, `failed` stays set: test it before touching what was taken,
# or what a function that was given the workspace has computed.
cdef struct Workspace:
    Chunk* first
    Mark top  # Save and restore this to give memory back.
    bint failed
    bint many_fits  # One of many small fits, for which a LAPACK call costs more than the work.
    Runner* watcher  # Knows of Ctrl-C. NULL if nothing can interrupt the work.
    int slot  # This thread's, with the watcher.


cdef bint next_chunk(Workspace* space, size_t size) noexcept nogil
cdef void close_workspace(Workspace* space) noexcept nogil


cdef inline Workspace open_workspace() noexcept nogil:
    return Workspace(
        first=NULL, top=Mark(NULL, 0), failed=False, many_fits=False, watcher=NULL, slot=0
    )


cdef inline bint should_stop(Workspace* space) noexcept nogil:
    """For long loops, once a pivot or a column: it costs about one reading of the clock."""
    if space.watcher and not space.failed:
        space.failed = space.watcher.interrupted(space.watcher, space.slot)
    return space.failed


cdef inline bint should_stop_if_large(Workspace* space, Py_ssize_t size) noexcept nogil:
    """For steps that each of a million tiny fits takes too."""
    return should_stop(space) if size >= WATCHED_SIZE else space.failed


cdef inline void* take(Workspace* space, size_t count, size_t item_size) noexcept nogil:
    cdef size_t size = (count * item_size + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
    if space.top.chunk == NULL or space.top.used + size > space.top.chunk.size:
        if not next_chunk(space, size):
            return NULL
    space.top.used += size
    return <char*>((<size_t>space.top.chunk // ALIGNMENT + 2) * ALIGNMENT) + space.top.used - size


cdef inline double* take_doubles(Workspace* space, Py_ssize_t count) noexcept nogil:
    return <double*>take(space, count, sizeof(double))


cdef inline Matrix take_matrix(
    Workspace* space, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t stride = max(rows, 1)
    cdef double* data = take_doubles(space, stride * columns)
    return Matrix(data=data, rows=rows, columns=columns, stride=stride)
