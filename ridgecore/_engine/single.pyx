"""Summarise, and solve, the data of a call with one target."""

from ridgecore._engine.buffers cimport require
from ridgecore._engine.model cimport Summaries, summary_of
from ridgecore._engine.runner cimport Outcome, Runner
from ridgecore._engine.summarise cimport fit_one, summarise
from ridgecore._engine.threads cimport Team
from ridgecore._kernels.types cimport Rows
from ridgecore._linalg.problem cimport Penalty
from ridgecore._linalg.summary cimport Summary, stride_for
from ridgecore._linalg.verdict cimport solution_width
from ridgecore._linalg.workspace cimport Workspace, close_workspace, open_workspace


def fit_single(Data data not None, Model model not None, Rule rule, double alpha, pool):
    """Returns the summaries and the solution records of a call with one target.

    Without a rule, the records are left unwritten.
    """
    cdef Verdict verdict
    return fit_into(data, model, rule, alpha, pool, &verdict)


cdef tuple fit_into(Data data, Model model, Rule rule, double alpha, pool, Verdict* verdict):
    data.check(&model.terms, 1)
    require(data.batch.series == 1 and data.batch.bounds == NULL, "a single series")
    cdef const Rows* rows = &data.batch.rows
    cdef Py_ssize_t stride = stride_for(&model.terms, rows.count)
    cdef Py_ssize_t width = solution_width(&model.terms)
    cdef Summaries out = Summaries.__new__(Summaries)
    cdef double* solution = out.pack(model, stride, width)
    cdef Summary summary = summary_of(&out.records, 0, 1)
    cdef Penalty penalty
    cdef bint solving = rule is not None
    cdef Team team = Team()
    cdef Runner* runner = team.hire(pool, rows.count * row_cost(model))
    cdef Workspace space = open_workspace()
    cdef Outcome outcome
    if solving:
        penalty = rule.penalty_of(model)[0]
        penalty.alpha = alpha
    with nogil:
        if solving:
            outcome = fit_one(rows, &summary, &penalty, solution, runner, &space)
        else:
            outcome = summarise(rows, &summary, runner, &space)
        close_workspace(&space)
    team.conclude(outcome)
    verdict[0] = (<Verdict*>solution)[0]
    return out, out.packed[:, -width:]
