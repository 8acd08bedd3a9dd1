"""The summaries of a batch in other terms: the user's, fewer, reordered, or without rounding."""

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ridgecore._bindings.buffers cimport address, first_matrix, indices, require, writable_doubles
from ridgecore._bindings.loop cimport Turn, fits_of, for_each_fit
from ridgecore._bindings.records cimport Model, Summaries, new_summaries, new_targets
from ridgecore._kernels.types cimport Basis, Kind, Matrix
from ridgecore._numerics.dense cimport nth_matrix
from ridgecore._numerics.double_double cimport DoubleDouble, dd, to_double
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport take, take_doubles
from ridgecore._solvers.open_curve cimport find_open_curve
from ridgecore._summary.basis cimport Change, apply_change, change_of_basis
from ridgecore._summary.rearrange cimport reorder_variables, truncate
from ridgecore._summary.record cimport (
    Summary, design_width, expand_factor, has_rows, stride_for, view_summary,
)
from ridgecore._summary.records cimport Records, run_of_design, summary_of
from ridgecore._summary.rounding cimport may_hold_rounding, remove_rounding

from ridgecore._bindings.merging import merge_all


cdef Outcome expand_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef Matrix out = nth_matrix((<Matrix*>turn.context)[0], turn.item)
    out.rows = summary.factor.rows
    if has_rows(summary):
        expand_factor(summary, out, turn.space)
    return Outcome.DONE


def user_factors(Summaries summaries not None, listed):
    """R of each listed fit in the user's own terms: a matrix B with BᵀB = AᵀWA."""
    out = np.zeros((len(listed), summaries.model.size, summaries.stride))
    cdef Matrix first = first_matrix(out)
    for_each_fit(expand_step, &first, fits_of(summaries, listed, 1), None)
    return out.transpose(0, 2, 1)


cdef Outcome open_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef Matrix out = nth_matrix((<Matrix*>turn.context)[0], turn.item)
    if has_rows(summary) and summary.head.rank != summary.factor.columns:
        find_open_curve(summary, out.data, turn.space)
    return Outcome.DONE


def open_curves(Summaries summaries not None, listed, pool):
    """For each listed fit, the working coefficients of a curve that its rows cannot see."""
    out = np.zeros((len(listed), 1, summaries.model.size))
    cdef Matrix first = first_matrix(out)
    for_each_fit(open_step, &first, fits_of(summaries, listed, 1), pool)
    return out


cdef struct Rebasing:
    Basis target
    double* z


cdef Outcome rebase_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Rebasing* task = <const Rebasing*>turn.context
    cdef Change change = change_of_basis(&summary.basis, &task.target, turn.space)
    cdef Py_ssize_t size = change.size, k
    cdef DoubleDouble* values = <DoubleDouble*>take(turn.space, 2 * size, sizeof(DoubleDouble))
    if turn.space.failed:
        return Outcome.NO_MEMORY
    for k in range(size):
        values[k] = dd(task.z[k])
    apply_change(&change, values, values + size)
    for k in range(size):
        task.z[k] = to_double(values[size + k])
    return Outcome.DONE


def rebase(Summaries summaries not None, z, double centre, double scale):
    """A single polynomial, given by its working coefficients, in powers of (x - centre) * scale."""
    require(len(summaries) == summaries.model.variables == 1, "a single polynomial")
    cdef Py_ssize_t size = summaries.model.size
    cdef double origin = 0
    out = np.array(z)
    nodes = np.full(size, centre)
    scales = np.full(size, scale)
    cdef Basis powers = Basis(
        terms=summaries.records.terms, origin=&origin, epsilon=NULL,
        node=<double*>address(nodes), scale=<double*>address(scales), chebyshev=False,
    )
    cdef Rebasing task = Rebasing(powers, writable_doubles(out, size))
    for_each_fit(rebase_step, &task, fits_of(summaries, None, 1), None)
    return out


cdef Outcome truncate_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef Summary out = summary_of(<const Records*>turn.context, turn.item, 1)
    truncate(summary, &out, turn.space)
    return Outcome.DONE


def lower_degree(Summaries summaries not None, Model model not None, pool):
    require(model.variables == summaries.model.variables, "the same variables")
    require(model.degree <= summaries.model.degree, "a degree that was summarised")
    if model.degree == summaries.model.degree:
        return summaries
    cdef Py_ssize_t stride = stride_for(&model.terms, summaries.stride), count = len(summaries)
    cdef Summaries out = new_summaries(model, stride, count, new_targets(count, stride), None)
    for_each_fit(truncate_step, &out.records, fits_of(summaries, None, 1), pool)
    return out


cdef Outcome rounding_step(const Turn* turn, Summary* summary) noexcept nogil:
    summary.rotated.columns = 0
    if may_hold_rounding(summary):
        remove_rounding(summary, turn.space)
    return Outcome.DONE


cdef Outcome target_rounding_step(const Turn* turn, Summary* summary) noexcept nogil:
    """A design may be shared, so each target repeats the change with a copy of it."""
    if not may_hold_rounding(summary):
        return Outcome.DONE
    cdef const Records* out = <const Records*>turn.context
    cdef Py_ssize_t width = design_width(out.terms, out.stride)
    cdef double* design = take_doubles(turn.space, width)
    if turn.space.failed:
        return Outcome.NO_MEMORY
    memcpy(design, summary.head, 8 * width)
    cdef double* target = summary_of(out, turn.item, 1).rotated.data
    cdef Summary own = view_summary(out.terms, out.stride, design, target, 1)
    remove_rounding(&own, turn.space)
    return Outcome.DONE


cdef bint any_may_hold_rounding(Summaries summaries):
    cdef Py_ssize_t count = len(summaries), fit = 0
    cdef Summary summary
    while fit < count:
        summary = summary_of(&summaries.records, fit, 1)
        if may_hold_rounding(&summary):
            return True
        fit += run_of_design(&summaries.records, fit, count - fit)
    return False


def without_rounding(Summaries summaries not None, pool):
    """Complete summaries as the solvers need them, which may be the same object."""
    if not any_may_hold_rounding(summaries):
        return summaries
    cdef Summaries out = summaries.take(np.arange(len(summaries)))
    designs = out.representatives()[0]
    for_each_fit(rounding_step, NULL, fits_of(out, designs, 1), pool)
    if out.records.terms.kind == Kind.POLYNOMIAL:
        for_each_fit(target_rounding_step, &out.records, fits_of(summaries, None, 1), pool)
    return out


cdef Outcome reorder_step(const Turn* turn, Summary* summary) noexcept nogil:
    reorder_variables(summary, <const int64_t*>turn.context, turn.space)
    return Outcome.DONE


def with_variables_in(Summaries summaries not None, order, pool):
    """Variable v of the result is variable order[v] of these."""
    cdef Py_ssize_t variables = summaries.model.variables
    require(len(set(order.tolist())) == variables, "each variable once")
    cdef Summaries moved = summaries.take(np.arange(len(summaries)))
    designs = moved.representatives()[0]
    cdef int64_t* sources = indices(order, variables, variables)
    for_each_fit(reorder_step, sources, fits_of(moved, designs, 1), pool)
    return merge_all([moved], pool)  # Which makes R triangular again.
