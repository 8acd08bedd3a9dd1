# The rows of [R; WM] are linear forms in z. A tableau writes such forms in terms of `size` others,
# its unknowns. Exchanges with complete pivoting end with forms of [R; WM] as the unknowns, and the
# remaining ones as K times those, with K of order one.
#
# The unknowns start as z itself or, in the dual form, as the penalty's forms. That takes only about
# one exchange for each row of R, but cancels more around an outlier.

cdef enum:
    MOST_BLUR = -44  # Errors in K of 6e-14.
    MOST_DOUBT = -20  # log2 of the relative error of a pivot.
    GUARD_BITS = 6  # Between the rounding of one operation and what counts as zero.

cdef double LARGEST_ENTRY = 4


# Forms are numbered: the data's, the penalty's, then z. Rows of [R; WM] come first, and under them
# those of z for the terms past R's triangle.
cdef struct Tableau:
    Py_ssize_t height
    Py_ssize_t size
    Py_ssize_t open_rows  # Those of [R; WM].
    Py_ssize_t rows
    const Dependent* dependent
    Real* entries
    double* blur  # log2 of a bound on each entry's rounding error.
    int* unknown  # The form of each column,
    int* other  # and of each row.
    Real* unweighting  # W⁻¹, with the tiers multiplied in.


cdef inline Real* row_of(const Tableau* tableau, Py_ssize_t row) noexcept nogil:
    return tableau.entries + row * tableau.size


cdef inline double* blur_of(const Tableau* tableau, Py_ssize_t row) noexcept nogil:
    return tableau.blur + row * tableau.size


cdef inline Py_ssize_t term_at(const Tableau* tableau, Py_ssize_t place) noexcept nogil:
    return tableau.dependent.order[place] if tableau.dependent else place


cdef inline void add_to_entry(
    Tableau* tableau, Py_ssize_t row, Py_ssize_t k, Real part
) noexcept nogil:
    cdef double* blur = blur_of(tableau, row) + k
    cdef Real total = add(row_of(tableau, row)[k], part)
    blur[0] = max(blur[0], bits_of(part) + binary_exponent(ROUNDING) - GUARD_BITS)
    row_of(tableau, row)[k] = total if bits_of(total) >= blur[0] + GUARD_BITS else real(0)


cdef void fill_primal(const Problem* problem, Tableau* tableau, Workspace* space) noexcept nogil:
    cdef const Change* m = &problem.monomial
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, k, entry
    cdef Real* weight = <Real*>take(space, size + m.start[size], sizeof(Real))
    cdef Real* powers = weight + size
    if space.failed:
        return
    fill_values(m, powers)
    for k in range(size):
        weight[k], tableau.unknown[k] = div(real(1), tableau.unweighting[k]), height + size + k
        for i in range(height):
            add_to_entry(tableau, i, k, real(column(problem.summary.factor, k)[i]))
        for entry in range(m.start[k], m.start[k + 1]):
            i = m.row[entry]
            add_to_entry(tableau, height + i, k, mul(weight[i], powers[entry]))
    for i in range(tableau.rows):
        tableau.other[i] = i


cdef void fill_dual(const Problem* problem, Tableau* tableau, Workspace* space) noexcept nogil:
    cdef Matrix r = problem.summary.factor
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    if space.failed:
        return
    cdef Real* shares = <Real*>take(space, inverse.start[r.columns], sizeof(Real))
    cdef int* place = <int*>take(space, r.columns, sizeof(int))
    cdef Py_ssize_t i, k, entry, term
    cdef Real share
    if space.failed:
        return
    fill_values(&inverse, shares)
    for k in range(r.columns):
        tableau.unknown[k], place[term_at(tableau, k)] = r.rows + k, k
        tableau.other[k] = k if k < r.rows else r.rows + r.columns + term_at(tableau, k)
    for k in range(r.columns):
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            term, share = inverse.row[entry], mul(shares[entry], tableau.unweighting[k])
            if place[term] >= r.rows:
                add_to_entry(tableau, place[term], k, share)
            for i in range(r.rows):
                if column(r, term)[i]:
                    add_to_entry(tableau, i, k, mul(real(column(r, term)[i]), share))
    tableau.open_rows, tableau.rows = r.rows, r.columns


