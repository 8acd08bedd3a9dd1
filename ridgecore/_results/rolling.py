"""The result of a rolling fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.protocols import Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class RollingFit:
    """The fit of each row's window, in arrays of y's shape. A window without a fit has NaN.

    Attributes
    ----------
    terms
        The name of each coefficient's term.
    coef
        With a last axis of terms. A polynomial's are powers of the distance from the row's own x.
    fitted
        The window's fit at its own row.
    n_samples
        The usable rows of the window.
    status
        Integers that equal a `Status`.
    stderr, rss, r2
        As in a `Fit`, if ``statistics=True`` was passed.
    """

    terms: tuple[str, ...]
    coef: Floats
    fitted: Floats
    n_samples: Integers
    status: NDArray[np.int8]
    _statistics: dict[str, Floats]

    def __repr__(self) -> str:
        return f"<RollingFit of shape {self.fitted.shape} with {len(self.terms)} terms>"

    def _statistic(self, name: str) -> Floats:
        if name not in self._statistics:
            raise AttributeError(f"{name} was not computed. Pass statistics=True to the fit.")
        return self._statistics[name]

    @property
    def stderr(self) -> Floats:
        return self._statistic("stderr")

    @property
    def rss(self) -> Floats:
        return self._statistic("rss")

    @property
    def r2(self) -> Floats:
        return self._statistic("r2")
