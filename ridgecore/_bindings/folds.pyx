"""The errors on held-out rows of fits that were trained on others."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from ridgecore._bindings.buffers cimport address, doubles, first_matrix, require
from ridgecore._bindings.loop cimport Fits, Turn, fits_of, for_each_fit
from ridgecore._bindings.records cimport Regulariser, Summaries
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._bindings.spectrum cimport Spectrum
from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Level, Matrix, Update
from ridgecore._numerics.dense cimport column, copy, nth_matrix, part, solve_upper
from ridgecore._numerics.lapack cimport gemm
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Workspace, take_matrix
from ridgecore._solvers.scores cimport Components, held_out_errors, level_of, over_stiffness
from ridgecore._solvers.solution cimport Solution
from ridgecore._summary.merge cimport restate
from ridgecore._summary.record cimport Summary, has_rows
from ridgecore._summary.records cimport Records, design_number, summary_of


cdef enum:
    RUN_COLUMNS = 256  # Fits on one design times their alphas, for a product that stays in L2.


cdef struct Pairing:
    const Records* fold  # Fits that share a design here share one in the training too.
    const Records* training
    const int64_t* representatives  # A fit for each design.
    Matrix terms  # The fold's R in the working terms of the training, for the first design.
    Matrix reach  # Likewise, on the singular vectors of the training.
    const double* units
    const Components* components  # Of the training.
    const double* alphas
    Py_ssize_t count  # Of each fit's alphas.
    Matrix z  # For each of the first fit's alphas.
    double* out


cdef Outcome restate_step(const Turn* turn, Summary* fold) noexcept nogil:
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef Summary training = summary_of(task.training, task.representatives[turn.item], 1)
    if has_rows(fold) and has_rows(&training):
        restate(fold, &training.basis, nth_matrix(task.terms, turn.item), turn.space)
    return Outcome.DONE


cdef Outcome reach_step(const Turn* turn, Summary* fold) noexcept nogil:
    """terms·R⁻¹U, for an R of full rank."""
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef Py_ssize_t fit = task.representatives[turn.item]
    cdef Summary training = summary_of(task.training, fit, 1)
    cdef Matrix u = task.components[fit].u
    cdef Matrix vectors = take_matrix(turn.space, u.rows, u.columns)
    if has_rows(&training) and not turn.space.failed:
        copy(u, vectors)
        solve_upper(training.factor, False, vectors)
        gemm(nth_matrix(task.terms, turn.item), False, vectors, nth_matrix(task.reach, turn.item))
    return Outcome.DONE


cdef Matrix product(const Summary* fold, Matrix a, Matrix b, Workspace* space) noexcept nogil:
    """The rows of ab that the fold uses. Valid unless the workspace has failed."""
    cdef Matrix out = take_matrix(space, fold.factor.rows, b.columns)
    if not space.failed:
        kernels().multiply(a, False, b, Update.ASSIGN, out)
    return out


cdef Outcome solutions_step(const Turn* turn, Summary* fold) noexcept nogil:
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef Matrix terms = nth_matrix(task.terms, design_number(task.fold, turn.item))
    cdef Matrix fitted = product(fold, terms, nth_matrix(task.z, turn.item), turn.space)
    cdef Level level = Level(shift=0, scale=1 / task.units[turn.item])
    cdef Py_ssize_t i
    if turn.space.failed:
        return Outcome.NO_MEMORY
    for i in range(fitted.rows * fitted.columns):
        fitted.data[i] *= level.scale
    held_out_errors(fold, 0, fitted, level, task.out + turn.item * fitted.columns, turn.space)
    return Outcome.DONE


cdef Matrix kept_components(const Components* y, Matrix alphas, Workspace* space) noexcept nogil:
    """(1 - g)p for each fit and each of its alphas. Valid unless the workspace has failed."""
    cdef Matrix shares = take_matrix(space, y.u.columns, alphas.rows)
    cdef Matrix kept = take_matrix(space, shares.rows, alphas.rows * alphas.columns)
    cdef const double* own
    cdef Py_ssize_t fit, j, k
    if space.failed:
        return kept
    for fit in range(alphas.columns):
        own = column(alphas, fit)
        if fit == 0 or memcmp(own, column(alphas, fit - 1), 8 * alphas.rows):
            for j in range(alphas.rows):
                for k in range(shares.rows):
                    column(shares, j)[k] = 1 - over_stiffness(own[j], y.s[k], own[j])
        for j in range(alphas.rows):
            for k in range(shares.rows):
                column(kept, fit * alphas.rows + j)[k] = column(shares, j)[k] * y[fit].p[k]
    return kept


cdef Outcome spectrum_step(const Turn* turn, Summary* fold) noexcept nogil:
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef const Components* y = task.components + turn.item
    cdef Py_ssize_t count = task.count, fit
    cdef Matrix alphas = Matrix(
        data=<double*>task.alphas + turn.item * count, rows=count, columns=fold.rotated.columns,
        stride=count,
    )
    cdef Matrix reach = nth_matrix(task.reach, design_number(task.fold, turn.item))
    cdef Matrix fitted = product(fold, reach, kept_components(y, alphas, turn.space), turn.space)
    for fit in range(alphas.columns):
        if turn.space.failed:
            return Outcome.NO_MEMORY
        held_out_errors(
            fold, fit, part(fitted, 0, fitted.rows, fit * count, count), level_of(y + fit),
            task.out + (turn.item + fit) * count, turn.space,
        )
    return Outcome.DONE


cdef Summaries by_pairs(Summaries fold, Summaries training):
    """The fold, with a design for each pair of its own and the training's that is in use."""
    if fold.design_of is None:
        return fold
    keys = fold.design_of * len(training.designs) + training.design_numbers()
    _, fits, pair_of = np.unique(keys, return_index=True, return_inverse=True)
    designs = fold.designs[fold.design_of[fits]]
    return Summaries(fold.model, fold.stride, designs, fold.targets, pair_of.astype(np.int64))


