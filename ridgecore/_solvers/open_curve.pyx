"""A curve that is 0 on all rows, and so at just those points where the rows determine a fit."""

from libc.math cimport sqrt
from libc.stdint cimport uint32_t

from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport add_scaled, next_random, vector
from ridgecore._solvers.drift cimport basic_solutions
from ridgecore._summary.rank cimport length_of, rank_threshold


cdef double NOISE_MARGIN = 1000  # The rounding of R may lie in a single row, or in light ones.
cdef double ROUNDING_MARGIN = 100  # New points have rounding of their own.


cdef void find_open_curve(const Summary* summary, double* z, Workspace* space) noexcept nogil:
    """A random one, scaled so that its rounding stays under the root of a point's leverage."""
    cdef Py_ssize_t size = summary.factor.columns, k
    cdef double noise = NOISE_MARGIN * rank_threshold(summary)
    cdef uint32_t state = 1
    noise += ROUNDING_MARGIN * summary.head.rounding
    for k in range(size):
        z[k] = next_random(&state) / length_of(summary, k) / (noise * sqrt(size))
    cdef Matrix basic = basic_solutions(summary, vector(z, size), space)
    if not space.failed:
        add_scaled(z, -1, basic.data, size)
