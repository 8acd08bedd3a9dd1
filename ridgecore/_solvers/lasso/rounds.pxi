# Grow the working set in rounds, until the gradient of all columns proves its solution.

cdef void add_member(Lasso* lasso, int k) noexcept nogil:
    cdef WorkingSet* working = &lasso.working
    working.term[working.count] = k
    working.members[working.count] = Member(
        moment=lasso.moment[k],
        length=lasso.columns.length[k],
        bound=bound_of(lasso, k),
        ridge=lasso.alpha * lasso.unit_ridge[k],
        z=0,
        sign=0,
        is_active=False,
    )
    working.count += 1
    lasso.is_member[k] = True


cdef void complete_gram(Lasso* lasso, Py_ssize_t known) noexcept nogil:
    cdef WorkingSet* working = &lasso.working
    extend_gram(&lasso.columns, working.term, known, leading(working.gram, working.count))


cdef void make_room(Lasso* lasso, Py_ssize_t wanted) noexcept nogil:
    cdef WorkingSet* working = &lasso.working
    cdef Py_ssize_t most = max(<Py_ssize_t>CACHED_MEMBERS, height_of(&lasso.columns)), m
    if working.count + wanted <= min(most, working.capacity):
        return
    for m in range(working.count):
        lasso.is_member[working.term[m]] = belongs(working, working.members + m)
    drop_idle(working)


cdef Py_ssize_t support_size(const WorkingSet* working) noexcept nogil:
    cdef Py_ssize_t count = 0, m
    for m in range(working.count):
        count += working.members[m].z != 0
    return count


