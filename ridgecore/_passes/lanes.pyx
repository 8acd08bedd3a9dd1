"""The first route of a batch's small fits: plan, accumulate and factor with one in each lane.

A fit that needs any care is left as it is, for the general routes. Lanes never mix, so a fit's bits
do not depend on its neighbours.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ridgecore._kernels.dispatch cimport kernels, pack_kernels
from ridgecore._kernels.packs cimport (
    PACK, PACK_TERMS, Pack, PackedExtent, PackedRows, PackedSummary, PackedSurvey, pack_basis,
)
from ridgecore._kernels.simd cimport prefetch
from ridgecore._kernels.types cimport Block, Column, Dtype, Extent, Kind, Rows, bare_rows
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.dense cimport column, trusted
from ridgecore._numerics.workspace cimport take
from ridgecore._passes.batches cimport Work
from ridgecore._passes.chebyshev cimport MOMENT_FLOOR, suits_chebyshev
from ridgecore._passes.origins cimport needs_origin, record_columns
from ridgecore._passes.series cimport rows_in_fit, rows_of
from ridgecore._passes.survey cimport centre_of, radius_of
from ridgecore._summary.basis cimport use_chebyshev, use_powers
from ridgecore._summary.record cimport Form, Head, Route, Summary, Tail, are_uneven, tail
from ridgecore._summary.records cimport summary_of


cdef enum:
    LANE_ROWS = 192  # From here, a fit's own vectors of rows are as quick.
    BYTES_AHEAD = 1024  # Where the next fits usually lie, whether they are rows or columns.
    ROWS_AHEAD = 64  # In an index.

# Lanes do not scale y or the weights, so products of several such sizes must be in range.
cdef double LEAST_SIZE = 1e-50
cdef double GREATEST_SIZE = 1e50


cdef struct Lanes:
    const Work* work
    int count  # In use.
    Py_ssize_t places[PACK]  # Of their fits, in the work's list.
    Summary summaries[PACK]
    bint is_planned[PACK]
    PackedRows rows
    PackedSurvey survey
    PackedSummary summary
    Block block  # For values that are not float64.


cdef bint suits_lanes(const Batch* batch, const Terms* terms) noexcept nogil:
    if batch.series * batch.groups < PACK or batch.rows.root_weight:
        return False
    if batch.bounds == NULL and batch.rows.count > LANE_ROWS:
        return False
    return terms.kind != Kind.SURFACE and 2 <= terms.size <= PACK_TERMS


cdef inline void gather(
    const Batch* batch, const Rows* rows, const Column* source, Block* block, double* out,
    Py_ssize_t step,
) noexcept nogil:
    cdef const char* data = source.data
    cdef const int64_t* index = rows.index
    cdef Py_ssize_t stride = source.stride, i
    cdef Column unmasked
    cdef Rows single
    if source.dtype != Dtype.FLOAT64 or source.swapped_bytes or source.origin:
        unmasked = source[0]
        unmasked.mask = NULL
        single = bare_rows(&unmasked, 0, 1, rows.count)
        single.index = index
        single.separate_targets = True
        kernels().read(&single, 0, rows.count, block)
        data, stride, index = <const char*>block.columns[0], 8, NULL
    if index == NULL:
        for i in range(rows.count):
            prefetch(data + i * stride + BYTES_AHEAD)
            memcpy(out + i * step, data + i * stride, 8)
        return
    cdef Py_ssize_t last = batch.rows.index + batch.bounds[batch.groups] - 1 - index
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


cdef void fill_lane(Lanes* lanes, int lane) noexcept nogil:
    cdef const Work* work = lanes.work
    cdef Column columns[PACK_TERMS + 1]
    cdef Rows rows = rows_of(work.batch, work.fits[lanes.places[lane]], columns)
    cdef Py_ssize_t width = rows.variables + 2, step = width * PACK, i, j
    cdef Py_ssize_t given = width if rows.weight else width - 1
    cdef double* values = lanes.rows.values[0] + lane
    cdef double* weights = values + (width - 1) * PACK
    for j in range(given):
        gather(work.batch, &rows, columns + j, &lanes.block, values + j * PACK, step)
    if rows.weight == NULL:
        for i in range(rows.count):
            weights[i * step] = 1
    for j in range(given):
        if columns[j].mask:
            hide_masked(&rows, columns + j, values + j * PACK, weights, step)


cdef inline Extent extent_in(const PackedExtent* extents, int lane) noexcept nogil:
    return Extent(extents.low[lane], extents.high[lane], extents.total[lane])


cdef inline bint is_ordinary(double size) noexcept nogil:
    return LEAST_SIZE < size < GREATEST_SIZE


cdef inline bint has_ordinary_rows(const Lanes* lanes, int lane) noexcept nogil:
    cdef const Rows* rows = &lanes.work.batch.rows
    cdef const PackedSurvey* survey = &lanes.survey
    cdef double count = survey.count[lane], weight = survey.weight[lane]
    if survey.found_invalid[lane] > 0 or count < lanes.rows.terms.size:
        return False
    if survey.found_nan[lane] > 0 and (rows.refuse_nan or rows.spread_nan):
        return False
    if rows.weight == NULL:
        return True
    return is_ordinary(weight) and not are_uneven(survey.lightest[lane], weight, count)


cdef inline bint plan_variable(Lanes* lanes, int lane, Py_ssize_t v) noexcept nogil:
    cdef Summary* summary = lanes.summaries + lane
    cdef Extent extent = extent_in(lanes.survey.extents + v, lane)
    cdef double centre
    if needs_origin(lanes.work.batch.rows.columns + v, extent):
        return False
    if not is_ordinary(extent.high - extent.low):
        return False
    if summary.basis.terms.kind == Kind.POLYNOMIAL:
        use_chebyshev(&summary.basis, extent.low, extent.high)
        return suits_chebyshev(&summary.basis, extent)
    centre = centre_of(extent, lanes.survey.weight[lane])
    use_powers(&summary.basis, v, centre, radius_of(extent, centre))
    return True


cdef inline bint plan_lane(Lanes* lanes, int lane) noexcept nogil:
    """Choose the basis and the shift. Returns False if the fit needs a general route."""
    cdef const Batch* batch = lanes.work.batch
    cdef Summary* summary = lanes.summaries + lane
    cdef Py_ssize_t variables = batch.rows.variables, v
    cdef Extent y = extent_in(lanes.survey.extents + variables, lane)
    cdef double largest = max(-y.low, y.high)
    if not has_ordinary_rows(lanes, lane) or needs_origin(&batch.y.first, y):
        return False
    if largest and not is_ordinary(largest):
        return False
    summary[0] = summary_of(lanes.work.records, lanes.work.fits[lanes.places[lane]], 1)
    record_columns(&batch.rows, &summary.basis)
    for v in range(variables):
        if not plan_variable(lanes, lane, v):
            return False
    pack_basis(&summary.basis, lane, &lanes.summary)
    lanes.summary.shift[lane] = centre_of(y, lanes.survey.weight[lane])
    return True


cdef inline void write_lane(Lanes* lanes, int lane) noexcept nogil:
    cdef const PackedSummary* packed = &lanes.summary
    cdef const PackedSurvey* survey = &lanes.survey
    cdef Summary* summary = lanes.summaries + lane
    cdef Head* head = summary.head
    cdef Py_ssize_t size = packed.terms.size, i, j
    cdef bint is_polynomial = packed.terms.kind == Kind.POLYNOMIAL
    memset(head, 0, sizeof(Head))
    head.form = Form.CHOLESKY
    head.route = Route.CHEBYSHEV if is_polynomial else Route.CENTRED
    head.chebyshev = is_polynomial
    head.rank = head.height = size
    head.count = survey.count[lane]
    head.weight = survey.weight[lane]
    head.rcond = packed.rcond[lane]
    if is_polynomial:
        head.low, head.high = survey.extents[0].low[lane], survey.extents[0].high[lane]
    else:
        head.lightest = survey.lightest[lane]
    for j in range(size):
        summary.rotated.data[j] = packed.rotated[j][lane]
        for i in range(size):
            column(summary.factor, j)[i] = packed.factor[j][i][lane] if i <= j else 0
    tail(summary, 0)[0] = Tail(
        shift=packed.shift[lane], residual=packed.residual[lane] if head.count > size else 0,
        safe_size=0,
    )


cdef void summarise_lanes(Lanes* lanes) noexcept nogil:
    cdef const Terms* terms = lanes.rows.terms
    cdef double floor = MOMENT_FLOOR if terms.kind == Kind.POLYNOMIAL else 0
    cdef int lane
    memset(lanes.rows.values, 0, lanes.rows.count * (terms.variables + 2) * sizeof(Pack))
    for lane in range(lanes.count):
        fill_lane(lanes, lane)
    pack_kernels().survey(&lanes.rows, &lanes.survey)
    for lane in range(lanes.count):
        lanes.is_planned[lane] = plan_lane(lanes, lane)
    pack_kernels().summarise(&lanes.rows, floor, &lanes.summary)
    for lane in range(lanes.count):
        if lanes.is_planned[lane] and trusted(lanes.summary.rcond[lane]):
            write_lane(lanes, lane)
            lanes.work.settled[lanes.places[lane]] = True
    lanes.count = lanes.rows.count = 0


cdef Outcome summarise_in_lanes(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    """Of a `Work`, whose `settled` is set for each fit that has been summarised."""
    cdef const Work* work = <const Work*>context
    cdef const Batch* batch = work.batch
    cdef Rows one_column = bare_rows(NULL, 0, 1, LANE_ROWS)
    cdef Py_ssize_t place, count
    cdef Lanes lanes
    memset(&lanes, 0, sizeof(Lanes))
    lanes.work = work
    lanes.rows.terms = lanes.summary.terms = work.records.terms
    lanes.rows.is_weighted = batch.rows.weight != NULL
    lanes.rows.values = <Pack*>take(space, LANE_ROWS * (batch.rows.variables + 2), sizeof(Pack))
    lanes.block = take_block(&one_column, LANE_ROWS, space)
    if space.failed:
        return Outcome.NO_MEMORY
    for place in range(start, stop):
        count = rows_in_fit(batch, work.fits[place])
        if count <= LANE_ROWS:
            lanes.places[lanes.count] = place
            lanes.count += 1
            lanes.rows.count = max(lanes.rows.count, count)
        if lanes.count == PACK or (lanes.count and place == stop - 1):
            summarise_lanes(&lanes)
    return Outcome.DONE
