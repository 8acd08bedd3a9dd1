"""What a search asks of each summary: its spectrum, its path, a lower degree, a held-out fold."""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport NAN
from libc.stdint cimport int64_t

from ridgecore._bindings.buffers cimport address, doubles, indices, require
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, for_each
from ridgecore._bindings.records cimport (
    Model, Records, Regulariser, Summaries, new_summaries, new_targets, summary_of,
)
from ridgecore._bindings.solutions cimport Solutions, new_solutions
from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.double_double cimport times, to_double
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Mark, Workspace
from ridgecore._solvers.penalty cimport pose_unit
from ridgecore._solvers.problem cimport Penalty, Problem, Tier
from ridgecore._solvers.solution cimport solution_width
from ridgecore._solvers.solve cimport solve_path
from ridgecore._solvers.spectrum cimport find_spectrum
from ridgecore._summary.merge cimport restate, truncate
from ridgecore._summary.record cimport Summary, has_rows, stride_for

ctypedef void (*Step)(const Task*, Py_ssize_t item, Summary*, Workspace*) noexcept nogil


cdef struct Task:
    Step step
    const Records* records
    const int64_t* fits  # NULL for all.
    const Records* other
    const Penalty* penalty
    const double* alphas
    Py_ssize_t count
    double* out
    double* second_out


cdef Outcome run_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Task* task = <const Task*>context
    cdef Mark mark = space.top
    cdef Summary summary
    cdef Py_ssize_t item
    for item in range(start, stop):
        summary = summary_of(task.records, task.fits[item] if task.fits else item, 1)
        if not space.failed:
            task.step(task, item, &summary, space)
        space.top = mark
    return Outcome.DONE


cdef int run(Task* task, Py_ssize_t items, double repeats, pool) except -1:
    cdef double size = task.records.terms.size, height = task.records.stride
    cdef double cost = repeats * (2000 + size * height * (100 + height))
    return for_each(run_range, task, Items(items, cost, 1, size > QUIET_TERMS), pool)


cdef void spectrum_step(
    const Task* task, Py_ssize_t item, Summary* summary, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t stride = task.records.stride
    cdef Problem problem
    if has_rows(summary):
        problem = pose_unit(summary, task.penalty, space)
        if not space.failed:
            find_spectrum(
                &problem, Matrix(task.out + item * stride * stride, stride, stride, stride),
                task.second_out + item * stride, space,
            )


def spectra(Summaries summaries not None, Regulariser regulariser not None, fits, pool):
    """For each listed fit: the singular vectors, one to a row, and the singular values."""
    u = np.zeros((len(fits), summaries.stride, summaries.stride))
    s = np.zeros((len(fits), summaries.stride))
    cdef Task task = Task(
        spectrum_step, &summaries.records, indices(fits, len(fits), len(summaries)), NULL,
        regulariser.penalty_of(summaries.model), NULL, 0, <double*>address(u), <double*>address(s),
    )
    run(&task, len(fits), 10, pool)
    if np.isnan(s).any():
        raise np.linalg.LinAlgError(
            "The candidates cannot be scored accurately. Try fewer terms, or x without extreme "
            "outliers."
        )
    u[s == 0] = 0
    return u, s


cdef void path_step(
    const Task* task, Py_ssize_t item, Summary* summary, Workspace* space
) noexcept nogil:
    task.second_out[item] = solve_path(
        summary, task.penalty, task.alphas + item * task.count, task.count,
        task.out + item * task.count * solution_width(task.records.terms), space,
    )


def solve_paths(Summaries summaries not None, Regulariser regulariser not None, alphas, pool):
    """Solution records for a row of ascending alphas per fit, and each lasso's ceiling."""
    alphas = np.ascontiguousarray(alphas, float)
    cdef Solutions solutions = new_solutions(alphas.shape, summaries.model.size)
    ceilings = np.empty(len(summaries))
    cdef Task task = Task(
        path_step, &summaries.records, NULL, NULL, regulariser.penalty_of(summaries.model),
        doubles(alphas, len(summaries) * alphas.shape[1]), alphas.shape[1],
        solutions.first, <double*>address(ceilings),
    )
    run(&task, len(summaries), 1 + task.count, pool)
    return solutions, ceilings


cdef void factors_step(
    const Task* task, Py_ssize_t item, Summary* summary, Workspace* space
) noexcept nogil:
    cdef Problem problem = pose_unit(summary, task.penalty, space)
    cdef Py_ssize_t k
    for k in range(1, 0 if space.failed else task.records.terms.size):
        if problem.tier[k] == Tier.PENALISED:
            task.out[k - 1] = to_double(times(problem.weight[k], problem.weight[k]))
            task.out[k - 1] = task.out[k - 1] if task.out[k - 1] >= DBL_MIN else NAN


def standardised_factors(Summaries summaries not None, Regulariser regulariser not None, fit, pool):
    """The factors that give one fit's ridge penalty without `standardize`.

    They are not finite where float64 cannot hold them.
    """
    fits, out = np.array([fit], np.int64), np.zeros(summaries.model.size - 1)
    cdef Task task = Task(
        factors_step, &summaries.records, indices(fits, 1, len(summaries)), NULL,
        regulariser.penalty_of(summaries.model), NULL, 0, <double*>address(out), NULL,
    )
    run(&task, 1, 1, pool)
    return out


cdef void truncate_step(
    const Task* task, Py_ssize_t item, Summary* summary, Workspace* space
) noexcept nogil:
    cdef Summary out = summary_of(task.other, item, 1)
    truncate(summary, &out, space)


def lower_degree(Summaries summaries not None, Model model not None, pool):
    require(model.variables == summaries.model.variables, "the same variables")
    require(model.degree <= summaries.model.degree, "a degree that was summarised")
    if model.degree == summaries.model.degree:
        return summaries
    cdef Py_ssize_t stride = stride_for(&model.terms, summaries.stride), count = len(summaries)
    cdef Summaries out = new_summaries(model, stride, count, new_targets(count, stride), None)
    cdef Task task = Task(
        truncate_step, &summaries.records, NULL, &out.records, NULL, NULL, 0, NULL, NULL
    )
    run(&task, count, 1, pool)
    return out


cdef void restate_step(
    const Task* task, Py_ssize_t item, Summary* summary, Workspace* space
) noexcept nogil:
    cdef Summary other = summary_of(task.other, item, 1)
    cdef Py_ssize_t stride = task.records.stride, size = task.records.terms.size
    if has_rows(summary) and has_rows(&other):
        restate(
            summary, &other.basis, Matrix(task.out + item * size * stride, 0, size, stride), space
        )


def factors_in_basis_of(Summaries summaries not None, Summaries others, pool):
    """Each fit's R in the working terms of its counterpart, of shape (fits, stride, size)."""
    summaries.check_like(others)
    out = np.zeros((len(summaries), summaries.model.size, summaries.stride))
    cdef Task task = Task(
        restate_step, &summaries.records, NULL, &others.records, NULL, NULL, 0,
        <double*>address(out), NULL,
    )
    run(&task, len(summaries), 1, pool)
    return out.transpose(0, 2, 1)
