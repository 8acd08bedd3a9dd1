"""The records of small fits, as the kernels move them into lanes and back."""

from libc.string cimport memcpy, memset

from ridgecore._kernels.types cimport Kind, Terms
from ridgecore._numerics.dense cimport column
from ridgecore._summary.record cimport (
    Form, Route, Summary, design_width, node_count, tail, target_width, view_summary,
)


cdef void open_map(RecordMap* map, Py_ssize_t width) noexcept nogil:
    """Each number is the sample's in all lanes, until it is placed."""
    cdef Py_ssize_t k
    cdef int lane
    map.fields.count = width
    for k in range(width):
        map.fields.at[k] = map.common[k]
        for lane in range(PACK):
            memcpy(map.common[k] + lane, map.sample + k, 8)


cdef void map_summary(SummaryMap* map, PackedSummary* packed) noexcept nogil:
    """For summaries of full rank from the first route."""
    cdef const Terms* terms = packed.terms
    cdef RecordMap* design = &map.design
    cdef RecordMap* target = &map.target
    cdef bint is_polynomial = terms.kind == Kind.POLYNOMIAL
    cdef Py_ssize_t size = terms.size, i, j
    memset(design.sample, 0, sizeof(design.sample))
    memset(target.sample, 0, sizeof(target.sample))
    cdef Summary sample = view_summary(terms, size, design.sample, target.sample, 1)
    sample.head.form = Form.CHOLESKY
    sample.head.route = Route.CHEBYSHEV if is_polynomial else Route.CENTRED
    sample.head.chebyshev = is_polynomial
    sample.head.rank = sample.head.height = size
    memcpy(sample.basis.epsilon, packed.epsilon, 8 * terms.variables)
    open_map(design, design_width(terms, size))
    open_map(target, target_width(size))

    place(design, &sample.head.count, packed.count)
    place(design, &sample.head.weight, packed.weight)
    place(design, &sample.head.rcond, packed.rcond)
    if is_polynomial:
        place(design, &sample.head.low, packed.extents[0].low)
        place(design, &sample.head.high, packed.extents[0].high)
    else:
        place(design, &sample.head.lightest, packed.lightest)
    for j in range(terms.variables):
        place(design, sample.basis.origin + j, packed.origin[j])
    for j in range(node_count(terms)):
        place(design, sample.basis.node + j, packed.node[j])
        place(design, sample.basis.scale + j, packed.scale[j])
    for j in range(size):
        place(target, sample.rotated.data + j, packed.rotated[j])
        for i in range(j + 1):
            place(design, column(sample.factor, j) + i, packed.factor[j][i])
    place(target, &tail(&sample, 0).shift, packed.shift)
    place(target, &tail(&sample, 0).residual, packed.residual)
