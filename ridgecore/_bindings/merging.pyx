"""Add up the summaries of the same fits over different rows."""

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ridgecore._bindings.buffers cimport address, require
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, for_each
from ridgecore._bindings.records cimport Model, Summaries, new_summaries, new_targets
from ridgecore._numerics.dense cimport column
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Mark, Workspace, take, take_doubles
from ridgecore._summary.merge cimport merge
from ridgecore._summary.record cimport (
    Form, Summary, has_rows, is_finite, set_overflowed, stride_for, target_width,
)
from ridgecore._summary.records cimport Records, summary_of


cdef struct Sum:
    const Records* parts
    Py_ssize_t count
    const Records* out
    const int64_t* fits  # Sorted by their design in `out`,
    const int64_t* bounds  # each of which has this range of them. NULL: one each, in order.
    char* overflowed  # By fit.


cdef inline bint are_neighbours(const int64_t* fits, Py_ssize_t count) noexcept nogil:
    return fits[count - 1] - fits[0] == count - 1


cdef Summary gather(
    const Records* records, const int64_t* fits, Py_ssize_t count, Workspace* space
) noexcept nogil:
    """The summary of ascending fits that share a design. Targets that lie apart are copied."""
    cdef Summary summary = summary_of(records, fits[0], count)
    cdef Py_ssize_t width = summary.rotated.stride, j
    if are_neighbours(fits, count):
        return summary
    summary.rotated.data = take_doubles(space, count * width)
    if space.failed:
        return summary
    for j in range(count):
        memcpy(summary.rotated.data + j * width, records.targets + fits[j] * width, 8 * width)
    return summary


cdef bint has_overflowed(
    const Summary* parts, Py_ssize_t count, const Summary* out, Py_ssize_t target
) noexcept nogil:
    """In one of the parts or in their sum. As in a pass over the rows, a NaN comes first."""
    cdef Summary single = out[0]
    cdef Py_ssize_t p
    for p in range(count):
        if parts[p].head.form == Form.OVERFLOWED:
            return out.head.form != Form.SPOILED
    single.rotated.data = column(out.rotated, target)
    return has_rows(out) and not is_finite(&single)


cdef Outcome merge_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Sum* task = <const Sum*>context
    cdef Summary* parts = <Summary*>take(space, task.count, sizeof(Summary))
    cdef Py_ssize_t width = target_width(task.out.stride), count, p, j
    cdef int64_t design
    cdef const int64_t* fits
    cdef Mark mark = space.top
    cdef Summary out
    if space.failed:
        return Outcome.NO_MEMORY
    for design in range(start, stop):
        fits = task.fits + task.bounds[design] if task.bounds else &design
        count = task.bounds[design + 1] - task.bounds[design] if task.bounds else 1
        out = gather(task.out, fits, count, space)
        for p in range(task.count):
            parts[p] = gather(task.parts + p, fits, count, space)
        if space.failed:
            break
        merge(parts, task.count, &out, space)
        if space.failed:
            break
        for j in range(count):
            if not are_neighbours(fits, count):
                memcpy(task.out.targets + fits[j] * width, column(out.rotated, j), 8 * width)
            task.overflowed[fits[j]] = has_overflowed(parts, task.count, &out, j)
        space.top = mark
    return Outcome.DONE


cdef Summaries with_overflows(Summaries summaries, fits):
    """Mark these fits, each in a design of its own."""
    cdef Summary summary
    if summaries.design_of is not None:
        designs = np.concatenate([summaries.designs, summaries.designs[summaries.design_of[fits]]])
        design_of = summaries.design_of.copy()
        design_of[fits] = np.arange(len(summaries.designs), len(designs))
        summaries = Summaries(
            summaries.model, summaries.stride, designs, summaries.targets, design_of
        )
    for fit in fits:
        summary = summary_of(&summaries.records, fit, 1)
        set_overflowed(&summary)
    return summaries.take(np.arange(len(summaries)))  # Drops the designs that have no fit left.


def merge_all(list parts not None, pool):
    """Fits that share a design in every part share one in the result, unless they overflow."""
    cdef Summaries first = parts[0], part
    require(first is not None, "summaries")
    cdef Model model = first.model
    cdef Py_ssize_t count = len(first), designs = count, rows = 0, p
    room = bytearray(len(parts) * sizeof(Records))
    cdef bytearray overflowed = bytearray(count)
    cdef Sum task = Sum(
        parts=<Records*>address(room), count=len(parts), out=NULL, fits=NULL, bounds=NULL,
        overflowed=overflowed,
    )
    cdef bint shared = count > 1
    design_of = None
    for p, part in enumerate(parts):
        first.check_like(part)
        (<Records*>task.parts)[p] = part.records
        rows += part.stride
        shared &= part.design_of is not None
    if shared:
        design_of = np.zeros(count, np.int64)
        for part in parts:
            if len(part.designs) > 1:
                key = design_of * len(part.designs) + part.design_of
                design_of = np.unique(key, return_inverse=True)[1].astype(np.int64)
        fits = np.argsort(design_of, kind="stable").astype(np.int64)
        bounds = np.concatenate([[0], np.cumsum(np.bincount(design_of))]).astype(np.int64)
        task.fits, task.bounds = <int64_t*>address(fits), <int64_t*>address(bounds)
        designs = len(bounds) - 1
    if rows < model.size or model.size > 1000:  # Strides are padded; count only the rows in use.
        rows = sum([int(part.head("height").max(initial=0)) for part in parts])
    stride = stride_for(&model.terms, rows)
    targets = new_targets(count, stride)
    cdef Summaries out = new_summaries(model, stride, designs, targets, design_of)
    task.out = &out.records
    cdef double cost = 2e4 + 4.0 * rows * model.size * stride
    cdef Items items = Items(count=designs, cost=cost, grain=1, one_by_one=model.size > QUIET_TERMS)
    for_each(merge_range, &task, items, pool)
    return with_overflows(out, np.flatnonzero(overflowed)) if 1 in overflowed else out
