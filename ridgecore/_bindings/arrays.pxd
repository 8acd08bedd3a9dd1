cimport cython
from cpython.buffer cimport Py_buffer

from ridgecore._kernels.types cimport Column, Terms
from ridgecore._passes.series cimport Batch, Series


@cython.final
cdef class View:
    cdef Py_buffer data, mask
    cdef Series series


@cython.final
cdef class Data:
    cdef Batch batch
    cdef Column* columns
    cdef object owners, bounds

    cdef int check(self, const Terms* terms, Py_ssize_t targets) except -1
    cdef object first_variable(self)
