"""NumPy's view of a polynomial fit: the Vandermonde matrix with columns of unit length."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, hypot, sqrt

from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, dot, norm, solve_upper, vector,
)
from ridgecore._numerics.lapack cimport singular
from ridgecore._numerics.workspace cimport take_doubles, take_matrix
from ridgecore._solvers.solution cimport reach_of
from ridgecore._summary.record cimport expand_factor, has_rows, tail


cdef double FAINT = 5e-11  # Rounding in polyval under this share of y needs no care.


cdef Vandermonde examine_vandermonde(
    const Summary* summary, double cutoff, bint with_values, Workspace* space
) noexcept nogil:
    """The norm of the inverse usually shows that no singular value is under the cutoff."""
    cdef Py_ssize_t height = summary.factor.rows, size = summary.factor.columns, i, k
    cdef Vandermonde design = Vandermonde(
        usable=False, rank=0, length=take_doubles(space, size),
        inverse=take_matrix(space, size, size), s=take_doubles(space, size),
        u=take_matrix(space, height, size), vt=take_matrix(space, height, size),
    )
    if space.failed or not has_rows(summary):
        return design
    clear(design.u)
    clear(design.inverse)
    expand_factor(summary, design.u, space)
    for k in range(size):
        design.length[k] = norm(column(design.u, k), height)
        design.s[k] = 0
        if not 0 < design.length[k] < INFINITY:
            return design
        for i in range(height):
            column(design.u, k)[i] /= design.length[k]
        column(design.inverse, k)[k] = 1 if height == size else NAN
    if height == size:
        solve_upper(design.u, True, design.inverse)
    cdef bint whole = cutoff * sqrt(size) * norm(design.inverse.data, size * size) < 0.5
    design.usable = True
    design.rank = size
    if with_values or not whole:
        singular(design.u, design.s, design.vt, not whole, space)
    while not whole and design.rank and not design.s[design.rank - 1] > cutoff * design.s[0]:
        design.rank -= 1
    return design


cdef double drop_directions(const Vandermonde* design, const double* d, double* c) noexcept nogil:
    """Write the coefficients in the directions that are kept. Returns what the others fit."""
    cdef Py_ssize_t i, k
    cdef double share, dropped = 0
    clear(vector(c, design.vt.columns))
    for i in range(design.u.rows):
        share = dot(column(design.u, i), d, design.u.rows)
        if i >= design.rank:
            dropped = hypot(dropped, share)
            continue
        for k in range(design.vt.columns):
            c[k] += share / design.s[i] * column(design.vt, k)[i] / design.length[k]
    return dropped


cdef double apply_cutoff(
    const Summary* summary, const Vandermonde* design, double residual, double* c, double* d
) noexcept nogil:
    """Drop directions from c if need be, and return a residual norm as good as NumPy's can be.

    That is infinite where the rounding of `polyval` cannot matter. d is scratch.
    """
    cdef Py_ssize_t height = summary.factor.rows, k
    cdef double reach = reach_of(summary, 0), noise = 0, shown = residual
    copy(summary.rotated, vector(d, height))
    add_scaled(d, tail(summary, 0).shift, summary.factor.data, 1)
    if design.rank < summary.factor.columns:
        shown = hypot(residual, drop_directions(design, d, c))
    for k in range(summary.factor.columns - 1, -1, -1):
        noise = noise * reach + fabs(c[k])
    cdef double faint = FAINT * norm(d, height)
    if DBL_EPSILON * noise * sqrt(summary.head.weight) > max(faint, 0.1 * shown):
        return 1.05 * residual + faint
    return INFINITY


cdef void write_covariance(const Vandermonde* design, double* out) noexcept nogil:
    """Highest power first."""
    cdef Py_ssize_t size = design.inverse.rows, j, k
    for j in range(size):
        for k in range(size):
            out[size * size - 1 - j * size - k] = (
                dot(column(design.inverse, j), column(design.inverse, k), size)
                / design.length[j] / design.length[k]
            )
