from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Matrix


cdef int require(bint condition, str what) except -1
cdef object aligned(object array)
cdef void* address(object array) except? NULL
cdef Matrix first_matrix(object array) except *
cdef double* doubles(object array, Py_ssize_t count) except? NULL
cdef double* writable_doubles(object array, Py_ssize_t count) except? NULL
cdef int64_t* integers(object array, Py_ssize_t count) except? NULL
cdef int64_t* writable_integers(object array, Py_ssize_t count) except? NULL
cdef int64_t* indices(object array, Py_ssize_t count, Py_ssize_t limit) except? NULL
cdef char* flags(object array, Py_ssize_t count) except? NULL
