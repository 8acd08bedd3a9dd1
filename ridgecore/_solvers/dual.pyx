"""More terms than rows: with B = R M⁻¹W⁻¹, solve (BBᵀ + I) u = d and take c = W⁻¹Bᵀu.

The misfit is u itself. Without the I, this is the solution of minimum norm. A free intercept
meets the first row exactly, so that row is left out. If the penalty is α on every entry of z,
B is never formed: (RRᵀ + αI) u = d gives z = Rᵀu, and a misfit of αu.
"""

from ridgecore._kernels.types cimport Kind, Matrix
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, long_dot, norm, part, set_identity, solve_positive,
    solve_upper, trusted,
)
from ridgecore._numerics.double_double cimport (
    DoubleDouble, dd, negated, over, plus, times, to_double,
)
from ridgecore._numerics.lapack cimport gemm, syrk
from ridgecore._numerics.outer cimport add_outer
from ridgecore._numerics.workspace cimport (
    Mark, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._solvers.penalty cimport weigh_terms
from ridgecore._solvers.problem cimport Intercept, Penalty, Tier, is_moderate
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._summary.basis cimport Change, apply_change, apply_transposed, change_of_basis
from ridgecore._summary.record cimport Summary, tail


cdef enum:
    PANEL = 1024  # Columns of B at a time: deep enough for dsyrk, and no second copy of R.
    # Here every coefficient of minimum norm counts as undetermined. Small problems can afford
    # the pivoted solver, which finds the exceptions.
    FEW_ENTRIES = 100000


cdef struct Dual:
    const Problem* problem
    bint is_uniform  # The penalty is α on every entry of z. The terms may not be weighed then.
    Py_ssize_t skipped  # 1 if the first row is left out.
    Matrix r  # The other rows of R.
    double ridge  # The multiple of I.
    Change inverse  # M⁻¹, unless the penalty is uniform.
    Matrix system
    Matrix u
    double* unit  # Of each column of u.


cdef bint has_uniform_penalty(const Problem* problem) noexcept nogil:
    """Plain ridge on unscaled columns, with magnitudes that need no care."""
    cdef const Summary* summary = problem.summary
    cdef const Penalty* penalty = &problem.penalty
    cdef Py_ssize_t k
    cdef double rms
    if penalty.factors or penalty.standardize or penalty.intercept != Intercept.FREE_INTERCEPT:
        return False
    if summary.basis.terms.kind != Kind.LINEAR or not problem.has_moderate_terms:
        return False
    for k in range(summary.basis.terms.variables):
        if summary.basis.scale[2 * k] != 1:
            return False
    for k in range(summary.rotated.columns):
        rms = sizes_of(summary, k).rms
        if rms != 0 and not is_moderate(rms):
            return False
    return is_moderate(penalty.alpha) and is_moderate(summary.head.weight)


cdef bint has_one_tier(const Problem* problem) noexcept nogil:
    """Apart from an intercept that is free or forbidden."""
    cdef Py_ssize_t k
    for k in range(problem.summary.factor.columns):
        if problem.tier[k] != problem.tier[1] and Tier.FREE < problem.tier[k] < Tier.FORBIDDEN:
            return False
    return True


cdef void add_weighted_outer(Dual* dual, Workspace* space) noexcept nogil:
    """Add BBᵀ to the system."""
    cdef const Problem* problem = dual.problem
    cdef const Change* inverse = &dual.inverse
    cdef Matrix r = dual.r
    cdef Matrix panel = take_matrix(space, r.rows, min(r.columns, <Py_ssize_t>PANEL))
    cdef Py_ssize_t first = problem.tier[0] != problem.tier[1], filled = 0, k, entry
    if space.failed:
        return
    for k in range(first, r.columns):
        if should_stop_if_large(space, inverse.start[k + 1] - inverse.start[k]):
            return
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
            syrk(part(panel, 0, r.rows, 0, filled), False, dual.system)
            filled = 0
            if should_stop_if_large(space, r.rows):
                return


cdef void form_system(Dual* dual, Workspace* space) noexcept nogil:
    cdef Matrix r = dual.r
    cdef Py_ssize_t i
    clear(dual.system)
    if dual.is_uniform:
        add_outer(part(r, 0, r.rows, 1, r.columns - 1), dual.system, dual.problem.runner, space)
    else:
        dual.inverse = change_of_basis(NULL, &dual.problem.summary.basis, space)
        add_weighted_outer(dual, space)
    for i in range(r.rows):
        column(dual.system, i)[i] += dual.ridge


cdef void form_sides(Dual* dual) noexcept nogil:
    """BBᵀ may be near the top of float64's range, so u would underflow if d were left small."""
    cdef const Summary* summary = dual.problem.summary
    cdef Matrix u = dual.u
    cdef Py_ssize_t i, j
    copy(part(summary.rotated, dual.skipped, u.rows, 0, u.columns), u)
    for j in range(u.columns):
        if not dual.skipped:
            column(u, j)[0] += tail(summary, j).shift * summary.factor.data[0]
        dual.unit[j] = 1 if dual.is_uniform else norm(column(u, j), u.rows) or 1
        for i in range(u.rows):
            column(u, j)[i] /= dual.unit[j]


cdef double solve_system(Dual* dual, Matrix out, Workspace* space) noexcept nogil:
    """Replace u by system⁻¹u and, if the rcond that is returned can be trusted, write Rᵀu."""
    cdef Matrix r = dual.r, u = dual.u
    cdef double rcond = solve_positive(dual.system, u.data, 0, space)
    cdef Py_ssize_t k
    if not trusted(rcond):
        return rcond
    if u.columns == 1:
        for k in range(r.columns):
            out.data[k] = long_dot(column(r, k), u.data, r.rows)
        return rcond
    solve_upper(dual.system, True, part(u, 0, r.rows, 1, u.columns - 1))
    solve_upper(dual.system, False, part(u, 0, r.rows, 1, u.columns - 1))
    clear(out)
    gemm(r, True, u, out)
    return rcond


cdef void remove_weights(
    const Dual* dual, double unit, double* z, DoubleDouble* c, DoubleDouble* work
) noexcept nogil:
    """Turn Rᵀu, which is in z, into c and z. A free c[0] still lacks z[0]."""
    cdef const Problem* problem = dual.problem
    cdef Py_ssize_t size = dual.r.columns, k
    for k in range(size):
        work[k] = times(dd(z[k]), dd(unit))
    apply_transposed(&dual.inverse, work, c)
    for k in range(size):
        c[k] = over(c[k], times(problem.weight[k], problem.weight[k]))
    if problem.tier[0] != problem.tier[1]:
        c[0] = dd(0)
    apply_change(&dual.inverse, c, work)
    for k in range(1, size):
        z[k] = to_double(work[k])
    if dual.skipped:
        c[0] = negated(work[0])


cdef DoubleDouble* respond_to_first_row(
    const Dual* dual, DoubleDouble* work, Workspace* space
) noexcept nogil:
    """The c that adds 1 to the first equation, and nothing to the others. NULL on failure."""
    cdef Matrix r = dual.r, u = take_matrix(space, r.rows, 1)
    cdef DoubleDouble* c = <DoubleDouble*>take(space, r.columns, sizeof(DoubleDouble))
    cdef double* z = take_doubles(space, r.columns)
    cdef Py_ssize_t k
    if space.failed:
        return NULL
    set_identity(u)
    solve_upper(dual.system, True, u)
    solve_upper(dual.system, False, u)
    for k in range(r.columns):
        z[k] = long_dot(column(r, k), u.data, r.rows)
    remove_weights(dual, 1, z, c, work)
    return c


cdef void recover(const Dual* dual, Answer* answer, Workspace* space) noexcept nogil:
    """Finish an answer whose z holds Rᵀu.

    Without a free intercept, large offsets magnify the rounding of c in the first equation. A step
    of refinement makes c meet that as z does.
    """
    cdef const Summary* summary = dual.problem.summary
    cdef Py_ssize_t size = answer.z.rows, j, k
    cdef DoubleDouble* work = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    cdef double* first_row = take_doubles(space, size)
    cdef double* z
    cdef DoubleDouble* c
    cdef DoubleDouble* response = NULL
    cdef DoubleDouble defect
    if not dual.skipped:
        response = respond_to_first_row(dual, work, space)
    if space.failed:
        return
    for k in range(size):
        first_row[k] = column(summary.factor, k)[0]
    for j in range(answer.z.columns):
        if should_stop_if_large(space, size):
            return
        z, c = column(answer.z, j), answer.c + j * size
        if not dual.is_uniform:
            remove_weights(dual, dual.unit[j], z, c, work)
        # The first row gives z[0] without the cancellation of large offsets.
        z[0] = column(summary.rotated, j)[0]
        if not dual.skipped:
            z[0] -= dual.ridge * column(dual.u, j)[0] * dual.unit[j]
        z[0] -= long_dot(first_row + 1, z + 1, size - 1)
        z[0] = z[0] / first_row[0] + tail(summary, j).shift
        if response:
            defect = times(plus(dd(z[0]), negated(work[0])), dd(first_row[0]))
            for k in range(size):
                c[k] = plus(c[k], times(defect, response[k]))
        elif not dual.is_uniform:
            c[0] = plus(c[0], dd(z[0]))
        answer.misfit[j] = dual.ridge * norm(column(dual.u, j), dual.u.rows) * dual.unit[j]
    answer.has_only_z = dual.is_uniform


cdef bint solve_equations(Dual* dual, Answer* answer, Workspace* space) noexcept nogil:
    dual.system = take_matrix(space, dual.r.rows, dual.r.rows)
    dual.u = take_matrix(space, dual.r.rows, answer.z.columns)
    dual.unit = take_doubles(space, answer.z.columns)
    if space.failed:
        return False
    form_system(dual, space)
    form_sides(dual)
    answer.rcond = solve_system(dual, answer.z, space)
    if not trusted(answer.rcond):
        return False
    recover(dual, answer, space)
    return True


cdef bint solve_dual(Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Returns False if these equations cannot be trusted, or the terms are in several tiers."""
    cdef Matrix r = problem.summary.factor
    cdef Py_ssize_t k
    cdef Dual dual
    dual.problem = problem
    dual.is_uniform = has_uniform_penalty(problem)
    dual.skipped = problem.penalty.intercept == Intercept.FREE_INTERCEPT
    dual.r = part(r, dual.skipped, r.rows - dual.skipped, 0, r.columns)
    if dual.is_uniform:
        dual.ridge = problem.penalty.alpha
    elif weigh_terms(problem, space) and has_one_tier(problem):
        dual.ridge = problem.tier[1] == Tier.PENALISED
    else:
        return False
    cdef bint is_minimum_norm = dual.ridge == 0
    if dual.r.rows == 0 or (is_minimum_norm and dual.r.rows * r.columns < FEW_ENTRIES):
        return False
    cdef Mark mark = space.top
    cdef bint solved = solve_equations(&dual, answer, space)
    space.top = mark
    if solved and is_minimum_norm:
        answer.rank = r.rows  # Trusted equations have independent rows.
        for k in range(r.columns):
            answer.undetermined[k] = problem.tier[k] != Tier.FORBIDDEN
    return solved
