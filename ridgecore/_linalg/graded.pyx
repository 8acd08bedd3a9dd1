"""The solver for penalties whose rows differ by any number of orders of magnitude.

The rows of [R; WM] are linear forms in z. Exchanges with complete pivoting make `size` of them
the unknowns and write the others as K times those, with K of order one. Then the residuals are

    others = (I + KKᵀ)⁻¹(K b[pivots] - b[others]),    pivots = -Kᵀ others

and each coefficient is read from the residual of its own penalty row, without cancellation.
"""

from ridgecore._kernels.types cimport Matrix
from ridgecore._linalg.dense cimport clear, column, norm, solve_positive
from ridgecore._linalg.problem cimport TIER_GAP, Tier
from ridgecore._linalg.summary cimport Summary, tail
from ridgecore._linalg.wide cimport (
    Wide, add_product, cancelled, exceeds, minus, narrow, negated, over, plus, times, wide,
    wide_dot,
)
from ridgecore._linalg.workspace cimport take, take_matrix


# Rows: the data, a penalty row per term, then the identity, which tracks z.
cdef struct Tableau:
    Py_ssize_t height
    Py_ssize_t size
    Wide* entries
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


cdef void exchange(Tableau* tableau, Py_ssize_t row, Py_ssize_t pivot) noexcept nogil:
    cdef Wide* source = row_of(tableau, row)
    cdef Wide* target
    cdef Wide share
    cdef Py_ssize_t i, k
    for i in range(tableau.height + 2 * tableau.size):
        target = row_of(tableau, i)
        if i == row or target[pivot].high == 0:
            continue
        share = over(target[pivot], source[pivot])
        for k in range(tableau.size):
            if source[k].high != 0:
                target[k] = cancelled(target[k], times(share, source[k]))
        target[pivot] = share
    for k in range(tableau.size):
        source[k] = wide(k == pivot)
    tableau.pivot_row[pivot] = row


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


cdef void solve_target(
    const Problem* problem, const Tableau* tableau, Py_ssize_t target, Answer* answer, Wide* scratch
) noexcept nogil:
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, k
    cdef Wide* b = scratch + height + size
    cdef Wide* residual = b + height + size
    cdef double* z = column(answer.z, target)
    for i in range(height + size):
        b[i] = wide(column(summary.rotated, target)[i] if i < height else 0)
        if summary.rotated_low and i < height:
            b[i] = plus(b[i], wide(summary.rotated_low[i]))
    b[0] = add_product(b[0], wide(tail(summary, target).shift), wide(summary.factor.data[0]))
    find_residuals(tableau, b, residual, scratch)
    for i in range(height):
        z[i] = narrow(residual[i])
    answer.misfit[target] = norm(z, height)
    for k in range(size):
        scratch[k] = plus(b[tableau.pivot_row[k]], residual[tableau.pivot_row[k]])
    for k in range(size):
        z[k] = narrow(wide_dot(row_of(tableau, height + size + k), scratch, size))
        answer.c[target * size + k] = over(residual[height + k], tableau.weight[k])


cdef void solve_graded(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """The rows of R must be independent."""
    cdef Py_ssize_t height = problem.summary.factor.rows, size = problem.monomial.size, j, k, term
    cdef Tableau tableau = Tableau(
        height,
        size,
        <Wide*>take(space, (height + 2 * size) * size, sizeof(Wide)),
        <Wide*>take(space, size, sizeof(Wide)),
        <int*>take(space, size, sizeof(int)),
        <int*>take(space, height + size, sizeof(int)),
        <Wide*>take(space, height * height, sizeof(Wide)),
    )
    cdef Wide* scratch = <Wide*>take(space, 3 * (height + size), sizeof(Wide))
    if space.failed:
        return
    fill(problem, &tableau)
    choose_unknowns(&tableau)
    answer.rcond = factor_system(&tableau, scratch, space)
    if space.failed:
        return
    for j in range(answer.z.columns):
        solve_target(problem, &tableau, j, answer, scratch)
    for k in range(size):
        term = tableau.pivot_row[k] - height
        if term >= 0 and problem.tier[term] < Tier.PENALISED:
            for j in range(size):
                answer.undetermined[j] |= row_of(&tableau, height + j)[k].high != 0
