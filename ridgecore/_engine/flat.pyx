"""One ridge fit for compiled callers: no Python objects, no threads, and a status for an answer."""

from libc.math cimport INFINITY, NAN, isnan
from libc.string cimport memcpy, memset

from ridgecore._engine.runner cimport Outcome
from ridgecore._engine.summarise cimport fit_one
from ridgecore._kernels.types cimport Dtype, Rows, Terms
from ridgecore._linalg.basis cimport lay_out_terms
from ridgecore._linalg.problem cimport Intercept, Penalty
from ridgecore._linalg.summary cimport (
    Head, Summary, design_width, stride_for, target_width, view_summary,
)
from ridgecore._linalg.verdict cimport Status, Verdict, solution_width
from ridgecore._linalg.workspace cimport (
    Workspace, close_workspace, open_workspace, take, take_doubles,
)

from ridgecore._engine import limits


cdef Py_ssize_t MAX_DEGREE = limits.MAX_DEGREE, MAX_SQUARE = limits.MAX_SQUARE
cdef Py_ssize_t MAX_TERMS = limits.MAX_TERMS


cdef bint has_nan_weight(const Call* call) noexcept nogil:
    cdef Py_ssize_t i
    if call.weight.data == NULL:
        return False
    for i in range(call.count):
        if isnan((<const double*>call.weight.data)[i]):
            return True
    return False


cdef int fit_in(const Call* call, double* coef, double* rss, Workspace* space) noexcept nogil:
    cdef Terms terms = lay_out_terms(call.variables, call.degree, space)
    cdef Py_ssize_t stride = stride_for(&terms, call.count), width = solution_width(&terms), j
    cdef Column* columns = <Column*>take(space, call.variables + 1, sizeof(Column))
    cdef double* design = take_doubles(space, design_width(&terms, stride))
    cdef double* target = take_doubles(space, target_width(stride))
    cdef double* solution = take_doubles(space, width)
    if space.failed:
        return OUT_OF_MEMORY
    for j in range(call.variables):
        columns[j] = call.x
        columns[j].data += j * call.variable_stride
    columns[call.variables] = call.y
    memset(design, 0, sizeof(Head))
    cdef Rows rows = Rows(
        columns, call.variables, 1, NULL, call.count, NULL, False, False, True, False
    )
    if call.weight.data:
        rows.weight = &call.weight
    cdef Summary summary = view_summary(&terms, stride, design, target, 1)
    cdef Penalty penalty = Penalty(call.alpha, 0, NULL, Intercept.FREE_INTERCEPT, False)
    cdef Outcome outcome = fit_one(&rows, &summary, &penalty, solution, NULL, space)
    cdef const Verdict* verdict = <Verdict*>solution
    if outcome == Outcome.BAD_VALUE:
        return INVALID
    if outcome != Outcome.DONE:
        return OUT_OF_MEMORY if outcome == Outcome.NO_MEMORY else TOO_LARGE
    if verdict.status == <int>Status.SAW_NAN and has_nan_weight(call):
        return INVALID
    if verdict.status == <int>Status.UNFINISHED:
        return TOO_LARGE
    if verdict.evaluation_error == INFINITY or verdict.residual * verdict.residual == INFINITY:
        return TOO_LARGE
    memcpy(coef, solution + width - terms.size, 8 * terms.size)
    rss[0] = verdict.residual * verdict.residual
    return <int>verdict.status


cdef int fit_flat(const Call* call, double* coef, double* rss) noexcept nogil:
    """A polynomial or a linear fit. On failure rss is NaN, as is coef if its size is valid."""
    cdef Py_ssize_t size = call.variables * call.degree + 1, j
    cdef double total = NAN
    cdef Workspace space = open_workspace()
    cdef int status = INVALID
    if 0 <= call.degree <= MAX_DEGREE and 1 <= call.variables < MAX_TERMS and coef != NULL:
        for j in range(size):
            coef[j] = NAN
        if (
            0 <= call.alpha < INFINITY and call.count >= 0 and min(size, call.count) <= MAX_SQUARE
            and (call.count == 0 or (call.x.data != NULL and call.y.data != NULL))
        ):
            status = fit_in(call, coef, &total, &space)
            close_workspace(&space)
    if rss:
        rss[0] = total
    return status


cdef int fit_strided(
    const Py_ssize_t* layout, double alpha, double* coef, double* rss
) noexcept nogil:
    """For numba. The layout is x and y as (address, stride, dtype), then the rest of a Call."""
    cdef Call call
    memset(&call, 0, sizeof(Call))
    call.x.data, call.x.stride, call.x.dtype = <const char*>layout[0], layout[1], <Dtype>layout[2]
    call.y.data, call.y.stride, call.y.dtype = <const char*>layout[3], layout[4], <Dtype>layout[5]
    call.variables, call.variable_stride, call.count = layout[6], layout[7], layout[8]
    call.degree, call.alpha = layout[9], alpha
    return fit_flat(&call, coef, rss)


FIT_STRIDED = <size_t>&fit_strided
DTYPES = {
    "float64": <int>Dtype.FLOAT64,
    "float32": <int>Dtype.FLOAT32,
    "bool": <int>Dtype.BOOL,
    **{f"int{8 << k}": <int>Dtype.INT8 + k for k in range(4)},
    **{f"uint{8 << k}": <int>Dtype.UINT8 + k for k in range(4)},
}
