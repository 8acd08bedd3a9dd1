# The lasso on a few of the terms, from their normal equations.
#
# It minimises ½zᵀ(G + ridge)z - bᵀz + Σ λ|z|. Coordinate descent comes near the solution cheaply.
# The method of descent.pxi then ends at its support, here with a Cholesky factor. If z may not be
# negative, λ may be 0 for all terms.

cdef enum:
    NONE = -1
    MOST_SWEEPS = 40
    MOST_DELETIONS = 8  # From the factor. For more, it is quicker to factor again.

cdef double OVER_RELAXATION = 1.4  # Any step under twice the best one descends.
cdef double LEAST_PIVOT = 1e-10  # Squared, over its diagonal entry: the rest would be rounding.
cdef double GRADIENT_ROUNDING = 4e-15  # Of a column's length times the size of the fit's terms.


# A "member" indexes the terms of the working set, and a "place" the active members.
cdef struct Member:
    double moment  # b = fᵀd
    double length
    double bound  # λ, which is 0 for a term without a penalty.
    double ridge
    double z
    int sign  # That z must keep while the member is active; 0 if it has no penalty.
    bint is_active


cdef struct WorkingSet:
    Py_ssize_t count
    Py_ssize_t capacity
    int* term
    Member* members
    double* gradient  # b - Gz
    Matrix gram
    Py_ssize_t active_count
    int* active
    Matrix upper  # The factor of G + ridge for the active members, with room for all that may be.
    double* direction  # By place: the way in which z is to move.
    Matrix scratch  # GROUP columns.
    int* listed  # Scratch, for all members.
    Ranked* ranked  # Scratch, for all terms.
    double target_length
    bint is_one_sided  # No z may be negative, and so none is free.
    Workspace* space


cdef WorkingSet take_working_set(
    const Columns* columns, Py_ssize_t capacity, Py_ssize_t most_active, bint is_one_sided
) noexcept nogil:
    cdef Workspace* space = columns.space
    return WorkingSet(
        count=0,
        capacity=capacity,
        term=<int*>take(space, capacity, sizeof(int)),
        members=<Member*>take(space, capacity, sizeof(Member)),
        gradient=take_doubles(space, capacity),
        gram=take_matrix(space, pitch_for(capacity), capacity),
        active_count=0,
        active=<int*>take(space, capacity, sizeof(int)),
        upper=take_matrix(space, pitch_for(most_active), most_active),
        direction=take_doubles(space, capacity),
        scratch=take_matrix(space, pitch_for(capacity), min(capacity + 1, <Py_ssize_t>GROUP)),
        listed=<int*>take(space, capacity, sizeof(int)),
        ranked=<Ranked*>take(space, columns.body.columns, sizeof(Ranked)),
        target_length=columns.target_length,
        is_one_sided=is_one_sided,
        space=space,
    )


cdef inline Matrix factor_of(const WorkingSet* working) noexcept nogil:
    return leading(working.upper, working.active_count)


cdef inline Member* active_at(const WorkingSet* working, Py_ssize_t place) noexcept nogil:
    return working.members + working.active[place]


cdef inline int sign_of(double value) noexcept nogil:
    return (value > 0) - (value < 0)


cdef inline bint is_free(const WorkingSet* working, const Member* member) noexcept nogil:
    return member.bound == 0 and not working.is_one_sided


cdef inline double pull_of(double gradient, bint is_one_sided) noexcept nogil:
    """What a term that is 0 has to set against its λ."""
    return gradient if is_one_sided else fabs(gradient)


cdef inline double soft_threshold(double value, double bound, bint is_one_sided) noexcept nogil:
    return value - min(value if is_one_sided else max(value, -bound), bound)


cdef Py_ssize_t list_support(const WorkingSet* working, int* members, double* z) noexcept nogil:
    cdef Py_ssize_t count = 0, m
    for m in range(working.count):
        if working.members[m].z:
            members[count] = m
            z[count] = working.members[m].z
            count += 1
    return count


cdef double gradient_rounding(const WorkingSet* working) noexcept nogil:
    """For a column of length 1."""
    cdef double size = working.target_length
    cdef Py_ssize_t m
    for m in range(working.count):
        size += fabs(working.members[m].z) * working.members[m].length
    return GRADIENT_ROUNDING * size


cdef void update_gradient(WorkingSet* working) noexcept nogil:
    cdef double* z = working.scratch.data
    cdef Py_ssize_t count = list_support(working, working.listed, z), m
    cdef Listed support = Listed(leading(working.gram, working.count), working.listed, count)
    clear(vector(working.gradient, working.count))
    kernels().add_listed(support, z, working.gradient)
    for m in range(working.count):
        working.gradient[m] = working.members[m].moment - working.gradient[m]


