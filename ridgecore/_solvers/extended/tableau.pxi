# The rows of [R; WM] are linear forms in z. A tableau writes such forms in terms of `size` others,
# its unknowns. Exchanges with complete pivoting end with forms of [R; WM] as the unknowns, and the
# remaining ones as K times those, with K of order one.
#
# The unknowns start as z itself or, in the dual form, as the penalty's forms. That takes only about
# one exchange for each row of R, but cancels more around an outlier.

from libc.math cimport log2


cdef enum Start:
    PRIMAL, DUAL

cdef enum:
    MOST_PIVOT_ERROR = -20  # log2 of a relative error.
    HARMLESS_NOISE = -34  # log2 of an entry of K that moves the fit by less than is promised.

cdef double LARGEST_ENTRY = 4


# Forms are numbered: the data's, the penalty's, then z. Rows of [R; WM] come first, and under them
# those of z for the terms past R's triangle.
cdef struct Tableau:
    Py_ssize_t height
    Py_ssize_t size
    Py_ssize_t open_rows  # Those of [R; WM].
    Py_ssize_t rows
    const Truncation* truncation
    BoundedMatrix matrix  # By rows.
    int* unknown  # The form of each column,
    int* other  # and of each row.
    Real* unweighting  # W⁻¹, with the tiers multiplied in.
    # With a truncation: log2 of the noise in each column, and of how far each row follows that.
    double* noise
    double* response


cdef struct Pivot:
    Py_ssize_t row
    Py_ssize_t column
    Real reciprocal
    double bits  # log2 of its size,
    double relative_error  # and of its relative error.
    const double* row_bits  # log2 of the size of each entry in its row.


cdef inline Real* row_of(const Tableau* tableau, Py_ssize_t row) noexcept nogil:
    return tableau.matrix.entries + row * tableau.size


cdef inline double* errors_of(const Tableau* tableau, Py_ssize_t row) noexcept nogil:
    return tableau.matrix.log2_error + row * tableau.size


cdef inline Py_ssize_t term_at(const Tableau* tableau, Py_ssize_t place) noexcept nogil:
    return tableau.truncation.order[place] if tableau.truncation else place


cdef void fill_primal(const Problem* problem, Tableau* tableau, Workspace* space) noexcept nogil:
    cdef const Change* m = &problem.monomial
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, k, entry
    cdef Real* weight = <Real*>take(space, size, sizeof(Real))
    cdef Real* powers = <Real*>take(space, m.start[size], sizeof(Real))
    if space.failed:
        return
    fill_values(m, powers)
    for k in range(size):
        weight[k] = div(real(1), tableau.unweighting[k])
        tableau.unknown[k] = height + size + k
        for i in range(height):
            add_to_entry(tableau.matrix, i, k, real(column(problem.summary.factor, k)[i]))
        for entry in range(m.start[k], m.start[k + 1]):
            i = m.row[entry]
            add_to_entry(tableau.matrix, height + i, k, mul(weight[i], powers[entry]))
    for i in range(tableau.rows):
        tableau.other[i] = i


cdef void fill_dual(const Problem* problem, Tableau* tableau, Workspace* space) noexcept nogil:
    """F, and under it the rows of M⁻¹W⁻¹ for the terms past R's triangle."""
    cdef Matrix r = problem.summary.factor
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    if space.failed:
        return
    cdef Real* shares = weighted_inverse(problem, &inverse, space)
    cdef int* place = <int*>take(space, r.columns, sizeof(int))
    cdef Py_ssize_t k, entry, row
    if space.failed:
        return
    for k in range(r.columns):
        place[term_at(tableau, k)] = k
        tableau.unknown[k] = r.rows + k
        tableau.other[k] = k if k < r.rows else r.rows + r.columns + term_at(tableau, k)
    add_weighted_factor(r, &inverse, shares, tableau.matrix, space)
    for k in range(r.columns):
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            row = place[inverse.row[entry]]
            if row >= r.rows:
                add_to_entry(tableau.matrix, row, k, shares[entry])


cdef Tableau make_tableau(const Problem* problem, Start start, Workspace* space) noexcept nogil:
    cdef Py_ssize_t height = problem.summary.factor.rows, size = problem.monomial.size, k
    cdef Py_ssize_t rows = size if start == Start.DUAL else height + size
    cdef Py_ssize_t open_rows = height if start == Start.DUAL else rows
    cdef Tableau tableau = Tableau(
        height=height,
        size=size,
        open_rows=open_rows,
        rows=rows,
        truncation=problem.truncation,
        matrix=take_zeros(space, rows, size, True),
        unknown=<int*>take(space, size, sizeof(int)),
        other=<int*>take(space, rows, sizeof(int)),
        unweighting=<Real*>take(space, size, sizeof(Real)),
        noise=take_doubles(space, size),
        response=take_doubles(space, height),
    )
    if space.failed:
        return tableau
    for k in range(size):
        tableau.unweighting[k] = inverse_weight(problem, k)
    if start == Start.DUAL:
        fill_dual(problem, &tableau, space)
    else:
        fill_primal(problem, &tableau, space)
    return tableau


