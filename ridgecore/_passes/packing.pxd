from ridgecore._kernels.packs cimport PACK, PACK_TERMS, PackedRows, PackedSummary
from ridgecore._passes.series cimport Batch


cdef enum:
    LANE_ROWS = 192  # From here, a fit's own vectors of rows are as quick.


# The fits of a batch that are taken together. With fewer than PACK, the first fills up the rest.
cdef struct Packing:
    const Batch* batch
    Py_ssize_t fits[PACK]
    PackedRows rows
    bint is_contiguous[PACK_TERMS + 1]  # By column: whether the kernel can load it.
    bint may_need_origins


cdef void open_packing(Packing* packing, const Batch* batch, PackedSummary* summary) noexcept nogil
cdef void survey_fits(Packing* packing, PackedSummary* summary) noexcept nogil
