"""aaᵀ for a matrix of few rows, which dsyrk would leave to one thread."""

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Column, Dtype, Rows, bare_rows, plain_column
from ridgecore._numerics.blocks cimport gram_scratch, take_block, tile_rows
from ridgecore._numerics.dense cimport add_scaled, clear, column, part
from ridgecore._numerics.lapack cimport syrk
from ridgecore._numerics.runner cimport run_tasks, slots_for
from ridgecore._numerics.workspace cimport Mark, should_stop, take, take_matrix


cdef enum:
    FEWEST_ROWS = 4  # From here, reading the columns transposes them all into a block's buffer.
    THREADED_SYRK = 512  # Rows from which dsyrk keeps all threads busy.
    MOST_STRIPES = 16
    STRIPE_DOUBLES = 1 << 20  # The memory for all stripes' sums.
    STRIPE_COST = 1 << 19  # Multiply-adds that are worth handing to a thread.


# Stripes depend on the shape alone, so the sum has the same bits for any number of threads.
cdef struct Stripes:
    Rows transposed
    Matrix sums  # A square for each stripe, side by side.
    Py_ssize_t length
    Block* blocks  # One for each thread,
    Matrix scratch  # as is a column of this.


cdef void add_stripe(void* context, Py_ssize_t index, int slot) noexcept nogil:
    cdef const Stripes* stripes = <const Stripes*>context
    cdef Py_ssize_t size = stripes.sums.rows, step = tile_rows(size), start
    cdef Py_ssize_t stop = min((index + 1) * stripes.length, stripes.transposed.count)
    cdef Block block = stripes.blocks[slot]
    cdef Matrix tile = Matrix(data=block.buffer, rows=0, columns=size, stride=block.pitch)
    cdef Matrix sums = part(stripes.sums, 0, size, index * size, size)
    for start from index * stripes.length <= start < stop by step:
        kernels().read(&stripes.transposed, start, min(step, stop - start), &block)
        tile.rows = block.padded
        clear(part(tile, block.count, block.padded - block.count, 0, size))
        kernels().gram_of_tile(&block, tile, sums, column(stripes.scratch, slot))


cdef void add_outer(Matrix a, Matrix out, Runner* runner, Workspace* space) noexcept nogil:
    """Add aaᵀ to the upper triangle of out."""
    cdef Py_ssize_t size = a.rows, i, j
    if not FEWEST_ROWS <= size < THREADED_SYRK:
        syrk(a, False, out)
        return
    cdef Mark mark = space.top
    cdef Py_ssize_t count = min(<Py_ssize_t>MOST_STRIPES, STRIPE_DOUBLES // (size * size))
    count = max(1, min(count, a.columns * size * size // (2 * STRIPE_COST)) // 2 * 2)
    cdef int slots = slots_for(runner, count)
    cdef Column* columns = <Column*>take(space, size, sizeof(Column))
    cdef Stripes stripes = Stripes(
        transposed=bare_rows(columns, size, 0, a.columns),
        sums=take_matrix(space, size, count * size),
        length=(a.columns + count - 1) // count,
        blocks=<Block*>take(space, slots, sizeof(Block)),
        scratch=take_matrix(space, gram_scratch(tile_rows(size), size), slots),
    )
    if space.failed:
        return
    for i in range(slots):
        stripes.blocks[i] = take_block(&stripes.transposed, tile_rows(size), space)
    if space.failed:
        return
    for j in range(size):
        columns[j] = plain_column(a.data + j, 8 * a.stride, Dtype.FLOAT64)
    clear(stripes.sums)
    run_tasks(runner, add_stripe, &stripes, count, slots)
    if should_stop(space):
        return
    for i in range(count):
        for j in range(size):
            add_scaled(column(out, j), 1, column(stripes.sums, i * size + j), j + 1)
    space.top = mark