@cython.final
cdef class HeldOut:
    """A fold beside its training. Errors are weighted sums of squares, by fit and alpha."""

    cdef Pairing task
    cdef Summaries fold, training
    cdef Spectrum spectrum
    cdef object representatives, terms, reach, unit, pool

    def __cinit__(self, Summaries fold not None, Summaries training, unit, pool):
        fold.check_like(training)
        fold = by_pairs(fold, training)
        self.fold, self.training, self.unit, self.pool = fold, training, unit, pool
        self.representatives = fold.representatives()[0]
        self.terms = np.zeros((len(fold.designs), fold.model.size, fold.stride))
        self.task.fold = &fold.records
        self.task.representatives = <int64_t*>address(self.representatives)
        self.task.training = &training.records
        self.task.terms = first_matrix(self.terms)
        self.task.units = doubles(unit, len(fold))
        for_each_fit(restate_step, &self.task, fits_of(fold, self.representatives, 1), pool)

    def errors_of(self, Solutions solutions not None):
        """`solutions` has a row of alphas for each fit of the training."""
        fits, count, _ = solutions.records.shape
        require(fits == len(self.fold) and solutions.size == self.fold.model.size, "solutions")
        out = np.empty((fits, count))
        cdef Pairing task = self.task
        task.z = Matrix(
            data=solutions.first + sizeof(Solution) // 8, rows=solutions.size, columns=count,
            stride=solutions.width,
        )
        task.out = <double*>address(out)
        for_each_fit(solutions_step, &task, fits_of(self.fold, None, 1), self.pool)
        return out

    def use_spectrum(self, Regulariser regulariser):
        """For a training of full rank. Returns how much the fold magnifies its components.

        Without an accurate spectrum there is no bound on that.
        """
        cdef Py_ssize_t size = self.fold.model.size
        heights = self.training.head("height")
        require(self.training.stride == size and (heights % size == 0).all(), "a square R")
        self.spectrum = Spectrum(self.training, regulariser, self.unit, self.pool)
        self.reach = np.zeros(self.terms.shape)
        self.task.components = self.spectrum.components
        self.task.reach = first_matrix(self.reach)
        for_each_fit(reach_step, &self.task, fits_of(self.fold, self.representatives, 1), self.pool)
        return np.inf if self.spectrum.failed.any() else np.abs(self.reach).max()

    def errors_at(self, alphas):
        """For a row of alphas per fit, from the spectrum."""
        require(self.spectrum is not None, "a spectrum")
        out = np.empty(alphas.shape)
        cdef Pairing task = self.task
        task.alphas = self.spectrum.alphas_of(alphas)
        task.count = alphas.shape[1]
        task.out = <double*>address(out)
        cdef Fits fits = fits_of(self.fold, None, 1)
        fits.items.cost = 2000 + task.count * self.fold.model.size * (self.fold.stride + 40.0)
        fits.items.one_by_one = False
        if 2 * len(self.terms) < len(self.fold):
            fits.items.grain = 1 + RUN_COLUMNS // task.count
        for_each_fit(spectrum_step, &task, fits, self.pool)
        return out
