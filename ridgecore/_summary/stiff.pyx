"""Summaries of several variables in which light rows decide what heavy rows leave open.

A triangular R is accurate only against the length of each column, and would lose the light rows.
A stiff R has independent rows, each accurate against its own size.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, hypot, sqrt
from libc.string cimport memcpy

from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, norm, part, reciprocal_power, solve_positive, trusted, vector,
)
from ridgecore._numerics.lapack cimport syrk
from ridgecore._numerics.rowwise cimport reduce_rowwise, scale_at, take_stack
from ridgecore._numerics.workspace cimport Mark, take_doubles, take_matrix
from ridgecore._summary.basis cimport reach_of_term
from ridgecore._summary.leftovers cimport drop_met_leftovers, store_by_columns
from ridgecore._summary.rank cimport assess
from ridgecore._summary.record cimport (
    Form, Head, has_uneven_weights, lead_with_heaviest, set_height, store_rows, tail,
)


cdef enum:
    SKETCH_SPARE = 8  # Columns beyond two a row, which keep a sketch of few rows well conditioned.

# The root of the mean weight over the least. Inverse variances may reach it, and are not refused.
cdef double GIANT_ROOTS = 1e6
cdef double MOST_ERROR = 1e-10  # The promised accuracy.
cdef double QR_NOISE = 2e-13  # Of a column's length: what reflections leave of a dependent term.
cdef double STIFF_ROUNDING = 16  # Dropping that leaves a stiff R this much rougher than a triangle.
cdef double INPUT_NOISE = 2  # In units of the inputs' rounding, as in the rule for rank.
cdef double CANCELLED = 4  # Times a column's length, from which its parts count as longer.
cdef double LIGHT_ROW = 1e-2  # Of the heaviest row's size. Without such rows a triangle will do.


cdef void size_by_columns(Matrix rows, double* size) noexcept nogil:
    """For rows that are accurate only against the lengths of their columns."""
    cdef double longest = 0
    cdef Py_ssize_t i, k
    for k in range(rows.columns):
        longest = max(longest, norm(column(rows, k), rows.rows))
    for i in range(rows.rows):
        size[i] = longest


cdef void size_rows(const Summary* summary, Matrix rows, double* size) noexcept nogil:
    """Of a summary's R, which `rows` holds in some basis."""
    cdef Py_ssize_t i, k
    cdef bint is_stiff = summary.head.form == Form.STIFF
    if is_stiff or trusted(summary.head.rcond):
        for i in range(rows.rows):
            size[i] = summary.row_size[i] if is_stiff else summary.head.lightest
        for k in range(rows.columns):
            for i in range(rows.rows):
                size[i] = max(size[i], fabs(column(rows, k)[i]))
    else:
        size_by_columns(rows, size)


cdef bint are_giant(double lightest, double weight, double count) noexcept nogil:
    return 0 < GIANT_ROOTS * lightest < sqrt(weight / count)


cdef bint has_giant_weights(const Summary* summary) noexcept nogil:
    cdef const Head* head = summary.head
    return are_giant(head.lightest, head.weight, head.count)


cdef void measure_noise(const Summary* summary, double* noise) noexcept nogil:
    """A product has the rounding of its coarsest variable.

    The rule for rank, which is weighted, deals with that of the inputs unless weights are giant.
    """
    cdef const Basis* basis = &summary.basis
    cdef const Terms* terms = basis.terms
    cdef double units = INPUT_NOISE if has_giant_weights(summary) else 0
    cdef Py_ssize_t k, v, at
    cdef double value, spacing
    noise[0] = QR_NOISE
    for k in range(1, terms.size):
        v = terms.variable[k]
        at = v * (terms.degree + 1)
        value = basis.origin[v] + basis.node[at]
        spacing = basis.epsilon[v] / reciprocal_power(value) if value else 0
        noise[k] = max(noise[terms.parent[k]], units * spacing * basis.scale[at])


cdef void reduce_stack(Stack* stack, const Summary* summary, Workspace* space) noexcept nogil:
    """The summary must have its basis, count, weight and lightest root."""
    measure_noise(summary, stack.noise)
    reduce_rowwise(stack, space)
    if has_giant_weights(summary):
        drop_met_leftovers(stack, space)


