"""Terms for a surface in which a variable has a far value, such as a fill value.

Every power of that variable, and every product with it, would hold little but that row. So its
second node is the far value, and the first node of each other variable is from the same row.
Then only the linear term is large there, and the others show the ordinary rows.

A linear fit uses no second node. It keeps there a value so far that it swamps the other rows.
"""

from libc.math cimport fabs, pow, sqrt

from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.dense cimport column, dot, norm, reciprocal_power
from ridgecore._numerics.workspace cimport Mark, take, take_matrix
from ridgecore._summary.basis cimport degree_of, last_node, power_in, raised, stem_of, use_powers
from ridgecore._summary.record cimport has_uneven_weights, offset_of


cdef double FAR_SPREADS = 1000  # Beyond ordinary tails, and short of where a cubic loses digits.
cdef double LEAST_SPREAD = 100  # In roundings of the centre. Less is one value.
cdef double PRODUCT_ROUNDING = 1e-13  # Of its column of R.
cdef double COARSE_SHARE = 1e-4  # Of a spread. Rounding of this size can hide a term.
cdef double SHARED_COSINE = 0.5  # Columns that are far in different rows have about 0.


cdef inline double unit_of(const Basis* basis, Py_ssize_t variable, Bulk bulk) noexcept nogil:
    return bulk.spread or fabs(basis.origin[variable] + bulk.centre) or 1


cdef bint is_far(
    const Basis* basis, Py_ssize_t variable, Bulk bulk, double distance
) noexcept nogil:
    """Never from values that only rounding separates, which the terms would then tell apart."""
    cdef double rounding = basis.epsilon[variable] * fabs(basis.origin[variable] + bulk.centre)
    if 0 < bulk.spread < LEAST_SPREAD * rounding:
        return False
    return not fabs(distance) <= FAR_SPREADS * unit_of(basis, variable, bulk)


cdef double remoteness(
    const Basis* basis, const Bulk* bulk, const double* row, Py_ssize_t variable
) noexcept nogil:
    """Of one value of a row, in spreads. 0 unless it is far."""
    cdef double distance = fabs(row[variable] - bulk[variable].centre)
    if not is_far(basis, variable, bulk[variable], distance):
        return 0
    return distance / unit_of(basis, variable, bulk[variable])


cdef double first_node(
    const Basis* basis, const Bulk* bulk, Matrix farthest, Py_ssize_t variable
) noexcept nogil:
    """The variable's value in the row where another is the most remote, or else its centre."""
    cdef double node = basis.node[last_node(basis, variable)], most = 0, own
    cdef const double* row
    cdef Py_ssize_t other
    for other in range(farthest.columns):
        row = column(farthest, other)
        own = remoteness(basis, bulk, row, other)
        if own > most and not remoteness(basis, bulk, row, variable):
            most, node = own, row[variable]
    return node


cdef void use_far_value(Basis* basis, Py_ssize_t variable, Bulk bulk, double far) noexcept nogil:
    cdef Py_ssize_t second = variable * (basis.terms.degree + 1) + 1
    cdef double centre = basis.node[second], radius = fabs(far - bulk.centre)
    if is_far(basis, variable, bulk, centre - bulk.centre):  # Most rows hold the far value.
        centre = bulk.centre
    use_powers(basis, variable, centre, bulk.spread or radius)
    basis.node[second] = far
    basis.scale[second - 1] = basis.scale[last_node(basis, variable)] = reciprocal_power(radius)


cdef void use_far_nodes(Basis* basis, const Bulk* bulk, Matrix farthest) noexcept nogil:
    """Change plain powers as far values need. Column v is the row where variable v is farthest."""
    cdef Py_ssize_t step = basis.terms.degree + 1, v
    for v in range(farthest.columns):
        if remoteness(basis, bulk, column(farthest, v), v):
            use_far_value(basis, v, bulk[v], column(farthest, v)[v])
    for v in range(farthest.columns):
        basis.node[v * step] = first_node(basis, bulk, farthest, v)


cdef bint has_far_node(const Basis* basis, Py_ssize_t variable) noexcept nogil:
    cdef Py_ssize_t second = variable * (basis.terms.degree + 1) + 1
    cdef Py_ssize_t centre = last_node(basis, variable) if basis.terms.degree > 1 else second - 1
    return basis.node[second] != basis.node[centre]


cdef bint has_far_nodes(const Basis* basis) noexcept nogil:
    cdef Py_ssize_t v
    if basis.terms.kind != Kind.SURFACE or basis.terms.degree < 2:
        return False
    for v in range(basis.terms.variables):
        if has_far_node(basis, v):
            return True
    return False


