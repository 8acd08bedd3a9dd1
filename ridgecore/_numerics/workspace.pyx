"""Scratch memory for code that runs without the GIL."""

from libc.stdlib cimport free, malloc


cdef extern from *:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #define prefer_huge_pages(start, size) madvise((void*)(start), size, MADV_HUGEPAGE)
    #else
    #define prefer_huge_pages(start, size)
    #endif
    """
    void prefer_huge_pages(size_t start, size_t size) noexcept nogil


cdef enum:
    HUGE_PAGE = 2 << 20
    SMALLEST_CHUNK = 96 * 1024  # Holds a small fit, and is under malloc's mmap threshold.
    # malloc keeps about twice its largest block for the next call, which spares the page faults.
    GROWTH = 3
    LARGEST_GROWTH = 30 << 20


cdef bint next_chunk(Workspace* space, size_t size) noexcept nogil:
    """Move on to a chunk of at least this size, reusing one that was given back if it can."""
    cdef Chunk** link = &space.top.chunk.next if space.top.chunk else &space.first
    if link[0] == NULL or link[0].size < size:
        if space.top.chunk:
            size = max(size, min(GROWTH * space.top.chunk.size, <size_t>LARGEST_GROWTH))
        size = max(size, <size_t>SMALLEST_CHUNK)
        free_chunks(link)
        link[0] = <Chunk*>malloc(size + 2 * ALIGNMENT)
        if link[0] == NULL:
            space.failed = True
            return False
        link[0][0] = Chunk(NULL, size)
        if size >= 4 * HUGE_PAGE:  # As NumPy does: page faults can outlast the work.
            prefer_huge_pages((<size_t>link[0] // HUGE_PAGE + 1) * HUGE_PAGE, size - HUGE_PAGE)
    space.top = Mark(link[0], 0)
    return True


cdef void free_chunks(Chunk** link) noexcept nogil:
    cdef Chunk* chunk
    while link[0]:
        chunk = link[0]
        link[0] = chunk.next
        free(chunk)


cdef void close_workspace(Workspace* space) noexcept nogil:
    free_chunks(&space.first)
    space.top = Mark(NULL, 0)
