"""Estimates of the error on new data, from a summary and its spectrum.

Ridge leaves the share g = alpha / (s² + alpha) of each component p of y unexplained. Results are in
units of `unit` squared, which keeps them within float64 for y of any size.
"""

from libc.math cimport INFINITY, fabs, isfinite, isnan

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._kernels.types cimport Kind, Level, Matrix, Update
from ridgecore._numerics.dense cimport (
    add_scaled, clear, column, dot, long_dot, part, suits_product, vector,
)
from ridgecore._numerics.workspace cimport take_doubles, take_matrix
from ridgecore._solvers.spacing cimport PROBES
from ridgecore._solvers.verification cimport add_fit
from ridgecore._summary.leftovers cimport MET_ROW
from ridgecore._summary.record cimport Form, has_uneven_weights, tail


# dof / (dof − 1) stops here, so that such candidates can still be ranked, and exact data fitted.
cdef double MOST_DISTRUST = 1e4
# Of a curve's squared distance from its chords, the share that may be error: the true curve bends
# too. bench/trust.py gives much the same from 0.1 to 0.3.
cdef double SWING_SHARE = 0.25


cdef void write_target(
    const Summary* summary, Py_ssize_t target, double shift, double unit, double* out
) noexcept nogil:
    """Qᵀ(y - shift), in units."""
    cdef Py_ssize_t i
    for i in range(summary.factor.rows):
        out[i] = column(summary.rotated, target)[i]
    if summary.factor.rows:
        out[0] += (tail(summary, target).shift - shift) * summary.factor.data[0]
    for i in range(summary.factor.rows):
        out[i] /= unit


cdef void drop_met_entries(Matrix u, const double* p, double* d) noexcept nogil:
    """d is what the components have left. At a giant weight, its rounding would be all of rss."""
    cdef Py_ssize_t i, j
    cdef double parts
    for i in range(u.rows):
        parts = 0
        for j in range(u.columns):
            parts += fabs(p[j] * column(u, j)[i])
        if fabs(d[i]) < MET_ROW * parts:
            d[i] = 0


cdef void take_components(
    const Summary* summary, Matrix u, Matrix d, Matrix p, bint is_complete
) noexcept nogil:
    """Write p = Uᵀd and, unless U is complete, leave in d what the components do not explain.

    Under uneven weights each goes before the next is measured, or heavy rows would leak into it.
    """
    cdef bint is_even = summary.head.form != Form.STIFF and not has_uneven_weights(summary)
    cdef Py_ssize_t j, k
    cdef bint records_weights = summary.basis.terms.kind != Kind.POLYNOMIAL
    if records_weights and is_even and suits_product(u.rows, d.columns):
        kernels().multiply(u, True, d, Update.ASSIGN, p)
        if not is_complete:
            kernels().multiply(u, False, p, Update.SUBTRACT, d)
        return
    for j in range(d.columns):
        for k in range(u.columns):
            column(p, j)[k] = long_dot(column(u, k), column(d, j), u.rows)
            add_scaled(column(d, j), -column(p, j)[k], column(u, k), u.rows)


cdef void find_components(const Summary* summary, Components* y, Workspace* space) noexcept nogil:
    """Fill in p, `least_rss` and `least_dof` for each target. Their p lie side by side."""
    cdef Matrix u = part(y.u, 0, summary.factor.rows, 0, y.u.columns)
    cdef Matrix d = take_matrix(space, u.rows, summary.rotated.columns)
    cdef Py_ssize_t depth = 0, j
    cdef double residual
    if space.failed:
        return
    for j in range(u.columns):
        depth += y.s[j] != 0
    for j in range(d.columns):
        write_target(summary, j, y[j].shift, y[j].unit, column(d, j))
        if y[j].limit:
            add_fit(summary.factor, -1 / y[j].unit, y[j].limit, column(d, j))
    take_components(summary, u, d, components_of(y, d.columns), depth == u.rows)
    for j in range(d.columns):
        residual = tail(summary, j).residual / y[j].unit
        y[j].least_dof = summary.head.count - depth
        y[j].least_rss = residual * residual
        if depth < u.rows:
            drop_met_entries(u, y[j].p, column(d, j))
            y[j].least_rss += dot(column(d, j), column(d, j), u.rows)
        # Rows that are interpolated leave only rounding, which GCV would divide by nearly 0.
        if y[j].least_dof <= 0:
            y[j].least_rss = 0


cdef double least_singular_value(const Components* y) noexcept nogil:
    cdef double least = UNPENALISED
    cdef Py_ssize_t j
    for j in range(y.u.columns):
        if y.s[j] > 0:
            least = min(least, y.s[j])
    return least


