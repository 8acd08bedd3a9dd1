cimport cython

from ridgecore._bindings.loop cimport Step
from ridgecore._bindings.records cimport Summaries
from ridgecore._solvers.scores cimport Components


cdef struct Scoring:
    const Components* components
    const double* alphas
    Py_ssize_t count  # Of each fit's alphas.
    double* out


@cython.final
cdef class Spectrum:
    cdef readonly Summaries summaries
    cdef readonly object designs, of_fit, u, s, p, failed
    cdef object limits
    cdef Components* components  # By fit.

    cdef const double* alphas_of(self, alphas) except? NULL
    cdef Scoring scoring(self, alphas, out) except *
    cdef int for_each_alpha(self, Step step, void* task, Py_ssize_t count, pool) except -1
