"""Index rows by their labels, with no temporary as long as the rows. All arrays are int64."""

from libc.stdint cimport int64_t

from ridgecore._engine.arrays cimport address


def count_codes(codes, counts):
    """Add to counts[code]."""
    cdef const int64_t* code = <int64_t*>address(codes)
    cdef int64_t* tally = <int64_t*>address(counts)
    cdef Py_ssize_t count = len(codes), i
    with nogil:
        for i in range(count):
            tally[code[i]] += 1


def place_rows(codes, int64_t first_row, cursors, index):
    """Write each row's number at its code's cursor in the index, and move that cursor on."""
    cdef const int64_t* code = <int64_t*>address(codes)
    cdef int64_t* cursor = <int64_t*>address(cursors)
    cdef int64_t* out = <int64_t*>address(index)
    cdef Py_ssize_t count = len(codes), i
    with nogil:
        for i in range(count):
            out[cursor[code[i]]] = first_row + i
            cursor[code[i]] += 1
