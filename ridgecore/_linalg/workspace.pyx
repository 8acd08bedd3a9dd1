"""Scratch memory for code that runs without the GIL."""

from libc.stdlib cimport free, malloc


cdef enum:
    ALIGNMENT = 64  # A cache line, which also keeps threads from sharing one.
    SMALLEST_CHUNK = 96 * 1024  # Holds a small fit, and is under malloc's mmap threshold.


cdef void* take(Workspace* space, size_t count, size_t item_size) noexcept nogil:
    cdef size_t size = (count * item_size + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
    cdef Chunk* chunk = space.top.chunk
    cdef Chunk** link
    if chunk == NULL or space.top.used + size > chunk.size:
        link = &chunk.next if chunk else &space.first
        if link[0] == NULL or link[0].size < size:
            free_chunks(link)
            chunk = <Chunk*>malloc(max(size, <size_t>SMALLEST_CHUNK) + 2 * ALIGNMENT)
            if chunk == NULL:
                space.failed = True
                return NULL
            chunk[0] = Chunk(NULL, max(size, <size_t>SMALLEST_CHUNK))
            link[0] = chunk
        chunk = link[0]
        space.top = Mark(chunk, 0)
    space.top.used += size
    return <char*>((<size_t>chunk // ALIGNMENT + 2) * ALIGNMENT) + space.top.used - size


cdef void free_chunks(Chunk** link) noexcept nogil:
    cdef Chunk* chunk
    while link[0]:
        chunk = link[0]
        link[0] = chunk.next
        free(chunk)


cdef void close_workspace(Workspace* space) noexcept nogil:
    free_chunks(&space.first)
    space.top = Mark(NULL, 0)
