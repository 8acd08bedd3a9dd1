cimport cython
from libc.stdint cimport int64_t


cdef enum:
    KEY_BLOCK = 1024  # Keys that are read at a time.


cdef struct Labels:
    const char* data
    Py_ssize_t stride
    Py_ssize_t count
    int item_size
    int64_t bits  # Those that a key keeps, which are not all for a short unsigned type.
    int64_t negative_zero  # For floats, whose negative keys count down from it. Otherwise 0.


@cython.final
cdef class Keys:
    cdef Labels labels
    cdef Py_buffer buffer
    cdef object dtype

    cdef object labels_of(self, keys)


cdef const int64_t* read_keys(
    const Labels* labels, Py_ssize_t start, Py_ssize_t count, int64_t* room
) noexcept nogil
