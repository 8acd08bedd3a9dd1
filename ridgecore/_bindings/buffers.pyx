"""Arrays become pointers here, and only once their dtype and size are known to be as expected.

The caller keeps each array alive. A failure here is a mistake in ridgecore, not in the user's data.
"""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.stdint cimport uint64_t


cdef int require(bint condition, str what) except -1:
    if not condition:
        raise ValueError(f"The compiled core needs {what}.")
    return 0


cdef object aligned(object array):
    """Unpickling may leave an array at any byte of the message that held it."""
    return array if array is None or array.flags.aligned else array.copy()


cdef void* address(object array) except? NULL:
    """Unchecked, so only for an array that compiled code has made itself."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS)
    cdef void* start = buffer.buf
    PyBuffer_Release(&buffer)
    return start


cdef Matrix first_matrix(object array) except *:
    """Of an array of shape (fits, columns, rows) that compiled code has made itself."""
    _, columns, rows = array.shape
    return Matrix(data=<double*>address(array), rows=rows, columns=columns, stride=rows)


cdef void* items(
    object array, Py_ssize_t count, bytes codes, Py_ssize_t size, int access
) except? NULL:
    """`codes` are the struct module's for the dtype, and `size` is that of an item."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | access)
    cdef void* start = buffer.buf
    cdef Py_ssize_t length = buffer.len
    cdef char code = buffer.format[buffer.format[0] == c'=']  # Unpickled arrays may have that mark.
    cdef bint typed = buffer.itemsize == size and code in codes
    PyBuffer_Release(&buffer)
    if not typed or length != count * size:
        require(False, f"{count} items of format {codes.decode()!r}, not {array!r}")
    return start


cdef double* doubles(object array, Py_ssize_t count) except? NULL:
    return <double*>items(array, count, b"d", 8, 0)


cdef double* writable_doubles(object array, Py_ssize_t count) except? NULL:
    return <double*>items(array, count, b"d", 8, PyBUF_WRITABLE)


cdef int64_t* integers(object array, Py_ssize_t count) except? NULL:
    return <int64_t*>items(array, count, b"lq", 8, 0)


cdef int64_t* writable_integers(object array, Py_ssize_t count) except? NULL:
    return <int64_t*>items(array, count, b"lq", 8, PyBUF_WRITABLE)


cdef int64_t* indices(object array, Py_ssize_t count, Py_ssize_t limit) except? NULL:
    """Integers from 0 up to, but not including, the limit."""
    cdef int64_t* values = integers(array, count)
    cdef uint64_t signs = 0  # Of each value and of its room under the limit; this vectorises.
    cdef Py_ssize_t i
    with nogil:
        for i in range(count):
            signs |= <uint64_t>values[i] | (<uint64_t>limit - 1 - <uint64_t>values[i])
    require(signs >> 63 == 0, "indices within their range")
    return values


cdef char* flags(object array, Py_ssize_t count) except? NULL:
    return <char*>items(array, count, b"?", 1, 0)
