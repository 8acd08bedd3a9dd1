# Values of several fits, each in its own stretch of memory, move into lanes and back.

cdef void convert_range(
    const Column* column, const int64_t* index, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    convert(column, Span(start, count, index), out)


cdef inline void load_lane_values(
    const char** sources, bint is_float32, const PackedRows* rows, Py_ssize_t j, int at
) noexcept nogil:
    cdef Py_ssize_t count = rows.count, step = (rows.terms.variables + 2) * PACK, i
    cdef Py_ssize_t size = 4 if is_float32 else 8
    cdef double* out = packed_value(rows, 0, j) + at
    cdef vec left = load(rows.counts + at), zero = spread(0), one = spread(1)
    cdef vec fours[4]
    cdef const char* own[8]
    cdef int k
    for k in range(LANES):
        own[k] = sources[at + k]
    for i from 0 <= i < count - count % 4 by 4:
        load_columns4(own, i, is_float32, fours)
        if rows.lanes == PACK and i % 8 == 0:  # The next fits usually follow.
            for k in range(LANES):
                prefetch(own[k] + (i + 2 * PACK * count) * size)
        for k in range(4):
            store(out + (i + k) * step, if_positive(left, fours[k], zero))
            left -= one
    for i in range(count - count % 4, count):
        for k in range(LANES):
            out[i * step + k] = (<float*>own[k])[i] if is_float32 else (<double*>own[k])[i]
    for i in range(count - count % 4, count):
        store(out + i * step, if_positive(left, load(out + i * step), zero))
        left -= one


cdef void load_column(
    const char** sources, bint is_float32, const PackedRows* rows, Py_ssize_t j
) noexcept nogil:
    """From contiguous values, of which each source must have as many as the longest fit."""
    cdef int at
    for at from 0 <= at < rows.lanes by LANES:
        if is_float32:
            load_lane_values(sources, True, rows, j, at)
        else:
            load_lane_values(sources, False, rows, j, at)


cdef void load_records(const char** records, const PackedFields* fields) noexcept nogil:
    """For records of at least four numbers."""
    cdef vec fours[4]
    cdef Py_ssize_t first, start
    cdef int at, k
    for start from 0 <= start < fields.count by 4:
        first = min(start, fields.count - 4)
        for at from 0 <= at < PACK by LANES:
            load_columns4(records + at, first, False, fours)
            for k in range(LANES):
                prefetch(<const double*>records[at + k] + first + 2 * PACK * fields.count)
            for k in range(4):
                store(fields.at[first + k] + at, fours[k])


cdef void store_records(const PackedFields* fields, double** records) noexcept nogil:
    cdef vec fours[4]
    cdef Py_ssize_t first, start
    cdef int at, k
    if fields.count < LANES:
        for at in range(PACK):
            for k in range(fields.count):
                records[at][k] = fields.at[k][at]
        return
    for at from 0 <= at < PACK by 4:
        for start from 0 <= start < fields.count by LANES:
            first = min(start, fields.count - LANES)
            load_columns4(<const char**>fields.at + first, at, False, fours)
            for k in range(4):
                prefetch(records[at + k] + first + PACK * fields.count)
                store(records[at + k] + first, fours[k])
