"""The result of a rolling fit."""

from collections import ChainMap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._inputs.axes import Axis
from ridgecore._inputs.layout import Layout
from ridgecore._results import tables
from ridgecore._results.errors import tally

if TYPE_CHECKING:
    from xarray import Dataset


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
    _layout: Layout  # Of the series.
    _samples: Axis

    def __repr__(self) -> str:
        found = "".join(f", {count}" for count in tally(self.status))
        return f"<RollingFit of shape {self.fitted.shape} with {len(self.terms)} terms{found}>"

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

    def _dimensions(self) -> list[tables.Dimension]:
        """Those of y."""
        axis, dimensions = self._layout.axis, tables.dimensions_of(self._layout)
        dimensions.insert(axis, tables.sample_dimension(self._samples, self.fitted.shape[axis]))
        return dimensions

    def _results(self) -> tables.Arrays:
        results: tables.Arrays = {"coef": self.coef, "fitted": self.fitted, **self._statistics}
        return results | {"n_samples": self.n_samples, "status": self.status}

    def to_frame(self) -> Any:
        """A row for each value of y, and a column for each term and result.

        The frame is of the library that the data came in, or else of pandas, on y's index.
        """
        results = self._results()
        by_term = {"": results.pop("coef")}
        if "stderr" in results:
            by_term["stderr "] = results.pop("stderr")
        columns: tables.Arrays = {}
        for prefix, values in by_term.items():
            for k, term in enumerate(self.terms):
                columns[tables.unused(prefix + term, ChainMap(columns, results))] = values[..., k]
        return tables.indexed_frame(self._dimensions(), columns | results, self._layout)

    def to_xarray(self) -> "Dataset":
        """All results, with the dimensions and coordinates of y, and then ``term``."""
        dimensions = [*self._dimensions(), tables.term_dimension(self.terms)]
        return tables.dataset_of(dimensions, self._results())
