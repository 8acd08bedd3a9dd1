"""The ridge fits of a batch at all alphas at once."""

import numpy as np

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport NAN
from libc.stdint cimport int64_t

from ridgecore._bindings.buffers cimport address, doubles, first_matrix, require
from ridgecore._bindings.loop cimport Fits, Step, Turn, fits_of, for_each_fit
from ridgecore._bindings.records cimport Regulariser
from ridgecore._bindings.solutions cimport Solutions, new_solutions
from ridgecore._kernels.limits cimport MAX_DEGREE
from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport nth_matrix
from ridgecore._numerics.runner cimport Outcome
from ridgecore._solvers.penalty cimport pose_unit
from ridgecore._solvers.problem cimport Intercept, Penalty, Problem
from ridgecore._solvers.scores cimport (
    UNPENALISED, UNREACHED, Probes, find_components, gcv_score, guarded_score, nested_gcv_score,
    nested_guarded_score,
)
from ridgecore._solvers.solution cimport solution_width
from ridgecore._solvers.spacing cimport PROBES, ProbeTerms, fill_probe_terms
from ridgecore._solvers.spectral cimport solve_by_spectrum
from ridgecore._solvers.spectrum cimport find_spectrum
from ridgecore._summary.record cimport Summary, has_rows, tail
from ridgecore._summary.records cimport summary_of


cdef enum:
    RUN = 128  # Fits on one design whose components are found together.


cdef struct Spectra:
    const Penalty* penalty
    bint may_eliminate
    Matrix u
    double* s
    double* limits


cdef Outcome spectrum_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Spectra* task = <const Spectra*>turn.context
    if not has_rows(summary):
        return Outcome.DONE
    cdef Problem problem = pose_unit(summary, task.penalty, turn.space)
    cdef Matrix u = nth_matrix(task.u, turn.item)
    cdef double* limit = task.limits + turn.item * summary.factor.columns
    cdef double* s = task.s + turn.item * u.rows
    if not turn.space.failed:
        find_spectrum(&problem, task.may_eliminate, u, s, limit, turn.space)
    return Outcome.DONE


cdef tuple spectra(Summaries summaries, Regulariser regulariser, listed, bint may_eliminate, pool):
    """For each listed fit: the singular vectors, one to a row, their values, limit and failure."""
    u = np.zeros((len(listed), summaries.stride, summaries.stride))
    s = np.zeros((len(listed), summaries.stride))
    cdef const Penalty* penalty = regulariser.penalty_of(summaries.model)
    limits = np.zeros((len(listed), summaries.model.size))
    cdef Spectra task = Spectra(
        penalty, may_eliminate, first_matrix(u), <double*>address(s), <double*>address(limits)
    )
    for_each_fit(spectrum_step, &task, fits_of(summaries, listed, 10), pool)
    failed = np.isnan(s).any(axis=1)
    s[failed] = 0
    u[s == 0] = 0
    return u, s, limits, failed


cdef Outcome components_step(const Turn* turn, Summary* summary) noexcept nogil:
    if has_rows(summary):
        find_components(summary, <Components*>turn.context + turn.item, turn.space)
    return Outcome.DONE


cdef Outcome gcv_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Scoring* task = <const Scoring*>turn.context
    cdef Py_ssize_t at
    for at in range(turn.item * task.count, (turn.item + 1) * task.count):
        task.out[at] = NAN
        if has_rows(summary):
            task.out[at] = gcv_score(summary, task.components + turn.item, task.alphas[at])
    return Outcome.DONE


cdef Probes first_probes(Summaries summaries, Py_ssize_t designs, reach, bulges) except *:
    """Both have a leading axis of designs, and then one of components."""
    cdef Py_ssize_t stride = summaries.stride, count = bulges.shape[2]
    require(count <= PROBES * (MAX_DEGREE + 1), "the probes of one degree")
    cdef double* data = <double*>doubles(bulges, designs * count * stride)
    return Probes(
        reach=doubles(reach, designs * stride),
        bulges=Matrix(data=data, rows=count, columns=stride, stride=count),
    )


cdef struct Guarding:
    Scoring scoring
    const int64_t* design  # By fit.
    Probes first


