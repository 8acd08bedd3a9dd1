"""Rounding in the inputs is not information: make what depends to within it depend exactly.

The solvers then find the rank as for any other R. This is for a summary that is complete, since
what is rounding in one chunk may be part of a trend over all of them.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, hypot, sqrt

from ridgecore._kernels.types cimport Kind, Matrix
from ridgecore._numerics.dense cimport (
    clear, column, copy, norm, part, solve_positive, solve_upper, vector,
)
from ridgecore._numerics.double_double cimport DoubleDouble, add_product, dd, plus, to_double
from ridgecore._numerics.lapack cimport syrk
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._summary.basis cimport power_in, use_powers
from ridgecore._summary.rank cimport (
    PivotedQR, assess, cut_at, factorise_in_units, rank_threshold, solve_dependence,
)
from ridgecore._summary.record cimport UNKNOWN_RANK, Form, has_rows, set_height, tail
from ridgecore._summary.stiff cimport has_giant_weights
from ridgecore._summary.substitution cimport Substitution, largest_change, substitute
from ridgecore._summary.twins cimport join_twins, rests_on_twins, spacing_at


cdef enum:
    GLANCE = 8  # Rows of R that usually show a column to vary by more than its rounding.

cdef double DEPENDENT_RMS = 2  # In units of rounding, whose own rms is about 0.3.
cdef double RCOND_MARGIN = 100  # Covers the error of an estimated rcond.
cdef double LEAST_GRAM_RCOND = 1e-12  # Under this, the rcond of a product is itself rounding.
cdef double FEW_ROUNDINGS = 8 * DBL_EPSILON
cdef double FACTOR_ROUNDING = 32 * DBL_EPSILON  # About the most left of an exact dependence.
cdef double RANGE_IN_DEVIATIONS = 4  # About the most for rows of like weight.
cdef double TIE_BREAK = 1e-3  # Units grow by this share from the first variable to the last.


cdef inline Py_ssize_t node_of(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    return variable * (summary.basis.terms.degree + 1)


cdef inline double scale_of(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    return summary.basis.scale[node_of(summary, variable)]


cdef inline double mean_past_node(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    cdef double mean = column(summary.factor, variable + 1)[0] / summary.factor.data[0]
    return mean / scale_of(summary, variable)


cdef inline double mean_of(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    cdef double node = summary.basis.node[node_of(summary, variable)]
    return summary.basis.origin[variable] + node + mean_past_node(summary, variable)


cdef inline double deviation_of(
    const Summary* summary, Py_ssize_t variable, Py_ssize_t rows
) noexcept nogil:
    """The part of a variable's standard deviation that the first rows of R hold."""
    cdef double length = norm(column(summary.factor, variable + 1) + 1, rows - 1)
    return length / fabs(summary.factor.data[0]) / scale_of(summary, variable)


