# The solver for penalties whose rows differ by any number of orders of magnitude.
#
# The rows of [R; WM] are linear forms in z. Exchanges with complete pivoting make `size` of them
# the unknowns and write the others as K times those, with K of order one. Then the residuals are
#
#     others = (I + KKᵀ)⁻¹(K b[pivots] - b[others]),    pivots = -Kᵀ others
#
# and each coefficient is read from the residual of its own penalty row, without cancellation.

from libc.math cimport INFINITY, fabs, ilogb

from ridgecore._kernels.types cimport Matrix
from ridgecore._linalg.dense cimport clear, column, norm, solve_positive
from ridgecore._linalg.problem cimport TIER_GAP, Tier, side_of
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.wide cimport narrow
from ridgecore._linalg.workspace cimport take, take_matrix


cdef enum:
    MOST_BLUR = -44  # Errors in K of 6e-14.


# Rows: the data, a penalty row per term, then the identity, which tracks z.
cdef struct Tableau:
    Py_ssize_t height
    Py_ssize_t size
    Real* entries
    double* blur  # log2 of a bound on each entry's rounding error. One spare row comes before.
    Real* weight  # With the tiers multiplied in.
    int* pivot_row  # By column.
    int* other_row
    Real* system  # I + KKᵀ, then its LDLᵀ factors.


cdef inline Real* row_of(const Tableau* tableau, Py_ssize_t row) noexcept nogil:
    return tableau.entries + row * tableau.size


cdef void fill(const Problem* problem, Tableau* tableau, Real* powers) noexcept nogil:
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, k, entry
    cdef Wide weight
    fill_powers(&problem.summary.basis, &problem.monomial, powers)
    for i in range((height + 2 * size) * size):
        tableau.entries[i] = real(0)
    for k in range(size):
        weight = problem.weight[k]
        weight.scale += (<int>problem.tier[k] - <int>Tier.PENALISED) * TIER_GAP
        tableau.weight[k] = narrowed(weight)
        for i in range(height):
            row_of(tableau, i)[k] = real(column(problem.summary.factor, k)[i])
        for entry in range(problem.monomial.start[k], problem.monomial.start[k + 1]):
            i = problem.monomial.row[entry]
            row_of(tableau, height + i)[k] = mul(tableau.weight[i], powers[entry])
        row_of(tableau, height + size + k)[k] = real(1)
    for i in range((height + 2 * size) * size):
        tableau.blur[i] = bits_of(tableau.entries[i]) + ilogb(ROUNDING) - 6


cdef inline double bits_of(Real value) noexcept nogil:
    cdef Wide rough = widened(value)
    return 256 * rough.scale + ilogb(rough.high) if rough.high != 0 else -INFINITY


cdef inline double rounded_off(Real value) noexcept nogil:
    return narrow(widened(value))


cdef void exchange(Tableau* tableau, Py_ssize_t row, Py_ssize_t pivot) noexcept nogil:
    cdef Py_ssize_t size = tableau.size, i, k
    cdef Real* source = row_of(tableau, row)
    cdef const double* source_blur = tableau.blur + row * size
    cdef double* source_bits = tableau.blur - size
    cdef Real* target
    cdef double* blur
    cdef Real share, before, rounding = real(ROUNDING), reciprocal = div(real(1), source[pivot])
    cdef double share_bits, share_blur
    for k in range(size):
        source_bits[k] = bits_of(source[k])
    for i in range(tableau.height + 2 * size):
        if i == row:
            continue
        target, blur = row_of(tableau, i), tableau.blur + i * size
        share = mul(target[pivot], reciprocal)
        share_bits = bits_of(share)
        share_blur = max(blur[pivot], share_bits + source_blur[pivot]) - source_bits[pivot]
        # No number of digits shows that a zero is exact, as a pivot of a lower tier needs.
        if TRUST_ZEROS and share_blur > 128 * TIER_GAP and not sign_of(share):
            share_blur = -INFINITY
        for k in range(size):
            blur[k] = max(blur[k], share_bits + source_blur[k], share_blur + source_bits[k])
            if sign_of(source[k]) and sign_of(share):
                before, target[k] = target[k], sub(target[k], mul(share, source[k]))
                if larger(mul(before, rounding), target[k]):
                    target[k] = real(0)
        target[pivot], blur[pivot] = share, share_blur
    for k in range(size):
        source[k], tableau.blur[row * size + k] = real(k == pivot), -INFINITY
    tableau.pivot_row[pivot] = row


cdef bint is_sharp(const Tableau* tableau) noexcept nogil:
    """Whether K, and with it the fit, has survived the cancellation."""
    cdef Py_ssize_t i, k
    for i in range(tableau.height):
        for k in range(tableau.size):
            if tableau.blur[tableau.other_row[i] * tableau.size + k] > MOST_BLUR:
                return False
    return True


cdef bint gives_its_fit(
    const Summary* summary, Py_ssize_t target, const double* z, const Real* fit
) noexcept nogil:
    """Whether R z is the fit that the residuals imply."""
    cdef Py_ssize_t i, k
    cdef double gap, worst = 0, size = 0
    for i in range(summary.factor.rows):
        gap = rounded_off(fit[i])
        size = max(size, fabs(gap))
        for k in range(i, summary.factor.rows):
            gap -= column(summary.factor, k)[i] * z[k]
        worst = max(worst, fabs(gap)) if gap == gap else INFINITY
    size = max(size, 0.01 * norm(column(summary.rotated, target), summary.factor.rows))
    return worst <= 1e-12 * size


