"""The penalty, and its strength."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ridgecore._arrays import Floats, as_values, subscript
from ridgecore._engine.model import Rule


def non_negative(value: Any, name: str) -> Floats:
    values = as_values(value, name)
    if value is None or values.kind != "f" or values.hidden is not None:
        raise TypeError(f"{name} must hold plain numbers, not {value!r}.")
    array = values.floats()
    bad = ~((array >= 0) & (array < np.inf))
    if bad.any():
        index = np.unravel_index(bad.argmax(), bad.shape)
        raise ValueError(
            f"{subscript(name, index)} is {array[index]}. It must be finite and not negative."
        )
    return array


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


@dataclass(frozen=True, init=False)
class Penalty:
    """What `alpha` multiplies: ``Σⱼ φⱼ (ρ |sⱼcⱼ| + ½ (1 − ρ) (sⱼcⱼ)²)``.

    Parameters
    ----------
    l1_ratio
        ρ: 0 is ridge, 1 is the lasso, and values between are the elastic net.
    factors
        φ, one for each term after the intercept. A factor of 0 leaves its term free.
    intercept
        Penalise the intercept too, which makes ridge exactly ``(AᵀA + αI)⁻¹AᵀB``.
    standardize
        Let sⱼ be the weighted standard deviation of term j, not 1. Coefficients stay in the
        user's units.
    """

    l1_ratio: float
    factors: tuple[float, ...] | None
    intercept: bool
    standardize: bool

    def __init__(
        self,
        l1_ratio: float = 0.0,
        factors: ArrayLike | None = None,
        intercept: bool = False,
        standardize: bool = False,
    ) -> None:
        if not isinstance(l1_ratio, numbers.Real):
            raise TypeError(f"l1_ratio must be a number, not {l1_ratio!r}.")
        if not 0 <= l1_ratio <= 1:
            raise ValueError(f"l1_ratio must be from 0 to 1, not {l1_ratio}.")
        checked = None if factors is None else non_negative(factors, "factors")
        if checked is not None and checked.ndim != 1:
            raise ValueError(f"factors must be one-dimensional, not of shape {checked.shape}.")
        vars(self).update(
            l1_ratio=float(l1_ratio),
            factors=None if checked is None else tuple(checked.tolist()),
            intercept=check_flag(intercept, "intercept"),
            standardize=check_flag(standardize, "standardize"),
        )


PenaltyLike = Penalty | Literal["ridge", "lasso"]
RIDGE = Penalty()
_NAMED = {"ridge": RIDGE, "lasso": Penalty(l1_ratio=1)}
PLAIN_RULE = Rule(0, None, False, False, True)


def check_penalty(penalty: Any) -> Penalty:
    if isinstance(penalty, str):
        if penalty in _NAMED:
            return _NAMED[penalty]
    elif isinstance(penalty, Penalty):
        return penalty
    error = ValueError if isinstance(penalty, str) else TypeError
    raise error(f'penalty must be "ridge", "lasso" or a Penalty, not {penalty!r}.')


def check_factors(penalty: Penalty, size: int) -> None:
    if penalty.factors is not None and len(penalty.factors) != size - 1:
        raise ValueError(
            f"factors has {len(penalty.factors)} values, "
            f"but there are {size - 1} terms after the intercept."
        )


def check_alpha(alpha: Any, shape: tuple[int, ...]) -> float | Floats:
    """One strength, or a flat array with one for each fit of a batch of this shape."""
    if type(alpha) in (float, int) and 0 <= alpha < math.inf:
        return float(alpha)
    alphas = non_negative(alpha, "alpha")
    if alphas.ndim == 0:
        return float(alphas)
    try:
        return np.broadcast_to(alphas, shape).flatten()
    except ValueError:
        raise ValueError(
            f"alpha has shape {alphas.shape}, but the fits have shape {shape}. "
            "To choose among candidates, pass Grid(...)."
        ) from None
