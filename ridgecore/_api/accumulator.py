"""Fits of data that arrive in chunks."""

import copy
import os
import threading
from os import PathLike
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from ridgecore._api.fit import Alpha, Degree
from ridgecore._api.request import read_request, refuse_combinations
from ridgecore._api.solve import solve
from ridgecore._bindings.bases import lower_degree, user_factors
from ridgecore._bindings.pool import DEFAULT_POOL, pool_for
from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.constraints import ConstraintsLike
from ridgecore._inputs.penalty import PenaltyLike
from ridgecore._inputs.rows import NanPolicy
from ridgecore._inputs.terms import check_degree, check_square, model_for
from ridgecore._inputs.variables import Kind
from ridgecore._results.fit import Fit
from ridgecore._results.statistics import representable
from ridgecore._results.total import Chunk, Total, add, summarise_chunk
from ridgecore._selection.plan import FROM_SUMMARY


class Accumulator:
    """A summary of all the rows so far, whose size does not depend on their number."""

    _kind: ClassVar[Kind]

    def __init__(self, degree: int) -> None:
        if isinstance(degree, list | tuple | range):
            raise TypeError("An accumulator takes the highest degree. Pass the list to its solve.")
        self._degree = check_degree(degree)
        self._total: Total | None = None
        # By process: a child may be forked while a thread of its parent holds one.
        self._locks: dict[int, threading.Lock] = {}

    def __getstate__(self) -> tuple[int, Total | None]:
        return self._degree, self._total

    def __setstate__(self, state: tuple[int, Total | None]) -> None:
        Accumulator.__init__(self, state[0])
        self._total = state[1]

    def __repr__(self) -> str:
        degree = f"degree={self.degree}, " * (self._kind != "linear")
        return f"<{type(self).__name__} {degree}n_samples={np.max(self.n_samples, initial=0)}>"

    @property
    def degree(self) -> int:
        return self._degree

    @property
    def n_samples(self) -> Any:
        """The rows used so far; an array if y has several targets."""
        total = self._total
        return 0 if total is None else total.layout.shaped(total.counts())

    def update(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        nan_policy: NanPolicy = "raise",
        workers: int | None = None,
    ) -> Self:
        """Add rows. If this raises, nothing has changed.

        Samples are on the first axis of y, or in the named dimension that x lies along.
        """
        pool = pool_for(workers)
        more = summarise_chunk(
            self._kind, self._degree, Chunk(x, y, sample_weight, nan_policy), pool
        )
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            self._total = add(self._total, more, pool)
        return self

    def __add__(self, other: "Accumulator") -> Self:
        if not isinstance(other, Accumulator):
            return NotImplemented
        if other._kind != self._kind or other.degree != self.degree:
            error = TypeError if other._kind != self._kind else ValueError
            raise error(f"{self!r} and {other!r} have different terms, so they cannot be added.")
        result = copy.copy(self)
        result._total = add(result._total, other._total, DEFAULT_POOL)
        return result

    def __radd__(self, other: int) -> Self:
        """The 0 that `sum` starts from."""
        return copy.copy(self) if isinstance(other, int) and other == 0 else NotImplemented

    def _filled(self) -> Total:
        if self._total is None:
            raise ValueError("This accumulator has no rows yet. Call update first.")
        return self._total

    def solve(
        self,
        alpha: Alpha = 0.0,
        *,
        degree: Degree | None = None,
        penalty: PenaltyLike = "ridge",
        constraints: ConstraintsLike = None,
        loss: None = None,
        cov_type: None = None,
        fit_intercept: bool = True,
        cv: Literal["guarded", "gcv"] | None = None,
    ) -> Fit:
        """The fit of the rows so far. ``"auto"`` or a `Grid` chooses a ridge alpha by `cv`.

        `degree` may be lower than the accumulator's own, or a list of powers up to that. A `loss`
        or a `cov_type` would need the rows, and is refused.
        """
        total = self._filled()
        if degree is not None and self._kind == "linear":
            raise TypeError("A linear fit has no degree to choose.")
        degree = self._degree if degree is None else degree
        request = read_request(self._kind, degree, alpha, cv, penalty, fit_intercept, constraints)
        request = request.with_robustness(loss, cov_type)
        refuse_combinations(request.features() | {"an accumulator"})
        search = request.search
        if search and request.penalty.l1_ratio > 0:
            raise ValueError("Choosing alpha for the lasso needs folds, which a sum does not keep.")
        if search and search.method not in FROM_SUMMARY:
            raise ValueError('A sum keeps no rows to leave out, so cv must be "guarded" or "gcv".')
        if request.degree > self._degree:
            raise ValueError(f"degree reaches {request.degree}, but the sum has {self._degree}.")
        setup = request.setup(total.variables, total.layout, total.measures, DEFAULT_POOL)
        model = model_for(total.variables.width, request.degree)
        summaries = lower_degree(total.merged(DEFAULT_POOL), model, DEFAULT_POOL)
        return solve(summaries, setup, request.degree, alpha, search)

    def normal_equations(self) -> tuple[Floats, Floats]:
        """``(AᵀWA, AᵀWy)`` in the user's own terms, uncentred, with the column of ones first.

        Several targets add their axes in front of both. Solving these can lose digits that
        `solve` keeps.
        """
        total = self._filled()
        summaries = total.merged(DEFAULT_POOL)
        check_square(summaries.model.size, "normal_equations")
        fits, of_fit = summaries.representatives()
        factors = user_factors(summaries, fits)
        spares = bool(total.layout.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            gram = (representable(factors, "AᵀA", spares).transpose(0, 2, 1) @ factors)[of_fit]
            moments = (summaries.projection()[:, None] @ factors[of_fit])[:, 0]
        failed = summaries.spoiled() | summaries.overflowed()
        gram[failed] = moments[failed] = np.nan
        gram, moments = representable(gram, "AᵀA", spares), representable(moments, "AᵀB", spares)
        return total.layout.shaped(gram), total.layout.shaped(moments)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `ridgecore.load` reads, replacing any old one atomically."""
        from ridgecore._results import store

        store.save_total(path, self._kind, self._degree, self._total)


class PolynomialAccumulator(Accumulator):
    """`fit_polynomial` in chunks. The range of x need not be known ahead.

    Examples
    --------
    >>> total = PolynomialAccumulator(1).update([0, 1], [1, 3]).update([2], [5])
    >>> total.solve().coef.round(9)
    array([1., 2.])
    """

    _kind = "polynomial"


class LinearAccumulator(Accumulator):
    """`fit_linear` in chunks. The columns of data frames are matched by name."""

    _kind = "linear"

    def __init__(self) -> None:
        super().__init__(1)


class SurfaceAccumulator(Accumulator):
    """`fit_surface` in chunks. The columns of data frames are matched by name."""

    _kind = "surface"
