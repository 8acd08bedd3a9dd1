"""Householder QR in which each row keeps its own relative accuracy, whatever its weight.

That takes complete pivoting (Powell and Reid). Heavy rows that depend on each other need more,
as their rounding outweighs the light rows. So tiers of like size join from the heaviest down, and
what is only rounding is dropped before the next tier comes.
"""

from libc.math cimport copysign, fabs

from ridgecore._numerics.dense cimport add_scaled, clear, column, long_dot, norm, vector
from ridgecore._numerics.workspace cimport should_stop_if_large, take, take_doubles, take_matrix


# A term that heavier rows lack is free of their rounding. It beats one this many times larger.
cdef double INTACT_PREFERENCE = 8


cdef struct Pivot:
    Py_ssize_t row
    Py_ssize_t place  # In `order`.
    double magnitude


cdef Stack take_stack(
    Py_ssize_t rows, Py_ssize_t terms, Py_ssize_t targets, Workspace* space
) noexcept nogil:
    """Its lengths start as zeros."""
    cdef Stack stack = Stack(
        terms=take_matrix(space, rows, terms),
        targets=take_matrix(space, rows, targets),
        size=take_doubles(space, rows),
        length=take_doubles(space, terms),
        noise=take_doubles(space, terms),
        order=<int*>take(space, terms, sizeof(int)),
        rank=0,
        cancellation=0,
        cancelled_size=0,
    )
    if not space.failed:
        clear(vector(stack.length, terms))
    return stack


