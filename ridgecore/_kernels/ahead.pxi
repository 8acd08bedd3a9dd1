# Prefetch the next block a cache line at a time, evenly over the work on this block.

cdef struct Fetcher:
    const Stream* stream
    const Stream* end
    Py_ssize_t rows
    Py_ssize_t offset  # In the stream, of the next line.
    Py_ssize_t due  # The offset that should have been reached.
    Py_ssize_t rate  # Bytes for each turn.


cdef inline Fetcher open_fetcher(const Block* block, Py_ssize_t turns) noexcept nogil:
    cdef Py_ssize_t size = 0, k
    for k in range(block.streams):
        size += block.count * block.ahead[k].step
    return Fetcher(
        stream=block.ahead, end=block.ahead + block.streams, rows=block.count, offset=0, due=0,
        rate=size // max(turns, 1) + 1,
    )


cdef inline void fetch_ahead(Fetcher* fetcher, Py_ssize_t turns) noexcept nogil:
    if fetcher.stream == fetcher.end:
        return
    fetcher.due += turns * fetcher.rate
    while fetcher.offset < fetcher.due:
        prefetch(fetcher.stream.start + fetcher.offset)
        fetcher.offset += CACHE_LINE
    if fetcher.offset >= fetcher.stream.step * fetcher.rows:
        fetcher.due -= fetcher.stream.step * fetcher.rows
        fetcher.stream += 1
        fetcher.offset = 0
