"""For each fit of a call: the rounds of a loss, and the pass that estimates its errors."""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memset

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, first_matrix, indices, require
from ridgecore._bindings.costs cimport choose_by_length, most_rows
from ridgecore._bindings.loop cimport Fits, Items, Turn, for_each_fit
from ridgecore._bindings.records cimport Model, Regulariser, Summaries, new_summaries, new_targets
from ridgecore._bindings.solutions cimport Solutions, new_solutions
from ridgecore._bindings.solving cimport penalty_at, strengths_of
from ridgecore._kernels.residuals cimport Limits, ResidualKernels
from ridgecore._kernels.types cimport Column, Matrix
from ridgecore._numerics.dense cimport nth_matrix
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport take
from ridgecore._passes.loss cimport fit_with_loss
from ridgecore._passes.revisit cimport Fitted
from ridgecore._passes.rounds cimport Loss, Scale
from ridgecore._passes.sandwich cimport Errors, find_error_root
from ridgecore._passes.series cimport Batch, group_of, rows_of
from ridgecore._solvers.lanes cimport Strengths
from ridgecore._solvers.solution cimport Solution, solution_width
from ridgecore._summary.record cimport Summary, stride_for

from ridgecore._kernels.dispatch import residual_address


cdef enum:
    USUAL_PASSES = 8  # The work on a fit is about that of so many plain ones.


cdef struct Task:
    const Batch* batch
    int64_t* fits
    const ResidualKernels* kernels
    Strengths strengths
    double* solutions
    Limits limits
    Scale* scales  # NULL without a loss.
    double* scattered  # For each series, if the rows have an index.
    Errors errors  # With the clusters of all groups, one after the other.
    Matrix roots  # That of the first fit. It has no data unless errors are to be estimated.
    double* clusters


cdef Errors errors_of(const Task* task, Py_ssize_t fit, Py_ssize_t count) noexcept nogil:
    cdef Errors errors = task.errors
    cdef Py_ssize_t i
    if errors.cluster and task.batch.bounds:
        errors.cluster += task.batch.bounds[group_of(task.batch, fit)]
        errors.clusters = 0
        for i in range(count):
            errors.clusters = max(errors.clusters, errors.cluster[i] + 1)
    return errors


cdef Outcome robust_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Task* task = <const Task*>turn.context
    cdef const Batch* batch = task.batch
    cdef Py_ssize_t number = task.fits[turn.item]
    cdef Column* columns = <Column*>take(turn.space, batch.rows.variables + 2, sizeof(Column))
    cdef Column weight
    if turn.space.failed:
        return Outcome.NO_MEMORY
    turn.space.many_fits = batch.series * batch.groups > 1
    cdef Fitted fit = Fitted(
        rows=rows_of(batch, number, columns), held=NULL, summary=summary[0],
        penalty=penalty_at(&task.strengths, number),
        solution=<Solution*>(task.solutions + number * solution_width(summary.basis.terms)),
        kernels=task.kernels, runner=turn.runner, space=turn.space,
    )
    cdef Loss loss = Loss(limits=task.limits, scattered=NULL, weight=&weight, scale=NULL)
    cdef Outcome outcome = Outcome.DONE
    if task.scales:
        loss.scale = task.scales + number
        if batch.rows.index:
            loss.scattered = task.scattered + number % batch.series * batch.rows.count
        outcome = fit_with_loss(&fit, loss)
    if outcome == Outcome.DONE and task.roots.data and fit.solution.residual >= 0:
        task.clusters[number] = find_error_root(
            &fit, errors_of(task, number, fit.rows.count), nth_matrix(task.roots, number)
        )
    return outcome


cdef int run(Task* task, Summaries summaries, order, pool) except -1:
    cdef Py_ssize_t count = len(summaries)
    cdef const int64_t* fits = indices(order, count, count)
    chosen = np.empty(count, np.int64)
    task.fits = <int64_t*>address(chosen)
    cdef Items items
    for are_long in False, True:
        items = choose_by_length(task.batch, summaries.model, fits, count, are_long, task.fits)
        if items.count == 0:
            continue
        items.cost *= USUAL_PASSES
        items.one_by_one |= count == 1
        for_each_fit(robust_step, task, Fits(&summaries.records, task.fits, items), pool)
    return 0


cdef Task open_task(
    Data data, Summaries summaries, Solutions solutions, Regulariser regulariser, alphas
) except *:
    cdef Task task
    memset(&task, 0, sizeof(Task))
    data.check(summaries.records.terms, 1)
    require(len(summaries) == data.batch.series * data.batch.groups, "a summary for each fit")
    require(solutions.count == len(summaries), "a solution for each fit")
    require(solutions.size == summaries.model.size, "a coefficient for each term")
    require(not data.batch.dealt, "groups and not folds")
    task.batch = &data.batch
    task.kernels = <const ResidualKernels*><size_t>residual_address()
    task.strengths = strengths_of(summaries, regulariser, alphas)
    task.solutions = solutions.first
    return task


cdef tuple ask_for_errors(Task* task, Summaries summaries, estimator):
    """Returns the arrays that the task will fill."""
    cdef const Batch* batch = task.batch
    cdef Py_ssize_t count = batch.bounds[batch.groups] if batch.bounds else batch.rows.count
    power, lags, cluster, clusters = estimator
    require(0 <= lags <= batch.rows.count, "no more lags than rows")
    task.errors = Errors(leverage_power=power, lags=lags, cluster=NULL, clusters=clusters)
    if cluster is not None:
        task.errors.cluster = indices(cluster, count, clusters)
    roots = np.zeros((len(summaries), summaries.stride, summaries.stride))
    used = np.zeros(len(summaries))
    task.roots, task.clusters = first_matrix(roots), <double*>address(used)
    return roots.transpose(0, 2, 1), used


def estimate_errors(
    Data data not None, Summaries summaries not None, Solutions solutions not None,
    Regulariser regulariser not None, alphas, order, estimator, pool,
):
    """The fields of a `Sandwich`, for fits that were made from these data."""
    cdef Task task = open_task(data, summaries, solutions, regulariser, alphas)
    sandwich = ask_for_errors(&task, summaries, estimator)
    run(&task, summaries, order, pool)
    return sandwich


def fit_all_with_loss(
    Data data not None, Model model not None, limits, Regulariser regulariser not None, alphas,
    order, estimator, pool,
):
    """Summaries, solutions, the fields of `Scales`, and those of a `Sandwich` or None."""
    cdef const Batch* batch = &data.batch
    cdef Py_ssize_t count = batch.series * batch.groups
    cdef Py_ssize_t stride = stride_for(&model.terms, most_rows(batch))
    cdef Summaries summaries = new_summaries(model, stride, count, new_targets(count, stride), None)
    cdef Solutions solutions = new_solutions((count,), model.size)
    cdef Task task = open_task(data, summaries, solutions, regulariser, alphas)
    scales = np.full((count, sizeof(Scale) // 8), NAN)
    scattered = np.empty(batch.series * batch.rows.count if batch.rows.index else 0)
    task.limits = Limits(lower=limits[0], upper=limits[1], is_soft=limits[2])
    task.scales, task.scattered = <Scale*>address(scales), <double*>address(scattered)
    sandwich = estimator and ask_for_errors(&task, summaries, estimator)
    run(&task, summaries, order, pool)
    return summaries, solutions, tuple(scales.T), sandwich
