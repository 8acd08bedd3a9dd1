"""The errors on held-out rows of fits that were trained on others."""

import numpy as np

cimport cython

from ridgecore._bindings.buffers cimport address, doubles, first_matrix, require
from ridgecore._bindings.loop cimport Turn, fits_of, for_each_fit
from ridgecore._bindings.records cimport Regulariser, Summaries
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._bindings.spectrum cimport Spectrum
from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport clear, column, copy, nth_matrix, solve_upper
from ridgecore._numerics.lapack cimport gemm
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Workspace, take_matrix
from ridgecore._solvers.scores cimport Components, held_out_errors, over_stiffness
from ridgecore._solvers.solution cimport Solution
from ridgecore._summary.merge cimport restate
from ridgecore._summary.record cimport Summary, has_rows
from ridgecore._summary.records cimport Records, summary_of


cdef struct Pairing:
    const Records* training
    Matrix terms  # The fold's R in the working terms of the training, for the first fit.
    Matrix reach  # Likewise, on the singular vectors of the training.
    const double* units
    const Components* components  # Of the training.
    const double* alphas
    Py_ssize_t count  # Of each fit's alphas.
    Matrix z  # For each of the first fit's alphas.
    double* out


cdef Outcome restate_step(const Turn* turn, Summary* fold) noexcept nogil:
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef Summary training = summary_of(task.training, turn.item, 1)
    if has_rows(fold) and has_rows(&training):
        restate(fold, &training.basis, nth_matrix(task.terms, turn.item), turn.space)
    return Outcome.DONE


cdef Outcome reach_step(const Turn* turn, Summary* fold) noexcept nogil:
    """terms·R⁻¹U, for an R of full rank."""
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef Summary training = summary_of(task.training, turn.item, 1)
    cdef Matrix u = task.components[turn.item].u
    cdef Matrix vectors = take_matrix(turn.space, u.rows, u.columns)
    if has_rows(&training) and not turn.space.failed:
        copy(u, vectors)
        solve_upper(training.factor, False, vectors)
        gemm(nth_matrix(task.terms, turn.item), False, vectors, nth_matrix(task.reach, turn.item))
    return Outcome.DONE


cdef Matrix product(const Summary* fold, Matrix a, Matrix b, Workspace* space) noexcept nogil:
    """The rows of ab that the fold uses. Valid unless the workspace has failed."""
    cdef Matrix out = take_matrix(space, fold.factor.rows, b.columns)
    if out.rows and not space.failed:
        clear(out)
        gemm(a, False, b, out)
    return out


cdef Outcome solutions_step(const Turn* turn, Summary* fold) noexcept nogil:
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef Matrix terms = nth_matrix(task.terms, turn.item), z = nth_matrix(task.z, turn.item)
    cdef Matrix fitted = product(fold, terms, z, turn.space)
    cdef double unit = task.units[turn.item]
    cdef Py_ssize_t i
    if turn.space.failed:
        return Outcome.NO_MEMORY
    for i in range(fitted.rows * fitted.columns):
        fitted.data[i] /= unit
    held_out_errors(fold, fitted, 0, unit, task.out + turn.item * z.columns, turn.space)
    return Outcome.DONE


cdef Outcome spectrum_step(const Turn* turn, Summary* fold) noexcept nogil:
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef const Components* y = task.components + turn.item
    cdef Py_ssize_t count = task.count, j, k
    cdef const double* alphas = task.alphas + turn.item * count
    cdef Matrix kept = take_matrix(turn.space, y.u.columns, count)
    if turn.space.failed:
        return Outcome.NO_MEMORY
    for j in range(count):
        for k in range(kept.rows):
            column(kept, j)[k] = (1 - over_stiffness(alphas[j], y.s[k], alphas[j])) * y.p[k]
    cdef Matrix fitted = product(fold, nth_matrix(task.reach, turn.item), kept, turn.space)
    if not turn.space.failed:
        held_out_errors(fold, fitted, y.shift, y.unit, task.out + turn.item * count, turn.space)
    return Outcome.DONE


@cython.final
cdef class HeldOut:
    """A fold beside its training. Errors are weighted sums of squares, by fit and alpha."""

    cdef Pairing task
    cdef Summaries fold, training
    cdef Spectrum spectrum
    cdef object terms, reach, unit, pool

    def __cinit__(self, Summaries fold not None, Summaries training, unit, pool):
        fold.check_like(training)
        self.fold, self.training, self.unit, self.pool = fold, training, unit, pool
        self.terms = np.zeros((len(fold), fold.model.size, fold.stride))
        self.task.training = &training.records
        self.task.terms = first_matrix(self.terms)
        self.task.units = doubles(unit, len(fold))
        for_each_fit(restate_step, &self.task, fits_of(fold, None, 1), pool)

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
        for_each_fit(reach_step, &self.task, fits_of(self.fold, None, 1), self.pool)
        return np.inf if self.spectrum.failed.any() else np.abs(self.reach).max()

    def errors_at(self, alphas):
        """For a row of alphas per fit, from the spectrum."""
        require(self.spectrum is not None, "a spectrum")
        out = np.empty(alphas.shape)
        cdef Pairing task = self.task
        task.alphas = self.spectrum.alphas_of(alphas)
        task.count = alphas.shape[1]
        task.out = <double*>address(out)
        for_each_fit(spectrum_step, &task, fits_of(self.fold, None, 1), self.pool)
        return out
