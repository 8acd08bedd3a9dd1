"""Choose the well-conditioned terms that fits work in, and convert between bases."""

from libc.math cimport INFINITY, fabs

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._kernels.types cimport PADDING, Block, Kind
from ridgecore._numerics.dense cimport reciprocal_power
from ridgecore._numerics.double_double cimport add_product, dd, minus, over, plus, times
from ridgecore._numerics.workspace cimport Mark, take, take_doubles

include "../_numerics/real_dd.pxi"
include "recurrence.pxi"

# Against the strongest candidate. A fainter first node would leave the first terms nearly parallel.
cdef double FAINTEST_CENTRE = 0.01


cdef Terms lay_out_terms(Py_ssize_t variables, Py_ssize_t degree, Workspace* space) noexcept nogil:
    cdef Py_ssize_t size = 1, k, parent = 0, variable
    for k in range(1, degree + 1):
        size = size * (variables + k) // k
    cdef int* room = <int*>take(space, 4 * size, sizeof(int))
    cdef Terms terms = Terms(
        kind=Kind.POLYNOMIAL, variables=variables, degree=degree, size=size, parent=NULL,
        variable=NULL, power=NULL, first_child=NULL,
    )
    if variables > 1:
        terms.kind = Kind.LINEAR if degree == 1 else Kind.SURFACE
    if space.failed:
        return terms
    terms.parent, terms.variable = room, room + size
    terms.power, terms.first_child = room + 2 * size, room + 3 * size
    terms.parent[0] = terms.variable[0] = terms.power[0] = 0
    k = 1
    while k < size:
        terms.first_child[parent] = k
        for variable in range(terms.variable[parent], variables):
            terms.parent[k], terms.variable[k] = parent, variable
            terms.power[k] = terms.power[parent] + 1 if variable == terms.variable[parent] else 1
            k += 1
        parent += 1
    return terms


cdef void use_chebyshev(Basis* basis, double low, double high) noexcept nogil:
    cdef double half = 0.5 * high - 0.5 * low
    cdef double scale = 1 / half if half > 0 else 1
    cdef Py_ssize_t e
    basis.chebyshev = True
    for e in range(basis.terms.degree + 1):
        basis.node[e] = 0.5 * low + 0.5 * high
        basis.scale[e] = 2 * scale if e else scale


cdef void use_powers(Basis* basis, Py_ssize_t variable, double centre, double reach) noexcept nogil:
    """Powers of the variable's distance from a centre, in units of about `reach`."""
    cdef Py_ssize_t count = basis.terms.degree + 1, e
    basis.chebyshev = False
    for e in range(variable * count, (variable + 1) * count):
        basis.node[e] = centre
        basis.scale[e] = reciprocal_power(reach if reach > 0 else basis.origin[variable] + centre)