cdef void choose_unknowns(Tableau* tableau) noexcept nogil:
    cdef Py_ssize_t left = tableau.height + tableau.size, i, k, best = 0, pivot = 0
    cdef Real largest
    cdef const Real* entries
    for i in range(left):
        tableau.other_row[i] = i
    for k in range(tableau.size):
        tableau.pivot_row[k] = -1
    while left > tableau.height:
        largest, best = real(0), -1
        for i in range(left):
            entries = row_of(tableau, tableau.other_row[i])
            for k in range(tableau.size):
                if tableau.pivot_row[k] < 0 and (best < 0 or larger(entries[k], largest)):
                    largest, best, pivot = entries[k], i, k
        exchange(tableau, tableau.other_row[best], pivot)
        left -= 1
        tableau.other_row[best] = tableau.other_row[left]


cdef double factor_system(Tableau* tableau, Real* scratch, Workspace* space) noexcept nogil:
    """Returns the rcond. Doubles would do for the fit, but they cannot tell the tiers apart."""
    cdef Py_ssize_t height = tableau.height, i, j
    cdef Matrix rounded = take_matrix(space, height, height + 1)
    cdef Real* lower
    if space.failed:
        return 0
    clear(rounded)
    for i in range(height):
        lower = tableau.system + i * height
        for j in range(i + 1):
            scratch[j] = add(real(i == j), inner_product(
                row_of(tableau, tableau.other_row[i]), row_of(tableau, tableau.other_row[j]),
                tableau.size,
            ))
            column(rounded, i)[j] = rounded_off(scratch[j])
            scratch[j] = sub(scratch[j], inner_product(scratch, tableau.system + j * height, j))
            lower[j] = div(scratch[j], tableau.system[j * height + j]) if j < i else scratch[j]
    return solve_positive(rounded, column(rounded, height), 0, space)


cdef void find_residuals(
    const Tableau* tableau, const Real* b, Real* residual, Real* scratch
) noexcept nogil:
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, j, k
    cdef Real* others = scratch + size
    cdef const Real* entries
    for k in range(size):
        scratch[k] = b[tableau.pivot_row[k]]
        residual[tableau.pivot_row[k]] = real(0)
    for i in range(height):
        entries = row_of(tableau, tableau.other_row[i])
        others[i] = sub(inner_product(scratch, entries, size), b[tableau.other_row[i]])
        others[i] = sub(others[i], inner_product(tableau.system + i * height, others, i))
    for i in range(height - 1, -1, -1):
        others[i] = div(others[i], tableau.system[i * height + i])
        for j in range(i + 1, height):
            others[i] = sub(others[i], mul(tableau.system[j * height + i], others[j]))
        residual[tableau.other_row[i]] = others[i]
        entries = row_of(tableau, tableau.other_row[i])
        for k in range(size):
            j = tableau.pivot_row[k]
            residual[j] = sub(residual[j], mul(entries[k], others[i]))


cdef bint solve_target(
    const Problem* problem, const Tableau* tableau, Py_ssize_t target, Answer* answer, Real* scratch
) noexcept nogil:
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, k
    cdef Real* b = scratch + height + size
    cdef Real* residual = b + height + size
    cdef double* z = column(answer.z, target)
    for i in range(height + size):
        b[i] = narrowed(side_of(summary, target, i)) if i < height else real(0)
    find_residuals(tableau, b, residual, scratch)
    for i in range(height):
        z[i] = rounded_off(residual[i])
    answer.misfit[target] = norm(z, height)
    for k in range(size):
        scratch[k] = add(b[tableau.pivot_row[k]], residual[tableau.pivot_row[k]])
    for k in range(size):
        z[k] = rounded_off(inner_product(row_of(tableau, height + size + k), scratch, size))
        answer.c[target * size + k] = widened(div(residual[height + k], tableau.weight[k]))
    for i in range(height):
        scratch[i] = add(b[i], residual[i])
    return gives_its_fit(summary, target, z, scratch)


cdef bint solve_graded(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """The rows of R must be independent. Returns False if too much has cancelled."""
    cdef Py_ssize_t height = problem.summary.factor.rows, size = problem.monomial.size, j, k, term
    cdef Tableau tableau = Tableau(
        height,
        size,
        <Real*>take(space, (height + 2 * size) * size, sizeof(Real)),
        <double*>take(space, (height + 2 * size + 1) * size, sizeof(double)),
        <Real*>take(space, size, sizeof(Real)),
        <int*>take(space, size, sizeof(int)),
        <int*>take(space, height + size, sizeof(int)),
        <Real*>take(space, height * height, sizeof(Real)),
    )
    cdef Real* scratch = <Real*>take(space, 3 * (height + size), sizeof(Real))
    cdef Real* powers = <Real*>take(space, problem.monomial.start[size], sizeof(Real))
    if space.failed:
        return False
    tableau.blur += size
    fill(problem, &tableau, powers)
    choose_unknowns(&tableau)
    for j in range(size):
        answer.undetermined[j] = False
    answer.rcond = factor_system(&tableau, scratch, space)
    if space.failed:
        return False
    cdef bint sharp = is_sharp(&tableau)
    for j in range(answer.z.columns):
        sharp &= solve_target(problem, &tableau, j, answer, scratch)
    for k in range(size):
        term = tableau.pivot_row[k] - height
        if term >= 0 and problem.tier[term] < Tier.PENALISED:
            for j in range(size):
                answer.undetermined[j] |= sign_of(row_of(&tableau, height + j)[k]) != 0
    return sharp