cdef bint swamps(
    const Basis* basis, Py_ssize_t variable, Bulk bulk, double deviation
) noexcept nogil:
    """Whether far values, which give a linear term this deviation, round its other values away."""
    cdef double rounding = max(2 * basis.epsilon[variable], PRODUCT_ROUNDING) * deviation
    return 0 < COARSE_SHARE * bulk.spread < rounding and is_far(basis, variable, bulk, deviation)


cdef double deviation_in(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    cdef double length = norm(column(summary.factor, variable + 1) + 1, summary.factor.rows - 1)
    cdef double scale = summary.basis.scale[variable * (summary.basis.terms.degree + 1)]
    return length / fabs(summary.factor.data[0]) / scale


cdef bint shares_far_rows(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    """With another variable. No nodes can then keep those rows out of all terms but one."""
    cdef Py_ssize_t rows = summary.factor.rows - 1, other
    cdef const double* ours = column(summary.factor, variable + 1) + 1
    cdef const double* theirs
    for other in range(summary.basis.terms.variables):
        if other == variable or not has_far_node(&summary.basis, other):
            continue
        theirs = column(summary.factor, other + 1) + 1
        if fabs(dot(ours, theirs, rows)) > SHARED_COSINE * norm(ours, rows) * norm(theirs, rows):
            return True
    return False


cdef double node_in(
    const Summary* summary, const Basis* basis, Py_ssize_t variable, Py_ssize_t e
) noexcept nogil:
    """A variable's node, from the origin of this basis."""
    cdef double node = summary.basis.node[variable * (basis.terms.degree + 1) + e]
    return offset_of(summary, basis, variable) + node


cdef double middle_of(const Summary* part, const Basis* basis, Py_ssize_t variable) noexcept nogil:
    """The centre of a part, which its first node may have left for a far row."""
    return node_in(part, basis, variable, basis.terms.degree)


cdef inline double rms_of(const Summary* summary, Py_ssize_t term) noexcept nogil:
    return norm(column(summary.factor, term), summary.factor.rows) / fabs(summary.factor.data[0])


cdef Bulk bulk_of_part(const Summary* part, const Basis* basis, Py_ssize_t variable) noexcept nogil:
    """Beside a far value it is the second term that measures the other rows."""
    cdef const Basis* own = &part.basis
    cdef Py_ssize_t second = variable * (own.terms.degree + 1) + 1, term = variable + 1
    cdef double size = rms_of(part, term)
    if has_far_node(own, variable):
        size = min(rms_of(part, raised(own.terms, term, variable)), 1)
    if size and has_uneven_weights(part):  # R does not tell where the light rows lie.
        size = 1
    return Bulk(middle_of(part, basis, variable), size / own.scale[second])


cdef Bulk bulk_of_parts(
    const Summary* parts, Py_ssize_t count, const Basis* basis, Py_ssize_t variable
) noexcept nogil:
    """That of the widest part, or else the one nearest 0, grown over the parts that are not far."""
    cdef Bulk bulk = bulk_of_part(parts, basis, variable), own
    cdef double origin = basis.origin[variable], before = -1, distance
    cdef Py_ssize_t p
    for p in range(1, count):
        own = bulk_of_part(parts + p, basis, variable)
        if own.spread > bulk.spread:
            bulk = own
        elif bulk.spread == 0 and fabs(origin + own.centre) < fabs(origin + bulk.centre):
            bulk = own
    while bulk.spread > before:
        before = bulk.spread
        for p in range(count):
            distance = fabs(middle_of(parts + p, basis, variable) - bulk.centre)
            if not is_far(basis, variable, bulk, distance):
                bulk.spread = max(bulk.spread, distance)
    return bulk


cdef void find_farthest(
    const Summary* parts, Py_ssize_t count, const Basis* basis, Py_ssize_t variable, double centre,
    double* row,
) noexcept nogil:
    """A part's second node is its far value, or its centre if it has none."""
    cdef const Summary* farthest = parts
    cdef double most = 0, distance
    cdef Py_ssize_t p, v
    for p in range(count):
        distance = fabs(node_in(parts + p, basis, variable, 1) - centre)
        if distance > most:
            most, farthest = distance, parts + p
    for v in range(basis.terms.variables):
        row[v] = node_in(farthest, basis, v, 0)
    row[variable] = node_in(farthest, basis, variable, 1)


cdef void keep_swamping_value(
    const Summary* parts, Py_ssize_t count, Basis* basis, Py_ssize_t variable
) noexcept nogil:
    """It is one that a part has kept, or the centre of a part that has only far rows."""
    cdef const Summary* widest = parts
    cdef double weight = 0, value, deviation
    cdef Py_ssize_t p
    for p in range(count):
        weight += parts[p].head.weight
        if has_far_node(&parts[p].basis, variable):
            basis.node[2 * variable + 1] = node_in(parts + p, basis, variable, 1)
            return
        if deviation_in(parts + p, variable) > deviation_in(widest, variable):
            widest = parts + p
    cdef Bulk bulk = Bulk(node_in(widest, basis, variable, 0), deviation_in(widest, variable))
    for p in range(count):
        value = node_in(parts + p, basis, variable, 0)
        deviation = fabs(value - bulk.centre) * sqrt(parts[p].head.weight / weight)
        if swamps(basis, variable, bulk, deviation):
            basis.node[2 * variable + 1] = value


cdef void keep_far_nodes(
    const Summary* parts, Py_ssize_t count, Basis* basis, Workspace* space
) noexcept nogil:
    """For the basis of a sum of parts. A far row must stay on its nodes, or its terms cancel."""
    cdef Mark mark = space.top
    cdef Py_ssize_t variables = basis.terms.variables, v
    if basis.terms.kind == Kind.LINEAR:
        for v in range(variables):
            keep_swamping_value(parts, count, basis, v)
    if basis.terms.degree < 2:
        return
    cdef Bulk* bulk = <Bulk*>take(space, variables, sizeof(Bulk))
    cdef Matrix farthest = take_matrix(space, variables, variables)
    if space.failed:
        return
    for v in range(variables):
        bulk[v] = bulk_of_parts(parts, count, basis, v)
        find_farthest(parts, count, basis, v, bulk[v].centre, column(farthest, v))
    use_far_nodes(basis, bulk, farthest)
    space.top = mark


cdef int with_power(const Terms* terms, int term, int variable, int power) noexcept nogil:
    """The term with another power of one variable."""
    cdef int last = terms.variable[term]
    if term and last > variable:
        return raised(terms, with_power(terms, terms.parent[term], variable, power), last)
    term = stem_of(terms, term) if last == variable else term
    for _ in range(power):
        term = raised(terms, term, variable)
    return term


cdef bint are_exclusive(const Summary* summary, int variable, int other) noexcept nogil:
    """Whether one of the two is 0 in every row, as in a one-hot code. The other's node is at 0."""
    cdef const Basis* basis = &summary.basis
    cdef Py_ssize_t first = variable * (basis.terms.degree + 1), i
    cdef int pair = with_power(basis.terms, other + 1, variable, 1)
    cdef const double* alone = column(summary.factor, other + 1)
    cdef const double* product = column(summary.factor, pair)
    cdef double node = (basis.origin[variable] + basis.node[first]) * basis.scale[first]
    cdef double noise = PRODUCT_ROUNDING * norm(product, summary.factor.rows)
    for i in range(summary.factor.rows):
        if fabs(product[i] + node * alone[i]) > noise:
            return False
    return True


cdef bint is_zero_only_at_far_row(const Summary* summary, int term, int variable) noexcept nogil:
    """Of the user's own term. The first nodes of the other variables are that row."""
    cdef const Basis* basis = &summary.basis
    cdef bint is_zero = False
    cdef int other
    for other in range(basis.terms.variables):
        if other != variable and power_in(basis.terms, term, other):
            if basis.node[other * (basis.terms.degree + 1)] == -basis.origin[other]:
                if are_exclusive(summary, variable, other):
                    return False
                is_zero = True
    return is_zero


cdef double loss_to(const Summary* summary, int term, int variable) noexcept nogil:
    """About how many times smaller a variable's far values make what a term adds to the others.

    Far rows that the nodes have missed swamp it. And where its other factors vanish at the far
    rows already, the factor of the far node is nearly constant, so that it repeats a lower term.
    """
    cdef const Terms* terms = summary.basis.terms
    cdef const double* scale = summary.basis.scale + variable * (terms.degree + 1)
    cdef int rest = with_power(terms, term, variable, 0)
    cdef int highest = terms.degree - degree_of(terms, rest)
    cdef double ordinary = rms_of(summary, rest)
    cdef bint has_spread = scale[1] != scale[0]
    if rest == term or ordinary == 0 or not has_spread:
        return 1
    # The term with the first power is in units of the far distance, and the others of the spread.
    cdef double linear = rms_of(summary, with_power(terms, rest, variable, 1)) / ordinary
    cdef double loss = rms_of(summary, with_power(terms, rest, variable, highest)) / ordinary
    if power_in(terms, term, variable) == 1:
        loss = max(loss, linear * (scale[1] / scale[0]))
    return max(loss, pow(linear, 1 - highest)) if rest and linear else loss


cdef double loss_to_far_values(const Summary* summary, int term) noexcept nogil:
    cdef double loss = 1
    cdef int variable
    for variable in range(summary.basis.terms.variables):
        if has_far_node(&summary.basis, variable):
            loss *= max(loss_to(summary, term, variable), 1)
    return loss
