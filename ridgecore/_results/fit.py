"""The result of a fit, or of a batch of fits.

Reports, plots and files are imported on first use, which keeps importing the package quick.
"""

import math
import numbers
from collections.abc import Iterator
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ridgecore._bindings.caching import cached_property
from ridgecore._bindings.pool import ONE_THREAD
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._inputs.dask import is_lazy
from ridgecore._inputs.labels import one_label, positions_of
from ridgecore._inputs.robust import Huber
from ridgecore._inputs.terms import check_derivative, term_names
from ridgecore._results import tables
from ridgecore._results.errors import Status
from ridgecore._results.invert import Readings
from ridgecore._results.lazy import predict_lazily
from ridgecore._results.outliers import find_outliers, find_residuals, scales_of
from ridgecore._results.precision import (
    as_polynomial,
    check_propagation,
    coef_in_range,
    report_coef_error,
)
from ridgecore._results.predict import Points
from ridgecore._results.selection import Record, Selection
from ridgecore._results.state import TOLERATED_ERROR, State
from ridgecore._results.statistics import Statistics, representable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset


class Fit:
    """An immutable fit, which holds a small summary of the data but no reference to them.

    In a batch every result gains the batch's axes in front, and what is a number for a single
    fit becomes an array.
    """

    _state: State
    _record: Record | None

    def __init__(self, state: State, record: Record | None = None) -> None:
        fields = self.__dict__
        fields["_state"], fields["_record"] = state, record

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"A Fit is immutable, so {name} cannot be changed.")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[type["Fit"], tuple[State, Record | None]]:
        return Fit, (self._state, self._record)

    def __repr__(self) -> str:
        from ridgecore._results import report

        return report.describe(self._state)

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self._state)

    def _shaped(self, values: NDArray[Any]) -> Any:
        return self._state.setup.layout.shaped(values)

    @property
    def coef(self) -> Floats:
        """The coefficients in the user's units, with terms on the last axis."""
        state = self._state
        error = state.solutions.worst_evaluation_error
        if error == math.inf and state.spares:
            return self._shaped(coef_in_range(state))  # type: ignore[no-any-return]
        if error > TOLERATED_ERROR:
            report_coef_error(error)
        if state.setup.layout.shape or state.setup.chosen:
            return self._shaped(state.c)  # type: ignore[no-any-return]
        return state.solutions.single_c(state.setup.first_term)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The name of each coefficient's term."""
        setup = self._state.setup
        return tuple(np.array(term_names(setup.variables, self.degree), object)[setup.shown])

    @property
    def alpha(self) -> Any:
        """The strength of the penalty."""
        return self._shaped(np.broadcast_to(self._state.alpha, len(self._state.solutions)))

    @property
    def degree(self) -> int:
        return self._state.summaries.model.degree

    @property
    def n_samples(self) -> Any:
        """The rows used: not masked, not NaN, and of weight above zero."""
        return self._shaped(self._state.summaries.head("count").astype(np.int64))

    @property
    def rank(self) -> Any:
        """The rank of the model's terms on the data, whatever the penalty."""
        return self._shaped(self._statistics.rank)

    @property
    def rcond(self) -> Any:
        """The reciprocal condition number of the system solved, usually at a unit diagonal."""
        return self._shaped(self._state.solutions.field("rcond"))

    @property
    def status(self) -> Any:
        """A `Status`; in a batch, an array of their values."""
        status = self._shaped(self._state.solutions.field("status").astype(np.int8))
        return status if self._state.setup.layout.shape else Status(status)

    @property
    def rss(self) -> Any:
        """The weighted sum of squared residuals."""
        with np.errstate(over="ignore"):
            rss = self._state.solutions.field("residual") ** 2
        return self._shaped(representable(rss, "rss", self._state.spares))

    @property
    def r2(self) -> Any:
        """Weighted R², uncentred if there is no intercept. NaN if y does not vary."""
        return self._shaped(self._statistics.r2)

    @property
    def dof(self) -> Any:
        """`n_samples` minus the trace of the hat matrix."""
        return self._shaped(self._statistics.dof)

    @property
    def sigma(self) -> Any:
        """The deviation of a residual of weight one, ``sqrt(rss / dof)``. NaN at `dof` 0."""
        return self._shaped(self._statistics.sigma)

    @property
    def robust_sigma(self) -> Any:
        """The median size of the weighted residuals, scaled like `sigma`. Needs a `loss`."""
        return self._shaped(scales_of(self._state, "robust_sigma").sigma)

    @property
    def cov(self) -> Floats:
        """``sigma² H⁻¹GH⁻¹``, for ``G = AᵀWA`` and H = G plus the penalty; or by `cov_type`.

        NaN for coefficients that the data do not determine.
        """
        cov = self._statistics.cov()
        check_propagation(self._statistics)
        return self._shaped(cov)  # type: ignore[no-any-return]

    @property
    def stderr(self) -> Floats:
        """The standard error of each coefficient."""
        return self._shaped(self._statistics.stderr)  # type: ignore[no-any-return]

    @property
    def tvalues(self) -> Floats:
        """Each coefficient over its standard error."""
        return self._shaped(self._statistics.tvalues)  # type: ignore[no-any-return]

    @property
    def pvalues(self) -> Floats:
        """The chance of a larger ``|tvalues|``, if the true coefficient is 0."""
        return self._shaped(self._statistics.pvalues())  # type: ignore[no-any-return]

    def conf_int(self, level: float = 0.95) -> Floats:
        """Lower and upper bounds of the coefficients, of shape ``(..., terms, 2)``."""
        with np.errstate(over="ignore"):
            half = self._shaped(self._statistics.quantile(level)[:, None] * self._statistics.stderr)
        return np.stack(self._bounds(self.coef, half), axis=-1)

    def _bounds(self, centre: Floats, half: Floats) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore"):
            lower, upper = centre - half, centre + half
        if not self._state.spares:
            return lower, upper
        return representable(lower, "lower", True), representable(upper, "upper", True)

    def predict(
        self, x: ArrayLike, derivative: int = 0, *, groups: ArrayLike | None = None
    ) -> Floats:
        """The fitted values at x, or a polynomial's derivative.

        Samples are on the axis that they had in y. NaN and masked x give NaN. With `groups`, each
        row uses the fit of its own label. A Dask collection gives a lazy Dask array.
        """
        if is_lazy(x, "x"):
            return self._predict_lazily(x, groups, derivative)  # type: ignore[no-any-return]
        points = Points(self._state, x, groups, derivative)
        return points.arranged(points.values())

    def _predict_lazily(self, x: Any, groups: Any, derivative: int) -> Any:
        setup = self._state.setup
        if groups is not None:
            raise ValueError("groups does not work with Dask collections.")
        fit = Fit(self._state._replace(setup=setup._replace(pool=ONE_THREAD)))
        predict = partial(fit.predict, derivative=check_derivative(derivative, setup.variables))
        return predict_lazily(predict, x, setup.variables, setup.layout)

    def residuals(self, x: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Floats:
        """``y - predict(x)``, without weights. NaN where either is missing or masked."""
        points = Points(self._state, x, groups)
        return points.arranged(find_residuals(points, points.observed(y)))

    def outliers(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> NDArray[np.bool_]:
        """Whether each row is past the limits of the `loss`. False for rows that do not count."""
        points = Points(self._state, x, groups)
        return points.arranged(find_outliers(points, y, sample_weight))

    def invert(
        self, y: ArrayLike, within: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Floats:
        """The x at which a polynomial equals y, or NaN if there is none.

        `within` is ``(low, high)``, and by default the range of the data. The curve must not turn
        there. Shapes and `groups` are as in `predict`.
        """
        return Readings(self._state, y, groups).inverted(within)

    def interval(
        self,
        x: ArrayLike,
        level: float = 0.95,
        kind: Literal["confidence", "prediction"] = "confidence",
        *,
        derivative: int = 0,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> tuple[Floats, Floats]:
        """``(lower, upper)`` for the curve at x or, as ``"prediction"``, for new measurements.

        After a weighted fit a prediction interval needs the `sample_weight` of the new points.
        """
        points = Points(self._state, x, groups, derivative)
        if derivative and kind == "prediction":
            raise ValueError('A derivative is not measured, so its kind must be "confidence".')
        half = self._statistics.half_width(points, level, kind, sample_weight)
        lower, upper = self._bounds(points.values(), half)
        return points.arranged(lower), points.arranged(upper)

    def with_known_sigma(self, sigma: float = 1.0) -> "Fit":
        """The same fit for errors known to be ``sigma / sqrt(weight)``, with normal quantiles."""
        if not isinstance(sigma, numbers.Real) or not 0 < sigma < math.inf:
            raise ValueError(f"sigma must be a positive, finite number, not {sigma!r}.")
        setup = self._state.setup
        if setup.cov_type or isinstance(setup.loss, Huber):
            raise ValueError(
                f"{setup.cov_type or 'Huber'} estimates the errors from the residuals, so they "
                "cannot be known too. Fit without it."
            )
        setup.measures.check_inverse_variance()
        return Fit(self._state._replace(known_sigma=float(sigma)), self._record)

    @cached_property
    def selection(self) -> Selection | None:
        """What the search for alpha or the degree tried; None if there was no search."""
        return Selection(self._record) if self._record else None

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `ridgecore.load` reads, replacing any old one atomically."""
        from ridgecore._results import store

        store.save_fit(path, self._state, self._record)

    def _single(self, method: str) -> State:
        if self._state.setup.layout.shape:
            raise ValueError(f"{method} needs a single fit. Pick one of the batch with fit[i].")
        return self._state

    def summary(self) -> str:
        """A text table of the coefficients and their statistics; for a batch, an overview."""
        from ridgecore._results import report

        return report.tabulate(self._statistics, self.terms).text()

    def _repr_html_(self) -> str | None:
        from ridgecore._results import report

        return report.in_notebook(self._statistics, self.terms)

    def _by_term(self) -> dict[str, Floats]:
        names, coef = ("stderr", "t", "p", "lower", "upper"), self.coef
        if not self._state.has_errors:
            return {"coef": coef} | {name: np.full_like(coef, np.nan) for name in names}
        bounds = np.moveaxis(self.conf_int(), -1, 0)
        values = self.stderr, self.tvalues, self.pvalues, *bounds
        return {"coef": coef} | dict(zip(names, values, strict=True))

    def _dimensions(self) -> list[tables.Dimension]:
        return [*tables.dimensions_of(self._state.setup.layout), tables.term_dimension(self.terms)]

    def to_frame(self) -> Any:
        """A row for each fit and term: its labels, coef, stderr, t, p, and 95% lower and upper.

        The frame is of the library that the data came in, or else of pandas.
        """
        library = self._state.setup.layout.library
        return tables.frame_of(self._dimensions(), self._by_term(), library)

    def to_xarray(self) -> "Dataset":
        """The columns of `to_frame`, and each fit's n_samples, rss, r2 and status.

        Its dimensions are the groups, those of y without the samples, and ``term``.
        """
        by_fit = {name: getattr(self, name) for name in ("n_samples", "rss", "r2", "status")}
        return tables.dataset_of(self._dimensions(), self._by_term() | by_fit)

    def plot(
        self,
        x: ArrayLike,
        y: ArrayLike,
        ax: "Axes | None" = None,
        *,
        sample_weight: ArrayLike | None = None,
        residuals: bool = False,
    ) -> "Axes":
        """Draw the data, the curve and its 95% band; with several variables, y against the fit.

        The outliers of a `loss` are marked. `residuals` adds a panel of those under the axes.
        """
        from ridgecore._results import plot

        self._single("plot")
        return plot.plot_fit(self._statistics, x, y, sample_weight, residuals, ax)

    def to_numpy(self) -> np.polynomial.Polynomial:
        """The polynomial in a variable that maps the data's range to [−1, 1]."""
        return as_polynomial(self._single("to_numpy"))

    @property
    def groups(self) -> NDArray[Any] | None:
        """The sorted labels along the first axis of the results, or None."""
        labels = self._state.setup.layout.groups
        return None if labels is None else labels.copy()

    def group(self, label: object) -> "Fit":
        """The fit of one label."""
        labels = self._state.setup.layout.groups
        if labels is None:
            raise ValueError("This fit was made without groups.")
        try:
            return self[int(positions_of(one_label(label), labels)[0])]
        except ValueError:
            raise KeyError(f"No group has the label {label!r}.") from None

    @cached_property
    def _numbers(self) -> Integers:
        if not self._state.setup.layout.shape:
            raise TypeError("A single fit has no length and cannot be indexed.")
        return np.arange(len(self._state.solutions)).reshape(self._state.setup.layout.shape)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator["Fit"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> "Fit":
        """Some fits of a batch, by position, with any NumPy index."""
        if isinstance(key, str):
            way = f"fit.group({key!r})"
            if self._state.setup.layout.groups is None:
                way = f"a mask such as fit[y.columns == {key!r}][0], or fit.to_frame()"
            raise TypeError(f"fit[...] goes by position. For a label, use {way}.")
        fits = np.asarray(self._numbers[self._state.setup.layout.positional(key)])
        taken = fits.ravel(), self._state.setup.layout.take(fits)
        return Fit(self._state.take(*taken), self._record and self._record.take(*taken))
