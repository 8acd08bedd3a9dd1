"""Summarise a batch: on one design where the series allow it, and otherwise each on its own."""

import numpy as np

from libc.stdint cimport int64_t

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, indices, require
from ridgecore._bindings.costs cimport FIT_COST, choose_by_length, most_rows, row_cost
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, fits_of, for_each, grain_for_fresh
from ridgecore._bindings.records cimport Model, Regulariser, Summaries, new_summaries, new_targets
from ridgecore._bindings.sharing cimport Sharing, may_share_designs
from ridgecore._bindings.solutions cimport Solutions, new_solutions
from ridgecore._bindings.solving cimport solve_into, strengths_of
from ridgecore._kernels.packs cimport PACK
from ridgecore._passes.batches cimport (
    STAGED_PANEL, WIDE_PANEL, Work, is_worth_staging, may_tally, summarise_range, tally_range,
)
from ridgecore._passes.gaps cimport SharedX
from ridgecore._passes.lanes cimport LaneWork, fit_in_lanes, suits_lanes
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.scattered cimport Scatter, suits_scatter, summarise_scattered
from ridgecore._passes.series cimport Batch
from ridgecore._solvers.lanes cimport Strengths, suits_solver
from ridgecore._summary.record cimport Summary, design_width, stride_for
from ridgecore._summary.records cimport summary_of

from ridgecore._bindings.bases import without_rounding


cdef enum:
    MOST_READERS = 8  # Of unsorted rows. Each reads them all, so more would only share the memory.


cdef Work work_on(Data data, Summaries out, fits):
    return Work(
        batch=&data.batch, records=&out.records, fits=<int64_t*>address(fits), settled=NULL,
        shared=NULL,
    )


cdef int summarise_some(Data data, Summaries out, fits, bint are_long, pool) except -1:
    chosen = np.empty(len(fits), np.int64)
    cdef Work work = work_on(data, out, chosen)
    cdef Items items = choose_by_length(
        work.batch, out.model, <int64_t*>address(fits), len(fits), are_long, <int64_t*>work.fits
    )
    if items.count == 0:
        return 0
    if is_worth_staging(work.batch, &work.batch.y) and not are_long:
        items.grain = STAGED_PANEL
    return for_each(summarise_range, &work, items, pool)


