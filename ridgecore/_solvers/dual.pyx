"""More terms than rows: with B = R M⁻¹W⁻¹, solve (BBᵀ + I) u = d and take c = W⁻¹Bᵀu.

The misfit is u itself. Without the I, this is the solution of minimum norm. A free intercept
meets the first row exactly, so that row is left out.
"""

from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, long_dot, norm, part, solve_positive, solve_upper, trusted,
)
from ridgecore._numerics.double_double cimport DoubleDouble, dd, minus, over, times, to_double
from ridgecore._numerics.lapack cimport gemm, syrk
from ridgecore._numerics.workspace cimport take, take_matrix
from ridgecore._solvers.problem cimport Tier
from ridgecore._summary.basis cimport Change, apply_change, apply_transposed, change_of_basis
from ridgecore._summary.record cimport Summary, tail


cdef enum:
    PANEL = 1024  # Columns of B at a time: deep enough for dsyrk, and no second copy of R.
    # Here every coefficient of minimum norm counts as undetermined. Small problems can afford
    # the pivoted solver, which finds the exceptions.
    FEW_ENTRIES = 100000


cdef void add_outer_products(
    const Problem* problem, const Change* inverse, Matrix r, Matrix panel, Matrix out
) noexcept nogil:
    cdef Py_ssize_t first = problem.tier[0] != problem.tier[1], filled = 0, k, entry
    for k in range(first, r.columns):
        clear(part(panel, 0, r.rows, filled, 1))
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            # The constant's column of R is zero under its first row.
            add_scaled(
                column(panel, filled),
                to_double(over(inverse.value[entry], problem.weight[k])),
                column(r, inverse.row[entry]),
                r.rows if inverse.row[entry] else 1,
            )
        filled += 1
        if filled == panel.columns or k == r.columns - 1:
            syrk(part(panel, 0, r.rows, 0, filled), False, out)
            filled = 0


cdef void recover(
    const Problem* problem, const Change* inverse, Py_ssize_t target, double first_misfit,
    Answer* answer, DoubleDouble* work,
) noexcept nogil:
    """Turn Rᵀu into c and z. It is in the answer's z, in the unit that is in its misfit."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t size = inverse.size, k
    cdef double* z = column(answer.z, target)
    cdef DoubleDouble* c = answer.c + target * size
    for k in range(size):
        work[k] = times(dd(z[k]), dd(answer.misfit[target]))
    apply_transposed(inverse, work, c)
    for k in range(size):
        c[k] = over(c[k], times(problem.weight[k], problem.weight[k]))
    if problem.tier[0] != problem.tier[1]:
        c[0] = dd(0)
    apply_change(inverse, c, work)
    # The first row gives z[0] without the cancellation of large offsets.
    z[0] = column(summary.rotated, target)[0] - first_misfit * answer.misfit[target]
    for k in range(1, size):
        z[k] = to_double(work[k])
        z[0] -= column(summary.factor, k)[0] * z[k]
    z[0] = z[0] / summary.factor.data[0] + tail(summary, target).shift
    if problem.tier[0] == Tier.FREE:
        c[0] = minus(dd(z[0]), work[0])


cdef double multiply_back(
    Matrix r, Matrix system, Matrix u, Matrix out, Workspace* space
) noexcept nogil:
    """Replace u by system⁻¹u and, if the rcond that is returned can be trusted, write rᵀu."""
    cdef double rcond = solve_positive(system, u.data, 0, space)
    cdef Py_ssize_t j
    if trusted(rcond) and u.columns == 1:
        for j in range(r.columns):
            out.data[j] = long_dot(column(r, j), u.data, r.rows)
    elif trusted(rcond):
        solve_upper(system, True, part(u, 0, r.rows, 1, u.columns - 1))
        solve_upper(system, False, part(u, 0, r.rows, 1, u.columns - 1))
        clear(out)
        gemm(r, True, u, out)
    return rcond


cdef bint solve_dual(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Returns False if these equations cannot be trusted, or the terms are in several tiers."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t size = summary.factor.columns, targets = answer.z.columns, i, j
    cdef Py_ssize_t skipped = problem.tier[0] == Tier.FREE, rows = summary.factor.rows - skipped
    cdef bint penalised = problem.tier[1] == Tier.PENALISED
    for j in range(size):
        if problem.tier[j] != problem.tier[1] and Tier.FREE < problem.tier[j] < Tier.FORBIDDEN:
            return False
    if rows == 0 or (not penalised and size * rows < FEW_ENTRIES):
        return False
    cdef Matrix r = part(summary.factor, skipped, rows, 0, size)
    cdef Matrix system = take_matrix(space, rows, rows), u = take_matrix(space, rows, targets)
    cdef Matrix panel = take_matrix(space, rows, min(size, <Py_ssize_t>PANEL))
    cdef DoubleDouble* work = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    cdef Change inverse = change_of_basis(NULL, &summary.basis, space)
    if space.failed:
        return False
    clear(system)
    add_outer_products(problem, &inverse, r, panel, system)
    for j in range(rows):
        column(system, j)[j] += penalised
    copy(part(summary.rotated, skipped, rows, 0, targets), u)
    for j in range(0 if skipped else targets):
        column(u, j)[0] += tail(summary, j).shift * r.data[0]
    # BBᵀ may be near the top of float64's range, so u would underflow if d were small.
    for j in range(targets):
        answer.misfit[j] = norm(column(u, j), rows) or 1
        for i in range(rows):
            column(u, j)[i] /= answer.misfit[j]
    answer.rcond = multiply_back(r, system, u, answer.z, space)
    if not trusted(answer.rcond):
        return False
    for j in range(targets):
        recover(problem, &inverse, j, column(u, j)[0] * (penalised and not skipped), answer, work)
        answer.misfit[j] *= norm(column(u, j), rows) if penalised else 0
    if not penalised:
        answer.rank = summary.factor.rows
        for j in range(size):
            answer.undetermined[j] = problem.tier[j] != Tier.FORBIDDEN
    return True
