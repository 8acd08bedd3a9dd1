"""NumPy's view of a polynomial fit: the Vandermonde matrix with columns of unit length."""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, hypot, sqrt

from ridgecore._bindings.buffers cimport address, doubles, require, writable_doubles
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._kernels.types cimport Kind, Matrix
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, copy, dot, norm, solve_upper, vector,
)
from ridgecore._numerics.lapack cimport singular
from ridgecore._numerics.workspace cimport (
    Mark, Workspace, close_workspace, open_workspace, take_doubles, take_matrix,
)
from ridgecore._solvers.solution cimport Solution, reach_of, solution_width
from ridgecore._summary.record cimport Summary, expand_factor, has_rows, tail
from ridgecore._summary.records cimport design_number, summary_of

cdef object empty = np.empty, NOTHING = np.empty(0)
cdef double FAINT = 5e-11  # Rounding in polyval under this share of y needs no care.


cdef struct Design:
    Py_ssize_t rank  # -1 if some column has no finite length above 0.
    double* length
    Matrix inverse  # Transposed, of the scaled R. NaN if that is singular.
    double* s
    Matrix u  # These two only if directions are dropped.
    Matrix vt


cdef Design examine(
    const Summary* summary, double cutoff, bint with_values, Workspace* space
) noexcept nogil:
    """The norm of the inverse usually shows that no singular value is under the cutoff."""
    cdef Py_ssize_t height = summary.factor.rows, size = summary.factor.columns, i, k
    cdef Design design = Design(
        -1, take_doubles(space, size), take_matrix(space, size, size), take_doubles(space, size),
        take_matrix(space, height, size), take_matrix(space, height, size),
    )
    if space.failed or not has_rows(summary):
        return design
    clear(design.u)
    clear(design.inverse)
    expand_factor(summary, design.u, space)
    for k in range(size):
        design.length[k], design.s[k] = norm(column(design.u, k), height), 0
        if not 0 < design.length[k] < INFINITY:
            return design
        for i in range(height):
            column(design.u, k)[i] /= design.length[k]
        column(design.inverse, k)[k] = 1 if height == size else NAN
    if height == size:
        solve_upper(design.u, True, design.inverse)
    cdef bint whole = cutoff * sqrt(size) * norm(design.inverse.data, size * size) < 0.5
    design.rank = size
    if with_values or not whole:
        singular(design.u, design.s, design.vt, not whole, space)
    while not whole and design.rank and not design.s[design.rank - 1] > cutoff * design.s[0]:
        design.rank -= 1
    return design


cdef double drop_directions(const Design* design, const double* d, double* c) noexcept nogil:
    """Write the coefficients in the directions that are kept. Returns what the others fit."""
    cdef Py_ssize_t i, k
    cdef double share, dropped = 0
    clear(vector(c, design.vt.columns))
    for i in range(design.u.rows):
        share = dot(column(design.u, i), d, design.u.rows)
        if i >= design.rank:
            dropped = hypot(dropped, share)
        for k in range(design.vt.columns if i < design.rank else 0):
            c[k] += share / design.s[i] * column(design.vt, k)[i] / design.length[k]
    return dropped


cdef double settle(
    const Summary* summary, const Design* design, double residual, double* c, double* d
) noexcept nogil:
    """Drop directions from c if need be, and return what `tolerated` holds for this fit."""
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


cdef void write_covariance(const Design* design, double* out) noexcept nogil:
    """Highest power first."""
    cdef Py_ssize_t size = design.inverse.rows, j, k
    for j in range(size):
        for k in range(size):
            out[size * size - 1 - j * size - k] = (
                dot(column(design.inverse, j), column(design.inverse, k), size)
                / design.length[j] / design.length[k]
            )


def review(
    Summaries summaries not None, Solutions solutions not None, double cutoff, bint full, bint cov
):
    """Apply NumPy's cutoff to least-squares solutions, with the highest power first.

    Returns the coefficients with a column per fit; the lowest rank, which is -1 for unusable
    data; with `full`, the singular values that go with it; with `cov`, each fit's (AᵀA)⁻¹; and
    `tolerated`. That is None, or for each fit a residual norm that is as good as NumPy's can be,
    and infinity where the rounding of `polyval` cannot matter.
    """
    cdef Py_ssize_t size = summaries.model.size, count = len(summaries), rank = size, fit, k
    cdef Py_ssize_t width = solution_width(summaries.records.terms), examined = -1
    require(summaries.model.terms.kind == Kind.POLYNOMIAL, "a polynomial")
    coef, s = empty((size, count)), empty(size) if full else NOTHING
    covariance, tolerated = empty((count, size, size)) if cov else NOTHING, None
    cdef const double* records = doubles(solutions.records, count * width)
    cdef double* out = <double*>address(coef)
    cdef Workspace space = open_workspace()
    cdef double* c = take_doubles(&space, 2 * size)
    cdef Mark mark = space.top
    cdef Summary summary
    cdef Design design
    cdef double bound
    try:
        for fit in range(count):
            summary = summary_of(&summaries.records, fit, 1)
            if design_number(&summaries.records, fit) != examined:
                space.top, examined = mark, design_number(&summaries.records, fit)
                design = examine(&summary, cutoff, full, &space)
            if space.failed:
                raise MemoryError
            if design.rank < rank or fit == 0:
                rank = design.rank
                if rank < 0:
                    break
                copy(vector(design.s, size if full else 0), vector(<double*>address(s), size))
            copy(vector(<double*>records + (fit + 1) * width - size, size), vector(c, size))
            bound = (<Solution*>(records + fit * width)).residual
            bound = settle(&summary, &design, bound, c, c + size)
            for k in range(size):
                out[(size - 1 - k) * count + fit] = c[k]
            if cov:
                write_covariance(&design, <double*>address(covariance) + fit * size * size)
            if bound < INFINITY:
                tolerated = np.full(count, INFINITY) if tolerated is None else tolerated
                tolerated[fit] = bound
    finally:
        close_workspace(&space)
    return coef, rank, s, covariance, tolerated


def subtract_polyval(coef, x, y):
    """y -= polyval(coef, x[:, None]), rounded as there. All are C-contiguous float64."""
    cdef Py_ssize_t size = len(coef), rows = len(x), fits = coef.shape[1], i, j, k
    cdef const double* c = doubles(coef, size * fits)
    cdef const double* at = doubles(x, rows)
    cdef double* out = writable_doubles(y, rows * fits)
    cdef double value
    with nogil:
        for i in range(rows):
            for j in range(fits):
                value = 0
                for k in range(size):
                    value = value * at[i] + c[k * fits + j]
                out[i * fits + j] -= value
