cimport cython

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.records cimport Model, Summaries
from ridgecore._passes.series cimport Batch


cdef bint may_share_designs(const Batch* batch, Model model) noexcept


@cython.final
cdef class Subset:
    cdef Batch batch
    cdef Py_ssize_t group
    cdef object columns, index


@cython.final
cdef class Sharing:
    cdef Data data
    cdef Model model
    cdef Py_ssize_t stride
    cdef object targets, pool, design_of
    cdef list designs
    cdef Summaries whole  # The design of all rows, if there are no groups and it has no fault.

    cdef Summaries design_for(self, Subset rows)
    cdef object project(self, Subset rows, Summaries design, series)
    cdef object share_gaps(self, Subset rows, series)
    cdef object share_group(self, Py_ssize_t group, series)
    cdef object share(self, order)
    cdef Summaries with_room_for(self, left)
