from libc.stdint cimport int64_t


# Which rows each window holds. Rows count in the order of their groups.
cdef struct Reach:
    const int64_t* bounds  # Where each group starts and ends.
    Py_ssize_t groups
    const int64_t* ticks  # What each row is measured by: these,
    const double* numbers  # or these, or with neither its own number.
    bint is_centred  # Otherwise a window ends at its own row, whatever ties follow.
    int64_t behind  # The most ticks or rows from a window's own row to its first,
    int64_t ahead  # and to its last.
    double span  # The same for numbers, in both directions. Behind, it is just too far.
    double epsilon  # Of the numbers.


cdef void find_edges(
    const Reach* reach, Py_ssize_t first, Py_ssize_t end, Py_ssize_t* starts, Py_ssize_t* stops
) noexcept nogil
