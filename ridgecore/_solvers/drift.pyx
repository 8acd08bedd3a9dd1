"""Keep the rounding that was removed from a summary from coming back in the fitted values.

A penalty may move z far along a dependence, which the user's rows meet only to rounding. Such a z
gives way to the one on independent terms, which has the same fit. c stays as it is.
"""

from libc.math cimport hypot

from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.dense cimport clear, column, copy, part, solve_upper
from ridgecore._numerics.workspace cimport Mark, take_doubles, take_matrix
from ridgecore._solvers.solution cimport sizes_of
from ridgecore._solvers.verification cimport add_fit, find_misfit
from ridgecore._solvers.writer cimport find_coefficients
from ridgecore._summary.rank cimport PivotedQR, length_of, pivoted_qr
from ridgecore._summary.twins cimport moves_twins


cdef double HARMLESS_GROWTH = 2  # Of the terms' sizes, over y's or over those of a basic solution.
cdef double LENGTH_MARGIN = 2  # That of a constant term is known only to a power of two.
cdef double HARMLESS_DRIFT = 1e-12  # Of the size of y.


cdef double size_of_terms(const double* z, const double* length, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(1, count):
        total = hypot(total, z[k] * length[k])
    return total


cdef void add_basic_solutions(
    const Summary* summary, Matrix sides, Matrix z, Workspace* space
) noexcept nogil:
    """Add the least-squares solutions of Rz = sides that use only independent terms."""
    cdef PivotedQR qr = pivoted_qr(summary, sides, space)
    cdef Py_ssize_t j, k
    if space.failed:
        return
    solve_upper(qr.upper, False, part(qr.rotated, 0, qr.rank, 0, z.columns))
    for j in range(z.columns):
        for k in range(qr.rank):
            column(z, j)[qr.order[k]] += column(qr.rotated, j)[k] / qr.length[qr.order[k]]


cdef void meet_every_row(const Summary* summary, Matrix z, Workspace* space) noexcept nogil:
    """Correct the z of a single target that should give Qᵀy itself."""
    cdef Matrix misfit = take_matrix(space, summary.factor.rows, 1)
    if not space.failed:
        find_misfit(summary, 0, z.data, misfit.data)
        add_basic_solutions(summary, misfit, z, space)


cdef Matrix basic_solutions(const Summary* summary, Matrix z, Workspace* space) noexcept nogil:
    """For each column, a z with the same fit that uses only independent terms."""
    cdef Py_ssize_t height = summary.factor.rows, j
    cdef Matrix fits = take_matrix(space, height, z.columns)
    cdef Matrix basic = take_matrix(space, z.rows, z.columns)
    if space.failed:
        return basic
    clear(basic)
    if summary.basis.terms.kind == Kind.POLYNOMIAL:  # The other terms vanish on the data.
        copy(part(z, 0, height, 0, z.columns), basic)
        return basic
    clear(fits)
    for j in range(z.columns):
        add_fit(summary.factor, 1, column(z, j), column(fits, j))
    add_basic_solutions(summary, fits, basic, space)
    return basic


cdef void limit_each(Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t size = answer.z.rows, j, k
    cdef double* length = take_doubles(space, size)
    cdef Matrix basic = basic_solutions(summary, answer.z, space)
    cdef double terms, whole, drift
    if space.failed:
        return
    for k in range(size):
        length[k] = length_of(summary, k)
    for j in range(answer.z.columns):
        terms = size_of_terms(column(answer.z, j), length, size)
        whole = sizes_of(summary, j).whole
        drift = LENGTH_MARGIN * summary.head.rounding * terms / whole
        if not drift > HARMLESS_DRIFT:
            continue
        if terms > HARMLESS_GROWTH * max(whole, size_of_terms(column(basic, j), length, size)):
            copy(part(basic, 0, size, j, 1), part(answer.z, 0, size, j, 1))
            answer.drift = max(answer.drift, drift)
        elif moves_twins(summary):  # `predict` does, but c cannot.
            answer.drift = max(answer.drift, drift)


cdef void limit_drift(Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    if problem.summary.head.rounding == 0 or not find_coefficients(problem, answer, space):
        return
    cdef Mark mark = space.top
    limit_each(problem, answer, space)
    space.top = mark