cdef double weighted_median(Candidates candidates, const double* strength) noexcept nogil:
    """Narrow an interval around the median by trying one candidate inside it at a time."""
    cdef double low = -INFINITY, high = INFINITY, trial = 0, below, equal, above, x
    cdef Py_ssize_t i, at = 0
    while True:
        # Starting far from the last trial keeps sorted candidates from taking quadratic time.
        at = (at * 7 + candidates.count // 2 + 1) % candidates.count
        for i in range(candidates.count + 1):
            if i == candidates.count:
                return trial
            at = at + 1 if at + 1 < candidates.count else 0
            if low < candidates.x[at] < high:
                break
        trial = candidates.x[at]
        below = equal = above = 0
        for i in range(candidates.count):
            x = candidates.x[i]
            below += strength[i] * strength[i] * (x < trial)
            equal += strength[i] * strength[i] * (x == trial)
            above += strength[i] * strength[i] * (x > trial)
        if below > equal + above:
            high = trial
        elif above > equal + below:
            low = trial
        else:
            return trial


cdef double first_node(Candidates candidates, const double* strength) noexcept nogil:
    """The strong candidate nearest the median, which can be a light row between two giants."""
    cdef double median = weighted_median(candidates, strength), node = INFINITY
    cdef Py_ssize_t i
    for i in range(candidates.count):
        if strength[i] >= FAINTEST_CENTRE and fabs(candidates.x[i] - median) <= fabs(node - median):
            node = candidates.x[i]
    return node


cdef Py_ssize_t use_newton(Basis* basis, Candidates candidates, Workspace* space) noexcept nogil:
    """Put the nodes on Leja points: each is the candidate at which its own term is largest.

    Returns how many distinct nodes there are. Terms from there on vanish at every candidate.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t size = basis.terms.size, rank = 1, i, best
    cdef double* value = take_doubles(space, candidates.count)
    cdef double largest = 0, scale, reach = 0
    if space.failed:
        return 0
    for i in range(candidates.count):
        largest = max(largest, candidates.strength[i])
    for i in range(candidates.count):
        value[i] = candidates.strength[i] / largest
    basis.chebyshev = False
    basis.node[0] = first_node(candidates, value)
    scale = 1
    while rank < size:
        largest = best = 0
        for i in range(candidates.count):
            value[i] = value[i] * scale * (candidates.x[i] - basis.node[rank - 1])
            if fabs(value[i]) > largest:
                largest, best = fabs(value[i]), i
        if largest == 0:
            break
        scale = basis.scale[rank - 1] = reciprocal_power(largest)
        basis.node[rank] = candidates.x[best]
        rank += 1
    for i in range(rank):
        reach = max(reach, fabs(basis.node[i] - basis.node[0]))
    for i in range(rank - 1, size):
        basis.scale[i] = reciprocal_power(reach if reach > 0 else basis.origin[0] + basis.node[0])
        if i >= rank:
            basis.node[i] = basis.node[0]
    space.top = mark
    return rank


cdef void evaluate_in(
    const Basis* basis, const double* x, Matrix out, const double** columns, double* room
) noexcept nogil:
    """There is room for `PADDING` values of each variable and each term."""
    cdef Py_ssize_t variables = basis.terms.variables, start, count, i, k, v
    cdef Matrix tile = Matrix(
        data=room + variables * PADDING, rows=PADDING, columns=out.rows, stride=PADDING
    )
    cdef Block block
    block.columns, block.root = columns, NULL
    for start from 0 <= start < out.columns by PADDING:
        count = min(<Py_ssize_t>PADDING, out.columns - start)
        for v in range(variables):
            columns[v] = room + v * PADDING
            for i in range(PADDING):
                room[v * PADDING + i] = x[(start + min(i, count - 1)) * variables + v]
        kernels().fill_terms(&block, basis, tile)
        for i in range(count):
            for k in range(out.rows):
                out.data[k + (start + i) * out.stride] = tile.data[i + k * PADDING]


cdef void evaluate_terms(const Basis* basis, const double* x, Matrix out) noexcept nogil:
    """A polynomial's first terms, with a column for each x, by the kernel that fills the tiles."""
    cdef double room[PADDING * (MAX_DEGREE + 2)]
    cdef const double* values
    evaluate_in(basis, x, out, &values, room)


cdef void evaluate_products(
    const Basis* basis, const double* points, Matrix out, Workspace* space
) noexcept nogil:
    """Likewise for several variables. The points follow each other."""
    cdef Py_ssize_t variables = basis.terms.variables
    cdef const double** columns = <const double**>take(space, variables, sizeof(double*))
    cdef double* room = take_doubles(space, PADDING * (variables + out.rows))
    if not space.failed:
        evaluate_in(basis, points, out, columns, room)


cdef Change change_of_basis(
    const Basis* source, const Basis* target, Workspace* space
) noexcept nogil:
    """Column k is the source's term k written in the target's terms. NULL is the user's own."""
    cdef const Terms* terms = source.terms if source else target.terms
    cdef Py_ssize_t size = terms.size, at = 1, k, stem, entry, f, row
    cdef Py_ssize_t* start = <Py_ssize_t*>take(space, size + 1, sizeof(Py_ssize_t))
    cdef Change change = Change(
        source=source, target=target, size=size, start=start, row=NULL, value=NULL
    )
    if space.failed:
        return change
    start[0], start[1] = 0, 1
    for k in range(1, size):
        stem = stem_of(terms, k)
        start[k + 1] = start[k] + (terms.power[k] + 1) * (start[stem + 1] - start[stem])
    change.row = <int*>take(space, start[size], sizeof(int))
    change.value = <DoubleDouble*>take(space, start[size], sizeof(DoubleDouble))
    if space.failed:
        return change
    change.row[0] = 0
    for k in range(1, size):
        stem = stem_of(terms, k)
        for entry in range(start[stem], start[stem + 1]):
            row = change.row[entry]
            for f in range(terms.power[k] + 1):
                if f:
                    row = raised(terms, row, terms.variable[k])
                change.row[at] = row
                at += 1
    expand_change(&change, change.value)
    return change


cdef void apply_change(
    const Change* change, const DoubleDouble* values, DoubleDouble* out
) noexcept nogil:
    cdef Py_ssize_t k, entry
    cdef DoubleDouble* total
    for k in range(change.size):
        out[k] = dd(0)
        for entry in range(change.start[k], change.start[k + 1]):
            total = out + change.row[entry]
            total[0] = add_product(total[0], change.value[entry], values[k])


cdef void apply_transposed(
    const Change* change, const DoubleDouble* values, DoubleDouble* out
) noexcept nogil:
    cdef Py_ssize_t k, entry
    for k in range(change.size):
        out[k] = dd(0)
        for entry in range(change.start[k], change.start[k + 1]):
            out[k] = add_product(out[k], change.value[entry], values[change.row[entry]])
