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
from ridgecore._inputs.axes import Axis, as_text, conflict, positions_by_name
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.options import check_flag, non_negative, plain_numbers
from ridgecore._inputs.terms import Terms
from ridgecore._inputs.values import Values


class Labelled(tuple[float, ...]):
    """A number for each term, with labels that a fit has yet to match with its terms."""

    labels: Any

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, Labelled) and as_text(self.labels) == as_text(other.labels)
        return alike and super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


def with_labels(values: Values) -> tuple[float, ...]:
    numbers = tuple(values.floats().tolist())
    if values.axis(0).labels is None:
        return numbers
    labelled = Labelled(numbers)
    labelled.labels = values.axis(0).labels
    return labelled


def _read_factors(factors: Any) -> tuple[float, ...] | None:
    if factors is None or isinstance(factors, Labelled):
        return factors
    values = plain_numbers(factors, "factors")
    if values.array.ndim != 1:
        raise ValueError(f"factors must be one-dimensional, not of shape {values.array.shape}.")
    non_negative(values, "factors")
    return with_labels(values)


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


def _check_count(numbers: tuple[float, ...], name: str, count: int) -> None:
    if len(numbers) != count:
        raise ValueError(
            f"{name} has {len(numbers)} values, but there are {count} terms after the intercept."
        )


def check_factors(penalty: Penalty, size: int) -> None:
    if type(penalty.factors) is tuple:
        _check_count(penalty.factors, "factors", size - 1)


def in_term_order(numbers: tuple[float, ...], name: str, terms: Terms) -> tuple[float, ...]:
    """One for each coefficient after the intercept."""
    places = terms.after_intercept()
    if isinstance(numbers, Labelled):
        labels, names = numbers.labels, np.array(terms.names(), object)[places]
        # Terms of unnamed variables go by position, unless the labels are their own.
        by_label = terms.variables.names or set(names) & set(as_text(labels))
        if by_label and conflict(Axis(labels=labels), Axis(labels=names)):
            numbers = tuple(numbers[at] for at in positions_by_name(labels, names, name))
    _check_count(numbers, name, len(places))
    return tuple(numbers)


def for_terms(penalty: Penalty, terms: Terms) -> Penalty:
    """The penalty with a factor for each of these terms, used or not, in their order."""
    if penalty.factors is None:
        return penalty
    factors = np.ones(terms.size)
    factors[terms.after_intercept()] = in_term_order(penalty.factors, "factors", terms)
    return replace(penalty, factors=tuple(factors[1:].tolist()))


def check_alpha(alpha: Any, layout: Layout) -> float | Floats:
    """One strength, or a flat array with one for each fit of a batch."""
    if type(alpha) in (float, int) and 0 <= alpha < math.inf:
        return float(alpha)
    values = by_name(plain_numbers(alpha, "alpha"), "alpha", layout.axes, "the fits")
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
