from ridgecore._kernels.packs cimport PACK, PACK_FIELDS, Pack, PackedFields, PackedSummary


# Where the numbers of one kind of record lie, when those of several fits are side by side.
cdef struct RecordMap:
    Pack common[PACK_FIELDS]  # Those that are the same in all the records, or are not wanted.
    PackedFields fields
    double sample[PACK_FIELDS]  # A record, by whose addresses its numbers are named.


cdef struct SummaryMap:
    RecordMap design
    RecordMap target


cdef void open_map(RecordMap* map, Py_ssize_t width) noexcept nogil
cdef void map_summary(SummaryMap* map, PackedSummary* packed) noexcept nogil


cdef inline void place(RecordMap* map, const double* number, double* pack) noexcept nogil:
    map.fields.at[number - map.sample] = pack
