"""Everything that a fit remembers, as flat arrays with one row per fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.pool import DEFAULT_POOL, Pool
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Regulariser, Summaries
from ridgecore._bindings.solutions import STATUSES, Solutions
from ridgecore._bindings.threads import OUT_OF_RANGE
from ridgecore._inputs.constraints import Conditions
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.measures import UNWEIGHTED, Measures
from ridgecore._inputs.penalty import PLAIN_RIDGE, RIDGE, Penalty
from ridgecore._inputs.robust import Loss
from ridgecore._inputs.variables import Variables
from ridgecore._results.errors import FAILURES

# Coefficients that give the fit back to this share of the rms of y pass without a warning.
TOLERATED_ERROR = 1e-7

CONTRADICTION = (
    "The constraints contradict each other: no combination of these terms meets them all. "
    "Drop one, or allow more terms."
)


class Setup(NamedTuple):
    """What was asked for, apart from the degree and alpha."""

    variables: Variables
    layout: Layout = Layout()
    penalty: Penalty = RIDGE
    fit_intercept: bool = True
    measures: Measures = UNWEIGHTED
    pool: Pool = DEFAULT_POOL
    chosen: tuple[int, ...] | None = None  # As in `Terms`.
    conditions: Conditions | None = None
    loss: Loss | None = None
    cov_type: str | None = None  # Its name.

    def regulariser(self, size: int) -> Regulariser:
        """For the first `size` terms."""
        penalty = self.penalty
        if penalty is RIDGE and self.fit_intercept and self.conditions is None:
            return PLAIN_RIDGE
        factors = penalty.factors and penalty.factors[: size - 1]
        return Regulariser(
            l1_ratio=penalty.l1_ratio,
            factors=factors,
            intercept=penalty.intercept,
            standardize=penalty.standardize,
            constant=self.fit_intercept,
            constraints=self.conditions and self.conditions.first(size),
        )

    @property
    def first_term(self) -> int:
        """Only polynomials keep a constant that is not in the model, so that coef[k] is for xᵏ."""
        return 0 if self.fit_intercept or self.variables.kind == "polynomial" else 1

    @property
    def shown(self) -> slice | list[int]:
        """The terms that results have, in their order."""
        if self.chosen is None or self.variables.kind == "polynomial":
            return slice(self.first_term, None)
        return list(self.chosen)


class Scales(NamedTuple):
    """What a loss found in its last round, by fit. As `Scale` in `_passes/rounds.pxd`."""

    sigma: Floats
    inside: Floats
    relative: Floats
    absolute: Floats


class Sandwich(NamedTuple):
    """By fit. Before any correction for few rows, the covariance of Qᵀy is rss·rootᵀ·root."""

    root: Floats
    clusters: Floats  # Those that have a row in the fit; 0 for other kinds of errors.


class State(NamedTuple):
    setup: Setup
    summaries: Summaries
    solutions: Solutions
    alpha: float | Floats
    known_sigma: float | None = None
    scales: Scales | None = None
    sandwich: Sandwich | None = None

    @property
    def is_sparse(self) -> bool:
        """Whether there is a lasso term, which makes the fit nonlinear in y."""
        return self.setup.penalty.l1_ratio > 0 and bool(np.any(self.alpha))

    @property
    def is_at_bound(self) -> NDArray[np.bool_]:
        """By fit: whether an inequality is active, which makes it nonlinear in y too."""
        if not self.setup.conditions:
            return np.zeros(len(self.solutions), bool)
        return np.asarray(np.isnan(self.solutions.field("trace")) & self.has_solution)

    @property
    def has_errors(self) -> bool:
        """Whether `stderr` can be read. In a batch it is NaN where it is not defined."""
        return not self.is_sparse and bool(self.setup.layout.shape or not self.is_at_bound[0])

    @property
    def spares(self) -> bool:
        """Whether a result beyond float64 is NaN and no error: in a batch, or if status says so."""
        return bool(self.setup.layout.shape) or self.solutions.worst_status in FAILURES

    @property
    def has_solution(self) -> NDArray[np.bool_]:
        """By fit. One that is out of range may have a solution, and lack only some results."""
        return np.asarray(~np.isnan(self.solutions.field("residual")))

    @property
    def z(self) -> Floats:
        """The coefficients in the working basis."""
        return self.solutions.z

    @property
    def c(self) -> Floats:
        return self.solutions.c[:, self.setup.shown]

    def rms(self) -> Floats:
        """The weighted root mean square of y, to within a factor of two."""
        spread = self.solutions.field("total") / np.sqrt(self.summaries.head("weight"))
        return np.asarray(np.hypot(spread, self.summaries.tail("shift")))

    def take(self, fits: Integers, layout: Layout) -> "State":
        return self._replace(
            setup=self.setup._replace(layout=layout),
            summaries=self.summaries.take(fits),
            solutions=self.solutions.take(fits),
            alpha=self.alpha[fits] if isinstance(self.alpha, np.ndarray) else self.alpha,
            scales=self.scales and Scales._make(each[fits] for each in self.scales),
            sandwich=self.sandwich and Sandwich._make(each[fits] for each in self.sandwich),
        )


def check_in_range(summaries: Summaries) -> None:
    """For a single fit."""
    if summaries.overflowed().any():
        raise OverflowError(OUT_OF_RANGE)


def contradicts(solutions: Solutions) -> bool:
    """Whether no coefficients meet the constraints of some fit."""
    return bool((solutions.field("status") == STATUSES["INVALID"]).any())


def check_finished(worst_status: int) -> None:
    if worst_status == STATUSES["UNFINISHED"]:
        raise np.linalg.LinAlgError(
            "This fit could not be solved to full accuracy. Try fewer terms, another alpha, "
            "or x without extreme outliers. Rows with giant weights must not nearly coincide, "
            "nor contradict each other across chunks or for lack of an intercept."
        )