cdef void fold_leftovers(Stack* stack, Summary* summary) noexcept nogil:
    """Cut a reduced stack to its rank, adding the other rows to the summary's residuals."""
    cdef Py_ssize_t rank = stack.rank, j
    cdef double left
    for j in range(stack.targets.columns):
        left = norm(column(stack.targets, j) + rank, stack.targets.rows - rank)
        tail(summary, j).residual = hypot(tail(summary, j).residual, left)
    stack.terms.rows = stack.targets.rows = rank


cdef double safe_size_for(double error, double size) noexcept nogil:
    """If the fit of a row of this size may be off by this share of y. Heavier ones move less."""
    return size * sqrt(error / MOST_ERROR) if error > MOST_ERROR else 0


cdef double safe_size_beside(const Stack* stack, Py_ssize_t row, double misfit) noexcept nogil:
    """A leftover row's rounding, times its misfit as a share of y, pulls on the lighter rows."""
    cdef double safe_size = 0, ratio, error
    cdef Py_ssize_t k, term
    for k in range(1, stack.rank):
        term = stack.order[k]
        ratio = scale_at(stack, row, term) / scale_at(stack, k, term)
        error = misfit * min(DBL_EPSILON * ratio * ratio, 1.0)
        safe_size = max(safe_size, safe_size_for(error, stack.size[k]))
    return safe_size


cdef void note_lost_pull(const Stack* stack, Summary* summary) noexcept nogil:
    """For a reduced stack from summaries that had mixed heavy and light rows already.

    How the light rows pull on what the heavy ones fix is lost in the rounding of those. That
    matters only if heavy rows now contradict each other, and so move what they had fixed.
    """
    cdef Py_ssize_t i, j
    cdef const double* d
    cdef double y_size, safe_size
    for j in range(stack.targets.columns):
        d = column(stack.targets, j)
        y_size = fabs(tail(summary, j).shift)
        for i in range(stack.terms.rows):
            if d[i]:
                y_size = max(y_size, fabs(d[i]) / stack.size[i])
        for i in range(stack.rank, stack.terms.rows):
            if d[i]:
                safe_size = safe_size_beside(stack, i, fabs(d[i]) / stack.size[i] / y_size)
                tail(summary, j).safe_size = max(tail(summary, j).safe_size, safe_size)


cdef bint has_light_pivot(const Stack* stack) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(stack.rank):
        if stack.size[k] < LIGHT_ROW * stack.size[0]:
            return True
    return False


cdef void store_as_triangle(const Stack* stack, Summary* summary, Workspace* space) noexcept nogil:
    cdef Stack square = take_stack(
        stack.terms.columns, stack.terms.columns, stack.targets.columns, space
    )
    if space.failed:
        return
    clear(square.terms)
    clear(square.targets)
    copy(stack.terms, square.terms)
    copy(stack.targets, square.targets)
    store_by_columns(&square, summary, space)


cdef void store_stack(Stack* stack, Summary* summary, Workspace* space) noexcept nogil:
    """Finish a summary from a reduced stack, adding to the residuals that are there."""
    cdef Py_ssize_t size = stack.terms.columns, j
    cdef bint is_tall = stack.terms.rows >= size and summary.factor.stride == size
    if space.failed:
        return
    fold_leftovers(stack, summary)
    if is_tall and not has_light_pivot(stack):
        store_as_triangle(stack, summary, space)
        return
    cdef double safe_size = safe_size_for(DBL_EPSILON * stack.cancellation, stack.cancelled_size)
    for j in range(stack.targets.columns):
        tail(summary, j).safe_size = max(tail(summary, j).safe_size, safe_size)
    set_height(summary, stack.rank, Form.STIFF)
    memcpy(summary.row_size, stack.size, 8 * stack.rank)
    copy(stack.terms, summary.factor)
    copy(stack.targets, summary.rotated)
    assess(summary, space)