cdef Outcome guarded_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Guarding* task = <const Guarding*>turn.context
    cdef const Components* y = task.scoring.components + turn.item
    cdef Py_ssize_t design = task.design[turn.item], at
    cdef Probes probes = Probes(
        reach=task.first.reach + design * y.u.columns,
        bulges=nth_matrix(task.first.bulges, design),
    )
    for at in range(turn.item * task.scoring.count, (turn.item + 1) * task.scoring.count):
        task.scoring.out[at] = NAN
        if has_rows(summary):
            task.scoring.out[at] = guarded_score(summary, y, probes, task.scoring.alphas[at])
    return Outcome.DONE


cdef struct Solving:
    const Penalty* penalty
    const Components* components
    const double* alphas
    double* records


cdef Outcome solve_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Solving* task = <const Solving*>turn.context
    cdef Py_ssize_t fit = turn.item
    solve_by_spectrum(
        summary, task.penalty, task.components + fit, task.alphas + fit,
        task.records + fit * solution_width(summary.basis.terms), turn.space,
    )
    return Outcome.DONE


@cython.final
cdef class Spectrum:
    """`u` and `s` have a leading axis of designs, and `of_fit` gives each fit's place on that.

    `designs` has a fit for each. Values of y are in each fit's unit. `failed` marks the fits that
    could not be decomposed accurately, whose results mean nothing. Without `may_eliminate`, that
    is all those that need the slow method.
    """

    def __cinit__(
        self, Summaries summaries not None, Regulariser regulariser not None, unit, pool,
        bint may_eliminate=True,
    ):
        cdef Py_ssize_t count = len(summaries), stride = summaries.stride, fit
        cdef const double* units = doubles(unit, count)
        cdef bint is_pinned = regulariser.constraints.points.columns > 0
        cdef bint shifted = regulariser.penalty.intercept == Intercept.FREE_INTERCEPT
        shifted &= not is_pinned
        self.summaries = summaries
        self.designs, self.of_fit = summaries.representatives()
        self.u, self.s, self.limits, failed = spectra(
            summaries, regulariser, self.designs, may_eliminate, pool
        )
        self.failed = failed[self.of_fit]
        self.p = np.zeros((count, stride))
        self.components = <Components*>PyMem_Malloc(max(count, 1) * sizeof(Components))
        if not self.components:
            raise MemoryError
        cdef const int64_t* design = <int64_t*>address(self.of_fit)
        cdef Matrix u = first_matrix(self.u)
        cdef const double* s = <double*>address(self.s)
        cdef double* p = <double*>address(self.p)
        cdef const double* limits = <double*>address(self.limits)
        cdef Py_ssize_t size = summaries.model.size
        cdef Summary summary
        for fit in range(count):
            summary = summary_of(&summaries.records, fit, 1)
            self.components[fit] = Components(
                u=nth_matrix(u, design[fit]), s=s + design[fit] * stride, p=p + fit * stride,
                shift=tail(&summary, 0).shift * shifted, unit=units[fit], least_rss=0, least_dof=0,
                limit=NULL,
            )
            if is_pinned:
                self.components[fit].limit = limits + design[fit] * size
        cdef Fits fits = fits_of(summaries, None, 1)
        fits.items.cost = 200 + 2.0 * stride * stride
        fits.items.one_by_one = False
        if 2 * len(self.designs) < count:
            fits.items.grain = RUN
        for_each_fit(components_step, self.components, fits, pool)

    def __dealloc__(self):
        PyMem_Free(self.components)

    cdef const double* alphas_of(self, alphas) except? NULL:
        return doubles(alphas, len(self.summaries) * alphas.shape[1])

    cdef Scoring scoring(self, alphas, out) except *:
        return Scoring(
            components=self.components, alphas=self.alphas_of(alphas), count=alphas.shape[1],
            out=<double*>address(out),
        )

    cdef int for_each_alpha(self, Step step, void* task, Py_ssize_t count, pool) except -1:
        cdef Fits fits = fits_of(self.summaries, None, 1)
        fits.items.cost = 200 + 40.0 * count * self.summaries.stride
        fits.items.one_by_one = False
        return for_each_fit(step, task, fits, pool)

    def gcv_scores(self, alphas, pool):
        """For a row of alphas per fit. NaN for a fit that has failed, or has no rows."""
        out = np.empty(alphas.shape)
        cdef Scoring task = self.scoring(alphas, out)
        self.for_each_alpha(gcv_step, &task, task.count, pool)
        out[self.failed] = NAN
        return out

    def guarded_scores(self, alphas, reach, bulges, pool):
        """Likewise, given each design's `Probes`."""
        out = np.empty(alphas.shape)
        cdef Guarding task = Guarding(
            scoring=self.scoring(alphas, out),
            design=<int64_t*>address(self.of_fit),
            first=first_probes(self.summaries, len(self.designs), reach, bulges),
        )
        self.for_each_alpha(guarded_step, &task, task.scoring.count, pool)
        out[self.failed] = NAN
        return out

    def solve(self, Regulariser regulariser not None, alphas, pool):
        """For an alpha per fit. Those that need another solver are UNFINISHED."""
        cdef Summaries summaries = self.summaries
        cdef Solutions solutions = new_solutions((len(summaries),), summaries.model.size)
        cdef Solving task = Solving(
            penalty=regulariser.penalty_of(summaries.model), components=self.components,
            alphas=doubles(alphas, len(summaries)), records=solutions.first,
        )
        cdef Fits fits = fits_of(summaries, None, 1)
        fits.items.cost = 2.0 * summaries.stride * summaries.model.size
        fits.items.one_by_one = False
        fits.items.grain = RUN
        for_each_fit(solve_step, &task, fits, pool)
        return solutions

    def ends(self):
        """Each fit's least and greatest singular value that a penalty acts on; 1 if it has none."""
        s = np.where((self.s > 0) & (self.s < UNREACHED), self.s, np.nan)
        ends = np.nan_to_num([np.fmin.reduce(s, axis=1), np.fmax.reduce(s, axis=1)], nan=1.0)
        return ends[:, self.of_fit]

    def noise_shares(self):
        """The variance of the noise over the squares that penalised terms explain; 1 if unknown."""
        out = np.ones(len(self.summaries))
        cdef double* shares = <double*>address(out)
        cdef const Components* y
        cdef Py_ssize_t fit, k
        cdef double explained
        for fit in range(len(out)):
            y = self.components + fit
            explained = 0
            for k in range(y.u.columns):
                if y.s[k] < UNPENALISED:
                    explained += y.p[k] * y.p[k]
            if y.least_dof > 0 and explained > 0:
                shares[fit] = y.least_rss / y.least_dof / explained
        return out