cdef double epsilon_of(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    """Giant weights shrink a deviation, and the rounding must shrink with it: light rows count."""
    cdef Py_ssize_t spare = node_of(summary, variable) + summary.basis.terms.degree
    cdef double epsilon = summary.basis.epsilon[variable], radius
    if summary.basis.terms.kind == Kind.POLYNOMIAL:
        # Rows of like weight have at least this deviation.
        radius = (0.5 * summary.head.high - 0.5 * summary.head.low) / sqrt(summary.head.count)
    elif has_giant_weights(summary):
        radius = 1 / summary.basis.scale[spare]
    else:
        return epsilon
    cdef double span = RANGE_IN_DEVIATIONS * deviation_of(summary, variable, summary.factor.rows)
    return epsilon * (span / radius) if span < radius else epsilon


cdef double unit_of(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    """The spacing of the variable's dtype at its root mean square."""
    cdef double deviation = deviation_of(summary, variable, summary.factor.rows)
    return spacing_at(hypot(mean_of(summary, variable), deviation), epsilon_of(summary, variable))


cdef bint is_constant(const Summary* summary, Py_ssize_t variable) noexcept nogil:
    """But for rounding."""
    cdef double deviation = deviation_of(summary, variable, summary.factor.rows)
    return 0 < deviation < DEPENDENT_RMS * unit_of(summary, variable)


cdef bint is_coarser_than(const Summary* summary, Py_ssize_t variable, double share) noexcept nogil:
    """Whether what counts as rounding may exceed this share of the variable's deviation."""
    cdef double reach = DEPENDENT_RMS * epsilon_of(summary, variable)
    cdef double mean = fabs(mean_of(summary, variable))
    cdef Py_ssize_t height = summary.factor.rows
    cdef double deviation = deviation_of(summary, variable, min(height, <Py_ssize_t>GLANCE))
    if reach * (mean + deviation) < share * deviation:
        return False
    deviation = deviation_of(summary, variable, height)
    return deviation > 0 and reach * (mean + deviation) > share * deviation


cdef inline bint has_wide_range(const Summary* summary) noexcept nogil:
    """Trusted Chebyshev terms leave x a deviation of over a thousandth of its range."""
    cdef double reach = fabs(summary.basis.origin[0]) + max(-summary.head.low, summary.head.high)
    return summary.head.high - summary.head.low > 1e4 * summary.basis.epsilon[0] * reach


cdef bint may_hold_rounding(const Summary* summary) noexcept nogil:
    """A quick test, which spares nearly all fits `remove_rounding`."""
    cdef Py_ssize_t height = summary.factor.rows, v
    if not has_rows(summary) or height == 1:
        return False
    if summary.head.form == Form.STIFF and has_giant_weights(summary):  # It went tier by tier.
        return False
    if summary.basis.chebyshev and summary.head.form == Form.CHOLESKY and has_wide_range(summary):
        return False
    if summary.basis.terms.kind == Kind.POLYNOMIAL:
        return is_coarser_than(summary, 0, 1) or rests_on_twins(summary)
    cdef double harmless = max(sqrt(summary.head.rcond / RCOND_MARGIN), rank_threshold(summary))
    for v in range(summary.basis.terms.variables):
        if is_coarser_than(summary, v, harmless):
            return True
    return False


cdef inline void note_change(Summary* summary, double share) noexcept nogil:
    summary.head.rounding = max(summary.head.rounding, share)


cdef void make_constant(Summary* summary, Py_ssize_t variable) noexcept nogil:
    """Move the node to the mean, and take every term that holds the variable to be 0."""
    cdef Py_ssize_t height = summary.factor.rows, k
    cdef double node = summary.basis.node[node_of(summary, variable)]
    note_change(summary, deviation_of(summary, variable, height) / fabs(mean_of(summary, variable)))
    use_powers(&summary.basis, variable, node + mean_past_node(summary, variable), 0)
    clear(part(summary.factor, 0, height, variable + 1, 1))
    for k in range(summary.basis.terms.variables + 1, summary.factor.columns):
        if power_in(summary.basis.terms, k, variable):
            clear(part(summary.factor, 0, height, k, 1))


cdef void drop_last_rows(
    Summary* summary, Py_ssize_t height, Form form, Workspace* space
) noexcept nogil:
    """Those of R hold only zeros. What the targets have there becomes residual."""
    cdef Py_ssize_t j
    cdef double lost
    for j in range(summary.rotated.columns):
        lost = norm(column(summary.rotated, j) + height, summary.factor.rows - height)
        tail(summary, j).residual = hypot(tail(summary, j).residual, lost)
    set_height(summary, height, form)
    summary.rotated_low = NULL
    assess(summary, space)


cdef void round_polynomial(Summary* summary, Workspace* space) noexcept nogil:
    if is_constant(summary, 0):
        make_constant(summary, 0)
        drop_last_rows(summary, 1, Form.HOUSEHOLDER, space)
    elif rests_on_twins(summary):
        join_twins(summary, space)


cdef void copy_uncentred(const Summary* summary, Matrix out, double* unit) noexcept nogil:
    """The constant and the first variables, with the length of a column whose rms is one unit."""
    cdef Py_ssize_t variables = summary.basis.terms.variables, v
    cdef double root = summary.factor.data[0], noise = rank_threshold(summary), least
    copy(part(summary.factor, 0, out.rows, 0, out.columns), out)
    unit[0] = fabs(root) * noise * DBL_EPSILON  # The constant is exact.
    for v in range(out.columns - 1):
        column(out, v + 1)[0] = mean_of(summary, v) * scale_of(summary, v) * root
        least = noise / DEPENDENT_RMS * deviation_of(summary, v, out.rows)  # R's own rounding.
        unit[v + 1] = fabs(root) * (max(unit_of(summary, v), least) * scale_of(summary, v) or 1)
        unit[v + 1] *= 1 + TIE_BREAK * (v - variables) / variables


cdef bint spans_all_rows(const Summary* summary, Workspace* space) noexcept nogil:
    """With more variables than rows, whether the first few leave no direction to rounding."""
    cdef Py_ssize_t rows = summary.factor.rows, i, k
    cdef Py_ssize_t count = min(rows + rows // 4 + GLANCE, summary.basis.terms.variables)
    if count < rows:
        return False
    cdef Matrix first = take_matrix(space, rows, count + 1), gram = take_matrix(space, rows, rows)
    cdef double* unit = take_doubles(space, count + 1)
    cdef double shortest = INFINITY
    if space.failed:
        return False
    copy_uncentred(summary, first, unit)
    for k in range(1, count + 1):
        for i in range(rows):
            column(first, k)[i] /= unit[k]
    clear(gram)
    syrk(part(first, 0, rows, 1, count), False, gram)
    for i in range(rows):
        shortest = min(shortest, column(gram, i)[i])
    cdef double rcond = solve_positive(gram, unit, 0, space)
    return rcond > LEAST_GRAM_RCOND and rcond * shortest > RCOND_MARGIN * DEPENDENT_RMS**2


cdef PivotedQR factorise_variables(const Summary* summary, Workspace* space) noexcept nogil:
    """Of the constant and the uncentred variables, up to the first that the others explain."""
    cdef Py_ssize_t height = summary.factor.rows, size = summary.basis.terms.variables + 1, k
    cdef Matrix columns = take_matrix(space, height, size)
    cdef double* unit = take_doubles(space, size)
    cdef double* shares = take_doubles(space, height)
    cdef PivotedQR qr
    qr.rank = 0
    if space.failed:
        return qr
    copy_uncentred(summary, columns, unit)
    qr = factorise_in_units(columns, unit, DEPENDENT_RMS, part(columns, 0, height, 0, 0), space)
    for k in range(2, qr.rank):
        copy(part(qr.upper, 0, k, k, 1), vector(shares, k))
        solve_upper(part(qr.upper, 0, k, 0, k), False, vector(shares, k))
        if fabs(column(qr.upper, k)[k]) < DEPENDENT_RMS * hypot(1, norm(shares, k)):
            cut_at(&qr, k)
            break
    return qr


cdef double largest_residual(const Summary* summary, const PivotedQR* qr) noexcept nogil:
    """What the independent variables leave of any other, as a share of its deviation."""
    cdef Py_ssize_t height = summary.factor.rows, k
    cdef const double* values
    cdef double largest = 0, length
    for k in range(qr.dependence.columns):
        values = column(qr.dependence, k)
        length = norm(values + 1, height - 1)
        largest = max(largest, norm(values + qr.rank, height - qr.rank) / length if length else 0)
    return largest


cdef double noise_in_change(const Summary* summary, const PivotedQR* qr) noexcept nogil:
    """What variables that depend exactly would seem to change by, as a share of a deviation."""
    cdef double noise = rank_threshold(summary), deviation
    cdef Py_ssize_t k, v
    for k in range(qr.rank, qr.rank + qr.dependence.columns):
        v = qr.order[k] - 1
        deviation = deviation_of(summary, v, summary.factor.rows)
        if deviation:
            noise = max(noise, FEW_ROUNDINGS * fabs(mean_of(summary, v)) / deviation)
    return noise


cdef inline DoubleDouble add_node(
    DoubleDouble total, const Summary* summary, Py_ssize_t term, double share
) noexcept nogil:
    """Add this share of what the working term lacks of its variable."""
    cdef double node = summary.basis.node[node_of(summary, term - 1)]
    cdef DoubleDouble offset = plus(dd(summary.basis.origin[term - 1]), dd(node))
    return add_product(total, offset, dd(share * scale_of(summary, term - 1)))


cdef void to_working_terms(const Summary* summary, PivotedQR* qr, Py_ssize_t k) noexcept nogil:
    """Turn one column of `dependence` into the shares of the working terms.

    A combination that needs no constant must keep none, or a fit without an intercept would use it.
    """
    cdef double* shares = column(qr.dependence, k)
    cdef Py_ssize_t term = qr.order[qr.rank + k], i
    cdef double rest = column(summary.factor, term)[0]
    cdef DoubleDouble offset = add_node(dd(0), summary, term, -1)
    for i in range(1, qr.rank):
        shares[i] *= qr.length[term] / qr.length[qr.order[i]]
        rest -= shares[i] * column(summary.factor, qr.order[i])[0]
        offset = add_node(offset, summary, qr.order[i], shares[i])
    shares[0] = rest / summary.factor.data[0] if shares[0] else to_double(offset)


cdef void mark_as_dependent(Summary* summary) noexcept nogil:
    set_height(summary, summary.factor.rows, Form.CENTRED_ROWS)
    summary.head.rank = UNKNOWN_RANK
    summary.head.rcond = 0
    summary.rotated_low = NULL


cdef void flatten_constants(Summary* summary) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(summary.basis.terms.variables):
        if is_coarser_than(summary, v, 1) and is_constant(summary, v):
            make_constant(summary, v)
            mark_as_dependent(summary)


cdef void replace_combinations(Summary* summary, Workspace* space) noexcept nogil:
    cdef PivotedQR qr = factorise_variables(summary, space)
    cdef Py_ssize_t k
    if space.failed or qr.dependence.columns == 0:
        return
    cdef double residual = largest_residual(summary, &qr)
    solve_dependence(&qr, True, space)
    cdef int* place = <int*>take(space, summary.basis.terms.variables + 1, sizeof(int))
    if space.failed:
        return
    for k in range(qr.rank + qr.dependence.columns):
        place[qr.order[k]] = k
    for k in range(qr.dependence.columns):
        to_working_terms(summary, &qr, k)
    cdef Substitution rule = Substitution(order=qr.order, place=place, shares=qr.dependence)
    cdef double change = largest_change(summary, &rule, space)
    cdef double noise = noise_in_change(summary, &qr)
    cdef bint only_shifts = residual < FEW_ROUNDINGS
    # A shift that may be noise could stand in for a missing intercept. But in a surface, taking it
    # out would spoil the products of variables that depend exactly.
    cdef double harmless = rank_threshold(summary) if summary.basis.terms.degree == 1 else noise
    if only_shifts and change < harmless:
        return
    if only_shifts or residual > FACTOR_ROUNDING or change > noise:
        note_change(summary, change)
    substitute(summary, &rule, space)
    mark_as_dependent(summary)


cdef void remove_rounding(Summary* summary, Workspace* space) noexcept nogil:
    """For several variables this changes only the design. A polynomial's targets change too."""
    cdef Mark mark = space.top
    if summary.basis.terms.kind == Kind.POLYNOMIAL:
        round_polynomial(summary, space)
    else:
        flatten_constants(summary)
        if not spans_all_rows(summary, space):
            replace_combinations(summary, space)
    space.top = mark
