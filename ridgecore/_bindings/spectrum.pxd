cimport cython

from ridgecore._bindings.records cimport Summaries
from ridgecore._solvers.scores cimport Components


@cython.final
cdef class Spectrum:
    cdef readonly Summaries summaries
    cdef readonly object designs, of_fit, u
    cdef object s, p
    cdef Components* components  # By fit.

    cdef const double* alphas_of(self, alphas) except? NULL