cdef object take_lanes(Data data, Summaries out, fits, LaneWork task, pool):
    """For a task that says what to solve. Returns the fits that are not summarised."""
    settled = np.zeros(len(fits), bool)
    cdef double rows = data.batch.rows.count / <double>max(data.batch.groups, 1)
    cdef double record_bytes = 8 * design_width(out.records.terms, out.stride)
    cdef Items items = Items(
        count=len(fits), cost=FIT_COST / 10 + min(rows, 1000) * row_cost(out.model),
        grain=PACK * grain_for_fresh(len(fits) // PACK, PACK * record_bytes / 2), one_by_one=False,
    )
    task.work = work_on(data, out, fits)
    task.work.settled = <char*>address(settled)
    for_each(fit_in_lanes, &task, items, pool)
    return fits[~settled]


cdef int summarise_carefully(Data data, Summaries out, fits, pool) except -1:
    summarise_some(data, out, fits, False, pool)
    return summarise_some(data, out, fits, True, pool)


cdef Summaries summarise_each(Data data, Summaries out, fits, pool):
    cdef LaneWork task
    task.strengths = NULL
    if suits_lanes(&data.batch, &out.model.terms):
        fits = take_lanes(data, out, fits, task, pool)
    summarise_carefully(data, out, fits, pool)
    return out


cdef Summaries summarise_gappy(Data data, Summaries shared, Summaries out, order, pool):
    """For series that share x, but nearly all have gaps of their own."""
    cdef Work work = work_on(data, out, order)
    cdef Summary design = summary_of(&shared.records, 0, 1)
    if out.model.size > QUIET_TERMS or not may_tally(&work, &design):
        return summarise_each(data, out, order, pool)
    read_from_origins(&design.basis, data.columns)
    x = data.first_variable()
    by_x = np.argsort(x).astype(np.int64)
    x = x[by_x]
    cdef SharedX shared_x = SharedX(design, <double*>address(x), <int64_t*>address(by_x))
    work.shared = &shared_x
    cdef double cost = FIT_COST + data.batch.rows.count * row_cost(out.model)
    for_each(
        tally_range, &work, Items(count=len(order), cost=cost, grain=WIDE_PANEL, one_by_one=False),
        pool,
    )
    return out


cdef Py_ssize_t checked_stride(Data data, Model model, order) except -1:
    cdef Py_ssize_t count = data.batch.groups * data.batch.series
    data.check(&model.terms, 1)
    indices(order, count, count)
    return stride_for(&model.terms, most_rows(&data.batch))


def fit_small(
    Data data not None, Model model not None, order, Regulariser regulariser not None, alphas, pool
):
    """Summaries without rounding, and their solutions. None if the fits do not suit the lanes."""
    if may_share_designs(&data.batch, model) or not suits_lanes(&data.batch, &model.terms):
        return None
    if not suits_solver(&model.terms, regulariser.penalty_of(model)):
        return None
    cdef Py_ssize_t stride = checked_stride(data, model, order), count = len(order)
    cdef Summaries out = new_summaries(model, stride, count, new_targets(count, stride), None)
    cdef Solutions solutions = new_solutions((count,), model.size)
    cdef Strengths strengths = strengths_of(out, regulariser, alphas)
    solved = np.zeros(count, bool)
    cdef LaneWork task
    task.strengths = &strengths
    task.solutions = solutions.first
    task.solved = <char*>address(solved)
    summarise_carefully(data, out, take_lanes(data, out, order, task, pool), pool)
    left = order[~solved]
    rest = without_rounding(out.take(left), pool)
    out.designs[left], out.targets[left] = rest.designs, rest.targets
    solve_into(solutions, out, strengths, fits_of(out, left, 1), pool)
    return out, solutions


def suits_unsorted(Data data not None, Model model not None, Py_ssize_t groups):
    """Whether `summarise_unsorted` is likely to be quicker than an index of the rows."""
    return data.batch.series == 1 and suits_scatter(&data.batch.rows, &model.terms, groups)


def summarise_unsorted(Data data not None, Model model not None, group_of, groups, pool):
    """For data without bounds. Returns the summaries, and the groups that they still lack."""
    data.check(&model.terms, 1)
    require(data.batch.bounds == NULL and suits_unsorted(data, model, groups), "small fits")
    cdef Summaries out = new_summaries(
        model, model.size, groups, new_targets(groups, model.size), None
    )
    settled = np.zeros(groups, bool)
    cdef Scatter scatter = Scatter(
        rows=&data.batch.rows, group_of=indices(group_of, data.batch.rows.count, groups),
        groups=groups, parts=min(pool.size(), MOST_READERS) if pool else 1, records=&out.records,
        settled=<char*>address(settled),
    )
    cdef double cost = 1 + 100.0 * data.batch.rows.count / scatter.parts
    for_each(
        summarise_scattered, &scatter,
        Items(count=scatter.parts, cost=cost, grain=1, one_by_one=False), pool,
    )
    return out, np.flatnonzero(~settled)


def summarise_listed(Data data not None, Summaries out not None, fits, pool):
    """Fill in some fits of summaries that share no design, and have room for all terms."""
    data.check(&out.model.terms, 1)
    require(len(out) == data.batch.groups * data.batch.series, "a summary for each fit")
    require(out.design_of is None and out.stride == out.model.size, "room for each fit")
    indices(fits, len(fits), len(out))
    summarise_each(data, out, fits, pool)


def summarise_all(Data data not None, Model model not None, order, pool):
    """Summarise every fit. `order` lists them all, in the order in which memory is best read."""
    cdef const Batch* batch = &data.batch
    cdef Py_ssize_t stride = checked_stride(data, model, order), count = len(order)
    targets = new_targets(count, stride)
    if not may_share_designs(batch, model):
        return summarise_each(data, new_summaries(model, stride, count, targets, None), order, pool)
    cdef Sharing sharing = Sharing(data, model, stride, targets, pool)
    left = sharing.share(order)
    if len(left) == 0:
        return sharing.with_room_for(left)
    if len(sharing.designs) > 1 or 4 * len(left) <= 3 * count:
        return summarise_each(data, sharing.with_room_for(left), left, pool)
    # Too few share the design for it to be worth keeping.
    out = new_summaries(model, stride, count, targets, None)
    if sharing.whole is None:
        return summarise_each(data, out, order, pool)
    return summarise_gappy(data, sharing.whole, out, order, pool)
