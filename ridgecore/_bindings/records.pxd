cimport cython

from ridgecore._kernels.types cimport Terms
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Constraints, Penalty
from ridgecore._summary.records cimport Records


@cython.final
cdef class Model:
    cdef Terms terms
    cdef Workspace space
    cdef readonly Py_ssize_t variables, degree, size


@cython.final
cdef class Regulariser:
    cdef Penalty penalty
    cdef Constraints constraints
    cdef object factors, arrays

    cdef const Penalty* penalty_of(self, Model model) except NULL


@cython.final
cdef class Summaries:
    cdef Records records
    cdef readonly Model model
    cdef readonly Py_ssize_t stride
    cdef readonly object design_of
    cdef object design_rows, target_rows
    cdef object packed  # Instead of those two: a single fit's records in one row, to be cut up.

    cdef double* pack(self, Model model, Py_ssize_t stride, Py_ssize_t more) except NULL
    cdef int hold(self, Model model, Py_ssize_t stride, designs, targets, design_of) except -1
    cdef int check_like(self, Summaries other) except -1


cdef Summaries new_summaries(Model model, Py_ssize_t stride, Py_ssize_t designs, targets, design_of)
cdef object dtype_of(dict fields, size_t size)
cdef object field_of(records, dtype, str name)
cdef object new_targets(Py_ssize_t count, Py_ssize_t stride)