cdef inline double gcv_of(const Summary* summary, double rss, double dof) noexcept nogil:
    """The mean squared residual over (dof / n)²."""
    cdef double inflation = summary.head.count / dof
    return rss / summary.head.weight * inflation * inflation if dof > 0 else INFINITY


cdef struct Residual:
    double gcv
    double dof


cdef inline Residual residual_at(
    const Summary* summary, const Components* y, double alpha
) noexcept nogil:
    cdef double multiple = alpha, dof = y.least_dof, rss = y.least_rss, least, g
    cdef bint interpolates = y.least_dof == 0 and alpha > 0
    cdef Py_ssize_t j
    # For interpolated rows any multiple of g gives the same score, and this one cannot underflow.
    if interpolates:
        least = least_singular_value(y)
        multiple = least * least + alpha
    for j in range(y.u.columns):
        g = over_stiffness(multiple, y.s[j], alpha)
        dof += g
        rss += (g * y.p[j]) * (g * y.p[j])
    return Residual(
        gcv=gcv_of(summary, rss, dof), dof=dof * (alpha / multiple) if interpolates else dof
    )


cdef double gcv_score(const Summary* summary, const Components* y, double alpha) noexcept nogil:
    return residual_at(summary, y, alpha).gcv


cdef inline double distrust(double dof) noexcept nogil:
    return min(dof / (dof - 1), MOST_DISTRUST) if dof > 1 else MOST_DISTRUST


cdef double swing_of(const Summary* summary, const double* bulge, Py_ssize_t count) noexcept nogil:
    return long_dot(bulge, bulge, count) / summary.head.weight * summary.head.count


cdef inline double guard(double base, double variance, double swing) noexcept nogil:
    """NaN if the variance is."""
    cdef double most = SWING_SHARE * swing
    return base + (most if most < base * variance else base * variance)


cdef double guarded_score(
    const Summary* summary, const Components* y, Probes probes, double alpha
) noexcept nogil:
    cdef double bulge[PROBES * (MAX_DEGREE + 1)]
    cdef Residual residual = residual_at(summary, y, alpha)
    cdef double score = residual.gcv * distrust(residual.dof), variance = 0, kept
    cdef Py_ssize_t count = probes.bulges.rows, j
    if count == 0 or not isfinite(score):
        return score
    clear(vector(bulge, count))
    for j in range(y.u.columns):
        kept = over_stiffness(y.s[j] * y.s[j], y.s[j], alpha) if y.s[j] < UNPENALISED else 1
        variance += kept * kept * probes.reach[j]
        add_scaled(bulge, kept * y.p[j], column(probes.bulges, j), count)
    return guard(score, variance, swing_of(summary, bulge, count))


cdef double nested_gcv_score(const Summary* summary, Py_ssize_t size, double unit) noexcept nogil:
    """For the leading terms of a fit of full rank, without a penalty. That needs no spectrum."""
    cdef double share = tail(summary, 0).residual / unit, rss = share * share
    cdef Py_ssize_t k
    for k in range(summary.factor.rows - 1, size - 1, -1):
        share = summary.rotated.data[k] / unit
        rss += share * share
    return gcv_of(summary, rss, summary.head.count - size)


cdef double nested_guarded_score(
    const Summary* summary, Probes probes, Py_ssize_t size, double unit
) noexcept nogil:
    """Likewise. The components are the entries of Qᵀy."""
    cdef double bulge[PROBES * (MAX_DEGREE + 1)]
    cdef double score = nested_gcv_score(summary, size, unit) * distrust(summary.head.count - size)
    cdef double variance = 0
    cdef Py_ssize_t count = probes.bulges.rows, k
    if count == 0 or not isfinite(score):
        return score
    clear(vector(bulge, count))
    for k in range(size):
        variance += probes.reach[k]
        add_scaled(bulge, summary.rotated.data[k] / unit, column(probes.bulges, k), count)
    return guard(score, variance, swing_of(summary, bulge, count))


cdef void held_out_errors(
    const Summary* fold, Py_ssize_t target, Matrix fitted, Level level, double* out,
    Workspace* space,
) noexcept nogil:
    """A fold's weighted sum of squared errors for each column of `fitted`.

    Those are Qᵀ times the levelled fitted values, and are destroyed.
    """
    cdef double* y = take_doubles(space, fitted.rows)
    cdef double residual = tail(fold, target).residual * level.scale
    cdef Py_ssize_t j
    if space.failed:
        return
    write_target(fold, target, level.shift, 1 / level.scale, y)
    for j in range(fitted.columns):
        add_scaled(column(fitted, j), -1, y, fitted.rows)
        out[j] = residual * residual + kernels().sum_of_squares(column(fitted, j), fitted.rows)
        if isnan(out[j]):
            out[j] = INFINITY
