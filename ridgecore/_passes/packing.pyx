"""Bring the rows of small fits side by side, and survey them."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ridgecore._kernels.dispatch cimport pack_kernels
from ridgecore._kernels.packs cimport Pack, PackedExtent, packed_value
from ridgecore._kernels.simd cimport prefetch
from ridgecore._kernels.types cimport Column, Dtype, Extent, Rows
from ridgecore._passes.origins cimport needs_origin, outdoes_float64
from ridgecore._passes.series cimport Series, group_of, group_size, rows_of, series_column


cdef enum:
    BYTES_AHEAD = 512  # Where the next fits lie, if they are columns.
    ROWS_AHEAD = 48  # In an index.


# Where the fits of a pack are in their batch.
cdef struct Places:
    Py_ssize_t series[PACK]
    Py_ssize_t first_row[PACK]
    bint has_room  # Whether the columns go on for as long as the longest fit, after each start.


cdef inline const Column* column_of(const Rows* rows, Py_ssize_t j) noexcept nogil:
    """The variables, y, and the weights or NULL."""
    return rows.columns + j if j <= rows.variables else rows.weight


cdef inline bint is_plain(const Column* column) noexcept nogil:
    return column.dtype == Dtype.FLOAT64 and not column.swapped_bytes and column.origin == 0


cdef inline bint is_contiguous(const Batch* batch, const Column* column) noexcept nogil:
    if batch.rows.index != NULL or batch.dealt:
        return False
    if column.dtype == Dtype.FLOAT32:
        return column.stride == 4 and not column.swapped_bytes and column.origin == 0
    return column.stride == 8 and is_plain(column)


cdef void open_packing(Packing* packing, const Batch* batch, PackedSummary* summary) noexcept nogil:
    """The summary has its terms. The caller gives the rows their room."""
    cdef const Column* column
    cdef Py_ssize_t j
    packing.batch = batch
    packing.may_need_origins = False
    packing.rows.terms = summary.terms
    packing.rows.lanes = PACK
    packing.rows.has_weights = packing.rows.is_weighted = batch.rows.weight != NULL
    packing.rows.omits_nan = not (batch.rows.refuse_nan or batch.rows.spread_nan)
    for j in range(batch.rows.variables + 1 + packing.rows.is_weighted):
        column = column_of(&batch.rows, j)
        packing.is_contiguous[j] = is_contiguous(batch, column)
        packing.rows.has_weights |= column.mask != NULL
        packing.may_need_origins |= outdoes_float64(column)
    for j in range(batch.rows.variables):
        summary.epsilon[j] = batch.rows.columns[j].epsilon


cdef inline void find_places(Packing* packing, Places* places) noexcept nogil:
    cdef const Batch* batch = packing.batch
    cdef Py_ssize_t longest = 0, last = 0, group, count
    cdef int lane
    for lane in range(PACK):
        group = group_of(batch, packing.fits[lane]) if batch.bounds else 0
        count = group_size(batch, group)
        places.series[lane] = packing.fits[lane] - group * batch.series
        places.first_row[lane] = batch.bounds[group] if batch.bounds else 0
        packing.rows.counts[lane] = count
        longest, last = max(longest, count), max(last, places.first_row[lane])
    packing.rows.count = longest
    places.has_room = last + longest <= batch.rows.count


cdef inline void find_starts(
    const Batch* batch, const Places* places, Py_ssize_t j, const char** starts
) noexcept nogil:
    cdef const Column* column = column_of(&batch.rows, j)
    cdef const Series* series = &batch.x
    cdef int lane
    if j >= batch.rows.variables:
        series = &batch.y if j == batch.rows.variables else &batch.weight
    for lane in range(PACK):
        starts[lane] = column.data
        if series.ndim:
            starts[lane] = series_column(series, places.series[lane]).data
        starts[lane] += places.first_row[lane] * column.stride


cdef inline bint are_neighbours(
    const Batch* batch, const Column* column, const char** starts
) noexcept nogil:
    """Whether each row of the fits is a pack already."""
    cdef int lane
    if batch.bounds != NULL or not is_plain(column):
        return False
    for lane in range(PACK):
        if starts[lane] != starts[0] + 8 * lane:
            return False
    return True


cdef inline bint are_aligned(const char** starts, Py_ssize_t item_size) noexcept nogil:
    cdef size_t bits = 0
    cdef int lane
    for lane in range(PACK):
        bits |= <size_t>starts[lane]
    return bits & (item_size - 1) == 0


cdef inline bint load_together(Packing* packing, const Places* places, Py_ssize_t j) noexcept nogil:
    """Returns False if the column must be gathered fit by fit."""
    cdef const Column* column = column_of(&packing.batch.rows, j)
    cdef const char* starts[PACK]
    cdef Py_ssize_t i
    find_starts(packing.batch, places, j, starts)
    if packing.is_contiguous[j] and places.has_room and are_aligned(starts, column.stride):
        pack_kernels().load_column(starts, column.dtype == Dtype.FLOAT32, &packing.rows, j)
        return True
    if not are_neighbours(packing.batch, column, starts):
        return False
    for i in range(packing.rows.count):
        prefetch(starts[0] + i * column.stride + BYTES_AHEAD)
        memcpy(packed_value(&packing.rows, i, j), starts[0] + i * column.stride, sizeof(Pack))
    return True


cdef inline void gather(
    const Batch* batch, const Rows* rows, const Column* source, double* out, Py_ssize_t step
) noexcept nogil:
    cdef const char* data = source.data
    cdef const int64_t* index = rows.index
    cdef Py_ssize_t stride = source.stride, last, i
    cdef double converted[LANE_ROWS]
    if not is_plain(source):
        pack_kernels().convert(source, index, 0, rows.count, converted)
        data, stride, index = <const char*>converted, 8, NULL
    if index == NULL:
        for i in range(rows.count):
            memcpy(out + i * step, data + i * stride, 8)
        return
    last = batch.rows.index + batch.bounds[batch.groups] - 1 - index
    for i in range(rows.count):
        prefetch(data + index[min(i + ROWS_AHEAD, last)] * stride)
        memcpy(out + i * step, data + index[i] * stride, 8)


cdef void hide_masked(
    const Rows* rows, const Column* source, double* values, double* weights, Py_ssize_t step
) noexcept nogil:
    """A weight that is an error stays one."""
    cdef Py_ssize_t i
    for i in range(rows.count):
        if source.mask[(rows.index[i] if rows.index else i) * source.mask_stride]:
            values[i * step] = 0
            if not (weights[i * step] < 0 or weights[i * step] == INFINITY):
                weights[i * step] = 0


cdef void fill_lane(
    Packing* packing, const PackedSummary* summary, int lane, const bint* is_loaded
) noexcept nogil:
    """With the columns that are not loaded yet, and with the masks."""
    cdef Column columns[PACK_TERMS + 1]
    cdef Rows rows = rows_of(packing.batch, packing.fits[lane], columns)
    cdef Py_ssize_t width = rows.variables + 2, step = width * PACK, i, j
    cdef Py_ssize_t given = width if rows.weight else width - 1
    cdef double* values = packing.rows.values[0] + lane
    cdef double* weights = values + (width - 1) * PACK
    for j in range(rows.variables):
        columns[j].origin = summary.origin[j][lane]
    for j in range(given):
        if not is_loaded[j]:
            gather(packing.batch, &rows, columns + j, values + j * PACK, step)
    if packing.rows.has_weights and rows.weight == NULL:
        for i in range(packing.rows.count):
            weights[i * step] = i < rows.count
    for j in range(given):
        if columns[j].mask:
            hide_masked(&rows, columns + j, values + j * PACK, weights, step)


cdef inline void fill_and_survey(Packing* packing, PackedSummary* summary) noexcept nogil:
    cdef const Rows* rows = &packing.batch.rows
    cdef bint is_loaded[PACK_TERMS + 1]
    cdef bint is_complete = True
    cdef Places places
    cdef Py_ssize_t i, j
    cdef int lane
    find_places(packing, &places)
    for j in range(rows.variables + 1 + packing.rows.is_weighted):
        is_loaded[j] = load_together(packing, &places, j)
        is_complete &= is_loaded[j] and column_of(rows, j).mask == NULL
        if not is_loaded[j]:
            for i in range(packing.rows.count):
                memset(packed_value(&packing.rows, i, j), 0, sizeof(Pack))
    if not is_complete:
        for lane in range(packing.rows.lanes):
            fill_lane(packing, summary, lane, is_loaded)
    pack_kernels().survey(&packing.rows, summary)


cdef inline Extent extent_in(const PackedExtent* extents, int lane) noexcept nogil:
    return Extent(extents.low[lane], extents.high[lane], extents.total[lane])


cdef bint choose_origins(const Packing* packing, PackedSummary* summary) noexcept nogil:
    """Each is the point of its range that is nearest 0. Returns whether any has moved."""
    cdef const Rows* rows = &packing.batch.rows
    cdef bint has_moved = False
    cdef Extent extent
    cdef Py_ssize_t v
    cdef int lane
    for v in range(rows.variables):
        for lane in range(packing.rows.lanes):
            extent = extent_in(summary.extents + v, lane)
            if extent.low <= extent.high and needs_origin(rows.columns + v, extent):
                summary.origin[v][lane] += max(extent.low, min(0.0, extent.high))
                has_moved = True
    return has_moved


cdef void survey_fits(Packing* packing, PackedSummary* summary) noexcept nogil:
    cdef const Rows* rows = &packing.batch.rows
    cdef Py_ssize_t v
    cdef int lane
    for v in range(rows.variables):
        for lane in range(PACK):
            summary.origin[v][lane] = rows.columns[v].origin
    fill_and_survey(packing, summary)
    if not packing.may_need_origins:
        return
    if choose_origins(packing, summary):
        fill_and_survey(packing, summary)
    for lane in range(packing.rows.lanes):
        if needs_origin(&packing.batch.y.first, extent_in(summary.extents + rows.variables, lane)):
            summary.is_ordinary[lane] = 0