cdef bint sweep(WorkingSet* working, double tolerance) noexcept nogil:
    """A step along each coordinate. Returns whether none was off by this share of its λ.

    Without a λ, a coordinate has settled if it neither reaches 0 nor leaves it.
    """
    cdef Listed one = Listed(leading(working.gram, working.count), NULL, 1)
    cdef bint has_settled = True
    cdef Member* member
    cdef double curvature, step, z, change
    cdef int m
    for m in range(working.count):
        member = working.members + m
        if member.z == 0 and pull_of(working.gradient[m], working.is_one_sided) <= member.bound:
            continue
        curvature = member.length * member.length + member.ridge
        step = OVER_RELAXATION / curvature
        z = member.z + step * (working.gradient[m] - member.ridge * member.z)
        z = soft_threshold(z, step * member.bound, working.is_one_sided)
        if member.bound == 0 and working.is_one_sided and (z == 0) != (member.z == 0):
            has_settled = False
        change = member.z - z
        member.z = z
        one.index = &m
        kernels().add_listed(one, &change, working.gradient)
        if member.bound and fabs(change) * curvature > tolerance * member.bound:
            has_settled = False
    return has_settled


cdef bint descend_coordinates(WorkingSet* working, double tolerance) noexcept nogil:
    """Returns whether they settled."""
    update_gradient(working)
    for _ in range(MOST_SWEEPS):
        if should_stop_if_large(working.space, working.count) or sweep(working, tolerance):
            return True
    return False


cdef void read_products(
    const WorkingSet* working, int m, Py_ssize_t start, double* out
) noexcept nogil:
    """Those of a member with the active ones, from this place on."""
    cdef const double* products = column(working.gram, m)
    cdef Py_ssize_t place
    for place in range(start, working.active_count):
        out[place] = products[working.active[place]]


cdef bint append_solved(WorkingSet* working, int m, const double* solved) noexcept nogil:
    """Given U⁻ᵀ times its products. Returns False if the member depends on the active ones."""
    cdef Py_ssize_t place = working.active_count
    cdef double diagonal = column(working.gram, m)[m] + working.members[m].ridge
    cdef double rest = diagonal - kernels().sum_of_squares(solved, place)
    if place == working.upper.columns or not rest > LEAST_PIVOT * diagonal:
        return False
    memcpy(column(working.upper, place), solved, 8 * place)
    column(working.upper, place)[place] = sqrt(rest)
    working.active[place] = m
    working.members[m].is_active = True
    working.active_count += 1
    return True


cdef void activate(WorkingSet* working, const int* listed, Py_ssize_t count) noexcept nogil:
    """Append these members to the factor, apart from any that depend on those before."""
    cdef Py_ssize_t first, known, j
    cdef Matrix sides, side
    for first from 0 <= first < count by GROUP:
        if should_stop_if_large(working.space, working.active_count):
            return
        known = working.active_count
        sides = part(working.scratch, 0, known, 0, min(<Py_ssize_t>GROUP, count - first))
        for j in range(sides.columns):
            read_products(working, listed[first + j], 0, column(sides, j))
        forward_substitute(factor_of(working), 0, sides)
        for j in range(sides.columns):
            side = part(sides, 0, working.active_count, j, 1)
            read_products(working, listed[first + j], known, side.data)
            forward_substitute(factor_of(working), known, side)
            append_solved(working, listed[first + j], side.data)


cdef void deactivate(WorkingSet* working, Py_ssize_t place) noexcept nogil:
    active_at(working, place).is_active = False
    active_at(working, place).z = 0
    delete_column(factor_of(working), place, working.scratch)
    working.active_count -= 1
    memmove(
        working.active + place, working.active + place + 1,
        (working.active_count - place) * sizeof(int),
    )


cdef void truncate_factor(WorkingSet* working, Py_ssize_t count) noexcept nogil:
    while working.active_count > count:
        working.active_count -= 1
        active_at(working, working.active_count).is_active = False


cdef inline bint belongs(const WorkingSet* working, const Member* member) noexcept nogil:
    """In the active set."""
    return member.z != 0 or is_free(working, member)


cdef void drop_zeros(WorkingSet* working) noexcept nogil:
    """Take the members that do not belong out of the factor, and perhaps others after them."""
    cdef Py_ssize_t count = 0, first = working.active_count, place
    for place in range(working.active_count - 1, -1, -1):
        if not belongs(working, active_at(working, place)):
            count += 1
            first = place
    if count > MOST_DELETIONS:
        truncate_factor(working, first)
    for place in range(working.active_count - 1, -1, -1):
        if not belongs(working, active_at(working, place)):
            deactivate(working, place)