cdef void fill(
    const Problem* problem, bint dual, Tableau* tableau, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t k
    cdef DoubleDouble weight
    for k in range(tableau.rows * tableau.size):
        tableau.entries[k], tableau.blur[k] = real(0), -INFINITY
    for k in range(tableau.size):
        weight = problem.weight[k]
        weight.scale += (<int>problem.tier[k] - <int>Tier.PENALISED) * TIER_GAP
        tableau.unweighting[k] = from_dd(over(dd(1), weight))
    (fill_dual if dual else fill_primal)(problem, tableau, space)


cdef inline bint is_trusted_zero(Real value, double blur) noexcept nogil:
    """No number of digits shows that a zero is exact, as a form of another tier needs."""
    return TRUST_ZEROS and blur > 128 * TIER_GAP and not sign_of(value)


cdef bint exchange(
    Tableau* tableau, Py_ssize_t row, Py_ssize_t pivot, double* source_bits
) noexcept nogil:
    """Returns False if the pivot may be mere rounding."""
    cdef Py_ssize_t size = tableau.size, i, k
    cdef Real* source = row_of(tableau, row)
    cdef double* source_blur = blur_of(tableau, row)
    cdef Real* target
    cdef double* blur
    cdef Real share, rest, reciprocal = div(real(1), source[pivot])
    cdef double share_bits, share_blur, pivot_bits = bits_of(source[pivot])
    cdef double doubt = source_blur[pivot] - pivot_bits
    if not doubt < MOST_DOUBT:
        return False
    for k in range(size):
        source_bits[k] = bits_of(source[k])
    for i in range(tableau.rows):
        if i == row:
            continue
        target, blur = row_of(tableau, i), blur_of(tableau, i)
        share = mul(target[pivot], reciprocal)
        share_bits = bits_of(share)
        share_blur = max(blur[pivot] - pivot_bits, share_bits + doubt)
        if is_trusted_zero(share, share_blur):
            share_blur = -INFINITY
        for k in range(size if share_blur > -INFINITY else 0):
            blur[k] = max(blur[k], share_bits + source_blur[k], share_blur + source_bits[k])
            if sign_of(source[k]) and sign_of(share):
                rest = sub(target[k], mul(share, source[k]))
                if bits_of(rest) < bits_of(target[k]) + binary_exponent(ROUNDING):
                    rest = real(0)
                target[k] = rest
        target[pivot], blur[pivot] = share, share_blur
    for k in range(size):
        source[k] = neg(mul(source[k], reciprocal))
        source_blur[k] = max(source_blur[k], source_bits[k] + doubt) - pivot_bits
    source[pivot], source_blur[pivot] = reciprocal, doubt - pivot_bits
    tableau.unknown[pivot], tableau.other[row] = tableau.other[row], tableau.unknown[pivot]
    return True


cdef void swap_rows(Tableau* tableau, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t k
    tableau.other[a], tableau.other[b] = tableau.other[b], tableau.other[a]
    for k in range(tableau.size):
        row_of(tableau, a)[k], row_of(tableau, b)[k] = row_of(tableau, b)[k], row_of(tableau, a)[k]
        blur_of(tableau, a)[k], blur_of(tableau, b)[k] = (
            blur_of(tableau, b)[k], blur_of(tableau, a)[k]
        )


cdef void retire(Tableau* tableau, Py_ssize_t row) noexcept nogil:
    """Move a row that now holds z under the open ones, or drop it if R's triangle gives that z."""
    cdef bint needed = tableau.other[row] >= 2 * tableau.height + tableau.size
    tableau.open_rows -= 1
    swap_rows(tableau, row, tableau.open_rows)
    if not needed:
        tableau.rows -= 1
        swap_rows(tableau, tableau.open_rows, tableau.rows)


cdef void drop_noise(Tableau* tableau, double* noise) noexcept nogil:
    """Zero what may come from the rounding of R's dependent columns.

    A stray 1e-16 would let the penalty trade a term against one of a very different scale. Each
    column moves the data's forms by its noise, and each row shows how far its own form follows.
    """
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, k
    cdef Real* entries
    cdef double response
    for k in range(size):
        noise[k] = -INFINITY
    for i in range(height, size):
        response = tableau.dependent.noise[tableau.other[i] - height - size]
        for k in range(size if response else 0):
            if tableau.unknown[k] >= height:
                noise[k] = max(noise[k], bits_of(row_of(tableau, i)[k]) + binary_exponent(response))
    for i in range(height):
        entries, response = row_of(tableau, i), 0 if tableau.other[i] < height else -INFINITY
        for k in range(size):
            if tableau.unknown[k] < height:
                response = max(response, bits_of(entries[k]))
        for k in range(size):
            if bits_of(entries[k]) <= noise[k] + response:
                entries[k], blur_of(tableau, i)[k] = real(0), -INFINITY
            elif bits_of(entries[k]) < blur_of(tableau, i)[k] + GUARD_BITS:
                entries[k] = real(0)


cdef Py_ssize_t next_pivot(const Tableau* tableau) noexcept nogil:
    """The largest entry that is too large or, while some unknowns are z, in their columns."""
    cdef Py_ssize_t height = tableau.height, size = tableau.size, best = -1, i, k
    cdef Py_ssize_t first_form = height + size if tableau.open_rows > height else 0
    cdef Real largest = real(0 if first_form else LARGEST_ENTRY)
    for i in range(tableau.open_rows):
        for k in range(size):
            if tableau.unknown[k] >= first_form and larger(row_of(tableau, i)[k], largest):
                largest, best = row_of(tableau, i)[k], i * size + k
    return best


cdef bint choose_unknowns(Tableau* tableau, double* scratch) noexcept nogil:
    """Returns whether K, and with it the fit, has survived the cancellation."""
    cdef Py_ssize_t size = tableau.size, best, i
    for _ in range(4 * size + 4):
        if tableau.dependent:
            drop_noise(tableau, scratch)
        best = next_pivot(tableau)
        if best < 0 or not exchange(tableau, best // size, best % size, scratch):
            break
        if tableau.open_rows > tableau.height:
            retire(tableau, best // size)
    for i in range(tableau.height * size):
        if tableau.blur[i] > MOST_BLUR and not is_trusted_zero(tableau.entries[i], tableau.blur[i]):
            return False
    return best < 0 and tableau.open_rows == tableau.height
