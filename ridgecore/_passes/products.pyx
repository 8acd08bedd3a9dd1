"""AᵀA of a surface from each distinct product of two terms, summed once.

With its variables sorted, a product of over `degree` factors splits in just one way into a head
and a tail of `degree` factors, with no variable of the head after the tail's first. So the tails
that start with a given variable meet only the heads that end by it. For five variables at degree
three that is a third of all pairs.
"""

from libc.string cimport memcpy

from ridgecore._kernels.types cimport Block, Terms
from ridgecore._numerics.blocks cimport pitch_for, tile_rows
from ridgecore._numerics.dense cimport column
from ridgecore._numerics.workspace cimport take, take_matrix
from ridgecore._passes.sweep cimport Sweep, run_sweep, stopped
from ridgecore._passes.tiles cimport fill_beside


cdef enum:
    MOST_FACTORS = 200


# The sums have a row for each head, and a column for each tail, then y, then the constant.
cdef struct Split:
    const Terms* terms
    int* heads  # All terms, by their last variable,
    int* place  # and where each is among those.
    int* head_count  # Per variable: the heads that end by it,
    int* first_tail  # and the first tail that starts with it.


cdef inline int raised(const Terms* terms, int term, int variable) noexcept nogil:
    return terms.first_child[term] + variable - terms.variable[term]


cdef void lay_out(Split* split) noexcept nogil:
    cdef const Terms* terms = split.terms
    cdef int filled = 0, variable, k
    for variable in range(terms.variables):
        for k in range(terms.size):
            if terms.variable[k] == variable:
                split.heads[filled], split.place[k], filled = k, filled, filled + 1
        k = 0
        for _ in range(terms.degree):
            k = raised(terms, k, variable)
        split.head_count[variable], split.first_tail[variable] = filled, k
    split.first_tail[terms.variables] = terms.size + 2


cdef bint visit_split(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    cdef const Split* split = <const Split*>sweep.context
    cdef Py_ssize_t size = split.terms.size, last = split.terms.variables - 1, v, first
    cdef Matrix tile = Matrix(scratch, block.padded, size + 2, pitch_for(sweep.block_rows))
    cdef Block quiet = block[0]
    cdef double squares = 0
    if not fill_beside(sweep.job, block, tile, size, &squares):
        return False
    memcpy(column(tile, size + 1), tile.data, 8 * tile.rows)
    room[sweep.width - 1] += squares
    for v in range(last + 1):
        first, quiet.streams = split.first_tail[v], block.streams if v == last else 0
        sweep.job.kernels.cross_listed(&quiet, tile, split.heads, first, Matrix(
            room + (first - split.first_tail[0]) * size, split.head_count[v],
            split.first_tail[v + 1] - first, size,
        ))
    return True


cdef double product_of(const Split* split, const double* sums, int a, int b) noexcept nogil:
    cdef const Terms* terms = split.terms
    cdef int factors[MOST_FACTORS]  # From the last variable to the first.
    cdef int count = 0, head = 0, tail = 0, k
    while a or b:
        if a == 0 or (b and terms.variable[b] > terms.variable[a]):
            a, b = b, a
        factors[count], count, a = terms.variable[a], count + 1, terms.parent[a]
    for k in range(count - 1, -1, -1):
        if k >= terms.degree or count <= terms.degree:
            head = raised(terms, head, factors[k])
        else:
            tail = raised(terms, tail, factors[k])
    tail = tail if tail else terms.size + 1
    return sums[split.place[head] + (tail - split.first_tail[0]) * terms.size]


cdef Matrix sum_distinct_products(Job* job) noexcept nogil:
    """[AᵀA, AᵀB] in the layout of `tiles`. Each variable's terms must be plain powers."""
    cdef const Terms* terms = job.summary.basis.terms
    cdef Py_ssize_t size = terms.size, step = tile_rows(size), j, k
    cdef int* room = <int*>take(job.space, 2 * (size + terms.variables) + 1, sizeof(int))
    cdef Matrix out = take_matrix(job.space, size + 1, size + 1)
    if stopped(job):
        return out
    cdef Split split = Split(
        terms, room, room + size, room + 2 * size, room + 2 * size + terms.variables
    )
    lay_out(&split)
    cdef Py_ssize_t tails = size - split.first_tail[0]
    cdef Sweep sweep = Sweep(
        job, visit_split, NULL, &split, size * (tails + 2) + 1, (size + 2) * pitch_for(step), step,
        size * (size + 48) // 6, False,
    )
    cdef const double* sums = run_sweep(&sweep)
    for k in range(size if sums else 0):
        for j in range(k + 1):
            column(out, k)[j] = product_of(&split, sums, j, k)
        column(out, size)[k] = sums[split.place[k] + tails * size]
        column(out, size)[size] = sums[sweep.width - 1]
    out.rows = size
    return out