cdef inline bint is_trusted_zero(Real value, double log2_error) noexcept nogil:
    """No number of digits shows that a zero is exact, as a form of another tier needs."""
    return TRUST_ZEROS and log2_error > OTHER_TIER and not sign_of(value)


cdef void substitute(Tableau* tableau, Py_ssize_t row, const Pivot* pivot) noexcept nogil:
    """Write another row in terms of the pivot's form, in place of the pivot's unknown."""
    cdef const Real* source = row_of(tableau, pivot.row)
    cdef const double* source_error = errors_of(tableau, pivot.row)
    cdef Real* target = row_of(tableau, row)
    cdef double* error = errors_of(tableau, row)
    cdef Real rest, share = mul(target[pivot.column], pivot.reciprocal)
    cdef double share_bits = bits_of(share)
    cdef double share_error = max(
        error[pivot.column] - pivot.bits, share_bits + pivot.relative_error
    )
    cdef Py_ssize_t k
    if is_trusted_zero(share, share_error):
        share_error = -INFINITY
    if share_error > -INFINITY:
        for k in range(tableau.size):
            error[k] = max(error[k], share_bits + source_error[k], share_error + pivot.row_bits[k])
            if sign_of(source[k]) and sign_of(share):
                rest = sub(target[k], mul(share, source[k]))
                if bits_of(rest) < bits_of(target[k]) + binary_exponent(ROUNDING):
                    rest = real(0)
                target[k] = rest
    target[pivot.column] = share
    error[pivot.column] = share_error


cdef bint exchange(
    Tableau* tableau, Py_ssize_t row, Py_ssize_t at, double* row_bits
) noexcept nogil:
    """Swap a row's form with the unknown of column `at`. False if the pivot may be rounding."""
    cdef Py_ssize_t i, k
    cdef Real* source = row_of(tableau, row)
    cdef double* error = errors_of(tableau, row)
    cdef Pivot pivot = Pivot(
        row=row,
        column=at,
        reciprocal=div(real(1), source[at]),
        bits=bits_of(source[at]),
        relative_error=error[at] - bits_of(source[at]),
        row_bits=row_bits,
    )
    if not pivot.relative_error < MOST_PIVOT_ERROR:
        return False
    for k in range(tableau.size):
        row_bits[k] = bits_of(source[k])
    for i in range(tableau.rows):
        if i != row:
            substitute(tableau, i, &pivot)
    for k in range(tableau.size):
        source[k] = neg(mul(source[k], pivot.reciprocal))
        error[k] = max(error[k], row_bits[k] + pivot.relative_error) - pivot.bits
    source[at] = pivot.reciprocal
    error[at] = pivot.relative_error - pivot.bits
    tableau.unknown[at], tableau.other[row] = tableau.other[row], tableau.unknown[at]
    return True


