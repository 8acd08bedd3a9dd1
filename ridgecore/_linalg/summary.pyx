"""The small record that every route ends in and every question is answered from."""

from libc.math cimport hypot, isfinite

from ridgecore._linalg.dense cimport clear, column, copy, norm, part, triangular_rcond, vector
from ridgecore._linalg.lapack cimport reduce_by_qr
from ridgecore._linalg.workspace cimport Mark, take_matrix


# Far enough above the solver's rank threshold to cover the error of an estimated rcond.
cdef double SURELY_FULL_RANK = 1e-22


cdef void set_height(Summary* summary, Py_ssize_t height, Form form) noexcept nogil:
    summary.head.height = summary.factor.rows = summary.rotated.rows = height
    summary.head.form = <int>form
    summary.head.chebyshev = summary.basis.chebyshev


cdef void store_rows(
    Summary* summary, Matrix terms, Matrix targets, Workspace* space
) noexcept nogil:
    """Finish a summary from weighted rows, which are destroyed and may lie in the summary itself.

    What the rows leave unexplained is added to the residuals already there.
    """
    cdef Py_ssize_t height = min(terms.rows, terms.columns), j
    cdef Mark mark = space.top
    cdef Matrix constant = take_matrix(space, terms.rows, 1)
    if space.failed:
        return
    if height == terms.columns:
        reduce_by_qr(terms, NULL, targets, space)
    else:
        copy(part(terms, 0, height, 0, 1), constant)
        reflect_constant(constant.data, targets)
        reflect_constant(terms.data, part(terms, 0, height, 1, terms.columns - 1))
    space.top = mark
    set_height(summary, height, Form.HOUSEHOLDER if height == terms.columns else Form.CENTRED_ROWS)
    if terms.data != summary.factor.data:
        clear(summary.factor)
        copy(part(terms, 0, height, 0, terms.columns), summary.factor)
        copy(part(targets, 0, height, 0, targets.columns), summary.rotated)
    for j in range(targets.columns):
        tail(summary, j).residual = hypot(
            tail(summary, j).residual, norm(column(targets, j) + height, terms.rows - height)
        )
    assess(summary, space)


cdef void reflect_constant(double* axis, Matrix terms) noexcept nogil:
    """Apply the reflection that moves the constant's column, `axis`, into its first row."""
    cdef Py_ssize_t rows = terms.rows, i, j
    cdef double length = norm(axis, rows) * (1 if axis[0] > 0 else -1), share
    cdef double sums[4]
    cdef double* values
    for i in range(rows):
        axis[i] /= length
    axis[0] += 1
    for j in range(terms.columns):
        values = column(terms, j)
        sums[:] = [0, 0, 0, 0]  # Four, so that the additions overlap.
        for i in range(0, rows - 3, 4):
            sums[0] += axis[i] * values[i]
            sums[1] += axis[i + 1] * values[i + 1]
            sums[2] += axis[i + 2] * values[i + 2]
            sums[3] += axis[i + 3] * values[i + 3]
        for i in range(rows - rows % 4, rows):
            sums[0] += axis[i] * values[i]
        share = (sums[0] + sums[1] + sums[2] + sums[3]) / axis[0]
        for i in range(rows):
            values[i] -= share * axis[i]
    clear(vector(axis, rows))
    axis[0] = -length


cdef void assess(Summary* summary, Workspace* space) noexcept nogil:
    """Note the weight, rcond and rank of a factor that did not come from normal equations."""
    cdef Head* head = summary.head
    cdef Py_ssize_t height = summary.factor.rows
    head.weight = summary.factor.data[0] * summary.factor.data[0]
    head.rcond = 0
    if head.form == <int>Form.HOUSEHOLDER:
        head.rcond = triangular_rcond(part(summary.factor, 0, height, 0, height), space)
    if summary.basis.terms.variables == 1 or head.rcond > SURELY_FULL_RANK:
        head.rank = height
    else:
        head.rank = UNKNOWN_RANK


cdef bint is_finite(const Summary* summary) noexcept nogil:
    """An overflow anywhere in R reaches its first row or Qᵀy."""
    cdef double total = tail(summary, 0).residual * 0 + summary.head.weight * 0
    cdef Py_ssize_t k
    for k in range(summary.factor.columns):
        total += column(summary.factor, k)[0] * 0
    return isfinite(total + norm(summary.rotated.data, summary.rotated.rows))
