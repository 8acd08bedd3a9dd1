"""The small record that every route ends in and every question is answered from."""

from libc.math cimport fabs, hypot, isfinite

from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, long_dot, norm, part, suits_product, vector,
)
from ridgecore._numerics.double_double cimport to_double
from ridgecore._numerics.lapack cimport absorb, absorb_scratch
from ridgecore._numerics.workspace cimport Mark, should_stop_if_large, take_doubles, take_matrix
from ridgecore._summary.basis cimport Change, change_of_basis
from ridgecore._summary.rank cimport assess


cdef void set_height(Summary* summary, Py_ssize_t height, Form form) noexcept nogil:
    summary.head.height = summary.factor.rows = summary.rotated.rows = height
    summary.head.form = form
    summary.head.chebyshev = summary.basis.chebyshev


cdef void set_overflowed(Summary* summary) noexcept nogil:
    """Leave no infinity in R or the targets, so that the fit looks like one without rows."""
    cdef Head* head = summary.head
    cdef double count = head.count
    clear_head(head)
    head.count = count
    clear(part(summary.factor, 0, summary.factor.stride, 0, summary.factor.columns))
    clear(part(summary.rotated, 0, summary.rotated.stride, 0, summary.rotated.columns))
    set_height(summary, 0, Form.OVERFLOWED)


cdef bint may_join_triangles(const Summary* summary, Matrix terms, Py_ssize_t count) noexcept nogil:
    """Whether the rows are a stack of triangles with many targets, and their order is no matter."""
    cdef Py_ssize_t size = terms.columns, i, j
    if not suits_product(size, count) or terms.rows <= size or terms.rows % size:
        return False
    if summary.basis.terms.kind != Kind.LINEAR or has_uneven_weights(summary):
        return False
    for j in range(size):
        for i in range(terms.rows):
            if i % size > j and column(terms, j)[i] != 0:
                return False
    return True


cdef void store_rows(
    Summary* summary, Matrix terms, Matrix targets, Workspace* space
) noexcept nogil:
    """Finish a summary from weighted rows, which are destroyed and may lie in the summary itself.

    What the rows leave unexplained is added to the residuals already there.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t size = terms.columns, height = min(terms.rows, size), count = targets.columns, j
    cdef bint tall = height == size, is_stack = may_join_triangles(summary, terms, count)
    cdef Matrix rows = take_matrix(space, terms.rows, size + count if tall else 1)
    cdef Matrix top = take_matrix(space, size, size + count if tall and not is_stack else 0)
    cdef double* scratch = take_doubles(space, absorb_scratch(size, count) if tall else 0)
    if space.failed:
        return
    if tall:
        copy(terms, rows)
        copy(targets, part(rows, 0, terms.rows, size, count))
        if is_stack:  # The first triangle takes in the others, which spares their zeros.
            top = part(rows, 0, size, 0, rows.columns)
            rows = part(rows, size, rows.rows - size, 0, rows.columns)
            for j from 0 <= j < rows.rows by size:
                absorb(top, part(rows, j, size, 0, rows.columns), True, scratch)
        else:
            clear(top)
            absorb(top, rows, False, scratch)
        for j in range(count):
            tail(summary, j).residual = hypot(
                tail(summary, j).residual, norm(column(rows, size + j), rows.rows)
            )
        terms, targets = part(top, 0, size, 0, size), part(top, 0, size, size, count)
    else:
        copy(part(terms, 0, height, 0, 1), rows)
        reflect_constant(rows.data, targets)
        reflect_constant(terms.data, part(terms, 0, height, 1, size - 1))
    set_height(summary, height, Form.HOUSEHOLDER if tall else Form.CENTRED_ROWS)
    if terms.data != summary.factor.data:
        clear(summary.factor)
        copy(terms, summary.factor)
        copy(targets, summary.rotated)
    space.top = mark
    assess(summary, space)


cdef void lead_with_heaviest(double* root, Matrix rows) noexcept nogil:
    """Swap a far heavier row into the first place, there and in `root`."""
    cdef Py_ssize_t heaviest = 0, i, j
    cdef double* values
    for i in range(rows.rows):
        if fabs(root[i]) > fabs(root[heaviest]):
            heaviest = i
    if fabs(root[heaviest]) < UNEVEN_ROOTS * fabs(root[0]):
        return
    root[0], root[heaviest] = root[heaviest], root[0]
    for j in range(rows.columns):
        values = column(rows, j)
        values[0], values[heaviest] = values[heaviest], values[0]


cdef void reflect_constant(double* axis, Matrix terms) noexcept nogil:
    """Apply the reflection that moves the constant's column, `axis`, into its first row."""
    cdef Py_ssize_t rows = terms.rows, i, j
    lead_with_heaviest(axis, terms)  # The first row is spread over the others.
    cdef double length = norm(axis, rows) * (1 if axis[0] > 0 else -1)
    cdef double* values
    for i in range(rows):
        axis[i] /= length
    axis[0] += 1
    for j in range(terms.columns):
        values = column(terms, j)
        add_scaled(values, -long_dot(axis, values, rows) / axis[0], axis, rows)
    clear(vector(axis, rows))
    axis[0] = -length


cdef void expand_factor(const Summary* summary, Matrix out, Workspace* space) noexcept nogil:
    """Add R in the user's own terms, R M⁻¹, to `out`."""
    cdef Change inverse = change_of_basis(NULL, &summary.basis, space)
    cdef Py_ssize_t k, entry
    if space.failed:
        return
    for k in range(inverse.size):
        if should_stop_if_large(space, inverse.size):
            return
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            add_scaled(
                column(out, k), to_double(inverse.value[entry]),
                column(summary.factor, inverse.row[entry]), out.rows,
            )


cdef bint has_finite_target(const Summary* summary) noexcept nogil:
    cdef double total = tail(summary, 0).residual * 0 + summary.head.weight * 0
    return isfinite(total + norm(summary.rotated.data, summary.rotated.rows))


cdef bint is_finite(const Summary* summary) noexcept nogil:
    """An overflow anywhere in R reaches its first row or Qᵀy."""
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(summary.factor.columns):
        total += column(summary.factor, k)[0] * 0
    return total == 0 and has_finite_target(summary)
