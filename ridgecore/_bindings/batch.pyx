"""Summarise a batch: on one design where the series allow it, and otherwise each on its own."""

import numpy as np

from libc.stdint cimport int64_t

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, indices
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, for_each
from ridgecore._bindings.records cimport Model, Summaries, new_summaries, new_targets
from ridgecore._bindings.sharing cimport FIT_COST, LONG_FIT, Sharing, may_share_designs
from ridgecore._bindings.single cimport row_cost
from ridgecore._kernels.packs cimport PACK
from ridgecore._passes.batches cimport (
    STAGED_PANEL, WIDE_PANEL, Work, is_worth_staging, may_tally, summarise_range, tally_range,
)
from ridgecore._passes.gaps cimport SharedX
from ridgecore._passes.lanes cimport suits_lanes, summarise_in_lanes
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.series cimport Batch, group_size, rows_in_fit
from ridgecore._summary.record cimport Summary, stride_for
from ridgecore._summary.records cimport summary_of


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
