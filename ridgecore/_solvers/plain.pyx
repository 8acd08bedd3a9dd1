"""The two commonest problems in which setting up the general solvers would outlast solving.

These are least squares of full rank, for each fit of a batch, and plain ridge with more columns
than rows. Both need a free intercept, and magnitudes that float64 holds with room to spare.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs

from ridgecore._kernels.types cimport Basis, Kind
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, norm, part, solve_upper, trusted,
)
from ridgecore._numerics.outer cimport add_outer
from ridgecore._numerics.workspace cimport take_doubles, take_matrix
from ridgecore._solvers.dual cimport multiply_back
from ridgecore._solvers.problem cimport Intercept
from ridgecore._solvers.solution cimport Sizes, Solution, Solver, hypot, reach_of, sizes_of
from ridgecore._solvers.status cimport Status
from ridgecore._summary.basis cimport Change, triangle_start
from ridgecore._summary.record cimport Form, tail

include "../_numerics/real_double.pxi"
include "../_summary/recurrence.pxi"


cdef inline bint is_moderate(double size) noexcept nogil:
    return 1e-70 < size < 1e70


cdef bint has_moderate_terms(const Summary* summary) noexcept nogil:
    cdef Py_ssize_t variables = summary.basis.terms.variables, k
    cdef double scale = 1, reach = 1
    if variables > 1 and summary.basis.terms.degree != 1:
        return False
    for k in range(summary.basis.terms.size - 1):
        if variables > 1:
            scale, reach = summary.basis.scale[2 * k], reach_of(summary, k)
        else:
            scale, reach = scale * summary.basis.scale[k], reach * reach_of(summary, 0)
        if not (is_moderate(scale) and is_moderate(reach)):
            return False
    return True


cdef double expand_polynomial(
    const Summary* summary, const double* z, double* c, double* shares
) noexcept nogil:
    """`shares` has room for a triangle. Returns the largest sum of the terms' sizes."""
    cdef Py_ssize_t size = summary.basis.terms.size, k
    cdef double growth = 0, reach = reach_of(summary, 0)
    expand_terms(&summary.basis, NULL, 0, size, shares)
    clear(vector(c, size))
    for k in range(size - 1, -1, -1):
        add_scaled(c, z[k], shares + triangle_start(k), k + 1)
    for k in range(size - 1, -1, -1):
        c[k] += 0.0  # No negative zeros.
        growth = growth * reach + fabs(c[k])
    return growth


cdef double expand_linear(const Summary* summary, const double* z, double* c) noexcept nogil:
    cdef Py_ssize_t k
    cdef double offset = 0, growth = 0
    for k in range(1, summary.factor.columns):
        c[k] = z[k] * summary.basis.scale[2 * k - 2] + 0.0
        offset += c[k] * (summary.basis.origin[k - 1] + summary.basis.node[2 * k - 2])
        growth += fabs(c[k]) * reach_of(summary, k - 1)
    c[0] = z[0] - offset + 0.0
    return growth + fabs(c[0])


cdef double solve_wide(
    const Summary* summary, double alpha, Matrix z, double* misfit, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """(RRᵀ + αI) u = d and z = Rᵀu, under the row that the intercept meets. Returns the rcond."""
    cdef Py_ssize_t rows = summary.factor.rows - 1, count = z.rows - 1, j, k
    cdef Matrix r = part(summary.factor, 0, rows + 1, 1, count)
    cdef Matrix outer = take_matrix(space, rows + 1, rows + 1)
    cdef Matrix u = take_matrix(space, rows, z.columns)
    for k in range(count):
        if summary.basis.scale[2 * k] != 1:  # Then the penalty is not the same for all columns.
            return 0
    if space.failed or rows == 0:
        return 0
    clear(outer)
    add_outer(r, outer, runner, space)
    for k in range(1, r.rows):
        column(outer, k)[k] += alpha
    copy(part(summary.rotated, 1, rows, 0, z.columns), u)
    cdef double rcond = multiply_back(
        part(r, 1, rows, 0, count), part(outer, 1, rows, 1, rows), u,
        part(z, 1, count, 0, z.columns), space,
    )
    for j in range(z.columns if trusted(rcond) else 0):
        misfit[j], column(z, j)[0] = alpha * norm(column(u, j), rows), column(summary.rotated, j)[0]
        for k in range(rows):
            column(z, j)[0] -= column(outer, k + 1)[0] * column(u, j)[k]
        column(z, j)[0] /= summary.factor.data[0]
    return rcond


cdef bint solve_plainly(
    const Summary* summary, const Penalty* penalty, Matrix records, Runner* runner,
    Workspace* space,
) noexcept nogil:
    """Write a record in each column. Returns False for any other problem."""
    cdef Py_ssize_t size = summary.factor.columns, j
    cdef bint wide = (
        summary.head.form == Form.CENTRED_ROWS and is_moderate(penalty.alpha)
        and not (penalty.factors or penalty.standardize) and is_moderate(summary.head.weight)
    )
    if not (
        (wide or penalty.alpha == 0 and summary.head.rank == size and not summary.rotated_low)
        and penalty.intercept == Intercept.FREE_INTERCEPT and has_moderate_terms(summary)
    ):
        return False
    cdef Matrix z = part(records, sizeof(Solution) // 8, size, 0, records.columns)
    cdef bint polynomial = summary.basis.terms.kind == Kind.POLYNOMIAL
    cdef double* misfit = take_doubles(space, z.columns + polynomial * triangle_start(size))
    cdef double rcond = summary.head.rcond, growth
    cdef double* own
    cdef Sizes sizes
    if space.failed:
        return False
    if wide:
        rcond = solve_wide(summary, penalty.alpha, z, misfit, runner, space)
        if not trusted(rcond):
            return False
    else:
        copy(summary.rotated, z)
        solve_upper(summary.factor, False, z)
    for j in range(z.columns):
        own, sizes = column(z, j), sizes_of(summary, j)
        own[0] += tail(summary, j).shift
        if summary.basis.terms.kind == Kind.POLYNOMIAL:
            growth = expand_polynomial(summary, own, own + size, misfit + z.columns)
        else:
            growth = expand_linear(summary, own, own + size)
        if sizes.rms and not (is_moderate(sizes.rms) and is_moderate(growth)):
            return False
        (<Solution*>column(records, j))[0] = Solution(
            Status.OK, Solver.NORMAL, summary.head.rank, rcond,
            hypot(tail(summary, j).residual, misfit[j] if wide else 0), sizes.centred,
            DBL_EPSILON * growth / (sizes.rms or 1), NAN,
        )
    return True
