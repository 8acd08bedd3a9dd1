cimport cython
from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Terms
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Penalty
from ridgecore._summary.record cimport Summary, design_width, target_width, view_summary


@cython.final
cdef class Model:
    cdef Terms terms
    cdef Workspace space
    cdef readonly Py_ssize_t variables, degree, size


@cython.final
cdef class Regulariser:
    cdef Penalty penalty
    cdef object factors

    cdef const Penalty* penalty_of(self, Model model) except NULL


cdef struct Records:
    const Terms* terms
    Py_ssize_t stride
    double* designs
    double* targets
    const int64_t* design_of  # NULL if each fit has the design of its own number.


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
cdef object fields_of(records, dtype)
cdef object new_targets(Py_ssize_t count, Py_ssize_t stride)


cdef inline Py_ssize_t design_number(const Records* records, Py_ssize_t fit) noexcept nogil:
    return records.design_of[fit] if records.design_of else fit


cdef inline Summary summary_of(
    const Records* records, Py_ssize_t fit, Py_ssize_t count
) noexcept nogil:
    """Of `count` consecutive fits that share a design."""
    return view_summary(
        records.terms,
        records.stride,
        records.designs + design_number(records, fit) * design_width(records.terms, records.stride),
        records.targets + fit * target_width(records.stride),
        count,
    )
