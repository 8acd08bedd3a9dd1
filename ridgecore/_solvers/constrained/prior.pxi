# What the search for alpha needs of a problem with equalities.
#
# Without the data, the equalities and the penalty leave a limit, which the fit tends to as alpha
# grows, and directions J with deviations D. Ridge then acts on the singular values of RJD.


cdef Py_ssize_t factor_prior(
    const Problem* problem, Matrix left, DoubleDouble* pivots, double* limit, Workspace* space
) noexcept nogil:
    """RJD = left · pivots · (an orthogonal matrix). Returns the rank, or NONE on failure.

    Pivoting keeps the entries of `left` within 1.
    """
    cdef Solving* solving = begin_equalities(problem, space)
    if solving == NULL or solving.status != Status.OK:
        return NONE
    cdef Tableau* tableau = &solving.tableau
    cdef Py_ssize_t size = tableau.size, rank = 0, row = NONE, i, k
    cdef Observation seen
    cdef Real largest, reach
    observe_penalty(solving)
    round_solution(solving, limit)
    allow_for_rounding(solving)
    tableau.noise = tableau.open_noise
    while is_running(solving):
        largest = real(0)
        for k in range(solving.active + rank, size):
            for i in range(solving.fit_row, tableau.height):
                reach = mul(tableau.deviation[k], column_of(tableau, k)[i])
                if larger(reach, largest) and sign_of(entry_of(tableau, i, k)):
                    largest = reach
                    row = i
        if not sign_of(largest):
            return rank if tableau.least_pivot * MOST_LOSS >= 1 else NONE
        seen = Observation(row, solving.active + rank, size, real(0))
        pin(tableau, seen, list_links(tableau, seen))
        for i in range(left.rows):
            column(left, rank)[i] = rounded_off(tableau.gain[solving.fit_row + i])
        pivots[rank] = to_dd(tableau.deviation[seen.first])
        rank += 1
    return NONE
