"""The solver for penalties whose rows differ by any number of orders of magnitude.

The rows of [R; WM] are linear forms in z. Exchanges with complete pivoting make `size` of them
the unknowns and write the others as K times those, with K of order one. Then the residuals are

    others = (I + KKᵀ)⁻¹(K b[pivots] - b[others]),    pivots = -Kᵀ others

and each coefficient is read from the residual of its own penalty row, without cancellation.
"""

from libc.math cimport INFINITY, fabs, ilogb

from ridgecore._kernels.types cimport Matrix
from ridgecore._linalg.dense cimport clear, column, norm, solve_positive
from ridgecore._linalg.problem cimport TIER_GAP, Tier, side_of
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.wide cimport (
    Wide, add_product, cancelled, exceeds, minus, narrow, negated, over, plus, times, wide,
    wide_dot,
)
from ridgecore._linalg.workspace cimport take, take_matrix


cdef enum:
    WIDE_BITS = 103
    MOST_BLUR = -44  # Errors in K of 6e-14.


# Rows: the data, a penalty row per term, then the identity, which tracks z.
cdef struct Tableau:
    Py_ssize_t height
    Py_ssize_t size
    Wide* entries
    double* blur  # log2 of a bound on each entry's rounding error. One spare row comes before.
    Wide* weight  # With the tiers multiplied in.
    int* pivot_row  # By column.
    int* other_row
    Wide* system  # I + KKᵀ, then its LDLᵀ factors.


cdef inline Wide* row_of(const Tableau* tableau, Py_ssize_t row) noexcept nogil:
    return tableau.entries + row * tableau.size


cdef void fill(const Problem* problem, Tableau* tableau) noexcept nogil:
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, k, entry
    for i in range((height + 2 * size) * size):
        tableau.entries[i] = wide(0)
    for k in range(size):
        tableau.weight[k] = problem.weight[k]
        tableau.weight[k].scale += (<int>problem.tier[k] - <int>Tier.PENALISED) * TIER_GAP
        for i in range(height):
            row_of(tableau, i)[k] = wide(column(problem.summary.factor, k)[i])
        for entry in range(problem.monomial.start[k], problem.monomial.start[k + 1]):
            i = problem.monomial.row[entry]
            row_of(tableau, height + i)[k] = times(tableau.weight[i], problem.monomial.value[entry])
        row_of(tableau, height + size + k)[k] = wide(1)
    for i in range((height + 2 * size) * size):
        tableau.blur[i] = bits_of(tableau.entries[i]) - WIDE_BITS


cdef inline double bits_of(Wide value) noexcept nogil:
    return 256 * value.scale + ilogb(value.high) if value.high != 0 else -INFINITY


cdef void exchange(Tableau* tableau, Py_ssize_t row, Py_ssize_t pivot) noexcept nogil:
    cdef Py_ssize_t size = tableau.size, i, k
    cdef Wide* source = row_of(tableau, row)
    cdef const double* source_blur = tableau.blur + row * size
    cdef double* source_bits = tableau.blur - size
    cdef Wide* target
    cdef double* blur
    cdef Wide share
    cdef double share_bits, share_blur
    for k in range(size):
        source_bits[k] = bits_of(source[k])
    for i in range(tableau.height + 2 * size):
        if i == row:
            continue
        target, blur = row_of(tableau, i), tableau.blur + i * size
        share = over(target[pivot], source[pivot])
        share_bits = bits_of(share)
        share_blur = max(blur[pivot], share_bits + source_blur[pivot]) - source_bits[pivot]
        for k in range(size):
            blur[k] = max(blur[k], share_bits + source_blur[k], share_blur + source_bits[k])
            if source[k].high != 0 and share.high != 0:
                target[k] = cancelled(target[k], times(share, source[k]))
        target[pivot], blur[pivot] = share, share_blur
    for k in range(size):
        source[k], tableau.blur[row * size + k] = wide(k == pivot), -INFINITY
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
    const Summary* summary, Py_ssize_t target, const double* z, const Wide* fit
) noexcept nogil:
    """Whether R z is the fit that the residuals imply."""
    cdef Py_ssize_t i, k
    cdef double gap, worst = 0, size = 0
    for i in range(summary.factor.rows):
        gap = narrow(fit[i])
        size = max(size, fabs(gap))
        for k in range(i, summary.factor.rows):
            gap -= column(summary.factor, k)[i] * z[k]
        worst = max(worst, fabs(gap)) if gap == gap else INFINITY
    return worst <= 1e-12 * size + 1e-14 * norm(column(summary.rotated, target), summary.factor.rows)


