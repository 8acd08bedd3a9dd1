"""Summarise the folds of a batch, where each fit deals out its own usable rows."""

import numpy as np

from libc.stdint cimport int64_t

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, require
from ridgecore._bindings.costs cimport FIT_COST, most_rows, row_cost
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, for_each
from ridgecore._bindings.records cimport Model, Summaries, new_summaries, new_targets
from ridgecore._kernels.types cimport Column, Rows
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Mark, Workspace, take
from ridgecore._passes.dealing cimport Deal, deal_rows, most_in_fold
from ridgecore._passes.series cimport Batch, rows_of
from ridgecore._passes.summarise cimport spare_others, summarise
from ridgecore._summary.record cimport Summary, stride_for
from ridgecore._summary.records cimport Records, summary_of

from ridgecore._bindings.merging import merge_all


cdef enum:
    # Long fits are dealt a stretch at a time, so that their index does not grow with the rows.
    LEAST_STRETCH = 1 << 18
    ROWS_PER_TERM = 256  # In each fold of a stretch, which makes its merge cheap by comparison.


cdef struct Dealing:
    const Batch* batch
    Deal deal
    int64_t* dealt  # By fit.
    const Records* out  # All fits of the first fold, then of the second, and so on.


cdef Outcome deal_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Dealing* task = <const Dealing*>context
    cdef Column* columns = <Column*>take(space, task.batch.rows.variables + 2, sizeof(Column))
    cdef Py_ssize_t fits = task.batch.groups * task.batch.series, fit, fold
    cdef Mark mark = space.top
    cdef Rows rows
    cdef const Rows* folds
    cdef Summary summary
    cdef Outcome outcome
    if space.failed:
        return Outcome.NO_MEMORY
    for fit in range(start, stop):
        rows = rows_of(task.batch, fit, columns)
        folds = deal_rows(&rows, &task.deal, task.dealt + fit, space)
        if folds == NULL:
            return Outcome.NO_MEMORY
        for fold in range(task.deal.folds):
            summary = summary_of(task.out, fold * fits + fit, 1)
            outcome = summarise(folds + fold, &summary, False, runner, space)
            outcome = spare_others(outcome, &summary)
            if outcome != Outcome.DONE:
                return outcome
        space.top = mark
    return Outcome.DONE


cdef Summaries summarise_stretch(Dealing task, Model model, Py_ssize_t longest, pool):
    cdef Py_ssize_t fits = task.batch.groups * task.batch.series, count = fits * task.deal.folds
    cdef Py_ssize_t stride = stride_for(&model.terms, most_in_fold(&task.deal, longest))
    cdef Summaries out = new_summaries(model, stride, count, new_targets(count, stride), None)
    cdef Py_ssize_t rows = task.batch.rows.count // max(task.batch.groups, 1)
    cdef double cost = FIT_COST + most_in_fold(&task.deal, rows) * row_cost(model)
    cdef Items items = Items(count=fits, cost=task.deal.folds * cost, grain=1, one_by_one=fits == 1)
    items.one_by_one |= model.size > QUIET_TERMS
    task.out = &out.records
    for_each(deal_range, &task, items, pool)
    return out


def summarise_dealt(
    Data data not None, Model model not None, Py_ssize_t folds, bint turned, bint gaps, pool
):
    """All fits of the first fold, then of the second, and so on. The flags are those of `Deal`."""
    data.check(&model.terms, 1)
    require(0 < folds <= data.batch.rows.count, "a row for each fold")
    cdef const Batch* batch = &data.batch
    cdef Py_ssize_t stretch = ROWS_PER_TERM * model.size * folds * batch.groups
    cdef Py_ssize_t longest = max(most_rows(batch), 1)
    stretch = max(stretch, <Py_ssize_t>LEAST_STRETCH)
    dealt = np.zeros(batch.groups * batch.series, np.int64)
    cdef Dealing task
    task.batch = batch
    task.dealt = <int64_t*>address(dealt)
    total = None
    for start in range(0, longest, stretch):
        task.deal = Deal(folds=folds, turned=turned, gaps=gaps, start=start, stop=start + stretch)
        part = summarise_stretch(task, model, longest, pool)
        total = part if total is None else merge_all([total, part], pool)
    return total
