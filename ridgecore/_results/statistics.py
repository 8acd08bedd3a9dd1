"""Degrees of freedom, covariances and intervals, all from the summary."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ridgecore._bindings.bases import open_curves
from ridgecore._bindings.caching import cached_property
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.responses import respond, response_lengths, term_lengths
from ridgecore._bindings.solving import solve_all
from ridgecore._inputs.constraints import conditions_for
from ridgecore._inputs.penalty import RIDGE
from ridgecore._inputs.robust import Huber
from ridgecore._inputs.terms import Terms, check_square
from ridgecore._results.errors import Status
from ridgecore._results.predict import Points
from ridgecore._results.state import Sandwich, Scales, State, check_finished

Found = TypeVar("Found")

_FITS_AT_ONCE = 1 << 16  # Ctrl-C does not stop one of SciPy's special functions.


class Response(NamedTuple):
    """How the coefficients move with each of the independent errors in Qᵀy."""

    of_fit: Integers  # Fits with one design and one alpha share a response.
    z: Floats
    c: Floats
    dof: Floats


def representable(values: Floats, name: str, spares: bool = False) -> Floats:
    """An overflow is an error or, so that one fit spares the rest of its batch, NaN."""
    if not np.isinf(values).any():
        return values
    if not spares:
        raise OverflowError(f"{name} is beyond the range of float64. Rescale x or y.")
    return np.where(np.isinf(values), np.nan, values)


def _in_pieces(function: Callable[..., Any], *arrays: Floats) -> Floats:
    """The result has the shape of the last array."""
    out = np.empty(arrays[-1].shape)
    for start in range(0, len(out), _FITS_AT_ONCE):
        piece = slice(start, start + _FITS_AT_ONCE)
        function(*(each[piece] for each in arrays), out=out[piece])
    return out


def _check_level(level: Any) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


class Statistics:
    """Flat results for all the fits of a state, computed on first use."""

    def __init__(self, state: State) -> None:
        self.state = state

    @cached_property
    def rank(self) -> Integers:
        """A penalty can make a fit well-posed without its rank ever being found."""
        state = self.state
        rank = state.solutions.field("rank").astype(np.int64)
        unknown = np.flatnonzero(state.has_solution if state.setup.conditions else rank < 0)
        if len(unknown):
            summaries = state.summaries.without_refusals(unknown)
            terms = Terms(state.setup.variables, summaries.model.degree, state.setup.chosen)
            conditions = conditions_for((), terms, state.setup.measures)
            setup = state.setup._replace(penalty=RIDGE, conditions=conditions)
            regulariser = setup.regulariser(summaries.model.size)
            rank[unknown] = solve_all(summaries, regulariser, np.zeros(1), setup.pool).field("rank")
        return rank

    def _for_responses(self, function: Callable[..., Found]) -> tuple[Integers, Found]:
        """Call it on a fit for each response. Also returns which of those each fit has."""
        state = self.state
        if state.is_sparse:
            raise ValueError(
                "Standard errors and intervals are not defined for the lasso or the elastic net, "
                "which choose their terms from y."
            )
        if not state.setup.layout.shape and state.is_at_bound[0]:
            raise ValueError(
                "Standard errors and intervals are not defined where Bounds or Monotone hold the "
                "fit back, since y chooses where they do."
            )
        fits, of_fit = state.summaries.representatives()
        if isinstance(state.alpha, np.ndarray):
            fits = of_fit = np.arange(len(state.summaries), dtype=np.int64)
        regulariser = state.setup.regulariser(state.summaries.model.size)
        alphas = np.atleast_1d(state.alpha)
        return of_fit, function(state.summaries, regulariser, alphas, fits, state.setup.pool)

    @cached_property
    def _own_response(self) -> Response:
        """For errors that are independent, and of the size that the weights say."""
        state = self.state
        of_fit, (z, c, dof) = self._for_responses(respond)
        if not state.setup.layout.shape and np.isnan(dof[0]) and not np.isnan(state.z).any():
            check_finished(Status.UNFINISHED)
        return Response(of_fit, z, c, dof)

    @cached_property
    def response(self) -> Response:
        """To independent errors of size sigma, which a `cov_type` mixes into those of Qᵀy."""
        own, sandwich = self._own_response, self.state.sandwich
        if sandwich is None:
            return own
        with np.errstate(over="ignore", invalid="ignore"):
            mix = sandwich.root * np.sqrt(self._corrected_dof(sandwich))[:, None, None]
            z, c = mix @ own.z[own.of_fit], mix @ own.c[own.of_fit]
        return Response(np.arange(len(mix), dtype=np.int64), z, c, own.dof[own.of_fit])

    def _corrected_dof(self, sandwich: Sandwich) -> Floats:
        """rss / sigma², times the usual correction for few rows or few clusters."""
        count, cov_type = self.state.summaries.head("count"), self.state.setup.cov_type
        if cov_type == "Clustered":
            clusters = np.where(sandwich.clusters > 1, sandwich.clusters, np.nan)
            return np.asarray((count - 1) * clusters / (clusters - 1))
        return count if cov_type == "HC1" else self.dof

    @cached_property
    def _lengths(self) -> tuple[Floats, Floats]:
        """By fit: the norm of each term's response, and the dof. A batch keeps no responses."""
        if not self.state.setup.layout.shape:
            return term_lengths(self._own_response.c), self._own_response.dof
        of_fit, (lengths, dof) = self._for_responses(response_lengths)
        if self.state.summaries.design_of is None:
            return lengths, dof
        return lengths[of_fit], dof[of_fit]

    @cached_property
    def dof(self) -> Floats:
        state = self.state
        is_defined = state.has_solution & ~state.is_at_bound
        if np.any(state.alpha) and not state.is_sparse and is_defined.any():
            return np.where(is_defined, self._lengths[1], np.nan)
        trace = state.solutions.field("trace")
        if np.isnan(trace).any():
            trace = np.where(np.isnan(trace), self.rank, trace)
        return np.where(is_defined, state.summaries.head("count") - trace, np.nan)

    @property
    def r2(self) -> Floats:
        residual = self.state.solutions.field("residual")
        total = self.state.solutions.field("total")
        total = np.where((total > 0) & (total < np.inf), total, np.nan)
        return np.asarray(1 - (residual / total) ** 2)

    @cached_property
    def sigma(self) -> Floats:
        residual, known = self.state.solutions.field("residual"), self.state.known_sigma
        if known is not None:
            return np.where(np.isnan(residual) | self.state.is_at_bound, np.nan, known)
        with np.errstate(over="ignore"):
            sigma = residual / np.sqrt(np.where(self.dof > 0, self.dof, np.nan))
            if self.state.scales and isinstance(self.state.setup.loss, Huber):
                sigma *= self._huber_correction(self.state.scales)
        return representable(sigma, "sigma", self.state.spares)

    def _huber_correction(self, scales: Scales) -> Floats:
        """Huber's H1. Only the rows inside the limits resist a move of the fit."""
        inside = np.where(scales.inside > 0, scales.inside, np.nan)
        terms_per_row = 1 - self.dof / self.state.summaries.head("count")
        return np.asarray((1 + terms_per_row * (1 - inside) / inside) / inside)

    @cached_property
    def _unit_columns(self) -> tuple[Floats, Floats]:
        """The response of c, split into powers of two and a part that is safe to square."""
        c = self.response.c[:, :, self.state.setup.shown]
        c = representable(c, "stderr", self.state.spares)
        size = np.ldexp(1.0, np.frexp(np.abs(c).max(axis=1, initial=0))[1] - 1)
        with np.errstate(over="ignore"):  # Only in a column that has a NaN.
            return size, c / size[:, None]

    @cached_property
    def stderr(self) -> Floats:
        lengths = term_lengths(self.response.c) if self.state.sandwich else self._lengths[0]
        lengths = representable(lengths[:, self.state.setup.shown], "stderr", self.state.spares)
        with np.errstate(over="ignore", invalid="ignore"):
            stderr = self.sigma[:, None] * lengths
        return representable(stderr, "stderr", self.state.spares)

    def cov(self) -> Floats:
        check_square(self.state.c.shape[1], "cov")
        size, unit = self._unit_columns
        of_fit = self.response.of_fit
        with np.errstate(over="ignore", invalid="ignore"):
            scale = self.sigma[:, None] * size[of_fit]
            cov = (unit.transpose(0, 2, 1) @ unit)[of_fit] * scale[:, :, None] * scale[:, None]
        return representable(cov, "cov", self.state.spares)

    @property
    def student_dof(self) -> Floats:
        """Of the distribution of a coefficient over its standard error."""
        dof, sandwich = self.dof, self.state.sandwich
        if sandwich and self.state.setup.cov_type == "Clustered":
            dof = sandwich.clusters - 1
        return np.where(dof > 0, dof, np.nan)

    @cached_property
    def tvalues(self) -> Floats:
        coef = representable(self.state.c, "coef", self.state.spares)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return coef / self.stderr

    def pvalues(self) -> Floats:
        from scipy.special import ndtr, stdtr  # Slow to import.

        if self.state.known_sigma is not None:
            return np.asarray(2 * ndtr(-abs(self.tvalues)))
        return 2 * _in_pieces(stdtr, self.student_dof[:, None], -abs(self.tvalues))

    def quantile(self, level: float) -> Floats:
        """The half-width of a two-sided interval, in standard errors."""
        from scipy.special import ndtri, stdtrit  # Slow to import, and most fits never need it.

        tail = (1 - _check_level(level)) / 2
        if self.state.known_sigma is not None:
            return np.full(len(self.state.solutions), -ndtri(tail))
        dof, of_fit = np.unique(self.student_dof, return_inverse=True)
        return -_in_pieces(stdtrit, dof, np.full(len(dof), tail))[of_fit]

    def half_width(self, points: Points, level: float, kind: str, sample_weight: Any) -> Floats:
        if kind not in ("confidence", "prediction"):
            raise ValueError(f'kind must be "confidence" or "prediction", not {kind!r}.')
        quantile = self.quantile(level)
        spread = points.norms(self.response.z, self.response.of_fit)
        self._blank_undetermined(points, spread)
        if kind == "prediction":
            np.hypot(spread, self._new_noise(points, sample_weight), out=spread)
        with np.errstate(over="ignore", invalid="ignore"):
            spread *= points.for_each_row(quantile * self.sigma)
        return spread

    def _blank_undetermined(self, points: Points, spread: Floats) -> None:
        """Where the rows leave the curve open, the fit of least norm has a false precision."""
        state = self.state
        is_deficient = state.solutions.field("status") == Status.RANK_DEFICIENT
        if not is_deficient.any():
            return
        fits, of_fit = state.summaries.representatives()
        freedom = points.norms(open_curves(state.summaries, fits, state.setup.pool), of_fit)
        # A penalty, or the lack of an intercept, can take the spread under that of a mean.
        weight = np.where(is_deficient, state.summaries.head("weight"), np.nan)
        spread[freedom > np.maximum(spread, points.for_each_row(weight**-0.5))] = np.nan

    def _new_noise(self, points: Points, sample_weight: Any) -> Floats | float:
        """The deviation of each new measurement, in units of sigma."""
        if sample_weight is None:
            if self.state.setup.measures.weight is not None:
                raise ValueError(
                    "A prediction interval after a weighted fit needs the sample_weight "
                    "of the new points."
                )
            return 1.0
        with np.errstate(divide="ignore"):
            return np.asarray(1 / np.sqrt(points.weights(sample_weight)))
