"""What `polyfit` needs beyond a fit."""

import numpy as np

from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy

from ridgecore._bindings.buffers cimport address, doubles, require, writable_doubles
from ridgecore._bindings.loop cimport Fits, Turn, fits_of, for_each_fit
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._kernels.types cimport Kind, Matrix
from ridgecore._numerics.dense cimport part
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport take_doubles
from ridgecore._solvers.solution cimport Solution, solution_width
from ridgecore._solvers.vandermonde cimport (
    Vandermonde, apply_cutoff, examine_vandermonde, write_covariance,
)
from ridgecore._summary.record cimport Form, Summary

from ridgecore._bindings.threads import OUT_OF_RANGE

cdef object empty = np.empty, NOTHING = np.empty(0)


cdef struct Review:
    const double* records
    Py_ssize_t count
    double cutoff
    Py_ssize_t lowest_rank  # Above the size, until a design has been examined.
    bint usable
    double* coef  # A column per fit, with the highest power first.
    double* s  # NULL unless wanted, as is `covariance`.
    double* covariance
    double* tolerated
    bint needs_rounding


cdef void write_nan(Review* task, Py_ssize_t fit, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    task.tolerated[fit] = INFINITY
    for k in range(size):
        task.coef[k * task.count + fit] = NAN
    if task.covariance:
        for k in range(size * size):
            task.covariance[fit * size * size + k] = NAN


cdef Outcome review_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef Review* task = <Review*>turn.context
    if summary.head.form == Form.OVERFLOWED:  # Such a design has one fit.
        write_nan(task, turn.item, summary.factor.columns)
        return Outcome.DONE
    cdef Py_ssize_t size = summary.factor.columns, width = solution_width(summary.basis.terms)
    cdef Py_ssize_t fit, k
    cdef double* c = take_doubles(turn.space, 2 * size)
    cdef Vandermonde design = examine_vandermonde(summary, task.cutoff, task.s != NULL, turn.space)
    cdef Matrix targets = summary.rotated
    cdef const double* record
    cdef double residual
    task.usable &= design.usable
    if not task.usable:
        return Outcome.DONE
    if design.rank < task.lowest_rank:
        task.lowest_rank = design.rank
        if task.s:
            memcpy(task.s, design.s, 8 * size)
    for fit in range(turn.item, turn.item + targets.columns):
        summary.rotated = part(targets, 0, targets.rows, fit - turn.item, 1)
        record = task.records + fit * width
        memcpy(c, record + width - size, 8 * size)
        residual = (<Solution*>record).residual
        task.tolerated[fit] = apply_cutoff(summary, &design, residual, c, c + size)
        task.needs_rounding |= task.tolerated[fit] < INFINITY
        for k in range(size):
            task.coef[(size - 1 - k) * task.count + fit] = c[k]
        if task.covariance:
            write_covariance(&design, task.covariance + fit * size * size)
    return Outcome.DONE


def review(
    Summaries summaries not None, Solutions solutions not None, double cutoff, bint full, bint cov
):
    """Apply NumPy's cutoff to least-squares solutions. Returns None for data that it refuses.

    Otherwise: the coefficients; the lowest rank; with `full`, the singular values that go with
    it; with `cov`, each fit's (AᵀA)⁻¹; and what `apply_cutoff` tolerates, or None if all is well.
    """
    cdef Py_ssize_t size = summaries.model.size, count = len(summaries)
    require(summaries.model.terms.kind == Kind.POLYNOMIAL, "a polynomial")
    require(solutions.count == count and solutions.size == size, "a solution for each fit")
    coef = empty((size, count))
    cdef bytearray tolerated = bytearray(8 * count)  # Cheaper than an array, and seldom returned.
    s = covariance = NOTHING
    cdef Review task = Review(
        records=solutions.first, count=count, cutoff=cutoff, lowest_rank=size + 1, usable=True,
        coef=<double*>address(coef), s=NULL, covariance=NULL,
        tolerated=<double*><char*>tolerated, needs_rounding=False,
    )
    if full:
        s = empty(size)
        task.s = <double*>address(s)
    if cov:
        covariance = empty((count, size, size))
        task.covariance = <double*>address(covariance)
    cdef Fits fits = fits_of(summaries, None, 1)
    fits.items.grain = max(count, 1)  # So that each design is examined once, on this thread.
    for_each_fit(review_step, &task, fits, None)
    if not task.usable:
        return None
    if task.lowest_rank > size:  # No column is left.
        raise OverflowError(OUT_OF_RANGE)
    if task.needs_rounding:
        return coef, task.lowest_rank, s, covariance, np.frombuffer(tolerated)
    return coef, task.lowest_rank, s, covariance, None


def subtract_polyval(coef, x, y):
    """y -= polyval(coef, x[:, None]), rounded as there. All are C-contiguous float64."""
    cdef Py_ssize_t size = len(coef), rows = len(x), fits = coef.shape[1], i, j, k
    cdef const double* c = doubles(coef, size * fits)
    cdef const double* at = doubles(x, rows)
    cdef double* out = writable_doubles(y, rows * fits)
    cdef double value
    with nogil:
        for i in range(rows):
            for j in range(fits):
                value = 0
                for k in range(size):
                    value = value * at[i] + c[k * fits + j]
                out[i * fits + j] -= value
