"""Evaluate the small fits of a batch a point at a time, where too few would fill a tile.

The context is an `Evaluation` of values, in which a fit that overflows spares the others.
"""

from libc.math cimport NAN, fabs, isinf
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ridgecore._kernels.dispatch cimport pack_kernels
from ridgecore._kernels.packs cimport PACK_TERMS
from ridgecore._kernels.simd cimport prefetch
from ridgecore._kernels.types cimport Column, Dtype, Kind
from ridgecore._passes.evaluate cimport Evaluation
from ridgecore._passes.series cimport Batch, group_of, group_size, series_column
from ridgecore._summary.record cimport Summary, has_rows
from ridgecore._summary.records cimport summary_of
from ridgecore._summary.twins cimport moves_twins, twin_reach


cdef enum:
    AHEAD = 24  # Rows between asking for a curve and using it.


cdef struct Term:
    double origin
    double node
    double scale
    double z


# All that a fit's values need, which in its records is spread over five cache lines.
cdef struct Curve:
    double constant
    double chebyshev  # 1 or 0.
    double epsilon  # The rounding in x that the fit has removed, if any.
    Term terms[PACK_TERMS - 1]


cdef bint suits_points(const Terms* terms) noexcept nogil:
    return terms.kind != Kind.SURFACE and 2 <= terms.size <= PACK_TERMS


cdef double converted(Column column, Py_ssize_t row, double origin) noexcept nogil:
    cdef double value = NAN
    column.origin = origin
    if not (column.mask and column.mask[row * column.mask_stride]):
        pack_kernels().convert(&column, NULL, row, 1, &value)
    return value


cdef inline bint is_plain(const Column* column) noexcept nogil:
    return column.dtype == Dtype.FLOAT64 and not column.swapped_bytes and column.mask == NULL


cdef inline double value_in(
    const Column* column, Py_ssize_t row, double origin, bint is_float64
) noexcept nogil:
    cdef double value = 0
    if not (is_float64 or is_plain(column)):
        return converted(column[0], row, origin)
    memcpy(&value, column.data + row * column.stride, 8)
    return value - origin


cdef inline void copy_curve(const Evaluation* task, Py_ssize_t fit, Curve* curve) noexcept nogil:
    cdef Summary summary = summary_of(task.records, fit, 1)
    cdef const double* z = task.z + fit * task.z_step
    cdef Py_ssize_t step = 0 if summary.basis.terms.kind == Kind.POLYNOMIAL else 1, k
    curve.constant = z[0] if has_rows(&summary) else NAN
    curve.chebyshev = summary.basis.chebyshev
    curve.epsilon = summary.basis.epsilon[0] if moves_twins(&summary) else 0
    for k in range(summary.factor.columns - 1):
        curve.terms[k] = Term(
            origin=summary.basis.origin[step * k], node=summary.basis.node[k + step * k],
            scale=summary.basis.scale[k + step * k], z=z[k + 1],
        )


cdef double moved_to_node(const Curve* curve, Py_ssize_t nodes, double x) noexcept nogil:
    cdef double reach = twin_reach(curve.terms[0].origin + x, curve.epsilon)
    cdef Py_ssize_t k
    for k in range(nodes):
        if fabs(x - curve.terms[k].node) < reach:
            return curve.terms[k].node
    return x


cdef inline double value_at(
    const Curve* curve, const Terms* terms, const Column* x, Py_ssize_t row, bint is_line
) noexcept nogil:
    """A constant `is_line`, for one in plain float64, leaves no loop and no test of the column."""
    cdef Py_ssize_t size = 2 if is_line else terms.size, k
    cdef const Term* each = curve.terms
    cdef double value = value_in(x, row, each.origin, is_line), before = 1, next
    if curve.epsilon:
        value = moved_to_node(curve, size - 1, value)
    cdef double term = (value - each.node) * each.scale, total = each.z * term
    for k in range(1, size - 1):
        each += 1
        if terms.kind == Kind.LINEAR:
            term = (value_in(x + k, row, each.origin, False) - each.node) * each.scale
        else:
            next = (value - each.node) * term * each.scale
            before, term = term, next - curve.chebyshev * before
        total += each.z * term
    return total + curve.constant


