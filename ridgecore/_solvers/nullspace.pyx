"""Share a fit among dependent terms so that the penalty, or the norm, is least."""

from libc.math cimport fabs

from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.dense cimport (
    add_gram, add_scaled, clear, column, dot, set_identity, solve_positive, solve_upper, vector,
)
from ridgecore._numerics.double_double cimport dd, times, to_double
from ridgecore._numerics.workspace cimport (
    Mark, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._solvers.problem cimport Tier
from ridgecore._summary.basis cimport change_of_basis


cdef inline void add_link(
    Reduction* reduction, Matrix sizes, Py_ssize_t row, Py_ssize_t term, double value
) noexcept nogil:
    column(reduction.links, row)[term] += value
    column(sizes, row)[term] = max(column(sizes, row)[term], fabs(value))


cdef void fill_links(
    const PivotedQR* qr, Reduction* reduction, Matrix sizes, int* place, Workspace* space
) noexcept nogil:
    """links = ([I, dependence]·lengths·M⁻¹)ᵀ, and in `sizes` the scale of each entry's error."""
    cdef Py_ssize_t rank = qr.rank, size = sizes.rows, i, k, entry, term
    cdef const Change* inverse = &reduction.inverse
    cdef double share, value
    clear(reduction.links)
    for k in range(size):
        place[qr.order[k]] = k
    for k in range(size):
        if should_stop_if_large(space, size):
            return
        # The last entry of a column is its diagonal.
        share = to_double(times(inverse.value[inverse.start[k + 1] - 1], dd(qr.length[k])))
        for i in range(rank):
            column(sizes, i)[k] = fabs(share)
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            term = inverse.row[entry]
            share = to_double(times(inverse.value[entry], dd(qr.length[term])))
            if place[term] < rank:
                add_link(reduction, sizes, place[term], k, share)
                continue
            for i in range(rank):
                value = share * column(qr.dependence, place[term] - rank)[i]
                add_link(reduction, sizes, i, k, value)


cdef inline bint is_cheaper(
    const Problem* problem, const Reduction* reduction, const double* links, Py_ssize_t a,
    Py_ssize_t b,
) noexcept nogil:
    if problem.tier[a] != problem.tier[b]:
        return problem.tier[a] < problem.tier[b]
    return fabs(links[a]) / reduction.weight[a] > fabs(links[b]) / reduction.weight[b]


cdef Py_ssize_t cheapest_term(
    const Problem* problem, const Reduction* reduction, const double* links
) noexcept nogil:
    """The spare term that meets this row for the least penalty, or -1."""
    cdef Py_ssize_t best = -1, k
    for k in range(reduction.links.rows):
        if links[k] == 0 or reduction.row_of[k] >= 0:
            continue
        if best < 0 or is_cheaper(problem, reduction, links, k, best):
            best = k
    return best


cdef Py_ssize_t choose_basic_term(
    const Problem* problem, Reduction* reduction, Py_ssize_t row, const double* cleaned
) noexcept nogil:
    """The row becomes `cleaned`, its links without the noise, unless that leaves no spare term."""
    cdef double* links = column(reduction.links, row)
    cdef Py_ssize_t term = cheapest_term(problem, reduction, cleaned), k
    if term >= 0:
        for k in range(reduction.links.rows):
            links[k] = cleaned[k]
        return term
    term = cheapest_term(problem, reduction, links)
    if term >= 0:
        return term
    term = 0  # Only after an underflow. Dividing by zero lets the caller know.
    while reduction.row_of[term] >= 0:
        term += 1
    return term


cdef void pivot_on(
    Reduction* reduction, Matrix sizes, double noise, Py_ssize_t row, Py_ssize_t term
) noexcept nogil:
    """Make the term's link 1 in this row, and 0 in the others."""
    cdef Py_ssize_t size = sizes.rows, rank = sizes.columns, i, k
    cdef double* source = column(reduction.links, row)
    cdef double* scale = column(sizes, row)
    cdef double* target
    cdef double share = 1 / source[term]
    reduction.basic[row] = term
    reduction.row_of[term] = row
    for k in range(size):
        source[k] *= share
        scale[k] *= fabs(share)
    for k in range(rank):
        column(reduction.mixing, row)[k] *= share
    source[term] = 1
    for i in range(rank):
        if i == row:
            continue
        target = column(reduction.links, i)
        scale = column(sizes, i)
        share = target[term]
        if fabs(share) > noise * scale[term]:
            for k in range(size):
                target[k] -= share * source[k]
                scale[k] = max(scale[k], fabs(share) * column(sizes, row)[k])
                scale[k] = max(scale[k], fabs(source[k]) * scale[term])  # The share's own error.
            add_scaled(column(reduction.mixing, i), -share, column(reduction.mixing, row), rank)
        target[term] = 0


cdef void eliminate(
    const Problem* problem, Reduction* reduction, Matrix sizes, double noise, double* cleaned,
    Workspace* space,
) noexcept nogil:
    """Gauss-Jordan, ending with the constant's row: it is the only full one in a linear fit."""
    cdef Py_ssize_t size = sizes.rows, rank = sizes.columns, row, k, term
    cdef double* source
    cdef double* scale
    for row in range(rank - 1, -1, -1):
        if should_stop_if_large(space, size):
            return
        source = column(reduction.links, row)
        scale = column(sizes, row)
        for k in range(size):
            cleaned[k] = source[k] if fabs(source[k]) > noise * scale[k] else 0
        term = choose_basic_term(problem, reduction, row, cleaned)
        pivot_on(reduction, sizes, noise, row, term)
    for row in range(rank):
        source = column(reduction.links, row)
        scale = column(sizes, row)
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
    const Problem* problem, const PivotedQR* qr, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t rank = qr.rank, size = problem.monomial.size, i, k
    cdef bint is_surface = problem.summary.basis.terms.kind == Kind.SURFACE
    cdef Reduction out = Reduction(
        inverse=change_of_basis(NULL, &problem.summary.basis, space),
        links=take_matrix(space, size, rank),
        mixing=take_matrix(space, rank, rank),
        basic=<int*>take(space, rank, sizeof(int)),
        row_of=<int*>take(space, size, sizeof(int)),
        weight=take_doubles(space, size),
        coupling=take_matrix(space, rank, rank),
    )
    cdef Mark mark = space.top
    cdef Matrix sizes = take_matrix(space, size, rank)
    cdef double* scratch = take_doubles(space, size)
    if space.failed:
        return out
    fill_links(qr, &out, sizes, out.row_of, space)
    set_identity(out.mixing)
    set_identity(out.coupling)
    for k in range(size):
        out.row_of[k] = -1
        out.weight[k] = to_double(problem.weight[k])
    # The dependences of a surface pass through several shifts, each of which adds rounding.
    eliminate(problem, &out, sizes, qr.noise * (100 if is_surface else 1), scratch, space)
    if space.failed:
        return out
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
            term = reduction.basic[i]
            scratch[i] = 0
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
