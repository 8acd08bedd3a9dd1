"""Ask one question of every summary in a batch."""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int64_t

from ridgecore._bindings.buffers cimport address, doubles, indices, require
from ridgecore._bindings.loop cimport QUIET_TERMS, Items, for_each
from ridgecore._bindings.records cimport Records, Regulariser, Summaries, design_number, summary_of
from ridgecore._bindings.solutions cimport Solutions, new_solutions
from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._numerics.double_double cimport DoubleDouble, dd, to_double
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace, take
from ridgecore._solvers.problem cimport Penalty
from ridgecore._solvers.solution cimport solution_width
from ridgecore._solvers.solve cimport find_response, solve
from ridgecore._summary.basis cimport Change, apply_change, change_of_basis
from ridgecore._summary.record cimport Summary, expand_factor, has_rows


cdef enum:
    RUN = 256  # Fits that are solved at once when they share a design and an alpha.


cdef struct Question:
    const Records* records
    Penalty penalty
    const double* alphas
    Py_ssize_t alpha_step  # 0 for one alpha.
    const int64_t* fits
    double* out
    double* second_out
    double* third_out


cdef Question pose(Summaries summaries, Regulariser regulariser, alphas):
    cdef bint own_alphas = alphas.size != 1
    return Question(
        &summaries.records, regulariser.penalty_of(summaries.model)[0],
        doubles(alphas, len(summaries) if own_alphas else 1), own_alphas,
        NULL, NULL, NULL, NULL,
    )


cdef Items items_for(Summaries summaries, Py_ssize_t count, bint shared):
    cdef double size = summaries.model.size, height = summaries.stride
    return Items(
        count, 2000 + size * height * (20 if shared else 100 + height), RUN if shared else 1,
        size > QUIET_TERMS,
    )


cdef Outcome solve_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Question* ask = <const Question*>context
    cdef Penalty penalty = ask.penalty
    cdef Summary summary
    cdef Py_ssize_t end
    while start < stop and not space.failed:
        penalty.alpha, end = ask.alphas[start * ask.alpha_step], start + 1
        while (
            end < min(stop, start + RUN)
            and design_number(ask.records, end) == design_number(ask.records, start)
            and ask.alphas[end * ask.alpha_step] == penalty.alpha
        ):
            end += 1
        summary = summary_of(ask.records, start, end - start)
        out = ask.out + start * solution_width(ask.records.terms)
        solve(&summary, &penalty, out, runner, space)
        start = end
    return Outcome.DONE


def solve_all(Summaries summaries not None, Regulariser regulariser not None, alphas, pool):
    """A solution record per fit. `alphas` is an array of one value, or of one per fit."""
    cdef Question ask = pose(summaries, regulariser, alphas)
    cdef bint shared = 2 * len(summaries.designs) < len(summaries) and alphas.size == 1
    cdef Solutions solutions = new_solutions((len(summaries),), summaries.model.size)
    ask.out = solutions.first
    for_each(solve_range, &ask, items_for(summaries, len(summaries), shared), pool)
    return solutions


cdef Outcome respond_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Question* ask = <const Question*>context
    cdef Py_ssize_t size = ask.records.terms.size, height = ask.records.stride, i
    cdef Penalty penalty = ask.penalty
    cdef Summary summary
    cdef Matrix z, c
    for i in range(start, stop):
        summary = summary_of(ask.records, ask.fits[i], 1)
        penalty.alpha = ask.alphas[ask.fits[i] * ask.alpha_step]
        z = Matrix(ask.out + i * size * height, size, height, size)
        c = Matrix(ask.second_out + i * size * height, size, height, size)
        ask.third_out[i] = NAN
        if has_rows(&summary) and not space.failed:
            ask.third_out[i] = find_response(&summary, &penalty, z, c, space)
    return Outcome.DONE


def respond(Summaries summaries not None, Regulariser regulariser not None, alphas, fits, pool):
    """For each listed fit: how z and c respond to each entry of Qᵀy, and the dof."""
    cdef Question ask = pose(summaries, regulariser, alphas)
    shape = len(fits), summaries.stride, summaries.model.size
    z, c, dof = np.zeros(shape), np.zeros(shape), np.empty(len(fits))
    ask.fits, ask.out = indices(fits, len(fits), len(summaries)), <double*>address(z)
    ask.second_out, ask.third_out = <double*>address(c), <double*>address(dof)
    for_each(respond_range, &ask, items_for(summaries, len(fits), False), pool)
    return z, c, dof


cdef Outcome expand_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Question* ask = <const Question*>context
    cdef Summary summary = summary_of(ask.records, ask.fits[0], 1)
    cdef Matrix r = summary.factor
    expand_factor(&summary, Matrix(ask.out, r.rows, r.columns, r.rows), space)
    return Outcome.DONE


def user_factor(Summaries summaries not None, int64_t fit):
    """R in the user's own terms: a matrix B of few rows with BᵀB = AᵀWA."""
    require(0 <= fit < len(summaries), "one of the fits")
    cdef Summary summary = summary_of(&summaries.records, fit, 1)
    cdef Question ask
    factor = np.zeros((summary.factor.columns, summary.factor.rows))
    ask.records, ask.fits, ask.out = &summaries.records, &fit, <double*>address(factor)
    if has_rows(&summary):
        for_each(expand_range, &ask, Items(1, 1, 1, True), None)
    return factor.T


cdef Outcome rebase_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const Question* ask = <const Question*>context
    cdef Summary summary = summary_of(ask.records, 0, 1)
    cdef double origin = 0
    cdef Basis powers = Basis(ask.records.terms, &origin, ask.second_out, ask.third_out, False)
    cdef Change change = change_of_basis(&summary.basis, &powers, space)
    cdef DoubleDouble* values = <DoubleDouble*>take(space, 2 * change.size, sizeof(DoubleDouble))
    cdef Py_ssize_t k
    if not space.failed:
        for k in range(change.size):
            values[k] = dd(ask.out[k])
        apply_change(&change, values, values + change.size)
        for k in range(change.size):
            ask.out[k] = to_double(values[change.size + k])
    return Outcome.DONE


def rebase(Summaries summaries not None, z, double centre, double scale):
    """A single polynomial, given by its working coefficients, in powers of (x - centre) * scale."""
    cdef Question ask
    require(len(summaries) == summaries.model.variables == 1, "a single polynomial")
    doubles(z, summaries.model.size)
    z = z.ravel()
    out, nodes, scales = np.array(z), np.full(len(z), centre), np.full(len(z), scale)
    ask.records, ask.out = &summaries.records, <double*>address(out)
    ask.second_out, ask.third_out = <double*>address(nodes), <double*>address(scales)
    for_each(rebase_range, &ask, Items(1, 1, 1, True), None)
    return out