cdef bint are_independent(
    Matrix rows, const double* size, const Basis* basis, Workspace* space
) noexcept nogil:
    """Whether fewer rows than terms are far from dependent, whatever their weights.

    Sums of columns are enough to show it, and cost little however many columns there are.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t count = rows.rows, i, k
    cdef Matrix sketch = take_matrix(space, count, min(rows.columns, 2 * count + SKETCH_SPARE))
    cdef Matrix gram = take_matrix(space, count, count)
    cdef double* sides = take_doubles(space, count)
    if space.failed:
        return False
    clear(sketch)
    for k in range(rows.columns):
        add_scaled(
            column(sketch, k % sketch.columns), 1 / reach_of_term(basis, k), column(rows, k), count
        )
    for k in range(sketch.columns):
        for i in range(count):
            column(sketch, k)[i] /= size[i]
    clear(gram)
    clear(vector(sides, count))
    syrk(sketch, False, gram)
    cdef double rcond = solve_positive(gram, sides, 1, space)
    space.top = mark
    return trusted(rcond)


cdef void place_sizes(
    const double* constant, const double* size, Py_ssize_t rows, Summary* summary, Workspace* space
) noexcept nogil:
    """In the order that the rows have once the constant's column is reflected."""
    cdef double* axis = take_doubles(space, rows)
    if not space.failed:
        memcpy(axis, constant, 8 * rows)
        memcpy(summary.row_size, size, 8 * rows)
        lead_with_heaviest(axis, vector(summary.row_size, rows))


cdef bint store_if_independent(
    Matrix terms, Matrix targets, const double* size, Summary* summary, Workspace* space
) noexcept nogil:
    """Fewer rows than terms usually make a stiff R as they are."""
    if terms.rows >= terms.columns:
        return False
    place_sizes(terms.data, size, terms.rows, summary, space)
    if not are_independent(terms, size, &summary.basis, space):
        return False
    store_rows(summary, terms, targets, space)
    summary.head.form = Form.STIFF
    return True


cdef bint store_if_trusted(const Stack* stack, Summary* summary, Workspace* space) noexcept nogil:
    """A well-conditioned triangle serves at any weights. Otherwise the tails stay as they were."""
    cdef Py_ssize_t targets = stack.targets.columns, j
    cdef double* residual = take_doubles(space, targets)
    if space.failed or stack.terms.rows < stack.terms.columns:
        return False
    for j in range(targets):
        residual[j] = tail(summary, j).residual
    store_by_columns(stack, summary, space)
    if trusted(summary.head.rcond):
        return True
    for j in range(targets):
        tail(summary, j).residual = residual[j]
    return False


cdef void forget_intact_lengths(Stack* stack) noexcept nogil:
    """Keep the length of a column's parts only where they cancel. Else each tier has its own."""
    cdef Py_ssize_t k
    for k in range(stack.terms.columns):
        if stack.length[k] < CANCELLED * norm(column(stack.terms, k), stack.terms.rows):
            stack.length[k] = 0


cdef bint may_be_stiff(const Summary* summary) noexcept nogil:
    """For merges and few rows. Short of giant weights, a surface is safer reduced by columns."""
    if summary.basis.terms.kind == Kind.SURFACE:
        return has_giant_weights(summary)
    return summary.basis.terms.kind == Kind.LINEAR and has_uneven_weights(summary)


cdef void store_restated(
    const Summary* parts, Py_ssize_t count, Stack* stack, Summary* summary, Workspace* space
) noexcept nogil:
    """Finish a summary from the R of its parts, which the stack holds in the summary's terms.

    The stack's lengths are 0, or those of the longest part that each column is a sum of.
    """
    cdef bint has_stiff_part = False, has_mixed_part = False
    cdef Py_ssize_t row = 0, p
    cdef Matrix own
    for p in range(count):
        has_stiff_part |= parts[p].head.form == Form.STIFF
        has_mixed_part |= has_uneven_weights(parts + p)
    if not may_be_stiff(summary):
        if has_stiff_part:
            summary.head.magnification = max(summary.head.magnification, STIFF_ROUNDING)
        store_by_columns(stack, summary, space)
        return
    if not has_stiff_part and store_if_trusted(stack, summary, space):
        return
    for p in range(count):
        own = part(stack.terms, row, parts[p].factor.rows, 0, stack.terms.columns)
        size_rows(parts + p, own, stack.size + row)
        row += own.rows
    if store_if_independent(stack.terms, stack.targets, stack.size, summary, space):
        return
    forget_intact_lengths(stack)
    reduce_stack(stack, summary, space)
    if has_mixed_part and not space.failed:
        note_lost_pull(stack, summary)
    store_stack(stack, summary, space)