cdef Ranking rank_violators(const Lasso* lasso) noexcept nogil:
    """The worst outside the working set: as many as it has in use, but at most half of them.

    Most of the weaker half are no longer violators once the others have been fitted.
    """
    cdef const WorkingSet* working = &lasso.working
    cdef Py_ssize_t wanted = max(<Py_ssize_t>FEWEST_ADMITTED, support_size(working)), k
    cdef Ranking ranking = open_ranking(working.ranked, wanted)
    cdef const double* length = lasso.columns.length
    cdef double rounding = gradient_rounding(working), violation
    for k in range(lasso.columns.body.columns):
        violation = violation_of(lasso, k)
        if violation > rounding * length[k] and not lasso.is_member[k]:
            offer(&ranking, k, violation / length[k])
    ranking.wanted = min(wanted, max(<Py_ssize_t>FEWEST_ADMITTED, ranking.offered // 2))
    sort_ranking(&ranking)
    return ranking


cdef bint admit(Lasso* lasso, const Ranking* violators) noexcept nogil:
    """Returns False if there is no room for any."""
    cdef WorkingSet* working = &lasso.working
    make_room(lasso, violators.count)
    cdef Py_ssize_t known = working.count, j
    for j in range(min(violators.count, working.capacity - known)):
        add_member(lasso, violators.entries[j].item)
    complete_gram(lasso, known)
    return working.count > known or violators.count == 0


cdef void find_gradient(Lasso* lasso) noexcept nogil:
    """From the columns themselves, and so free of the rounding in their normal equations."""
    cdef WorkingSet* working = &lasso.working
    cdef int* terms = working.listed
    cdef double* z = working.scratch.data
    cdef Py_ssize_t count = list_support(working, terms, z), j
    for j in range(count):
        terms[j] = working.term[terms[j]]
    find_residual(&lasso.columns, terms, z, count, lasso.residual)
    if count:
        multiply_all(&lasso.columns, lasso.residual, lasso.gradient, finds_lengths=False)
    else:
        memcpy(lasso.gradient, lasso.moment, 8 * lasso.columns.body.columns)


cdef void measure_error(Lasso* lasso) noexcept nogil:
    """U⁻ᵀ times what the active terms miss of their conditions is as long as the fit's error."""
    cdef WorkingSet* working = &lasso.working
    cdef const Member* member
    cdef Py_ssize_t place
    cdef double slope
    for place in range(working.active_count):
        member = active_at(working, place)
        slope = member.sign * member.bound + member.ridge * member.z
        working.direction[place] = lasso.gradient[working.term[working.active[place]]] - slope
    forward_substitute(factor_of(working), 0, vector(working.direction, working.active_count))
    lasso.error = norm(working.direction, working.active_count)


cdef bint refine(Lasso* lasso) noexcept nogil:
    """Returns whether the active coefficients are now accurate."""
    cdef WorkingSet* working = &lasso.working
    cdef double misfit = length_of(lasso.residual, height_of(&lasso.columns))
    cdef double size = lasso.columns.target_length
    measure_error(lasso)
    if lasso.error <= NEGLIGIBLE_IN_TARGET * size + NEGLIGIBLE_IN_RESIDUAL * misfit:
        return True
    back_substitute(factor_of(working), working.direction)
    if line_search(working, 1).is_blocked:
        return False
    find_gradient(lasso)
    measure_error(lasso)
    return lasso.error <= MOST_ERROR * size


cdef Ranking find_close_calls(const Lasso* lasso) noexcept nogil:
    """The idle terms that may be at their bounds, each with the most that it pulls at the fit."""
    cdef Ranking close = open_ranking(lasso.working.ranked, MOST_CLOSE_CALLS)
    cdef const double* length = lasso.columns.length
    cdef double rounding = gradient_rounding(&lasso.working), largest
    cdef Py_ssize_t k
    for k in range(lasso.columns.body.columns):
        largest = pull_of(lasso.gradient[k], lasso.working.is_one_sided)
        largest += (rounding + lasso.error) * length[k]
        if largest >= (1 - CLOSE_CALL) * bound_of(lasso, k) and lasso.z[k] == 0:
            offer(&close, k, max(violation_of(lasso, k) / (length[k] or 1) + rounding, 0.0))
    return close


cdef int member_for(Lasso* lasso, int k) noexcept nogil:
    """There must be room for a new one."""
    cdef int m = 0
    if not lasso.is_member[k]:
        add_member(lasso, k)
        complete_gram(lasso, lasso.working.count - 1)
    while lasso.working.term[m] != k:
        m += 1
    return m


cdef bint close_calls_are_harmless(Lasso* lasso) noexcept nogil:
    """They are no ties, and too weak to move the fit, if they are well apart from the others."""
    cdef WorkingSet* working = &lasso.working
    cdef Ranking close = find_close_calls(lasso)
    cdef Py_ssize_t known = working.active_count, j
    cdef double pull = 0, least_share = 1, pivot
    cdef int m
    if close.offered > MOST_CLOSE_CALLS:
        return False
    for j in range(close.count):
        if working.count == working.capacity and not lasso.is_member[close.entries[j].item]:
            return False
        m = member_for(lasso, close.entries[j].item)
        if working.members[m].is_active:
            continue
        activate(working, &m, 1)
        if not working.members[m].is_active:
            return False
        pivot = column(working.upper, working.active_count - 1)[working.active_count - 1]
        least_share = min(least_share, pivot / working.members[m].length)
        pull += close.entries[j].score
    truncate_factor(working, known)
    return pull <= MOST_ERROR * least_share * lasso.columns.target_length


cdef Py_ssize_t count_waiting(const Lasso* lasso) noexcept nogil:
    """The idle members that are violators."""
    cdef const WorkingSet* working = &lasso.working
    cdef Py_ssize_t count = 0, m
    for m in range(working.count):
        count += working.members[m].z == 0 and violation_of(lasso, working.term[m]) > 0
    return count


cdef bint repays_descent(const Lasso* lasso) noexcept nogil:
    """Coordinates are slow to settle on nearly parallel columns, and spoil an exact support."""
    return lasso.unsettled < MOST_UNSETTLED and count_waiting(lasso) > FEW_STEPS


cdef bint solve_by_rounds(Lasso* lasso) noexcept nogil:
    """Returns False if it cannot, or if the dual should take over.

    While violators are left waiting, a rough solution is enough to choose the next.
    """
    cdef WorkingSet* working = &lasso.working
    cdef Ranking violators
    cdef bint is_exact = False
    cdef int count
    for count in range(MOST_ROUNDS):
        violators = rank_violators(lasso)
        if is_exact and violators.count == 0:
            return True
        if not admit(lasso, &violators) or lasso.columns.space.failed:
            return False
        is_exact = True
        if repays_descent(lasso):
            is_exact = violators.offered == violators.count or count >= MOST_ROUGH_ROUNDS
            lasso.unsettled += not descend_coordinates(working, NEAR if is_exact else ROUGH)
        if lasso.may_use_dual and support_size(working) > DUAL_SHARE * height_of(&lasso.columns):
            lasso.uses_dual = True
            return False
        if is_exact and not finish(working):
            return False
        find_gradient(lasso)
    return False
