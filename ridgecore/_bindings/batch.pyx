"""Summarise a batch: on one design where the series allow it, and otherwise each on its own."""

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memchr

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, indices
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, for_each
from ridgecore._bindings.records cimport Model, Summaries, new_summaries, new_targets
from ridgecore._bindings.single cimport row_cost
from ridgecore._bindings.threads cimport ThreadPool
from ridgecore._kernels.packs cimport PACK
from ridgecore._kernels.types cimport Dtype, Rows, plain_column
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace, close_workspace
from ridgecore._passes.batches cimport (
    PANEL, STAGED_PANEL, WIDE_PANEL, Work, is_worth_staging, may_share_design, may_tally,
    project_range, summarise_range, tally_range,
)
from ridgecore._passes.gaps cimport SharedX
from ridgecore._passes.lanes cimport suits_lanes, summarise_in_lanes
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.series cimport Batch, group_size, rows_in_fit
from ridgecore._passes.summarise cimport summarise
from ridgecore._summary.record cimport Summary, has_rows, stride_for
from ridgecore._summary.records cimport summary_of


cdef enum:
    FIT_COST = 5000  # The multiply-adds that setting up one fit is worth.

cdef double LONG_FIT = 2e7  # From this cost a fit keeps all threads busy by itself.


cdef Work work_on(Data data, Summaries out, fits):
    return Work(
        batch=&data.batch, records=&out.records, fits=<int64_t*>address(fits), settled=NULL,
        shared=NULL,
    )


cdef int summarise_some(Data data, Summaries out, fits, bint are_long, pool) except -1:
    """Either the short fits, which share out the threads, or the long ones, which each have all."""
    cdef const Batch* batch = &data.batch
    cdef const int64_t* listed = <int64_t*>address(fits)
    chosen = np.empty(len(fits), np.int64)
    cdef Work work = work_on(data, out, chosen)
    cdef double per_row = row_cost(out.model), total = 0, cost
    cdef Py_ssize_t count = 0, i
    for i in range(len(fits)):
        cost = per_row * rows_in_fit(batch, listed[i])
        if (cost >= LONG_FIT or out.model.size > QUIET_TERMS) == are_long:
            (<int64_t*>work.fits)[count] = listed[i]
            count += 1
            total += cost
    if count == 0:
        return 0
    cost = FIT_COST + total / count
    cdef Items items = Items(count=count, cost=cost, grain=1, one_by_one=are_long)
    if is_worth_staging(batch, &batch.y) and not are_long:
        items.grain = STAGED_PANEL
    return for_each(summarise_range, &work, items, pool)


cdef object summarise_small(Data data, Summaries out, fits, pool):
    """Returns the fits that are left over."""
    settled = np.zeros(len(fits), bool)
    cdef Work work = work_on(data, out, fits)
    cdef double rows = data.batch.rows.count / <double>max(data.batch.groups, 1)
    cdef double cost = FIT_COST / 10 + min(rows, 1000) * row_cost(out.model)
    work.settled = <char*>address(settled)
    for_each(
        summarise_in_lanes, &work, Items(count=len(fits), cost=cost, grain=PACK, one_by_one=False),
        pool,
    )
    return fits[~settled]


cdef Summaries summarise_each(Data data, Summaries out, fits, pool):
    if suits_lanes(&data.batch, &out.model.terms):
        fits = summarise_small(data, out, fits, pool)
    summarise_some(data, out, fits, False, pool)
    summarise_some(data, out, fits, True, pool)
    return out


cdef Summaries summarise_gappy(Data data, Summaries shared, Summaries out, order, pool):
    """For series that share x, but nearly all have gaps of their own."""
    cdef Work work = work_on(data, out, order)
    cdef Summary design = summary_of(&shared.records, 0, 1)
    if out.model.size > QUIET_TERMS or not may_tally(&work, &design):
        return summarise_each(data, out, order, pool)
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


cdef bint summarise_design(Data data, Summaries out, pool) except -1:
    """With a target of zeros, which has no gaps. Returns False if no series can share it."""
    cdef Rows rows = data.batch.rows
    cdef Summary summary = summary_of(&out.records, 0, 1)
    cdef ThreadPool threads = ThreadPool()
    cdef Runner* runner = threads.hire(pool, rows.count * row_cost(out.model))
    cdef Workspace space = threads.workspace(0)
    cdef double zero = 0
    cdef Outcome outcome
    data.columns[rows.variables] = plain_column(&zero, 0, Dtype.FLOAT64)
    with nogil:
        outcome = summarise(&rows, &summary, False, runner, &space)
        close_workspace(&space)
    data.columns[rows.variables] = data.batch.y.first
    # A NaN or an overflow in x is no fault where a series masks it, so each series decides.
    cdef bint is_faulty = outcome in (Outcome.BAD_VALUE, Outcome.OUT_OF_RANGE)
    threads.conclude(Outcome.DONE if is_faulty else outcome)
    if is_faulty:
        return False
    if has_rows(&summary):
        read_from_origins(&summary.basis, data.columns)
    return has_rows(&summary)


cdef object project_all(Data data, Summaries out, fits, pool):
    """Summarise all series on the shared design. Returns those left over."""
    settled = np.zeros(len(fits), bool)
    cdef Work work = work_on(data, out, fits)
    cdef double cost = data.batch.rows.count * (out.model.size + 8.0)
    cdef Items items = Items(
        count=len(fits), cost=FIT_COST / 10 + cost, grain=PANEL, one_by_one=False
    )
    if WIDE_PANEL * cost < LONG_FIT:
        items.grain = WIDE_PANEL
    if out.model.size > QUIET_TERMS or len(fits) <= PANEL or PANEL * cost >= LONG_FIT:
        items.one_by_one = True
    work.settled = <char*>address(settled)
    for_each(project_range, &work, items, pool)
    return fits[~settled] if memchr(work.settled, False, items.count) else ()


def summarise_all(Data data not None, Model model not None, order, pool):
    """Summarise every fit. `order` lists them all, in the order in which memory is best read."""
    cdef const Batch* batch = &data.batch
    cdef Py_ssize_t count = batch.groups * batch.series, rows = 0, group
    data.check(&model.terms, 1)
    indices(order, count, count)
    for group in range(batch.groups):
        rows = max(rows, group_size(batch, group))
    cdef Py_ssize_t stride = stride_for(&model.terms, rows)
    targets = new_targets(count, stride)
    if not may_share_design(batch):
        return summarise_each(data, new_summaries(model, stride, count, targets, None), order, pool)
    design_of = np.zeros(count, np.int64)
    shared = new_summaries(model, stride, 1, targets, design_of)
    if not summarise_design(data, shared, pool):
        return summarise_each(data, new_summaries(model, stride, count, targets, None), order, pool)
    left = project_all(data, shared, order, pool)
    if len(left) == 0:
        return shared
    if 4 * len(left) > 3 * count:  # Too few share the design for it to be worth keeping.
        out = new_summaries(model, stride, count, targets, None)
        return summarise_gappy(data, shared, out, order, pool)
    design_of[left] = np.arange(1, len(left) + 1)
    out = new_summaries(model, stride, len(left) + 1, targets, design_of)
    out.designs[0] = shared.designs[0]
    return summarise_each(data, out, left, pool)
