# Prefetch the next block's floats a cache line at a time, evenly over the work on this block.

cdef enum:
    CACHE_LINE = 64


cdef struct Fetcher:
    const Stream* stream
    const Stream* end
    Py_ssize_t rows
    Py_ssize_t offset  # In the stream, of the next line.
    Py_ssize_t due  # The offset that should have been reached.
    Py_ssize_t rate  # Bytes for each turn.


cdef inline Fetcher open_fetcher(
    const Rows* rows, Py_ssize_t run, Py_ssize_t turns, Block* block
) noexcept nogil:
    """The variables lie side by side in runs of this length. Scattered rows are left out."""
    cdef Stream* end = block.ahead
    cdef Py_ssize_t size = 0, width, j
    cdef const Column* column
    for j from 0 <= j <= rows.variables by run:
        column = rows.columns + j
        width = run if j < rows.variables else 1
        if 0 < column.stride <= 16 * width and not rows.index:
            end.start = column.data + (block.start + block.count) * column.stride
            end.step = column.stride
            end += 1
            size += block.count * column.stride
    return Fetcher(
        stream=block.ahead, end=end, rows=block.count, offset=0, due=0, rate=size // turns + 1
    )


cdef inline void fetch_ahead(Fetcher* fetcher) noexcept nogil:
    if fetcher.stream == fetcher.end:
        return
    fetcher.due += fetcher.rate
    while fetcher.offset < fetcher.due:
        prefetch(fetcher.stream.start + fetcher.offset)
        fetcher.offset += CACHE_LINE
    if fetcher.offset >= fetcher.stream.step * fetcher.rows:
        fetcher.due -= fetcher.stream.step * fetcher.rows
        fetcher.stream += 1
        fetcher.offset = 0
