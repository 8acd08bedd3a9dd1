"""The penalty, and its strength."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ridgecore._bindings.protocols import Floats
from ridgecore._bindings.records import Regulariser
from ridgecore._inputs.alignment import by_name
from ridgecore._inputs.arrays import read
from ridgecore._inputs.axes import Axis, as_text, conflict, positions_by_name
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.objects import subscript
from ridgecore._inputs.terms import term_names
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import Variables


def _plain_numbers(value: Any, name: str) -> Values:
    values = read(value, name)
    if value is None or values.measure.kind != "f" or values.measure.binding:
        raise TypeError(f"{name} must hold plain numbers, not {value!r}.")
    return values


def non_negative(value: Any, name: str) -> Floats:
    values = value if isinstance(value, Values) else _plain_numbers(value, name)
    if values.hidden is not None and values.hidden.any():
        raise TypeError(f"{name} must hold plain numbers, but some of them are masked.")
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


class LabelledFactors(tuple[float, ...]):
    """Factors that came with labels, until a fit has matched those with its terms."""

    labels: Any

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, LabelledFactors) and as_text(self.labels) == as_text(other.labels)
        return alike and super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


def _read_factors(factors: Any) -> tuple[float, ...] | None:
    if factors is None or isinstance(factors, LabelledFactors):
        return factors
    values = _plain_numbers(factors, "factors")
    if values.array.ndim != 1:
        raise ValueError(f"factors must be one-dimensional, not of shape {values.array.shape}.")
    numbers = tuple(non_negative(values, "factors").tolist())
    if values.axis(0).labels is None:
        return numbers
    labelled = LabelledFactors(numbers)
    labelled.labels = values.axis(0).labels
    return labelled


@dataclass(frozen=True, init=False)
class Penalty:
    """What `alpha` multiplies: ``Σⱼ φⱼ (ρ |sⱼcⱼ| + ½ (1 − ρ) (sⱼcⱼ)²)``.

    Parameters
    ----------
    l1_ratio
        ρ: 0 is ridge, 1 is the lasso, and values between are the elastic net.
    factors
        φ, one for each term after the intercept. A factor of 0 leaves its term free. The labels
        of a series are matched with the names of the terms.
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
        vars(self).update(
            l1_ratio=float(l1_ratio),
            factors=_read_factors(factors),
            intercept=check_flag(intercept, "intercept"),
            standardize=check_flag(standardize, "standardize"),
        )


PenaltyLike = Penalty | Literal["ridge", "lasso"]
RIDGE = Penalty()
_NAMED = {"ridge": RIDGE, "lasso": Penalty(l1_ratio=1)}
PLAIN_RIDGE = Regulariser()


def check_penalty(penalty: Any) -> Penalty:
    if isinstance(penalty, str):
        if penalty in _NAMED:
            return _NAMED[penalty]
    elif isinstance(penalty, Penalty):
        return penalty
    error = ValueError if isinstance(penalty, str) else TypeError
    raise error(f'penalty must be "ridge", "lasso" or a Penalty, not {penalty!r}.')


def check_factors(penalty: Penalty, size: int) -> None:
    if type(penalty.factors) is tuple and len(penalty.factors) != size - 1:
        raise ValueError(
            f"factors has {len(penalty.factors)} values, "
            f"but there are {size - 1} terms after the intercept."
        )


def for_terms(penalty: Penalty, variables: Variables, degree: int) -> Penalty:
    """The penalty with a factor for each of these terms, in their order."""
    factors = penalty.factors
    if isinstance(factors, LabelledFactors):
        terms = np.array(term_names(variables, degree)[1:], object)
        # Terms of unnamed variables go by position, unless the labels are their own.
        by_label = variables.names or set(terms) & set(as_text(factors.labels))
        positions = list(range(len(factors)))
        if by_label and conflict(Axis(labels=factors.labels), Axis(labels=terms)):
            positions = positions_by_name(factors.labels, terms, "factors")
        penalty = replace(penalty, factors=tuple(factors[at] for at in positions))
    if factors is not None:
        check_factors(penalty, math.comb(variables.width + degree, degree))
    return penalty


def check_alpha(alpha: Any, layout: Layout) -> float | Floats:
    """One strength, or a flat array with one for each fit of a batch."""
    if type(alpha) in (float, int) and 0 <= alpha < math.inf:
        return float(alpha)
    values = by_name(_plain_numbers(alpha, "alpha"), "alpha", layout.axes, "the fits")
    alphas = non_negative(values, "alpha")
    if alphas.ndim == 0:
        return float(alphas)
    try:
        return np.broadcast_to(alphas, layout.shape).flatten()
    except ValueError:
        raise ValueError(
            f"alpha has shape {alphas.shape}, but the fits have shape {layout.shape}. "
            "To choose among candidates, pass Grid(...)."
        ) from None
