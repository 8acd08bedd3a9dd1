"""Take back the solutions of fits for which a search could choose nothing."""

from libc.stdint cimport int64_t

from ridgecore._bindings.buffers cimport indices, require
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._solvers.status cimport Status
from ridgecore._solvers.writer cimport write_failures
from ridgecore._summary.record cimport Summary
from ridgecore._summary.records cimport summary_of


def mark_unfinished(Summaries summaries not None, Solutions solutions not None, listed):
    require(solutions.count == len(summaries), "a solution for each fit")
    require(solutions.size == summaries.model.size, "a coefficient for each term")
    cdef const int64_t* fits = indices(listed, len(listed), len(summaries))
    cdef Summary summary
    cdef Py_ssize_t i
    for i in range(len(listed)):
        summary = summary_of(&summaries.records, fits[i], 1)
        write_failures(&summary, Status.UNFINISHED, solutions.first + fits[i] * solutions.width)
