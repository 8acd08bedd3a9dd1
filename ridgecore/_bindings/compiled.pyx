"""One ridge fit for compiled callers: no Python objects, no threads, and a status for an answer."""

from libc.math cimport INFINITY, NAN, isnan
from libc.string cimport memcpy, memset

from ridgecore._kernels.limits cimport MAX_DEGREE, MAX_SQUARE, MAX_TERMS
from ridgecore._kernels.packs cimport PACK_TERMS
from ridgecore._kernels.types cimport Dtype, Rows, Terms, bare_rows, plain_column
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport (
    Workspace, close_workspace, open_workspace, take, take_doubles,
)
from ridgecore._passes.lanes cimport fit_tiny
from ridgecore._passes.summarise cimport fit_one
from ridgecore._solvers.lanes cimport Strengths
from ridgecore._solvers.problem cimport Intercept, Penalty
from ridgecore._solvers.solution cimport Solution, solution_width
from ridgecore._solvers.status cimport Status, is_solved
from ridgecore._solvers.writer cimport is_representable
from ridgecore._summary.basis cimport lay_out_terms
from ridgecore._summary.record cimport (
    Head, Summary, clear_head, design_width, stride_for, target_width, view_summary,
)


cdef bint has_nan_weight(const Call* call) noexcept nogil:
    cdef Py_ssize_t i
    if call.weight.data == NULL:
        return False
    for i in range(call.count):
        if isnan((<const double*>call.weight.data)[i]):
            return True
    return False


cdef inline Rows rows_in(const Call* call, Column* columns) noexcept nogil:
    """With room for the variables and y."""
    cdef Rows rows = bare_rows(columns, call.variables, 1, call.count)
    cdef Py_ssize_t j
    for j in range(call.variables):
        columns[j] = call.x
        columns[j].data += j * call.variable_stride
    columns[call.variables] = call.y
    rows.spread_nan = True
    if call.weight.data:
        rows.weight = &call.weight
    return rows


cdef inline Penalty ridge_of(const Call* call) noexcept nogil:
    return Penalty(
        alpha=call.alpha, l1_ratio=0, factors=NULL, intercept=Intercept.FREE_INTERCEPT,
        standardize=False, constraints=NULL,
    )


cdef bint fit_in_lane(const Call* call, double* coef, double* rss) noexcept nogil:
    cdef Column columns[PACK_TERMS]
    if call.variables >= PACK_TERMS:
        return False
    cdef Rows rows = rows_in(call, columns)
    cdef Strengths strengths = Strengths(penalty=ridge_of(call), alphas=&call.alpha, step=0)
    return fit_tiny(&rows, call.degree, &strengths, coef, rss)


cdef int fit_in(const Call* call, double* coef, double* rss, Workspace* space) noexcept nogil:
    cdef Terms terms = lay_out_terms(call.variables, call.degree, space)
    cdef Py_ssize_t stride = stride_for(&terms, call.count), width = solution_width(&terms)
    cdef Column* columns = <Column*>take(space, call.variables + 1, sizeof(Column))
    cdef double* design = take_doubles(space, design_width(&terms, stride))
    cdef double* target = take_doubles(space, target_width(stride))
    cdef double* solution = take_doubles(space, width)
    if space.failed:
        return Status.OUT_OF_MEMORY
    clear_head(<Head*>design)
    cdef Rows rows = rows_in(call, columns)
    cdef Summary summary = view_summary(&terms, stride, design, target, 1)
    cdef Penalty penalty = ridge_of(call)
    cdef Outcome outcome = fit_one(&rows, &summary, &penalty, solution, NULL, space)
    cdef const Solution* found = <Solution*>solution
    if outcome == Outcome.BAD_VALUE:
        return Status.INVALID
    if outcome != Outcome.DONE:
        return Status.OUT_OF_MEMORY if outcome == Outcome.NO_MEMORY else Status.OUT_OF_RANGE
    if found.status == Status.HAS_NAN and has_nan_weight(call):
        return Status.INVALID
    if found.status == Status.UNFINISHED:
        return Status.OUT_OF_RANGE
    if is_solved(found.status) and not is_representable(found):
        return Status.OUT_OF_RANGE
    memcpy(coef, solution + width - terms.size, 8 * terms.size)
    rss[0] = found.residual * found.residual
    return found.status


cdef bint has_valid_rows(const Call* call, Py_ssize_t size) noexcept nogil:
    if call.count <= 0:
        return call.count == 0
    return call.x.data != NULL and call.y.data != NULL and min(size, call.count) <= MAX_SQUARE


cdef int fit_call(const Call* call, double* coef, double* rss) noexcept nogil:
    """A polynomial or a linear fit. On failure rss is NaN, as is coef if its size is valid."""
    cdef Py_ssize_t size = call.variables * call.degree + 1, j
    cdef double unwanted
    cdef Workspace space = open_workspace()
    if rss == NULL:
        rss = &unwanted
    rss[0] = NAN
    if not (0 <= call.degree <= MAX_DEGREE and 1 <= call.variables < MAX_TERMS) or coef == NULL:
        return Status.INVALID
    for j in range(size):
        coef[j] = NAN
    if not (0 <= call.alpha < INFINITY and has_valid_rows(call, size)):
        return Status.INVALID
    if fit_in_lane(call, coef, rss):
        return Status.OK
    cdef int status = fit_in(call, coef, rss, &space)
    close_workspace(&space)
    return status


cdef int fit_strided(
    const Py_ssize_t* layout, double alpha, double* coef, double* rss
) noexcept nogil:
    """For numba. The layout is x and y as (address, stride, dtype), then the rest of a Call."""
    cdef Call call
    memset(&call, 0, sizeof(Call))
    call.x = plain_column(<const void*>layout[0], layout[1], <Dtype>layout[2])
    call.y = plain_column(<const void*>layout[3], layout[4], <Dtype>layout[5])
    call.variables, call.variable_stride, call.count = layout[6], layout[7], layout[8]
    call.degree, call.alpha = layout[9], alpha
    return fit_call(&call, coef, rss)


FIT_STRIDED = <size_t>&fit_strided
DTYPES = {
    "float64": <int>Dtype.FLOAT64,
    "float32": <int>Dtype.FLOAT32,
    "bool": <int>Dtype.BOOL,
    **{f"int{8 << k}": <int>Dtype.INT8 + k for k in range(4)},
    **{f"uint{8 << k}": <int>Dtype.UINT8 + k for k in range(4)},
}
