# Prefetch the next block a cache line at a time, evenly over the work on this block.

# Addresses are integers, since they may lie past the end of the data.
cdef struct Fetcher:
    size_t line  # The next to prefetch,
    size_t due  # how far that should have come,
    size_t end  # and where the stream ends.
    size_t rate  # Bytes for each turn.
    const Block* block
    Py_ssize_t streams_begun


cdef inline void begin_stream(Fetcher* fetcher) noexcept nogil:
    cdef size_t backlog = fetcher.due - min(fetcher.due, fetcher.end)
    cdef Stream stream
    if fetcher.streams_begun == fetcher.block.streams:
        fetcher.due = fetcher.line = fetcher.rate = 0
        return
    stream = fetcher.block.ahead[fetcher.streams_begun]
    fetcher.streams_begun += 1
    fetcher.line = <size_t>stream.start
    fetcher.due = fetcher.line + backlog
    fetcher.end = fetcher.line + stream.step * fetcher.block.count


cdef inline Fetcher open_fetcher(const Block* block, Py_ssize_t turns) noexcept nogil:
    cdef Py_ssize_t size = 0, k
    for k in range(block.streams):
        size += block.count * block.ahead[k].step
    cdef Fetcher fetcher = Fetcher(
        line=0, due=0, end=0, rate=size // max(turns, 1) + 1, block=block, streams_begun=0
    )
    begin_stream(&fetcher)
    return fetcher


cdef inline void fetch_ahead(Fetcher* fetcher, Py_ssize_t turns) noexcept nogil:
    fetcher.due += turns * fetcher.rate
    while fetcher.line < fetcher.due:
        prefetch(<const char*>fetcher.line)
        fetcher.line = <size_t>opaque(<const char*>(fetcher.line + CACHE_LINE))
        if unlikely(fetcher.line >= fetcher.end):
            begin_stream(fetcher)
