"""Estimates of the error on new data, from a summary and its spectrum.

Ridge leaves the share g = alpha / (s² + alpha) of each component p of y unexplained. Results are in
units of `unit` squared, which keeps them within float64 for y of any size.
"""

from libc.math cimport INFINITY, isnan

from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport add_scaled, column, dot, long_dot, part
from ridgecore._numerics.workspace cimport take_doubles
from ridgecore._summary.record cimport tail


cdef void write_target(
    const Summary* summary, double shift, double unit, double* out
) noexcept nogil:
    """Qᵀ(y - shift), in units."""
    cdef Py_ssize_t i
    for i in range(summary.factor.rows):
        out[i] = summary.rotated.data[i]
    if summary.factor.rows:
        out[0] += (tail(summary, 0).shift - shift) * summary.factor.data[0]
    for i in range(summary.factor.rows):
        out[i] /= unit


cdef void find_components(const Summary* summary, Components* y, Workspace* space) noexcept nogil:
    """Fill in p, `least_rss` and `least_dof`. p starts as zeros."""
    cdef Matrix u = part(y.u, 0, summary.factor.rows, 0, y.u.columns)
    cdef double* d = take_doubles(space, u.rows)
    cdef double residual = tail(summary, 0).residual / y.unit
    cdef Py_ssize_t depth = 0, j
    if space.failed:
        return
    write_target(summary, y.shift, y.unit, d)
    for j in range(u.columns):
        y.p[j] = long_dot(column(u, j), d, u.rows)
        depth += y.s[j] != 0
    for j in range(u.columns):
        add_scaled(d, -y.p[j], column(u, j), u.rows)
    y.least_dof = summary.head.count - depth
    y.least_rss = residual * residual + (dot(d, d, u.rows) if depth < u.rows else 0)
    # Rows that are interpolated leave only rounding, which GCV would divide by nearly 0.
    if y.least_dof <= 0:
        y.least_rss = 0


cdef double least_singular_value(const Components* y) noexcept nogil:
    cdef double least = UNPENALISED
    cdef Py_ssize_t j
    for j in range(y.u.columns):
        if y.s[j] > 0:
            least = min(least, y.s[j])
    return least


cdef double gcv_score(const Summary* summary, const Components* y, double alpha) noexcept nogil:
    """The mean squared residual over (dof / n)²."""
    cdef double multiple = alpha, dof = y.least_dof, least, share
    cdef Py_ssize_t j
    # For interpolated rows any multiple of g gives the same score, and this one cannot underflow.
    if y.least_dof == 0 and alpha > 0:
        least = least_singular_value(y)
        multiple = least * least + alpha
    for j in range(y.u.columns):
        dof += over_stiffness(multiple, y.s[j], alpha)
    if not dof > 0:
        return INFINITY
    cdef double total = y.least_rss / (dof * dof)
    for j in range(y.u.columns):
        share = over_stiffness(multiple, y.s[j], alpha) / dof * y.p[j]
        total += share * share
    return total * (summary.head.count * summary.head.count / summary.head.weight)


cdef double residual_dof(const Components* y, double alpha) noexcept nogil:
    cdef double dof = y.least_dof
    cdef Py_ssize_t j
    for j in range(y.u.columns):
        dof += over_stiffness(alpha, y.s[j], alpha)
    return dof


cdef double curve_variance(const Components* y, const double* reach, double alpha) noexcept nogil:
    """In units of σ². `reach` is what each component adds to it without a penalty."""
    cdef double total = 0, kept
    cdef Py_ssize_t j
    for j in range(y.u.columns):
        kept = over_stiffness(y.s[j] * y.s[j], y.s[j], alpha) if y.s[j] < UNPENALISED else 1
        total += kept * kept * reach[j]
    return total


cdef double nested_gcv_score(const Summary* summary, Py_ssize_t size, double unit) noexcept nogil:
    """For the leading terms of a fit of full rank, without a penalty. That needs no spectrum."""
    cdef double share = tail(summary, 0).residual / unit, rss = share * share
    cdef double count = summary.head.count, dof = count - size
    cdef Py_ssize_t k
    for k in range(summary.factor.rows - 1, size - 1, -1):
        share = summary.rotated.data[k] / unit
        rss += share * share
    return rss * (count / dof) * (count / dof) / summary.head.weight if dof > 0 else INFINITY


cdef void held_out_errors(
    const Summary* fold, Matrix fitted, double shift, double unit, double* out, Workspace* space
) noexcept nogil:
    """A fold's weighted sum of squared errors for each column of `fitted`.

    Those are Qᵀ times the fitted values less the shift, in units, and are destroyed.
    """
    cdef double* y = take_doubles(space, fitted.rows)
    cdef double residual = tail(fold, 0).residual / unit
    cdef Py_ssize_t j
    if space.failed:
        return
    write_target(fold, shift, unit, y)
    for j in range(fitted.columns):
        add_scaled(column(fitted, j), -1, y, fitted.rows)
        out[j] = residual * residual + dot(column(fitted, j), column(fitted, j), fitted.rows)
        if isnan(out[j]):
            out[j] = INFINITY
