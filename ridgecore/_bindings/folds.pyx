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
from ridgecore._kernels.types cimport Kind, Level, Matrix, Update
from ridgecore._numerics.dense cimport column, copy, multiply_upper, nth_matrix, part, solve_upper
from ridgecore._numerics.lapack cimport gemm, reduce_by_qr
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Workspace, take_matrix
from ridgecore._solvers.scores cimport Components, held_out_errors, level_of, over_stiffness
from ridgecore._solvers.solution cimport Solution
from ridgecore._summary.merge cimport restate
from ridgecore._summary.record cimport Summary, has_rows, has_uneven_weights, tail
from ridgecore._summary.records cimport Records, design_number, summary_of


cdef enum:
    RUN_COLUMNS = 256  # Fits on one design times their alphas, for a product that stays in L2.
    # From this many terms, and fits to a term, halving the product repays a QR of its left factor.
    TRIANGLE_TERMS = 96
    TRIANGLE_FITS = 2


cdef struct Pairing:
    const Records* fold  # Fits that share a design here share one in the training too.
    const Records* training
    const int64_t* representatives  # A fit for each design.
    Matrix terms  # The fold's R in the working terms of the training, for the first design.
    Matrix reach  # Likewise, on the singular vectors of the training.
    int* order  # NULL, or that of the vectors, where the only `reach` is made triangular.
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


cdef Outcome triangle_step(const Turn* turn, Summary* fold) noexcept nogil:
    """Rotate the reach and all targets alike, which changes no error."""
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef Matrix reach = part(task.reach, 0, fold.factor.rows, 0, task.reach.columns)
    cdef double shift
    cdef Py_ssize_t j
    for j in range(fold.rotated.columns):
        shift = task.components[j].shift
        column(fold.rotated, j)[0] += (tail(fold, j).shift - shift) * fold.factor.data[0]
        tail(fold, j).shift = shift
    reduce_by_qr(reach, task.order, fold.rotated, turn.space)
    return Outcome.DONE


cdef bint suits_triangle(Summaries fold, Summaries training) except -1:
    """Rotations would mix the rounding of heavy rows into light ones."""
    cdef Py_ssize_t size = fold.model.size
    if len(fold.designs) > 1 or size < TRIANGLE_TERMS or len(fold) < TRIANGLE_FITS * size:
        return False
    cdef Summary held = summary_of(&fold.records, 0, 1), rest = summary_of(&training.records, 0, 1)
    if held.basis.terms.kind != Kind.LINEAR or not has_rows(&held):
        return False
    return not (has_uneven_weights(&held) or has_uneven_weights(&rest))


cdef Matrix product(
    const Summary* fold, Matrix a, bint is_upper, Matrix b, Workspace* space
) noexcept nogil:
    """The rows of ab that the fold uses. Valid unless the workspace has failed."""
    cdef Matrix out = take_matrix(space, fold.factor.rows, b.columns)
    if space.failed:
        return out
    if is_upper:
        multiply_upper(a, False, b, Update.ASSIGN, out)
    else:
        kernels().multiply(a, False, b, Update.ASSIGN, out)
    return out


cdef Outcome solutions_step(const Turn* turn, Summary* fold) noexcept nogil:
    cdef const Pairing* task = <const Pairing*>turn.context
    cdef Matrix terms = nth_matrix(task.terms, design_number(task.fold, turn.item))
    cdef Matrix fitted = product(fold, terms, False, nth_matrix(task.z, turn.item), turn.space)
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
    cdef Matrix kept = kept_components(y, alphas, turn.space)
    cdef Matrix fitted = product(fold, reach, task.order != NULL, kept, turn.space)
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
    cdef Summaries rotated  # The fold, with its targets rotated as the reach is.
    cdef Spectrum spectrum
    cdef object representatives, terms, reach, order, unit, pool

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
        magnification = np.inf if self.spectrum.failed.any() else np.abs(self.reach).max()
        self.rotated = self.fold
        if magnification < np.inf and suits_triangle(self.fold, self.training):
            self.make_triangular()
        return magnification

    cdef int make_triangular(self) except -1:
        self.rotated = self.fold.take(np.arange(len(self.fold)))
        self.order = np.zeros(self.fold.model.size, np.intc)
        self.task.order = <int*>address(self.order)
        cdef Fits fits = fits_of(self.rotated, None, 1)
        fits.items.grain = len(self.fold)
        for_each_fit(triangle_step, &self.task, fits, self.pool)
        self.spectrum.s[:] = self.spectrum.s[:, self.order]
        self.spectrum.p[:] = self.spectrum.p.take(self.order, axis=1)
        return 0

    def errors_at(self, alphas):
        """For a row of alphas per fit, from the spectrum."""
        require(self.spectrum is not None, "a spectrum")
        out = np.empty(alphas.shape)
        cdef Pairing task = self.task
        task.alphas = self.spectrum.alphas_of(alphas)
        task.count = alphas.shape[1]
        task.out = <double*>address(out)
        cdef Fits fits = fits_of(self.rotated, None, 1)
        fits.items.cost = 2000 + task.count * self.fold.model.size * (self.fold.stride + 40.0)
        fits.items.one_by_one = False
        if 2 * len(self.terms) < len(self.fold):
            fits.items.grain = 1 + RUN_COLUMNS // task.count
        for_each_fit(spectrum_step, &task, fits, self.pool)
        return out
