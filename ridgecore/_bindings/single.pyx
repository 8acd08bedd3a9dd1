"""Summarise, and solve, the data of a call with one target."""

from ridgecore._bindings.buffers cimport require
from ridgecore._bindings.costs cimport row_cost
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.solutions cimport solutions_in
from ridgecore._bindings.threads cimport ThreadPool
from ridgecore._kernels.types cimport PADDING, Rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace, close_workspace
from ridgecore._passes.summarise cimport fit_kept_rows, fit_one, repays_keeping_rows, summarise
from ridgecore._solvers.problem cimport Penalty
from ridgecore._solvers.solution cimport solution_width
from ridgecore._summary.record cimport Summary, stride_for
from ridgecore._summary.records cimport summary_of


def fit_single(
    Data data not None, Model model not None, Regulariser regulariser, double alpha, pool
):
    """Returns the summaries and the solution records of a call with one target.

    Without a regulariser, the records are left unwritten.
    """
    return fit_into(data, model, regulariser, alpha, pool)


cdef tuple fit_into(Data data, Model model, Regulariser regulariser, double alpha, pool):
    data.check(&model.terms, 1)
    require(data.batch.series == 1 and data.batch.bounds == NULL, "a single series")
    cdef const Rows* rows = &data.batch.rows
    cdef Penalty penalty
    cdef bint solving = regulariser is not None
    if solving:
        penalty = regulariser.penalty_of(model)[0]
        penalty.alpha = alpha
    if solving and repays_keeping_rows(rows, &model.terms, &penalty):
        found = attempt(rows, model, &penalty, pool, keeps_rows=True)
        if found is not None:
            return found
    return attempt(rows, model, &penalty if solving else NULL, pool, keeps_rows=False)


cdef tuple attempt(const Rows* rows, Model model, const Penalty* penalty, pool, bint keeps_rows):
    """None if the rows cannot be kept."""
    cdef Py_ssize_t padded = (rows.count + PADDING - 1) // PADDING * PADDING
    cdef Py_ssize_t stride = padded if keeps_rows else stride_for(&model.terms, rows.count)
    cdef Py_ssize_t width = solution_width(&model.terms)
    cdef Summaries out = Summaries.__new__(Summaries)
    cdef double* solution = out.pack(model, stride, width)
    cdef Summary summary = summary_of(&out.records, 0, 1)
    cdef ThreadPool threads = ThreadPool()
    cdef Runner* runner = threads.hire(pool, rows.count * row_cost(model))
    cdef Workspace space = threads.workspace(0)
    cdef Outcome outcome = Outcome.DONE
    cdef bint is_declined = False
    with nogil:
        if keeps_rows:
            is_declined = not fit_kept_rows(rows, &summary, penalty, solution, runner, &space)
        elif penalty:
            outcome = fit_one(rows, &summary, penalty, solution, runner, &space)
        else:
            outcome = summarise(rows, &summary, False, runner, &space)
        close_workspace(&space)
    threads.conclude(outcome)
    if is_declined:
        return None
    return out, solutions_in(out.packed[:, -width:], solution, 1, model.size)