cdef void swap_rows(Tableau* tableau, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t k
    tableau.other[a], tableau.other[b] = tableau.other[b], tableau.other[a]
    for k in range(tableau.size):
        row_of(tableau, a)[k], row_of(tableau, b)[k] = row_of(tableau, b)[k], row_of(tableau, a)[k]
        errors_of(tableau, a)[k], errors_of(tableau, b)[k] = (
            errors_of(tableau, b)[k], errors_of(tableau, a)[k]
        )


cdef void retire(Tableau* tableau, Py_ssize_t row) noexcept nogil:
    """Move a row that now holds z under the open ones, or drop it if R's triangle gives that z."""
    cdef bint needed = tableau.other[row] >= 2 * tableau.height + tableau.size
    tableau.open_rows -= 1
    swap_rows(tableau, row, tableau.open_rows)
    if not needed:
        tableau.rows -= 1
        swap_rows(tableau, tableau.open_rows, tableau.rows)


cdef inline double exposure_of(const Tableau* tableau, int form) noexcept nogil:
    """log2 of the share of the noise that a form has itself."""
    return log2(tableau.truncation.exposure[form]) if form < tableau.height else -INFINITY


cdef void measure_noise(Tableau* tableau) noexcept nogil:
    """Each dependent column of R moves the data's forms by its noise times its z."""
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, k
    cdef double noise, bits
    for k in range(size):
        tableau.noise[k] = -INFINITY
    for i in range(height, size):
        noise = tableau.truncation.noise[tableau.other[i] - height - size]
        if noise == 0:
            continue
        for k in range(size):
            bits = bits_of(row_of(tableau, i)[k]) + binary_exponent(noise)
            tableau.noise[k] = max(tableau.noise[k], bits)
    for i in range(height):
        tableau.response[i] = exposure_of(tableau, tableau.other[i])
        for k in range(size):
            if tableau.unknown[k] < height:
                bits = bits_of(row_of(tableau, i)[k]) + exposure_of(tableau, tableau.unknown[k])
                tableau.response[i] = max(tableau.response[i], bits)


cdef inline double noise_at(const Tableau* tableau, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    return tableau.noise[k] + tableau.response[i]


cdef inline bint is_noise(const Tableau* tableau, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    return tableau.truncation != NULL and bits_of(row_of(tableau, i)[k]) <= noise_at(tableau, i, k)


cdef void drop_rounding(Tableau* tableau) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(tableau.height * tableau.size):
        if bits_of(tableau.matrix.entries[at]) < tableau.matrix.log2_error[at] + GUARD_BITS:
            tableau.matrix.entries[at] = real(0)


cdef void drop_noise(Tableau* tableau, double least) noexcept nogil:
    """Zero what may be noise, if log2 of its level is at least this.

    A stray 1e-16 would let the penalty trade a term against one of a very different scale.
    """
    cdef Py_ssize_t i, k
    for i in range(tableau.height):
        for k in range(tableau.size):
            if tableau.unknown[k] < tableau.height or noise_at(tableau, i, k) < least:
                continue
            if is_noise(tableau, i, k):
                row_of(tableau, i)[k] = real(0)
                errors_of(tableau, i)[k] = -INFINITY


cdef Py_ssize_t next_pivot(const Tableau* tableau) noexcept nogil:
    """The largest entry that is too large or, while some unknowns are z, in their columns."""
    cdef Py_ssize_t height = tableau.height, size = tableau.size, best = -1, i, k
    cdef Py_ssize_t first_form = height + size if tableau.open_rows > height else 0
    cdef Real largest = real(0 if first_form else LARGEST_ENTRY)
    for i in range(tableau.open_rows):
        for k in range(size):
            if tableau.unknown[k] >= first_form and larger(row_of(tableau, i)[k], largest):
                if not is_noise(tableau, i, k):
                    largest = row_of(tableau, i)[k]
                    best = i * size + k
    return best


cdef Py_ssize_t next_pivot_above_noise(Tableau* tableau) noexcept nogil:
    """Noise can hide a true entry until a later exchange, so it stays as long as it can."""
    drop_rounding(tableau)
    measure_noise(tableau)
    cdef Py_ssize_t best = next_pivot(tableau)
    cdef double level = -INFINITY if best < 0 else bits_of(tableau.matrix.entries[best])
    drop_noise(tableau, level + OTHER_TIER)
    return best


cdef bint has_lost_a_row(const Tableau* tableau) noexcept nogil:
    """Whether noise that matters has hidden how the terms meet a row of R, as some must."""
    cdef Py_ssize_t height = tableau.height, i, k
    cdef double loudest = -INFINITY
    cdef bint is_met
    for k in range(tableau.size):
        loudest = max(loudest, tableau.noise[k])
    for i in range(height):
        is_met = tableau.other[i] >= height
        for k in range(tableau.size):
            is_met |= tableau.unknown[k] >= height and sign_of(row_of(tableau, i)[k]) != 0
        if not is_met and loudest > HARMLESS_NOISE:
            return True
    return False


cdef bint has_small_errors(const Tableau* tableau) noexcept nogil:
    cdef Py_ssize_t at
    cdef double error
    for at in range(tableau.height * tableau.size):
        error = tableau.matrix.log2_error[at]
        if error > MOST_LOG2_ERROR and not is_trusted_zero(tableau.matrix.entries[at], error):
            return False
    return True


cdef bint choose_unknowns(Tableau* tableau, double* scratch, Workspace* space) noexcept nogil:
    """Returns whether K, and with it the fit, has survived the cancellation."""
    cdef Py_ssize_t size = tableau.size, best
    for _ in range(4 * size + 4):
        if should_stop_if_large(space, size):
            return False
        best = next_pivot_above_noise(tableau) if tableau.truncation else next_pivot(tableau)
        if best < 0 or not exchange(tableau, best // size, best % size, scratch):
            break
        if tableau.open_rows > tableau.height:
            retire(tableau, best // size)
    if best >= 0 or (tableau.truncation != NULL and has_lost_a_row(tableau)):
        return False
    return tableau.open_rows == tableau.height and has_small_errors(tableau)
