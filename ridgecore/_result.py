"""The result of a fit, or of a batch of fits."""

import math
import numbers
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ridgecore import _plot, _report
from ridgecore._arrays import Floats, Integers
from ridgecore._engine.model import VERDICT
from ridgecore._engine.solving import rebase
from ridgecore._errors import PrecisionWarning, RankWarning, Status
from ridgecore._groups import positions_of
from ridgecore._predict import Points
from ridgecore._state import TOLERATED_ERROR, Layout, State
from ridgecore._statistics import Statistics, representable
from ridgecore._terms import term_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ERROR = VERDICT.index("evaluation_error")


class Fit:
    """An immutable fit, which holds a small summary of the data but no reference to them.

    In a batch every result gains the batch's axes in front, and what is a number for a single
    fit becomes an array.
    """

    _state: State

    def __init__(self, state: State) -> None:
        self.__dict__["_state"] = state

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"A Fit is immutable, so {name} cannot be changed.")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[type["Fit"], tuple[State]]:
        return Fit, (self._state,)

    def __repr__(self) -> str:
        return _report.describe(self._state)

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self._state)

    def _shaped(self, values: NDArray[Any]) -> Any:
        return self._state.layout.shaped(values)

    def _checked_coefficients(self) -> Floats:
        state = self._state
        if state.layout.shape:
            error = state.solutions[:, _ERROR].max(initial=0)
        else:
            error = state.solutions.item(_ERROR)
        if error == math.inf:
            raise OverflowError(
                "coef is beyond the range of float64. predict still works; or rescale x."
            )
        if error > TOLERATED_ERROR:
            warnings.warn(
                f"Evaluating coef in float64 can be off by {error:.0e} times the size of y, "
                "because its terms cancel. Use predict, or centre x.",
                PrecisionWarning,
                stacklevel=3,
            )
        if state.layout.shape:
            return state.layout.shaped(state.c)  # type: ignore[no-any-return]
        return state.solutions[0, state.c_offset :].copy()

    @property
    def coef(self) -> Floats:
        """The coefficients in the user's units, with terms on the last axis."""
        return self._checked_coefficients()

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The name of each coefficient's term."""
        return term_names(self._state.variables, self.degree)[self._state.first_term :]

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
        """The reciprocal condition number of the system solved, scaled to a unit diagonal."""
        return self._shaped(self._state.verdict("rcond"))

    @property
    def status(self) -> Any:
        """A `Status`; in a batch, an array of their values."""
        status = self._shaped(self._state.verdict("status").astype(np.int8))
        return status if self._state.layout.shape else Status(status)

    @property
    def rss(self) -> Any:
        """The weighted sum of squared residuals."""
        with np.errstate(over="ignore"):
            return self._shaped(representable(self._state.verdict("residual") ** 2, "rss"))

    @property
    def r2(self) -> Any:
        """Weighted R², uncentred if there is no intercept. NaN if y does not vary."""
        residual, total = self._state.verdict("residual"), self._state.verdict("total")
        return self._shaped(1 - (residual / np.where(total > 0, total, np.nan)) ** 2)

    @property
    def dof(self) -> Any:
        """`n_samples` minus the trace of the hat matrix."""
        return self._shaped(self._statistics.dof)

    @property
    def sigma(self) -> Any:
        """The deviation of a residual of weight one, ``sqrt(rss / dof)``. NaN at `dof` 0."""
        return self._shaped(self._statistics.sigma)

    @property
    def cov(self) -> Floats:
        """``sigma² H⁻¹GH⁻¹``, for ``G = AᵀWA`` and H = G plus the penalty.

        NaN for coefficients that the data do not determine.
        """
        return self._shaped(self._statistics.cov())  # type: ignore[no-any-return]

    @property
    def stderr(self) -> Floats:
        """The standard error of each coefficient."""
        return self._shaped(self._statistics.stderr)  # type: ignore[no-any-return]

    def conf_int(self, level: float = 0.95) -> Floats:
        """Lower and upper bounds of the coefficients, of shape ``(..., terms, 2)``."""
        half = self._shaped(self._statistics.quantile(level)[:, None] * self._statistics.stderr)
        coef = self._checked_coefficients()
        return np.stack([coef - half, coef + half], axis=-1)

    def predict(self, x: ArrayLike, *, groups: ArrayLike | None = None) -> Floats:
        """The fitted values at x, with samples on the axis that they had in y.

        NaN and masked x give NaN. With `groups`, each row uses the fit of its own label.
        """
        points = Points(self._state, x, groups)
        return points.arranged(points.values())

    def interval(
        self,
        x: ArrayLike,
        level: float = 0.95,
        kind: Literal["confidence", "prediction"] = "confidence",
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> tuple[Floats, Floats]:
        """``(lower, upper)`` for the curve at x or, as ``"prediction"``, for new measurements.

        After a weighted fit a prediction interval needs the `sample_weight` of the new points.
        """
        points = Points(self._state, x, groups)
        half, centre = self._statistics.half_width(points, level, kind, sample_weight), points.values()
        return points.arranged(centre - half), points.arranged(centre + half)

    def with_known_sigma(self, sigma: float = 1.0) -> "Fit":
        """The same fit for errors known to be ``sigma / sqrt(weight)``, with normal quantiles."""
        if not isinstance(sigma, numbers.Real) or not 0 < sigma < math.inf:
            raise ValueError(f"sigma must be a positive, finite number, not {sigma!r}.")
        return Fit(self._state._replace(known_sigma=float(sigma)))

    def _single(self, method: str) -> State:
        if self._state.layout.shape:
            raise ValueError(f"{method} needs a single fit. Pick one of the batch with fit[i].")
        return self._state

    def summary(self) -> str:
        """A text table of the coefficients and their statistics; for a batch, an overview."""
        return _report.tabulate(self._statistics, self.terms)

    def plot(self, x: ArrayLike, y: ArrayLike, ax: "Axes | None" = None) -> "Axes":
        """Draw the data, the curve and its 95% band; with several variables, y against the fit."""
        self._single("plot")
        return _plot.plot_fit(self._statistics, x, y, ax)

    def to_numpy(self) -> np.polynomial.Polynomial:
        """The polynomial in a variable that maps the data's range to [−1, 1]."""
        state = self._single("to_numpy")
        if state.variables.kind != "polynomial":
            raise TypeError(f"to_numpy needs a polynomial, not a {state.variables.kind} fit.")
        if self.status == Status.NAN:
            return np.polynomial.Polynomial(state.z[0])
        low, high = (state.summaries.head(end).item() for end in ("low", "high"))
        if low == high:
            low, high = low - (abs(low) or 1), high + (abs(high) or 1)
        centre, scale = low / 2 + high / 2, 2 / (high - low)
        coef = representable(rebase(state.summaries, state.z[0], centre, scale), "to_numpy()")
        # Mapping x rounds too, by an amount that grows with its offset.
        growth = np.abs(coef) @ (1 + np.arange(len(coef)) * abs(centre * scale))
        if np.finfo(float).eps * growth > TOLERATED_ERROR * state.rms()[0]:
            warnings.warn(
                "This polynomial cannot reproduce the fit in float64. Use predict.",
                PrecisionWarning,
                stacklevel=2,
            )
        return np.polynomial.Polynomial(coef, domain=[low, high])

    @property
    def groups(self) -> NDArray[Any] | None:
        """The sorted labels along the first axis of the results, or None."""
        labels = self._state.layout.groups
        return None if labels is None else labels.copy()

    def group(self, label: object) -> "Fit":
        """The fit of one label."""
        labels = self._state.layout.groups
        if labels is None:
            raise ValueError("This fit was made without groups.")
        wanted = np.fromiter([label], object) if labels.dtype == object else np.array([label])
        try:
            return self[int(positions_of(wanted, labels)[0])]
        except ValueError:
            raise KeyError(f"No group has the label {label!r}.") from None

    @cached_property
    def _numbers(self) -> Integers:
        if not self._state.layout.shape:
            raise TypeError("A single fit has no length and cannot be indexed.")
        return np.arange(len(self._state.solutions)).reshape(self._state.layout.shape)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator["Fit"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> "Fit":
        """Some fits of a batch, by position, with any NumPy index."""
        fits, old = np.asarray(self._numbers[key]), self._state.layout
        axis = max(0, old.axis - max(0, len(old.shape) - fits.ndim))
        labels = None
        if old.groups is not None and fits.ndim == len(old.shape) and fits.size:
            groups = fits.reshape(len(fits), -1) // math.prod(old.shape[1:])
            if (groups == groups[:, :1]).all() and (np.diff(groups[:, 0]) > 0).all():
                labels = old.groups[groups[:, 0]]
        elif old.groups is not None:
            axis = min(old.axis, fits.ndim)
        return Fit(self._state.take(fits.ravel(), Layout(fits.shape, axis, labels)))


def announce(fit: Fit, stacklevel: int) -> Fit:
    """Raise or warn about a new fit's status."""
    state = fit._state
    status = state.verdict("status")
    if state.layout.shape:
        deficient = np.count_nonzero(status == Status.RANK_DEFICIENT)
        which = f"{deficient} of {len(status)} fits (see status)" if deficient else ""
    elif status.item() == Status.EMPTY:
        raise ValueError(
            "x and y have no usable row: there are 0 rows, or each is masked, is NaN "
            "or has a sample_weight of 0."
        )
    else:
        which = "this fit" if status.item() == Status.RANK_DEFICIENT else ""
    if which:
        warnings.warn(
            f"The data do not determine every coefficient of {which}, so those of minimum norm "
            "were chosen. Use fewer terms, or a penalty.",
            RankWarning,
            stacklevel=stacklevel,
        )
    return fit
