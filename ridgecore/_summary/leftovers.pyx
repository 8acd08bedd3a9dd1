"""Keep the rounding of heavy rows out of the residual.

Reflections leave about eps times its size of a row that the fit meets. Under a giant weight that
outweighs all that the light rows leave, on which sigma and the scores of a search rest.
"""

from libc.math cimport fabs, hypot

from ridgecore._kernels.types cimport Kind, Matrix
from ridgecore._numerics.dense cimport add_scaled, clear, column, copy, norm, part, trusted, vector
from ridgecore._numerics.rowwise cimport scale_at
from ridgecore._numerics.workspace cimport Mark, should_stop_if_large, take_doubles
from ridgecore._summary.record cimport Form, store_rows, tail


cdef double NEARLY_MET = 1e-12  # In place of MET_ROW, where the total that is dropped is checked.
# Of a target's length. The square of a longer residual has ten digits beside that of rounding.
cdef double FAINT_RESIDUAL = 1e-10


cdef void solve_pivot_rows(const Stack* stack, Py_ssize_t target, double* z) noexcept nogil:
    """For a reduced stack. z is in the order of the pivots."""
    cdef const double* values
    cdef Py_ssize_t k
    copy(part(stack.targets, 0, stack.rank, target, 1), vector(z, stack.rank))
    for k in range(stack.rank - 1, -1, -1):
        values = column(stack.terms, stack.order[k])
        z[k] /= values[k]
        add_scaled(z, -z[k], values, k)


cdef void drop_met_leftovers(Stack* stack, Workspace* space) noexcept nogil:
    """Past the rank of a reduced stack, zero the targets that are only rounding."""
    cdef Mark mark = space.top
    cdef double* z = take_doubles(space, stack.rank)
    cdef double parts
    cdef Py_ssize_t i, j, k
    for j in range(stack.targets.columns):
        if space.failed or should_stop_if_large(space, stack.rank):
            return
        solve_pivot_rows(stack, j, z)
        for i in range(stack.rank, stack.targets.rows):
            parts = 0
            for k in range(stack.rank):
                parts += fabs(z[k]) * scale_at(stack, i, stack.order[k])
            if fabs(column(stack.targets, j)[i]) < MET_ROW * parts:
                column(stack.targets, j)[i] = 0
    space.top = mark


cdef void solve_with_sizes(Matrix r, Matrix d, double* z, double* size) noexcept nogil:
    """Back substitution. Each size is what that entry of z would be if nothing cancelled."""
    cdef Py_ssize_t i, k
    copy(d, vector(z, r.rows))
    for k in range(r.rows):
        size[k] = fabs(z[k])
    for k in range(r.rows - 1, -1, -1):
        z[k] /= column(r, k)[k]
        size[k] /= fabs(column(r, k)[k])
        for i in range(k):
            z[i] -= z[k] * column(r, k)[i]
            size[i] += fabs(z[k] * column(r, k)[i])


cdef double residual_by_rows(
    const Stack* stack, const Summary* summary, Py_ssize_t target, Workspace* space
) noexcept nogil:
    """The length of what the summary's fit leaves of the rows that it does not meet."""
    cdef Py_ssize_t rows = stack.terms.rows, height = summary.factor.rows, i, k
    cdef double* z = take_doubles(space, height)
    cdef double* size = take_doubles(space, height)
    cdef double* misfit = take_doubles(space, rows)
    cdef double* parts = take_doubles(space, rows)
    if space.failed:
        return 0
    solve_with_sizes(summary.factor, part(summary.rotated, 0, height, target, 1), z, size)
    copy(part(stack.targets, 0, rows, target, 1), vector(misfit, rows))
    clear(vector(parts, rows))
    for k in range(height):
        add_scaled(misfit, -z[k], column(stack.terms, k), rows)
        for i in range(rows):
            parts[i] += size[k] * fabs(column(stack.terms, k)[i])
    for i in range(rows):
        if fabs(misfit[i]) < NEARLY_MET * parts[i]:
            misfit[i] = 0
    return norm(misfit, rows)


cdef bint has_accurate_solution(const Summary* summary) noexcept nogil:
    if summary.head.form != Form.HOUSEHOLDER:
        return False
    return summary.basis.terms.kind == Kind.POLYNOMIAL or trusted(summary.head.rcond)


cdef void mend_residual(
    const Stack* stack, Summary* summary, Py_ssize_t target, Workspace* space
) noexcept nogil:
    """The summary's residual must be only what the rows of the stack have left."""
    cdef Mark mark = space.top
    cdef double whole = norm(column(summary.rotated, target), summary.factor.rows)
    cdef double reflected = tail(summary, target).residual
    if not 0 < reflected < FAINT_RESIDUAL * whole or should_stop_if_large(space, stack.terms.rows):
        return
    cdef double found = residual_by_rows(stack, summary, target, space)
    if fabs(reflected - found) < MET_ROW * whole:
        tail(summary, target).residual = found
    space.top = mark


cdef void store_by_columns(const Stack* stack, Summary* summary, Workspace* space) noexcept nogil:
    """`store_rows`, which leaves a stack intact unless it has fewer rows than terms."""
    cdef Py_ssize_t targets = stack.targets.columns, j
    cdef double* before = take_doubles(space, targets)
    if space.failed:
        return
    for j in range(targets):
        before[j] = tail(summary, j).residual
        tail(summary, j).residual = 0
    store_rows(summary, stack.terms, stack.targets, space)
    cdef bint can_mend = has_accurate_solution(summary)
    for j in range(targets):
        if can_mend:
            mend_residual(stack, summary, j, space)
        tail(summary, j).residual = hypot(before[j], tail(summary, j).residual)
