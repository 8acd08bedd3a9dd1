"""The summaries of a batch: a target record for each fit, and the designs that they use."""

from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Terms
from ridgecore._summary.record cimport Summary, design_width, target_width, view_summary


cdef struct Records:
    const Terms* terms
    Py_ssize_t stride
    double* designs
    double* targets
    const int64_t* design_of  # NULL if each fit has the design of its own number.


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


cdef inline Py_ssize_t run_of_design(
    const Records* records, Py_ssize_t fit, Py_ssize_t most
) noexcept nogil:
    """How many fits from this one on share its design."""
    cdef Py_ssize_t count = 1
    while count < most and design_number(records, fit + count) == design_number(records, fit):
        count += 1
    return count
