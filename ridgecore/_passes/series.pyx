"""The rows of each fit of a batch."""


cdef Py_ssize_t series_count(const Series* series) noexcept nogil:
    cdef Py_ssize_t count = 1
    cdef int axis
    for axis in range(series.ndim):
        count *= series.shape[axis]
    return count


cdef inline void skip_rows(Column* values, Py_ssize_t start, Py_ssize_t step) noexcept nogil:
    """Keep every step-th row from the start on."""
    values.data += start * values.stride
    values.stride *= step
    if values.mask:
        values.mask += start * values.mask_stride
        values.mask_stride *= step


cdef Rows rows_of(const Batch* batch, Py_ssize_t fit, Column* columns) noexcept nogil:
    """The rows of one fit, described in room for the variables and two more columns."""
    cdef Rows rows = batch.rows
    cdef Py_ssize_t group = group_of(batch, fit) if batch.bounds else 0
    cdef Py_ssize_t series = fit - group * batch.series, count = rows.variables, j
    for j in range(rows.variables):
        columns[j] = series_column(&batch.x, series) if batch.x.ndim else rows.columns[j]
    if rows.targets:
        columns[count] = series_column(&batch.y, series)
        count += 1
    if rows.weight:
        columns[count] = series_column(&batch.weight, series)
        rows.weight = columns + count
        count += 1
    rows.columns = columns
    if batch.bounds == NULL:
        return rows
    rows.count = group_size(batch, group)
    if rows.index:
        rows.index += batch.bounds[group]
        return rows
    for j in range(count):
        if batch.dealt:
            skip_rows(columns + j, group, batch.groups)
        else:
            skip_rows(columns + j, batch.bounds[group], 1)
    return rows
