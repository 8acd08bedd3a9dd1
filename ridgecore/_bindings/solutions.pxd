cimport cython

from ridgecore._solvers.solution cimport Solution


@cython.final
cdef class Solutions:
    cdef readonly object records
    cdef double* first
    cdef Py_ssize_t count
    cdef Py_ssize_t size  # The number of terms.
    cdef Py_ssize_t width
    cdef object worst_error  # Of evaluation, or None until the records are final.

    cdef inline Solution* at(self, Py_ssize_t number) noexcept:
        return <Solution*>(self.first + number * self.width)


cdef Solutions solutions_in(records, double* first, Py_ssize_t count, Py_ssize_t size)
cdef Solutions new_solutions(tuple shape, Py_ssize_t size)
