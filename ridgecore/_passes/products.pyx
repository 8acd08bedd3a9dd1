"""AᵀA of a surface from each distinct product of two terms, summed once.

With its variables sorted, a product of over `degree` factors splits in just one way into a head
and a tail of `degree` factors, with no variable of the head after the tail's first. So the tails
that start with a given variable meet only the heads that end by it. For five variables at degree
three that is a third of all pairs.
"""

from libc.string cimport memcpy

from ridgecore._kernels.types cimport Block, Terms
from ridgecore._numerics.blocks cimport tile_rows
from ridgecore._numerics.dense cimport column
from ridgecore._numerics.workspace cimport take, take_matrix
from ridgecore._passes.steps cimport stopped
from ridgecore._passes.sweep cimport Sweep, open_sweep, run_sweep
from ridgecore._passes.tiles cimport fill_beside, tile_pitch, view_tile
from ridgecore._summary.basis cimport raised


cdef enum:
    MOST_FACTORS = 200


# The sums have a row for each head, and a column for each tail, then y, then the constant.
cdef struct Split:
    const Terms* terms
    int* heads  # All terms, by their last variable,
    int* place  # and where each is among those.
    int* head_count  # Per variable: the heads that end by it,
    int* first_tail  # and the first tail that starts with it.


cdef void lay_out(Split* split) noexcept nogil:
    cdef const Terms* terms = split.terms
    cdef int filled = 0, variable, k
    for variable in range(terms.variables):
        for k in range(terms.size):
            if terms.variable[k] == variable:
                split.heads[filled] = k
                split.place[k] = filled
                filled += 1
        k = 0
        for _ in range(terms.degree):
            k = raised(terms, k, variable)
        split.head_count[variable] = filled
        split.first_tail[variable] = k
    split.first_tail[terms.variables] = terms.size + 2


cdef bint visit_split(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    cdef const Split* split = <const Split*>sweep.context
    cdef Py_ssize_t size = split.terms.size, last = split.terms.variables - 1, v, first
    cdef Matrix tile = view_tile(sweep, block, scratch, size + 2), sums
    cdef Block quiet = block[0]
    cdef double squares = 0
    if not fill_beside(sweep, block, tile, &squares):
        return False
    memcpy(column(tile, size + 1), tile.data, 8 * tile.rows)
    room[sweep.width - 1] += squares
    for v in range(last + 1):
        first = split.first_tail[v]
        quiet.streams = block.streams if v == last else 0
        sums = Matrix(
            data=room + (first - split.first_tail[0]) * size, rows=split.head_count[v],
            columns=split.first_tail[v + 1] - first, stride=size,
        )
        sweep.job.kernels.cross(&quiet, tile, split.heads, first, sums)
    return True


cdef double product_of(const Split* split, const double* sums, int a, int b) noexcept nogil:
    cdef const Terms* terms = split.terms
    cdef int factors[MOST_FACTORS]  # From the last variable to the first.
    cdef int count = 0, head = 0, tail = 0, k
    while a or b:
        if a == 0 or (b and terms.variable[b] > terms.variable[a]):
            a, b = b, a
        factors[count] = terms.variable[a]
        count += 1
        a = terms.parent[a]
    for k in range(count - 1, -1, -1):
        if k >= terms.degree or count <= terms.degree:
            head = raised(terms, head, factors[k])
        else:
            tail = raised(terms, tail, factors[k])
    tail = tail if tail else terms.size + 1
    return sums[split.place[head] + (tail - split.first_tail[0]) * terms.size]


cdef Matrix sum_distinct_products(Job* job, const Plan* plan) noexcept nogil:
    """[AᵀA, Aᵀy]. Each variable's terms must be plain powers."""
    cdef const Terms* terms = plan.basis.terms
    cdef Py_ssize_t size = terms.size, j, k
    cdef int* room = <int*>take(job.space, 2 * (size + terms.variables) + 1, sizeof(int))
    cdef Matrix out = take_matrix(job.space, size + 1, size + 1)
    if stopped(job):
        return out
    cdef Split split = Split(
        terms=terms, heads=room, place=room + size, head_count=room + 2 * size,
        first_tail=room + 2 * size + terms.variables,
    )
    lay_out(&split)
    cdef Py_ssize_t tails = size - split.first_tail[0]
    cdef Sweep sweep = open_sweep(job, plan, visit_split)
    sweep.context = &split
    sweep.width = size * (tails + 2) + 1
    sweep.block_rows = tile_rows(size)
    sweep.scratch = (size + 2) * tile_pitch(&sweep)
    sweep.row_cost = size * (size + 48) // 6
    cdef const double* sums = run_sweep(&sweep)
    if sums == NULL:
        return out
    for k in range(size):
        for j in range(k + 1):
            column(out, k)[j] = product_of(&split, sums, j, k)
        column(out, size)[k] = sums[split.place[k] + tails * size]
    column(out, size)[size] = sums[sweep.width - 1]
    out.rows = size
    return out
