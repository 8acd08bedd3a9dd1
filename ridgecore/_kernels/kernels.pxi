# The body of each instruction set's module. Such a module is never cimported, since that would
# run its start-up code on any CPU: it only exports the addresses of its tables.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, copysign, fma, hypot, isfinite, sqrt
from libc.stdint cimport (
    INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy, memset

from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._kernels.packs cimport *
from ridgecore._kernels.simd cimport *
from ridgecore._kernels.types cimport *
from ridgecore._kernels.windows cimport *

include "convert.pxi"
include "transpose.pxi"
include "read.pxi"
include "screen.pxi"
include "chebyshev.pxi"
include "moments.pxi"
include "terms.pxi"
include "ahead.pxi"
include "narrow.pxi"
include "multiply.pxi"
include "panels.pxi"
include "gram.pxi"
include "unread.pxi"
include "few.pxi"
include "bands.pxi"
include "across.pxi"
include "reflect.pxi"
include "precise.pxi"
include "packs.pxi"
include "listed.pxi"
include "residuals.pxi"
include "window_sums.pxi"
include "window_solve.pxi"

cdef Kernels table = Kernels(
    read=read,
    read_lazily=read_lazily,
    screen=screen,
    survey=survey,
    moments=moments,
    residual_moments=residual_moments,
    fill_terms=fill_terms,
    fill_target=fill_target,
    subtract=subtract,
    substitute=substitute,
    combine=combine,
    cross=cross,
    multiply=multiply,
    gram_of_tile=gram_of_tile,
    gram_of_terms=gram_of_terms,
    cross_across=cross_across,
    side_by_side=side_by_side,
    reflect=reflect,
    peak=peak,
    trough=trough,
    precise_residual=precise_residual,
    multiply_listed=multiply_listed,
    add_listed=add_listed,
    sum_of_squares=sum_of_squares,
)
address = <size_t>&table

cdef WindowKernels window_table = WindowKernels(
    lanes=LANES,
    plan=plan_windows,
    fit_pilot=fit_pilot,
    sum_page=sum_page,
    join=join_stacks,
    solve=solve_windows,
)
window_address = <size_t>&window_table
