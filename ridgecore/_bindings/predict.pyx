"""The values of the fits of a batch at new x."""

import numpy as np

from libc.math cimport NAN, isfinite
from libc.string cimport memset

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, doubles, indices, require, writable_doubles
from ridgecore._bindings.loop cimport (
    Body, Items, Turn, fits_of, for_each, for_each_fit, grain_for_fresh,
)
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._numerics.dense cimport suits_product
from ridgecore._numerics.runner cimport Outcome
from ridgecore._passes.evaluate cimport Evaluation, evaluate_range
from ridgecore._passes.pointwise cimport (
    copy_curves, curve_width, evaluate_scattered_rows, evaluate_short_fits, suits_points,
)
from ridgecore._passes.series cimport Batch
from ridgecore._solvers.solution cimport Solution, sizes_of
from ridgecore._summary.curve cimport Curve, Interval, argument_of, curve_of, range_of, x_at
from ridgecore._summary.inverse cimport Course, find_course
from ridgecore._summary.record cimport Summary, has_rows


cdef enum:
    PIECE = 16384  # The rows of one fit that make an item of work.
    LONG_PIECE = 1 << 19  # Two huge pages, so that threads seldom wait for the same fresh one.
    SHARED_FITS = 384  # Enough on one design to hide the making of its terms.
    INVERSE_PASSES = 16  # Over the terms, which cost about as much as finding an x.
    SHORT_FIT = 192  # Rows times terms up to which a point at a time is quicker than a tile,
    TINY_FIT = 32  # and than one that many fits share.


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
    may_take_points &= task.depth == task.derivative == 0 and not task.spans
    if task.derivative or task.spans:
        require(summaries.model.variables == 1, "polynomials")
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
    cdef bint is_shared = 2 * len(summaries.designs) < len(summaries) and task.depth == 0
    cdef bint shares_terms = is_shared and batch.x.ndim == 0 and batch.series >= SHARED_FITS
    if may_take_points and rows * summaries.model.size <= (TINY_FIT if shares_terms else SHORT_FIT):
        return evaluate_points(evaluate_short_fits, &task, len(summaries), pool)
    task.pieces = <Py_ssize_t>(rows / piece) + 1
    cdef Py_ssize_t passes = INVERSE_PASSES if task.spans else task.depth
    cdef Items items = Items(
        count=task.pieces * batch.series * batch.groups,
        cost=500 + rows / task.pieces * (summaries.model.size + 2) * (passes + 4),
        grain=1,
        one_by_one=False,
    )
    if is_shared and suits_product(summaries.model.size, batch.series):
        items.grain = min(<Py_ssize_t>SHARED_FITS, batch.series)
    elif task.pieces == 1 and task.depth == 0 and may_take_points:
        items.grain = grain_for_fresh(items.count, 8 * rows)
    return for_each(evaluate_range, &task, items, pool)


cdef Evaluation evaluation_of(Summaries summaries, Solutions solutions, bint spares) except *:
    require(solutions.count == len(summaries), "a solution for each fit")
    require(solutions.size == summaries.model.size, "a coefficient for each term")
    cdef Evaluation task
    memset(&task, 0, sizeof(Evaluation))
    task.spares = spares
    task.z = solutions.first + sizeof(Solution) // 8
    task.z_step = solutions.width
    return task


def fitted_values(
    Data data not None, Summaries summaries not None, Solutions solutions not None, out, pool,
    bint spares=False, groups=None, Py_ssize_t derivative=0,
):
    cdef Evaluation task = evaluation_of(summaries, solutions, spares)
    task.derivative = derivative
    evaluate(data, summaries, task, groups, out, pool)


def inverse_values(
    Data data not None, Summaries summaries not None, Solutions solutions not None, spans, out,
    pool, bint spares=False,
):
    """The data hold y. The spans are those of `find_spans`."""
    cdef Evaluation task = evaluation_of(summaries, solutions, spares)
    task.spans = doubles(spans, 2 * len(summaries))
    evaluate(data, summaries, task, None, out, pool)


cdef struct Turning:
    Evaluation fits
    const double* within  # NULL for the range of the data.
    Interval* spans
    double* turns


cdef Outcome turning_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Turning* task = <const Turning*>turn.context
    cdef Curve curve = curve_of(summary, task.fits.z + turn.item * task.fits.z_step)
    cdef Interval span = range_of(summary)
    cdef double* turns = task.turns + turn.item * (curve.degree + 1)
    cdef Py_ssize_t i
    if not (has_rows(summary) and isfinite(curve.z[0])):
        return Outcome.DONE
    if task.within:
        span = Interval(argument_of(summary, task.within), argument_of(summary, task.within + 2))
    cdef Course course = find_course(&curve, span, sizes_of(summary, 0).rms, turns)
    for i in range(curve.degree + 1):
        turns[i] = x_at(summary, turns[i]) if i < course.turns else NAN
    if course.turns == 0 and not course.is_flat:
        task.spans[turn.item] = span
    return Outcome.OUT_OF_RANGE if course.turns < 0 and not task.fits.spares else Outcome.DONE


def find_spans(
    Summaries summaries not None, Solutions solutions not None, within, pool, bint spares
):
    """By polynomial: where to invert it, or NaN if it cannot be; and its turns, padded with NaN."""
    require(summaries.model.variables == 1, "polynomials")
    spans = np.full((len(summaries), 2), np.nan)
    turns = np.full((len(summaries), summaries.model.size), np.nan)
    cdef Turning task = Turning(
        fits=evaluation_of(summaries, solutions, spares), within=NULL,
        spans=<Interval*>address(spans), turns=<double*>address(turns),
    )
    if within is not None:
        task.within = doubles(within, 4)
    for_each_fit(turning_step, &task, fits_of(summaries, None, 1), pool)
    return spans, turns


def response_norms(
    Data data not None, Summaries summaries not None, z, z_of, out, pool, bint spares=False,
    Py_ssize_t derivative=0,
):
    """The norm of the values of several vectors of coefficients: z[z_of[fit]] for each fit."""
    cdef Evaluation task
    task.spares = spares
    task.derivative = derivative
    task.spans = NULL
    task.depth = z.shape[1]
    require(task.depth > 0, "some vectors")
    task.z_step = task.depth * summaries.model.size
    task.z = doubles(z, len(z) * task.z_step)
    task.z_of = indices(z_of, len(summaries), len(z))
    evaluate(data, summaries, task, None, out, pool)
