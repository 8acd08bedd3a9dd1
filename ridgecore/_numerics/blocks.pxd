"""Room for the blocks of rows that the kernels read."""

from libc.string cimport memset

from ridgecore._kernels.types cimport NARROW_COLUMNS, PADDING, Block, Rows, Stream
from ridgecore._numerics.workspace cimport Workspace, take, take_doubles


cdef inline Py_ssize_t pitch_for(Py_ssize_t rows) noexcept nogil:
    """An odd number of cache lines, so that columns do not compete for the same cache sets."""
    return ((rows + 7) // 8 | 1) * 8


cdef inline Py_ssize_t tile_rows(Py_ssize_t columns) noexcept nogil:
    """Long enough to hide the start of each loop; short where a tile would fill the memory."""
    return 256 if columns <= 8192 else 16


cdef inline Py_ssize_t gram_rows(Py_ssize_t columns) noexcept nogil:
    """Of a block for AᵀA. Sums in lanes are added across at its end, which longer ones hide."""
    if columns > NARROW_COLUMNS:
        return tile_rows(columns)
    return 1024 if columns <= 24 else 512


cdef inline Py_ssize_t gram_scratch(Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    """For the kernels' sums in lanes, or for their panels."""
    if columns <= NARROW_COLUMNS:
        return PADDING * columns * (columns + 1) // 2
    return (rows + PADDING) * (columns + PADDING)


cdef inline Block idle_block() noexcept nogil:
    """For kernels that have nothing to prefetch."""
    cdef Block block
    memset(&block, 0, sizeof(Block))
    return block


cdef inline Block take_block(const Rows* rows, Py_ssize_t count, Workspace* space) noexcept nogil:
    cdef Py_ssize_t columns = rows.variables + rows.targets
    cdef Block block = idle_block()
    block.pitch = pitch_for(count)
    block.columns = <const double**>take(space, columns, sizeof(double*))
    block.ahead = <Stream*>take(space, columns + 1, sizeof(Stream))
    block.buffer = take_doubles(space, (columns + 2) * block.pitch)
    return block
