"""Everything that a fit remembers, as flat arrays with one row per fit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._arrays import Floats, Integers
from ridgecore._engine.model import TAIL, VERDICT, Rule, Summaries
from ridgecore._penalty import Penalty, rule_for
from ridgecore._terms import Variables
from ridgecore._threads import Pool

Z_OFFSET = len(VERDICT)
# Coefficients that give the fit back to this share of the rms of y pass without a warning.
TOLERATED_ERROR = 1e-7


class Layout(NamedTuple):
    """How the fits of a call are arranged."""

    shape: tuple[int, ...] = ()  # Groups first, if there are any.
    axis: int = 0  # Of the samples in y.
    groups: NDArray[Any] | None = None

    def shaped(self, values: NDArray[Any]) -> Any:
        """A copy of per-fit results in the batch's shape; a Python number for a single scalar."""
        if not self.shape and values.ndim == 1:
            return values[0].item()
        return values.reshape(self.shape + values.shape[1:]).copy()


class State(NamedTuple):
    variables: Variables
    layout: Layout
    summaries: Summaries
    solutions: Floats
    alpha: float | Floats
    penalty: Penalty
    fit_intercept: bool
    weighted: bool
    pool: Pool
    known_sigma: float | None = None

    @property
    def rule(self) -> Rule:
        return rule_for(self.penalty, self.fit_intercept, self.summaries.model.size)

    @property
    def is_sparse(self) -> bool:
        """Whether there is a lasso term, which makes the fit nonlinear in y."""
        return self.penalty.l1_ratio > 0 and bool(np.any(self.alpha))

    @property
    def first_term(self) -> int:
        """Only polynomials keep a constant that is not in the model, so that coef[k] is for xᵏ."""
        return 0 if self.fit_intercept or self.variables.kind == "polynomial" else 1

    @property
    def z(self) -> Floats:
        """The coefficients in the working basis."""
        return self.solutions[:, Z_OFFSET : Z_OFFSET + self.summaries.model.size]

    @property
    def c_offset(self) -> int:
        return Z_OFFSET + self.summaries.model.size + (0 if self.fit_intercept else self.first_term)

    @property
    def c(self) -> Floats:
        return self.solutions[:, self.c_offset :]

    def verdict(self, field: str) -> Floats:
        return self.solutions[:, VERDICT.index(field)]

    def rms(self) -> Floats:
        """The weighted root mean square of y, to within a factor of two."""
        spread = self.verdict("total") / np.sqrt(self.summaries.head("weight"))
        return np.hypot(spread, self.summaries.targets[:, TAIL.index("shift") - len(TAIL)])

    def take(self, fits: Integers, layout: Layout) -> "State":
        return self._replace(
            layout=layout,
            summaries=self.summaries.take(fits),
            solutions=self.solutions[fits],
            alpha=self.alpha[fits] if isinstance(self.alpha, np.ndarray) else self.alpha,
        )