cdef void choose_unknowns(Tableau* tableau) noexcept nogil:
    cdef Py_ssize_t left = tableau.height + tableau.size, i, k, best = 0, pivot = 0
    cdef Wide largest
    cdef const Wide* entries
    for i in range(left):
        tableau.other_row[i] = i
    for k in range(tableau.size):
        tableau.pivot_row[k] = -1
    while left > tableau.height:
        largest, best = wide(0), -1
        for i in range(left):
            entries = row_of(tableau, tableau.other_row[i])
            for k in range(tableau.size):
                if tableau.pivot_row[k] < 0 and (best < 0 or exceeds(entries[k], largest)):
                    largest, best, pivot = entries[k], i, k
        exchange(tableau, tableau.other_row[best], pivot)
        left -= 1
        tableau.other_row[best] = tableau.other_row[left]


cdef double factor_system(Tableau* tableau, Wide* scratch, Workspace* space) noexcept nogil:
    """Returns the rcond. Doubles would do for the fit, but they cannot tell the tiers apart."""
    cdef Py_ssize_t height = tableau.height, i, j
    cdef Matrix rounded = take_matrix(space, height, height + 1)
    cdef Wide* lower
    if space.failed:
        return 0
    clear(rounded)
    for i in range(height):
        lower = tableau.system + i * height
        for j in range(i + 1):
            scratch[j] = plus(wide(i == j), wide_dot(
                row_of(tableau, tableau.other_row[i]), row_of(tableau, tableau.other_row[j]),
                tableau.size,
            ))
            column(rounded, i)[j] = narrow(scratch[j])
            scratch[j] = minus(scratch[j], wide_dot(scratch, tableau.system + j * height, j))
            lower[j] = over(scratch[j], tableau.system[j * height + j]) if j < i else scratch[j]
    return solve_positive(rounded, column(rounded, height), 0, space)


cdef void find_residuals(
    const Tableau* tableau, const Wide* b, Wide* residual, Wide* scratch
) noexcept nogil:
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, j, k
    cdef Wide* others = scratch + size
    cdef const Wide* entries
    for k in range(size):
        scratch[k] = b[tableau.pivot_row[k]]
        residual[tableau.pivot_row[k]] = wide(0)
    for i in range(height):
        entries = row_of(tableau, tableau.other_row[i])
        others[i] = minus(wide_dot(scratch, entries, size), b[tableau.other_row[i]])
        others[i] = minus(others[i], wide_dot(tableau.system + i * height, others, i))
    for i in range(height - 1, -1, -1):
        others[i] = over(others[i], tableau.system[i * height + i])
        for j in range(i + 1, height):
            others[i] = minus(others[i], times(tableau.system[j * height + i], others[j]))
        residual[tableau.other_row[i]] = others[i]
        entries = row_of(tableau, tableau.other_row[i])
        for k in range(size):
            j = tableau.pivot_row[k]
            residual[j] = add_product(residual[j], entries[k], negated(others[i]))


cdef bint solve_target(
    const Problem* problem, const Tableau* tableau, Py_ssize_t target, Answer* answer, Wide* scratch
) noexcept nogil:
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, k
    cdef Wide* b = scratch + height + size
    cdef Wide* residual = b + height + size
    cdef double* z = column(answer.z, target)
    for i in range(height + size):
        b[i] = side_of(summary, target, i) if i < height else wide(0)
    find_residuals(tableau, b, residual, scratch)
    for i in range(height):
        z[i] = narrow(residual[i])
    answer.misfit[target] = norm(z, height)
    for k in range(size):
        scratch[k] = plus(b[tableau.pivot_row[k]], residual[tableau.pivot_row[k]])
    for k in range(size):
        z[k] = narrow(wide_dot(row_of(tableau, height + size + k), scratch, size))
        answer.c[target * size + k] = over(residual[height + k], tableau.weight[k])
    for i in range(height):
        scratch[i] = plus(b[i], residual[i])
    return gives_its_fit(summary, target, z, scratch)


cdef bint solve_graded(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """The rows of R must be independent. Returns False if too much has cancelled."""
    cdef Py_ssize_t height = problem.summary.factor.rows, size = problem.monomial.size, j, k, term
    cdef Tableau tableau = Tableau(
        height,
        size,
        <Wide*>take(space, (height + 2 * size) * size, sizeof(Wide)),
        <double*>take(space, (height + 2 * size + 1) * size, sizeof(double)),
        <Wide*>take(space, size, sizeof(Wide)),
        <int*>take(space, size, sizeof(int)),
        <int*>take(space, height + size, sizeof(int)),
        <Wide*>take(space, height * height, sizeof(Wide)),
    )
    cdef Wide* scratch = <Wide*>take(space, 3 * (height + size), sizeof(Wide))
    if space.failed:
        return False
    tableau.blur += size
    fill(problem, &tableau)
    choose_unknowns(&tableau)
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
                answer.undetermined[j] |= row_of(&tableau, height + j)[k].high != 0
    return sharp
