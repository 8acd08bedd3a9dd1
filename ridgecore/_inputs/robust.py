"""The options for data with outliers, and for errors that are unequal or correlated."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, Literal, get_args

from numpy.typing import ArrayLike


def _check_limit(value: Any, name: str, may_be_infinite: bool) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not float(value) > 0 or (value == math.inf and not may_be_infinite):
        allowed = "or inf for no limit" if may_be_infinite else "and finite"
        raise ValueError(f"{name} counts deviations, so it must be above 0 {allowed}, not {value}.")
    return float(value)


@dataclass(frozen=True)
class Huber:
    """A row more than k times `Fit.robust_sigma` from the fit pulls only like one that far."""

    k: float = 1.345

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", _check_limit(self.k, "Huber's k", False))

    @property
    def limits(self) -> tuple[float, float]:
        return -self.k, self.k


@dataclass(frozen=True)
class Clip:
    """Leave out the rows more than so many times `Fit.robust_sigma` below or above the fit."""

    lower: float = 3.0
    upper: float = 3.0

    def __post_init__(self) -> None:
        for side in ("lower", "upper"):
            limit = _check_limit(getattr(self, side), f"Clip's {side}", True)
            object.__setattr__(self, side, limit)

    @property
    def limits(self) -> tuple[float, float]:
        return -self.lower, self.upper


@dataclass(frozen=True, eq=False)
class Clustered:
    """Errors may be correlated in any way among rows with the same label."""

    labels: ArrayLike


@dataclass(frozen=True)
class NeweyWest:
    """Errors may be correlated among rows up to `lags` apart, counting only the rows used."""

    lags: int

    def __post_init__(self) -> None:
        if not isinstance(self.lags, numbers.Integral) or isinstance(self.lags, bool):
            raise TypeError(f"NeweyWest's lags must be an integer, not {self.lags!r}.")
        if self.lags < 0:
            raise ValueError(f"NeweyWest's lags must not be negative, but it is {self.lags}.")
        object.__setattr__(self, "lags", int(self.lags))


Loss = Huber | Clip
LossLike = Loss | Literal["huber", "clip"] | None
Unequal = Literal["HC0", "HC1", "HC2", "HC3"]
CovType = Unequal | Clustered | NeweyWest | None

LOSSES: dict[str, type[Loss]] = {"huber": Huber, "clip": Clip}


def check_loss(loss: Any) -> Loss | None:
    if loss is None or isinstance(loss, Huber | Clip):
        return loss
    if isinstance(loss, str) and loss in LOSSES:
        return LOSSES[loss]()
    error = ValueError if isinstance(loss, str) else TypeError
    raise error(
        f'loss must be None, "huber", "clip", Huber(k) or Clip(lower, upper), not {loss!r}.'
    )


def check_cov_type(cov_type: Any) -> CovType:
    if cov_type is None or isinstance(cov_type, Clustered | NeweyWest):
        return cov_type
    if isinstance(cov_type, str) and cov_type in get_args(Unequal):
        return cov_type  # type: ignore[return-value]
    error = ValueError if isinstance(cov_type, str) else TypeError
    raise error(
        'cov_type must be None, "HC0" to "HC3", Clustered(labels) or NeweyWest(lags), '
        f"not {cov_type!r}."
    )


def name_of(cov_type: CovType) -> str | None:
    """All that a fit keeps of it."""
    if isinstance(cov_type, Clustered):
        return "Clustered"
    return None if cov_type is None else str(cov_type)