cdef bint factor_support(WorkingSet* working) noexcept nogil:
    """Large coefficients come first: they seldom leave, and it is the last that may not fit in.

    Returns False if members without a penalty depend on each other.
    """
    cdef Ranking ranking = open_ranking(working.ranked, working.capacity)
    cdef Member* member
    cdef Py_ssize_t m
    cdef double size
    drop_zeros(working)
    for m in range(working.count):
        member = working.members + m
        if belongs(working, member) and not member.is_active:
            size = INFINITY if is_free(working, member) else fabs(member.z) * member.length
            offer(&ranking, m, size)
    sort_ranking(&ranking)
    for m in range(ranking.count):
        working.listed[m] = ranking.entries[m].item
    activate(working, working.listed, ranking.count)
    for m in range(working.count):
        member = working.members + m
        if not member.is_active and is_free(working, member):
            return False
        if not member.is_active:
            member.z = 0
        member.sign = 0 if is_free(working, member) else sign_of(member.z)
    return True


cdef void solve_for_signs(WorkingSet* working) noexcept nogil:
    """Point the direction at the best coefficients for the present signs."""
    cdef const Member* member
    cdef Py_ssize_t place
    for place in range(working.active_count):
        member = active_at(working, place)
        working.direction[place] = member.moment - member.sign * member.bound
    forward_substitute(factor_of(working), 0, vector(working.direction, working.active_count))
    back_substitute(factor_of(working), working.direction)
    for place in range(working.active_count):
        working.direction[place] -= active_at(working, place).z


cdef struct Move:
    double step
    bint is_blocked  # A coefficient reached zero, and its member has left.


cdef Move line_search(WorkingSet* working, double longest) noexcept nogil:
    """Add up to this multiple of the direction, or until a coefficient reaches zero."""
    cdef const double* direction = working.direction
    cdef Py_ssize_t first = NONE, place
    cdef double step = longest
    cdef Member* member
    for place in range(working.active_count):
        member = active_at(working, place)
        if member.sign * direction[place] < 0 and -member.z / direction[place] <= step:
            first = place
            step = max(-member.z / direction[place], 0.0)
    if step == INFINITY:
        return Move(step=0, is_blocked=False)
    for place in range(working.active_count):
        active_at(working, place).z += step * direction[place]
    if first != NONE:
        deactivate(working, first)
    return Move(step=step, is_blocked=first != NONE)


cdef int worst_violator(const WorkingSet* working) noexcept nogil:
    cdef double largest = gradient_rounding(working), violation
    cdef const Member* member
    cdef int worst = NONE, m
    for m in range(working.count):
        member = working.members + m
        violation = pull_of(working.gradient[m], working.is_one_sided) - member.bound
        if not member.is_active and violation > largest * member.length:
            worst = m
            largest = violation / member.length
    return worst


cdef bint enter(WorkingSet* working, int m) noexcept nogil:
    """A member that the active ones span is traded for the first of them to reach zero."""
    cdef Member* member = working.members + m
    cdef double* links = working.direction
    cdef Py_ssize_t place
    member.sign = sign_of(working.gradient[m])
    read_products(working, m, 0, links)
    forward_substitute(factor_of(working), 0, vector(links, working.active_count))
    if append_solved(working, m, links):
        return True
    back_substitute(factor_of(working), links)
    for place in range(working.active_count):
        links[place] *= -member.sign
    cdef Move move = line_search(working, INFINITY)
    if move.is_blocked:
        member.z = member.sign * move.step
        activate(working, &m, 1)
    return member.is_active


cdef bint finish(WorkingSet* working) noexcept nogil:
    """Go on to the exact support. Returns False if these equations cannot find it."""
    cdef int entered = NONE
    if not factor_support(working):
        return False
    for _ in range(20 + 20 * working.count):  # Reached only by circling on rounding.
        if should_stop_if_large(working.space, working.count):
            return False
        solve_for_signs(working)
        if line_search(working, 1).is_blocked:
            if entered != NONE and not working.members[entered].is_active:
                return False
            entered = NONE
            continue
        update_gradient(working)
        entered = worst_violator(working)
        if entered == NONE:
            return True
        if not enter(working, entered):
            return False
    return False


cdef void drop_idle(WorkingSet* working) noexcept nogil:
    """Make room, by forgetting the members that are 0."""
    cdef int* kept = working.listed
    cdef Py_ssize_t count = 0, place, m, i
    drop_zeros(working)
    for m in range(working.count):
        if belongs(working, working.members + m):
            kept[count] = m
            count += 1
    for place in range(working.active_count):
        m = 0
        while kept[m] != working.active[place]:
            m += 1
        working.active[place] = m
    for m in range(count):
        working.term[m] = working.term[kept[m]]
        working.members[m] = working.members[kept[m]]
        for i in range(count):
            column(working.gram, m)[i] = column(working.gram, kept[m])[kept[i]]
    working.count = count
