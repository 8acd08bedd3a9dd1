"""Find which terms of a linear or surface fit are combinations of the others."""

from libc.math cimport fabs
from libc.string cimport memset

from ridgecore._numerics.dense cimport add_scaled, clear, column, copy, norm, part, solve_upper
from ridgecore._numerics.lapack cimport reduce_by_qr
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._summary.record cimport rank_threshold


cdef void find_dependence(Revealed* revealed, Workspace* space) noexcept nogil:
    """Replace the rest by upper⁻¹·rest with exact zeros for mere rounding, and note the noise.

    A stray 1e-16 would let the minimum norm trade a term against one of a very different scale.
    """
    cdef Mark mark = space.top
    cdef Matrix upper = revealed.upper, rest = revealed.dependence
    cdef Py_ssize_t rank = upper.rows, i, j
    cdef double threshold = revealed.noise, worst = 1, size
    cdef Matrix inverse = take_matrix(space, rank, rank)
    cdef double* blur = take_doubles(space, rank)
    cdef double* change = take_doubles(space, rank)
    cdef double* shares
    if space.failed:
        return
    clear(inverse)
    for i in range(rank):
        column(inverse, i)[i] = 1
    solve_upper(upper, True, inverse)
    solve_upper(upper, False, rest)
    for i in range(rank):
        blur[i] = threshold * norm(column(inverse, i), rank)
        worst = max(worst, blur[i] / threshold)
    for j in range(rest.columns):
        shares = column(rest, j)
        size = max(1.0, norm(shares, rank))
        clear(Matrix(change, rank, 1, rank))
        for i in range(rank):
            if fabs(shares[i]) < blur[i] * size:
                add_scaled(change, shares[i], column(upper, i), i + 1)
        # Between nearly parallel terms small shares can be real; then the column would change.
        if norm(change, rank) < 4 * threshold:
            for i in range(rank):
                if fabs(shares[i]) < blur[i] * size:
                    shares[i] = 0
    space.top = mark
    revealed.noise *= min(worst, 1e3)


cdef double likely_length(const Summary* summary, Py_ssize_t term) noexcept nogil:
    """What the column of a constant variable would measure if that varied by its own size."""
    cdef Py_ssize_t degree = summary.basis.terms.degree
    cdef Py_ssize_t at = summary.basis.terms.variable[term] * (degree + 1)
    return fabs(summary.factor.data[0]) * summary.basis.scale[at] / summary.basis.scale[at + degree]


cdef Revealed reveal(const Summary* summary, Workspace* space) noexcept nogil:
    cdef Py_ssize_t height = summary.factor.rows, size = summary.factor.columns, rank = 1, i, k
    cdef Py_ssize_t targets = summary.rotated.columns
    cdef Matrix r = take_matrix(space, height, size)
    cdef double threshold = rank_threshold(summary)
    cdef Revealed out
    memset(&out, 0, sizeof(Revealed))
    out.rotated = take_matrix(space, height, targets)
    out.order = <int*>take(space, size, sizeof(int))
    out.length = take_doubles(space, size)
    if space.failed:
        return out
    copy(summary.rotated, out.rotated)
    for k in range(size):
        out.length[k] = norm(column(summary.factor, k), height) or likely_length(summary, k)
        for i in range(height):
            column(r, k)[i] = column(summary.factor, k)[i] / out.length[k]
    # The constant stays first.
    reduce_by_qr(
        part(r, 1, height - 1, 1, size - 1), out.order + 1,
        part(out.rotated, 1, height - 1, 0, targets), space,
    )
    if space.failed:
        return out
    out.order[0] = -1
    for k in range(size):
        out.order[k] += 1
        column(r, k)[0] = column(summary.factor, out.order[k])[0] / out.length[out.order[k]]
    while rank < height and fabs(column(r, rank)[rank]) > threshold:
        rank += 1
    out.upper, out.dependence = part(r, 0, rank, 0, rank), part(r, 0, rank, rank, size - rank)
    out.noise = threshold
    return out
