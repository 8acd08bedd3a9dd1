"""Everything that a fit remembers, as flat arrays with one row per fit."""

from typing import NamedTuple

import numpy as np

from ridgecore._engine.model import VERDICT, Rule, Summaries
from ridgecore._engine.protocols import Floats, Integers
from ridgecore._engine.solving import tally
from ridgecore._errors import Status
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.measures import UNWEIGHTED, Measures
from ridgecore._inputs.penalty import PLAIN_RULE, RIDGE, Penalty
from ridgecore._inputs.variables import Variables
from ridgecore._threads import DEFAULT_POOL, Pool

Z_OFFSET = len(VERDICT)
_LAST_STATUS = int(max(Status))
# Coefficients that give the fit back to this share of the rms of y pass without a warning.
TOLERATED_ERROR = 1e-7


class Setup(NamedTuple):
    """What was asked for, apart from the degree and alpha."""

    variables: Variables
    layout: Layout = Layout()
    penalty: Penalty = RIDGE
    fit_intercept: bool = True
    measures: Measures = UNWEIGHTED
    pool: Pool = DEFAULT_POOL

    def rule(self, size: int) -> Rule:
        """For the first `size` terms."""
        penalty = self.penalty
        if penalty is RIDGE and self.fit_intercept:
            return PLAIN_RULE
        factors = penalty.factors and penalty.factors[: size - 1]
        return Rule(
            penalty.l1_ratio, factors, penalty.intercept, penalty.standardize, self.fit_intercept
        )

    @property
    def free_intercept(self) -> bool:
        return self.fit_intercept and not self.penalty.intercept

    @property
    def first_term(self) -> int:
        """Only polynomials keep a constant that is not in the model, so that coef[k] is for xᵏ."""
        return 0 if self.fit_intercept or self.variables.kind == "polynomial" else 1


class State(NamedTuple):
    setup: Setup
    summaries: Summaries
    solutions: Floats
    alpha: float | Floats
    known_sigma: float | None = None

    @property
    def is_sparse(self) -> bool:
        """Whether there is a lasso term, which makes the fit nonlinear in y."""
        return self.setup.penalty.l1_ratio > 0 and bool(np.any(self.alpha))

    @property
    def z(self) -> Floats:
        """The coefficients in the working basis."""
        return self.solutions[:, Z_OFFSET : Z_OFFSET + self.summaries.model.size]

    @property
    def c(self) -> Floats:
        return self.solutions[:, Z_OFFSET + self.summaries.model.size + self.setup.first_term :]

    def verdict(self, field: str) -> Floats:
        return self.solutions[:, VERDICT.index(field)]

    def rms(self) -> Floats:
        """The weighted root mean square of y, to within a factor of two."""
        spread = self.verdict("total") / np.sqrt(self.summaries.head("weight"))
        return np.hypot(spread, self.summaries.tail("shift"))

    def take(self, fits: Integers, layout: Layout) -> "State":
        return self._replace(
            setup=self.setup._replace(layout=layout),
            summaries=self.summaries.take(fits),
            solutions=self.solutions[fits],
            alpha=self.alpha[fits] if isinstance(self.alpha, np.ndarray) else self.alpha,
        )


def check_status(worst: int) -> None:
    if worst > _LAST_STATUS:
        raise np.linalg.LinAlgError(
            "This fit could not be solved to full accuracy. Try fewer terms, another alpha, "
            "or x without extreme outliers."
        )


def check_finished(solutions: Floats) -> Floats:
    check_status(tally(solutions)[0])
    return solutions
