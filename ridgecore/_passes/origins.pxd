from ridgecore._kernels.types cimport Basis, Column, Dtype, Extent, Rows
from ridgecore._passes.steps cimport Job
from ridgecore._passes.survey cimport Survey


cdef bint move_origins(Job* job, Survey survey) noexcept nogil


cdef inline bint outdoes_float64(const Column* column) noexcept nogil:
    """Whether the dtype has values that float64 would round together."""
    return column.dtype in (Dtype.INT64, Dtype.UINT64, Dtype.TIME, Dtype.PAIR)


cdef inline bint needs_origin(const Column* column, Extent extent) noexcept nogil:
    """Given where some of the values lie, as they were read."""
    if column.dtype == Dtype.INT64 or column.dtype == Dtype.UINT64:
        return column.origin != 0 or max(-extent.low, extent.high) >= 2.0 ** 52
    return outdoes_float64(column)


cdef inline void read_from_origins(const Basis* basis, Column* variables) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(basis.terms.variables):
        variables[v].origin = basis.origin[v]


cdef inline void record_columns(const Rows* rows, Basis* basis) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(rows.variables):
        basis.origin[v] = rows.columns[v].origin
        basis.epsilon[v] = rows.columns[v].epsilon