cdef Summary nested_summary(Summaries summaries, sizes) except *:
    require(len(summaries) == 1, "a single fit")
    require(0 < min(sizes) <= max(sizes) <= summaries.stride, "terms that were summarised")
    return summary_of(&summaries.records, 0, 1)


def nested_gcv_scores(Summaries summaries not None, sizes, double unit):
    """Of a single fit of full rank, for each number of its leading terms."""
    cdef Summary summary = nested_summary(summaries, sizes)
    return np.array([nested_gcv_score(&summary, size, unit) for size in sizes])


def nested_guarded_scores(Summaries summaries not None, sizes, double unit, reach, bulges):
    """Likewise, given the fields of its `Probes`."""
    cdef Summary summary = nested_summary(summaries, sizes)
    cdef Probes probes = first_probes(summaries, 1, reach, bulges)
    return np.array([nested_guarded_score(&summary, probes, size, unit) for size in sizes])


cdef Outcome probe_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const ProbeTerms* first = <const ProbeTerms*>turn.context
    cdef ProbeTerms out = ProbeTerms(
        values=nth_matrix(first.values, turn.item), bulges=nth_matrix(first.bulges, turn.item)
    )
    fill_probe_terms(summary, out, turn.space)
    return Outcome.DONE


def probe_terms(Summaries summaries not None, listed, pool):
    """The fields of `ProbeTerms`, by listed polynomial, probe and term."""
    require(summaries.model.variables == 1, "polynomials")
    cdef Py_ssize_t size = summaries.model.size
    out = np.zeros((2, len(listed), PROBES * size, size))
    cdef ProbeTerms first = ProbeTerms(values=first_matrix(out[0]), bulges=first_matrix(out[1]))
    for_each_fit(probe_step, &first, fits_of(summaries, listed, 10), pool)
    return out
