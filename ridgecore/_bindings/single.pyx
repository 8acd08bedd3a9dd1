"""Summarise, and solve, the data of a call with one target."""

from ridgecore._bindings.buffers cimport require
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.solutions cimport solutions_in
from ridgecore._bindings.threads cimport ThreadPool
from ridgecore._kernels.types cimport Rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace, close_workspace
from ridgecore._passes.summarise cimport fit_one, summarise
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
    cdef Py_ssize_t stride = stride_for(&model.terms, rows.count)
    cdef Py_ssize_t width = solution_width(&model.terms)
    cdef Summaries out = Summaries.__new__(Summaries)
    cdef double* solution = out.pack(model, stride, width)
    cdef Summary summary = summary_of(&out.records, 0, 1)
    cdef Penalty penalty
    cdef bint solving = regulariser is not None
    cdef ThreadPool threads = ThreadPool()
    cdef Runner* runner = threads.hire(pool, rows.count * row_cost(model))
    cdef Workspace space = threads.workspace(0)
    cdef Outcome outcome
    if solving:
        penalty = regulariser.penalty_of(model)[0]
        penalty.alpha = alpha
    with nogil:
        if solving:
            outcome = fit_one(rows, &summary, &penalty, solution, runner, &space)
        else:
            outcome = summarise(rows, &summary, False, runner, &space)
        close_workspace(&space)
    threads.conclude(outcome)
    return out, solutions_in(out.packed[:, -width:], solution, 1, model.size)
