"""The values of the fits of a batch at new x."""

import numpy as np

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, doubles, indices, require, writable_doubles
from ridgecore._bindings.loop cimport Body, Items, for_each, grain_for_fresh
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._numerics.dense cimport suits_product
from ridgecore._passes.evaluate cimport Evaluation, evaluate_range
from ridgecore._passes.pointwise cimport (
    copy_curves, curve_width, evaluate_scattered_rows, evaluate_short_fits, suits_points,
)
from ridgecore._passes.series cimport Batch
from ridgecore._solvers.solution cimport Solution


cdef enum:
    PIECE = 16384  # The rows of one fit that make an item of work.
    LONG_PIECE = 1 << 19  # Two huge pages, so that threads seldom wait for the same fresh one.
    SHARED_FITS = 384  # Enough on one design to hide the making of its terms.
    SHORT_FIT = 192  # Rows times terms up to which a point at a time is quicker than a tile.


def takes_scattered_rows(Summaries summaries not None):
    """Whether `fitted_values` takes each row's group, so that the rows need no sorting."""
    return suits_points(summaries.records.terms)


cdef int evaluate_points(Body body, Evaluation* task, Py_ssize_t count, pool) except -1:
    cdef double values = <double>task.batch.series * task.batch.rows.count / count
    cdef Items items = Items(
        count=count, cost=(1 + values) * 10 * task.records.terms.size, one_by_one=False,
        grain=grain_for_fresh(count, 8 * values),
    )
    return for_each(body, task, items, pool)


cdef int evaluate(Data data, Summaries summaries, Evaluation task, groups, out, pool) except -1:
    """Fill `out`, of shape (series, rows). The task has its coefficients so far."""
    cdef Batch batch = data.batch
    cdef bint may_take_points = task.spares and suits_points(summaries.records.terms)
    may_take_points &= task.depth == 0
    data.check(summaries.records.terms, 0)
    require(batch.x.ndim == 0 or batch.series == len(out), "an x for each series")
    batch.series = len(out)
    if groups is not None and batch.series:
        require(may_take_points and batch.bounds == NULL, "small fits of unsorted rows")
        batch.groups = len(summaries) // batch.series
        task.groups = indices(groups, batch.rows.count, batch.groups)
    require(len(summaries) == batch.series * batch.groups, "a summary for each fit")
    task.out = writable_doubles(out, batch.series * batch.rows.count)
    if out.size == 0 or batch.groups == 0:
        return 0
    cdef double rows = <double>batch.rows.count / batch.groups
    cdef double piece = LONG_PIECE if rows > 8 * LONG_PIECE else PIECE
    task.batch = &batch
    task.records = &summaries.records
    if groups is not None:
        curves = np.empty((len(summaries), curve_width(task.records.terms)))
        task.curves = <double*>address(curves)
        evaluate_points(copy_curves, &task, len(summaries), pool)
        return evaluate_points(evaluate_scattered_rows, &task, batch.rows.count, pool)
    if may_take_points and rows * summaries.model.size <= SHORT_FIT:
        return evaluate_points(evaluate_short_fits, &task, len(summaries), pool)
    task.pieces = <Py_ssize_t>(rows / piece) + 1
    cdef Items items = Items(
        count=task.pieces * batch.series * batch.groups,
        cost=500 + rows / task.pieces * (summaries.model.size + 2) * (task.depth + 4),
        grain=1,
        one_by_one=False,
    )
    cdef bint is_shared = 2 * len(summaries.designs) < len(summaries) and task.depth == 0
    if is_shared and suits_product(summaries.model.size, batch.series):
        items.grain = min(<Py_ssize_t>SHARED_FITS, batch.series)
    elif task.pieces == 1 and task.depth == 0 and may_take_points:
        items.grain = grain_for_fresh(items.count, 8 * rows)
    return for_each(evaluate_range, &task, items, pool)


def fitted_values(
    Data data not None, Summaries summaries not None, Solutions solutions not None, out, pool,
    bint spares=False, groups=None,
):
    cdef Evaluation task
    task.spares = spares
    require(solutions.count == len(summaries), "a solution for each fit")
    require(solutions.size == summaries.model.size, "a coefficient for each term")
    task.z = solutions.first + sizeof(Solution) // 8
    task.z_of = NULL
    task.z_step = solutions.width
    task.depth = 0
    evaluate(data, summaries, task, groups, out, pool)


def response_norms(
    Data data not None, Summaries summaries not None, z, z_of, out, pool, bint spares=False
):
    """The norm of the values of several vectors of coefficients: z[z_of[fit]] for each fit."""
    cdef Evaluation task
    task.spares = spares
    task.depth = z.shape[1]
    require(task.depth > 0, "some vectors")
    task.z_step = task.depth * summaries.model.size
    task.z = doubles(z, len(z) * task.z_step)
    task.z_of = indices(z_of, len(summaries), len(z))
    evaluate(data, summaries, task, None, out, pool)
