# From the lasso's state to an `Answer`.


cdef void match_fitted_value(const Lasso* lasso, Py_ssize_t i, double* z) noexcept nogil:
    """Make row i of Rz = Qᵀy - residual hold, by one step of back substitution.

    A z[i] that meets it to rounding stays: that may be far smaller than the rounding of y, which
    matters away from the data.
    """
    cdef Matrix r = lasso.problem.summary.factor
    cdef double target = lasso.problem.summary.rotated.data[i]
    cdef double rest = target
    cdef Py_ssize_t k
    if i >= lasso.skipped:
        rest -= to_double(to_dd(lasso.residual[i - lasso.skipped]))
    for k in range(i + 1, lasso.size):
        rest -= column(r, k)[i] * z[k]
    if i > 0 and fabs(rest - column(r, i)[i] * z[i]) <= 4 * DBL_EPSILON * fabs(target):
        return
    z[i] = rest / column(r, i)[i]


cdef DoubleDouble free_intercept(const Lasso* lasso, const double* z, Real others) noexcept nogil:
    """z[0] less what the other terms add to it or, if that cancels more, the curve's value at 0."""
    cdef const Change* m = &lasso.problem.monomial
    cdef Real value = real(0), value_parts = real(0), other_parts = real(0), share
    cdef Py_ssize_t k
    for k in range(lasso.size):
        share = mul(from_dd(m.value[m.start[k]]), real(z[k]))
        value = add(value, share)
        value_parts = add(value_parts, size_of(share))
        share = mul(lasso.inverse_values[lasso.inverse.start[k]], lasso.c[k])
        other_parts = add(other_parts, size_of(share))
    if GRADED and larger(mul(other_parts, real(ROUNDING)), mul(value_parts, real(DBL_EPSILON))):
        return to_dd(value)
    return to_dd(sub(real(z[0]), others))


cdef void write_coefficients(const Lasso* lasso, Answer* answer, Workspace* space) noexcept nogil:
    """z is M⁻¹c, corrected by the fitted values where that sum may cancel."""
    cdef const Summary* summary = lasso.problem.summary
    cdef Py_ssize_t rows = summary.factor.rows, i, k, entry
    cdef double* z = answer.z.data
    cdef Real* sums = take_reals(space, lasso.size)
    if space.failed:
        return
    set_zero(sums, lasso.size)
    for k in range(lasso.size):
        answer.c[k] = to_dd(lasso.c[k])
        for entry in range(lasso.inverse.start[k], lasso.inverse.start[k + 1]):
            i = lasso.inverse.row[entry]
            sums[i] = add(sums[i], mul(lasso.inverse_values[entry], lasso.c[k]))
    for k in range(lasso.size):
        z[k] = to_double(to_dd(sums[k]))
    if GRADED and summary.head.rank == rows:
        for i in range(rows - 1, 0, -1):
            match_fitted_value(lasso, i, z)
    match_fitted_value(lasso, 0, z)
    z[0] += tail(summary, 0).shift
    if lasso.skipped:
        answer.c[0] = free_intercept(lasso, z, sums[0])


cdef double hat_trace(const Lasso* lasso) noexcept nogil:
    """The hat matrix is QQᵀ on the rows of the data."""
    cdef const ActiveSet* active = &lasso.active
    cdef double trace = lasso.skipped, share
    cdef Py_ssize_t j
    if lasso.l1_ratio == 1:
        return trace + active.count
    for j in range(active.count):
        share = to_double(to_dd(length(q_of(active, j), active.height)))
        trace += share * share
    return trace


cdef double active_rcond(const ActiveSet* active, Workspace* space) noexcept nogil:
    """The reciprocal condition number of the active columns, each scaled to length 1."""
    cdef Matrix t = take_matrix(space, active.count, active.count)
    cdef Real* scaled = active.scratch
    cdef Py_ssize_t i, j
    if space.failed or active.count == 0:
        return 1
    for j in range(active.count):
        copy_reals(t_of(active, j), scaled, j + 1)
        divide_all(scaled, j + 1, length(scaled, j + 1))
        for i in range(j + 1):
            column(t, j)[i] = to_double(to_dd(scaled[i]))
    return triangular_rcond(t, space)


cdef void write_answer(
    const Lasso* lasso, const Ties* ties, Answer* answer, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t i
    write_coefficients(lasso, answer, space)
    answer.misfit[0] = to_double(to_dd(length(lasso.residual, lasso.active.height)))
    memset(answer.undetermined, 0, lasso.size)
    for i in range(ties.count):
        if lasso.l1_ratio == 1 or not is_penalised(lasso.role[ties.term[i]]):
            answer.undetermined[ties.term[i]] = True
