"""Share a fit among dependent terms so that the penalty, or the norm, is least."""

from libc.math cimport fabs

from ridgecore._numerics.dense cimport (
    add_gram, add_scaled, clear, column, dot, solve_positive, solve_upper, vector,
)
from ridgecore._numerics.double_double cimport dd, times, to_double
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._solvers.problem cimport Tier
from ridgecore._summary.basis cimport change_of_basis


cdef void fill_links(
    const Revealed* revealed, Reduction* reduction, Matrix sizes, int* place
) noexcept nogil:
    """links = ([I, dependence]·lengths·M⁻¹)ᵀ, and in `sizes` the scale of each entry's error."""
    cdef Py_ssize_t rank = revealed.upper.rows, size = sizes.rows, i, k, entry, term
    cdef const Change* inverse = &reduction.inverse
    cdef double share, value
    clear(reduction.links)
    for k in range(size):
        place[revealed.order[k]] = k
    for k in range(size):
        # The last entry of a column is its diagonal.
        share = to_double(times(inverse.value[inverse.start[k + 1] - 1], dd(revealed.length[k])))
        for i in range(rank):
            column(sizes, i)[k] = fabs(share)
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            term = inverse.row[entry]
            share = to_double(times(inverse.value[entry], dd(revealed.length[term])))
            for i in range(place[term] if place[term] < rank else 0, min(place[term] + 1, rank)):
                value = share
                if place[term] >= rank:
                    value *= column(revealed.dependence, place[term] - rank)[i]
                column(reduction.links, i)[k] += value
                column(sizes, i)[k] = max(column(sizes, i)[k], fabs(value))


cdef Py_ssize_t cheapest_term(
    const Problem* problem, const Reduction* reduction, const double* links
) noexcept nogil:
    """The spare term that meets this row for the least penalty."""
    cdef Py_ssize_t best = -1, k
    for k in range(reduction.links.rows):
        if links[k] != 0 and reduction.row_of[k] < 0 and (
            best < 0
            or problem.tier[k] < problem.tier[best]
            or problem.tier[k] == problem.tier[best]
            and fabs(links[k]) / reduction.weight[k] > fabs(links[best]) / reduction.weight[best]
        ):
            best = k
    return best


cdef void eliminate(
    const Problem* problem, Reduction* reduction, Matrix sizes, double noise, double* cleaned
) noexcept nogil:
    """Gauss-Jordan, ending with the constant's row: it is the only full one in a linear fit."""
    cdef Py_ssize_t size = sizes.rows, rank = sizes.columns, row, i, k, term
    cdef double* source
    cdef double* target
    cdef double* scale
    cdef double share
    for row in range(rank - 1, -1, -1):
        source, scale = column(reduction.links, row), column(sizes, row)
        for k in range(size):
            cleaned[k] = source[k] if fabs(source[k]) > noise * scale[k] else 0
        term = cheapest_term(problem, reduction, cleaned)
        if term < 0:
            term = cheapest_term(problem, reduction, source)
        else:
            for k in range(size):
                source[k] = cleaned[k]
        if term < 0:  # Only after an underflow. Dividing by zero lets the caller know.
            term = 0
            while reduction.row_of[term] >= 0:
                term += 1
        reduction.basic[row], reduction.row_of[term], share = term, row, 1 / source[term]
        for k in range(size):
            source[k], scale[k] = source[k] * share, scale[k] * fabs(share)
        for k in range(rank):
            column(reduction.mixing, row)[k] *= share
        source[term] = 1
        for i in range(rank):
            target, scale = column(reduction.links, i), column(sizes, i)
            share = target[term]
            if i != row and fabs(share) > noise * scale[term]:
                for k in range(size):
                    target[k] -= share * source[k]
                    scale[k] = max(scale[k], fabs(share * source[k]))
                add_scaled(
                    column(reduction.mixing, i), -share, column(reduction.mixing, row), rank
                )
            if i != row:
                target[term] = 0
    for row in range(rank):
        source, scale = column(reduction.links, row), column(sizes, row)
        for k in range(size):
            if reduction.row_of[k] < 0 and fabs(source[k]) <= noise * scale[k]:
                source[k] = 0


cdef inline double coupled(
    const Problem* problem, const Reduction* reduction, Py_ssize_t row, Py_ssize_t term
) noexcept nogil:
    """An entry of K. Across tiers it vanishes in the limit."""
    cdef Py_ssize_t basic = reduction.basic[row]
    if reduction.row_of[term] >= 0 or problem.tier[term] != problem.tier[basic]:
        return 0
    return column(reduction.links, row)[term] / reduction.weight[term] * reduction.weight[basic]


cdef Reduction reduce_terms(
    const Problem* problem, const Revealed* revealed, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t rank = revealed.upper.rows, size = problem.monomial.size, i, k
    cdef Py_ssize_t variables = problem.summary.basis.terms.variables
    cdef Reduction out = Reduction(
        change_of_basis(NULL, &problem.summary.basis, space),
        take_matrix(space, size, rank),
        take_matrix(space, rank, rank),
        <int*>take(space, rank, sizeof(int)),
        <int*>take(space, size, sizeof(int)),
        take_doubles(space, size),
        take_matrix(space, rank, rank),
    )
    cdef Mark mark = space.top
    cdef Matrix sizes = take_matrix(space, size, rank)
    cdef double* scratch = take_doubles(space, size)
    if space.failed:
        return out
    fill_links(revealed, &out, sizes, out.row_of)
    clear(out.mixing)
    clear(out.coupling)
    for k in range(size):
        out.row_of[k], out.weight[k] = -1, to_double(problem.weight[k])
    for i in range(rank):
        column(out.mixing, i)[i] = column(out.coupling, i)[i] = 1
    # The dependences of a surface pass through several shifts, each of which adds rounding.
    eliminate(problem, &out, sizes, revealed.noise * (100 if size > variables + 1 else 1), scratch)
    for i in range(rank):
        for k in range(size):
            column(sizes, i)[k] = coupled(problem, &out, i, k)
    add_gram(sizes, out.coupling, space)
    solve_positive(out.coupling, scratch, 0, space)
    space.top = mark
    return out


cdef void spread_coefficients(
    const Problem* problem, const Reduction* reduction, const double* b, double* c, double* scratch
) noexcept nogil:
    """Find the cheapest c that gives b, heaviest tier first."""
    cdef Py_ssize_t size = reduction.links.rows, rank = reduction.links.columns, i, k, term
    cdef int tier
    cdef bint present
    clear(vector(c, size))
    for tier in range(<int>Tier.PENALISED, -1, -1):
        present = False
        for i in range(rank):
            term, scratch[i] = reduction.basic[i], 0
            if <int>problem.tier[term] == tier:
                present = True
                scratch[i] = reduction.weight[term] * (
                    dot(column(reduction.mixing, i), b, rank)
                    - dot(column(reduction.links, i), c, size)
                )
        if not present:
            continue
        solve_upper(reduction.coupling, True, vector(scratch, rank))
        solve_upper(reduction.coupling, False, vector(scratch, rank))
        for i in range(rank):
            if scratch[i] != 0:
                c[reduction.basic[i]] = scratch[i] / reduction.weight[reduction.basic[i]]
                for k in range(size):
                    c[k] += coupled(problem, reduction, i, k) * scratch[i] / reduction.weight[k]
