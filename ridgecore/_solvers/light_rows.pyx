"""Withdraw a ridge answer whose light rows the rounding of giant weights may have moved."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, hypot, sqrt

from ridgecore._numerics.dense cimport clear, column, norm, vector
from ridgecore._numerics.workspace cimport take_doubles
from ridgecore._solvers.problem cimport Intercept
from ridgecore._solvers.solution cimport reach_of
from ridgecore._solvers.status cimport Status
from ridgecore._solvers.writer cimport write_failures
from ridgecore._summary.rank cimport lightest_row
from ridgecore._summary.record cimport Form, Summary, tail
from ridgecore._summary.stiff cimport has_giant_weights, safe_size_for


cdef double OWN_TERM = 0.5  # The share of a column from which a row has that term to itself.
cdef double BENT_ROW = 1e-6  # Of y. A z whose rounding is this large may meet a row only by that.


cdef double weakest_hold(const Problem* problem) noexcept nogil:
    """The size of the lightest row of R, together with the least that the penalty adds."""
    cdef const Summary* summary = problem.summary
    cdef double weakest = lightest_row(summary) * fabs(summary.factor.data[0]), reach = 1
    cdef Py_ssize_t i
    if problem.penalty.factors or problem.penalty.standardize:
        return weakest
    for i in range(summary.basis.terms.variables):
        reach = max(reach, reach_of(summary, i))
    return hypot(weakest, sqrt(problem.penalty.alpha) / reach ** <double>summary.basis.terms.degree)


cdef double lightest_exposed(const Problem* problem, Workspace* space) noexcept nogil:
    """The size of the lightest row of R whose terms all have the rounding of heavier ones.

    With dependent terms under a penalty that is any row, as their faint links count as rounding.
    """
    cdef const Summary* summary = problem.summary
    if problem.penalty.alpha > 0 and summary.factor.rows < summary.factor.columns:
        return lightest_row(summary) * fabs(summary.factor.data[0])
    cdef Py_ssize_t height = summary.factor.rows, i, k
    cdef double* share = take_doubles(space, height)
    cdef double lightest = INFINITY, length
    if space.failed:
        return lightest
    clear(vector(share, height))
    for k in range(summary.factor.columns):
        length = norm(column(summary.factor, k), height) or 1
        for i in range(height):
            share[i] = max(share[i], fabs(column(summary.factor, k)[i]) / length)
    for i in range(height):
        if share[i] < OWN_TERM:
            lightest = min(lightest, summary.row_size[i])
    return lightest


cdef double error_from_misfit(
    const Summary* summary, Py_ssize_t target, const double* z, double exposed
) noexcept nogil:
    """Heavy rows that cannot be met without an intercept pass their rounding to the light ones."""
    cdef const double* d = column(summary.rotated, target)
    cdef double shift = tail(summary, target).shift, y_size = fabs(shift), error = 0
    cdef double size, misfit, rounding
    cdef Py_ssize_t i, k
    for i in range(summary.factor.rows):
        y_size = max(y_size, fabs(d[i]) / summary.row_size[i])
    for i in range(summary.factor.rows):
        size = summary.row_size[i]
        misfit = d[i] + shift * summary.factor.data[i]
        rounding = 0
        for k in range(summary.factor.columns):
            misfit -= column(summary.factor, k)[i] * z[k]
            rounding += DBL_EPSILON * fabs(column(summary.factor, k)[i] * z[k])
        if rounding > BENT_ROW * y_size * size:
            misfit = max(fabs(misfit), rounding)
        else:
            misfit = max(fabs(misfit) - summary.factor.columns * rounding, 0.0)
        error = max(error, min(DBL_EPSILON * (size / exposed) ** 2, 1.0) * misfit / size)
    return error / y_size if error else 0


cdef void refuse_lost_rows(
    const Problem* problem, const Answer* answer, double* records, Workspace* space
) noexcept nogil:
    """After the answer has been written. Each target stands or falls by itself."""
    cdef const Summary* summary = problem.summary
    if not has_giant_weights(summary):
        return
    cdef Summary single = summary[0]
    cdef bint may_miss = (
        summary.head.form == Form.STIFF and problem.penalty.intercept == Intercept.NO_INTERCEPT
    )
    cdef double exposed = lightest_exposed(problem, space) if may_miss else 0, safe_size, error
    cdef Py_ssize_t j
    single.rotated.columns = 1
    for j in range(summary.rotated.columns):
        safe_size = tail(summary, j).safe_size
        if may_miss:
            error = error_from_misfit(summary, j, column(answer.z, j), exposed)
            safe_size = max(safe_size, safe_size_for(error, exposed))
        if safe_size and weakest_hold(problem) < safe_size:
            write_failures(&single, Status.UNFINISHED, records + j * answer.z.stride)