cdef bint has_infinity(const Column* x, Py_ssize_t variables, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(variables):
        if isinf(converted(x[v], row, 0)):
            return True
    return False


cdef inline bint write_value(
    const Curve* curve, const Terms* terms, const Column* x, Py_ssize_t row, bint is_line,
    double* out,
) noexcept nogil:
    """Returns whether the row is valid."""
    cdef double value = value_at(curve, terms, x, row, is_line)
    if value - value == 0:
        out[row] = value
        return True
    out[row] = NAN
    return not has_infinity(x, terms.variables, row)


cdef inline const Column* variables_of(
    const Batch* batch, Py_ssize_t series, Column* room
) noexcept nogil:
    if batch.x.ndim == 0:
        return batch.rows.columns
    room[0] = series_column(&batch.x, series)
    return room


cdef inline bint has_plain_lines(const Evaluation* task) noexcept nogil:
    return task.records.terms.size == 2 and is_plain(task.batch.rows.columns)


cdef inline Outcome write_fits(
    const Evaluation* task, Py_ssize_t start, Py_ssize_t stop, bint is_line
) noexcept nogil:
    cdef const Batch* batch = task.batch
    cdef const int64_t* index = batch.rows.index
    cdef Terms terms = task.records.terms[0]  # A copy stays in registers.
    cdef Py_ssize_t fit, group, series, first, i
    cdef const Column* x
    cdef double* out
    cdef Column own
    cdef Curve curve
    for fit in range(start, stop):
        group = group_of(batch, fit) if batch.bounds else 0
        series = fit - group * batch.series
        first = batch.bounds[group] if batch.bounds else 0
        copy_curve(task, fit, &curve)
        x = variables_of(batch, series, &own)
        out = task.out + series * batch.rows.count
        for i in range(first, first + group_size(batch, group)):
            if not write_value(&curve, &terms, x, index[i] if index else i, is_line, out):
                return Outcome.BAD_VALUE
    return Outcome.DONE


cdef Outcome evaluate_short_fits(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    """The items are fits."""
    cdef const Evaluation* task = <const Evaluation*>context
    if has_plain_lines(task):
        return write_fits(task, start, stop, True)
    return write_fits(task, start, stop, False)


cdef Py_ssize_t curve_width(const Terms* terms) noexcept nogil:
    """In doubles, without the terms that are not in use."""
    return (sizeof(Curve) - (PACK_TERMS - terms.size) * sizeof(Term)) // 8


cdef Outcome copy_curves(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    """The items are fits."""
    cdef const Evaluation* task = <const Evaluation*>context
    cdef Py_ssize_t width = curve_width(task.records.terms), fit
    for fit in range(start, stop):
        copy_curve(task, fit, <Curve*>(task.curves + fit * width))
    return Outcome.DONE


cdef inline Outcome write_rows(
    const Evaluation* task, Py_ssize_t start, Py_ssize_t stop, bint is_line
) noexcept nogil:
    cdef const Batch* batch = task.batch
    cdef const int64_t* groups = task.groups
    cdef Terms terms = task.records.terms[0]
    cdef Py_ssize_t width = curve_width(&terms), step = batch.series * width, series, row
    cdef const Column* x
    cdef const double* curves
    cdef const double* coming
    cdef const Curve* curve
    cdef double* out
    cdef Column own
    for series in range(batch.series):
        x = variables_of(batch, series, &own)
        curves = task.curves + series * width
        out = task.out + series * batch.rows.count
        for row in range(start, stop):
            coming = curves + groups[min(row + AHEAD, stop - 1)] * step
            prefetch(coming)
            prefetch(coming + width - 1)
            curve = <const Curve*>(curves + groups[row] * step)
            if not write_value(curve, &terms, x, row, is_line, out):
                return Outcome.BAD_VALUE
    return Outcome.DONE


cdef Outcome evaluate_scattered_rows(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    """The items are rows, each with the curves of the group that `groups` gives."""
    cdef const Evaluation* task = <const Evaluation*>context
    if has_plain_lines(task):
        return write_rows(task, start, stop, True)
    return write_rows(task, start, stop, False)
