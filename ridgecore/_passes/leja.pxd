from ridgecore._passes.sweep cimport Job
from ridgecore._summary.basis cimport Candidates


cdef struct Search:
    Candidates candidates
    Py_ssize_t rank
    Py_ssize_t rounds_left


cdef Search choose_nodes(Job* job) noexcept nogil
cdef bint improve_nodes(Job* job, Search* search) noexcept nogil