cdef inline void swap_entries(Matrix a, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(a.columns):
        column(a, j)[i], column(a, j)[k] = column(a, j)[k], column(a, j)[i]


cdef void swap_rows(Stack* stack, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    if i != k:
        swap_entries(stack.terms, i, k)
        swap_entries(stack.targets, i, k)
        stack.size[i], stack.size[k] = stack.size[k], stack.size[i]


cdef void sort_rows(Stack* stack) noexcept nogil:
    """By falling size."""
    cdef Py_ssize_t heaviest, i, k
    for k in range(stack.terms.rows):
        heaviest = k
        for i in range(k, stack.terms.rows):
            if stack.size[i] > stack.size[heaviest]:
                heaviest = i
        swap_rows(stack, k, heaviest)


cdef inline bint is_rounding(const Stack* stack, Py_ssize_t row, Py_ssize_t term) noexcept nogil:
    return fabs(column(stack.terms, term)[row]) <= stack.noise[term] * scale_at(stack, row, term)


cdef Pivot find_pivot(const Stack* stack, Py_ssize_t step, Py_ssize_t rows) noexcept nogil:
    """The largest entry that is more than rounding. The constant goes first."""
    cdef Pivot best = Pivot(row=0, place=0, magnitude=0)
    cdef const double* values
    cdef double magnitude, intact
    cdef Py_ssize_t i, place, term
    for place in range(step, stack.terms.columns if step else 1):
        term = stack.order[place]
        values = column(stack.terms, term)
        intact = stack.length[term] / (1 << TIER_BITS)
        for i in range(step, rows):
            magnitude = fabs(values[i]) * (INTACT_PREFERENCE if fabs(values[i]) > intact else 1)
            if magnitude > best.magnitude and (step == 0 or not is_rounding(stack, i, term)):
                best = Pivot(row=i, place=place, magnitude=magnitude)
    return best


cdef void weigh_pivot(Stack* stack, Py_ssize_t step, Py_ssize_t rows) noexcept nogil:
    """Drop rounding that outweighs the pivot, and note if other rows show its term more clearly."""
    cdef Py_ssize_t term = stack.order[step], i
    cdef double* values = column(stack.terms, term)
    cdef double pivot = fabs(values[step]), clearest = 0
    for i in range(step + 1, rows):
        if fabs(values[i]) > pivot and is_rounding(stack, i, term):
            values[i] = 0
        elif values[i]:
            clearest = max(clearest, fabs(values[i]) / scale_at(stack, i, term))
    cdef double cancellation = clearest * scale_at(stack, step, term) / pivot
    if step and cancellation > stack.cancellation:
        stack.cancellation = cancellation
        stack.cancelled_size = stack.size[step]


cdef inline void reflect(const double* axis, double* values, Py_ssize_t count) noexcept nogil:
    add_scaled(values, -long_dot(axis, values, count) / axis[0], axis, count)


cdef void eliminate(Stack* stack, Py_ssize_t step, Py_ssize_t rows) noexcept nogil:
    """Reflect the pivot's column into its row. Sizes and noise go where the values go."""
    cdef Py_ssize_t pivot = stack.order[step], count = rows - step, term, i, j
    cdef double* axis = column(stack.terms, pivot) + step
    cdef double* size = stack.size + step
    cdef double length = copysign(norm(axis, count), axis[0]), mixed = fabs(length), share
    for i in range(count):
        axis[i] /= length
        mixed = max(mixed, fabs(axis[i]) * size[i])
    axis[0] += 1
    for j in range(step + 1, stack.terms.columns):
        term = stack.order[j]
        reflect(axis, column(stack.terms, term) + step, count)
        share = min(fabs(column(stack.terms, term)[step] / length), 1.0)
        stack.noise[term] = max(stack.noise[term], share * stack.noise[pivot])
    for j in range(stack.targets.columns):
        reflect(axis, column(stack.targets, j) + step, count)
    for i in range(1, count):
        size[i] = max(size[i], fabs(axis[i]) * mixed)
        axis[i] = 0
    size[0] = mixed
    axis[0] = -length


cdef void reduce_leading(Stack* stack, Py_ssize_t rows, Workspace* space) noexcept nogil:
    cdef Py_ssize_t step = 0, k
    cdef Pivot pivot
    for k in range(stack.terms.columns):
        stack.length[k] = max(stack.length[k], norm(column(stack.terms, k), rows))
    while step < min(rows, stack.terms.columns) and not should_stop_if_large(space, rows):
        pivot = find_pivot(stack, step, rows)
        if pivot.magnitude == 0:
            break
        swap_rows(stack, step, pivot.row)
        stack.order[step], stack.order[pivot.place] = stack.order[pivot.place], stack.order[step]
        weigh_pivot(stack, step, rows)
        eliminate(stack, step, rows)
        step += 1
    stack.rank = step


cdef void drop_rounding(Stack* stack, Py_ssize_t rows, double heaviest) noexcept nogil:
    """Of the terms without a pivot. Rows of earlier tiers keep what this one has added to them."""
    cdef Py_ssize_t place, term, i
    for place in range(stack.rank, stack.terms.columns):
        term = stack.order[place]
        for i in range(1, rows):
            if i >= stack.rank or (stack.size[i] < heaviest and is_rounding(stack, i, term)):
                column(stack.terms, term)[i] = 0


cdef double heaviest_from(const Stack* stack, Py_ssize_t first) noexcept nogil:
    cdef double heaviest = 0
    cdef Py_ssize_t i
    for i in range(first, stack.terms.rows):
        heaviest = max(heaviest, stack.size[i])
    return heaviest


cdef Py_ssize_t admit_tier(Stack* stack, Py_ssize_t waiting, double heaviest) noexcept nogil:
    """Move the heaviest of the rows from `waiting` on behind the reduced ones, and count them."""
    cdef Py_ssize_t count = 0, i
    for i in range(waiting, stack.terms.rows):
        if not stack.size[i] < heaviest / (1 << TIER_BITS):
            swap_rows(stack, i, waiting + count)
            swap_rows(stack, waiting + count, stack.rank + count)
            count += 1
    return count


cdef void reduce_rowwise(Stack* stack, Workspace* space) noexcept nogil:
    """Leave independent rows on top, triangular in `order`. The targets play no part in that."""
    cdef Py_ssize_t waiting = 0, count, rows, k
    cdef double heaviest
    for k in range(stack.terms.columns):
        stack.order[k] = k
    stack.rank = 0
    while waiting < stack.terms.rows and not space.failed:
        heaviest = heaviest_from(stack, waiting)
        count = admit_tier(stack, waiting, heaviest)
        rows = stack.rank + count
        reduce_leading(stack, rows, space)
        drop_rounding(stack, rows, heaviest * (1 << TIER_BITS))
        waiting += count
