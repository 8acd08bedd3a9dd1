"""What a user knows of a fit beforehand, and the same as arrays for the solver."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.arrays import read
from ridgecore._inputs.axes import UNLABELLED, check_same_samples
from ridgecore._inputs.measures import NUMBERS, Measures, common_measure
from ridgecore._inputs.objects import subscript
from ridgecore._inputs.options import check_flag, plain_numbers
from ridgecore._inputs.penalty import in_term_order, with_labels
from ridgecore._inputs.terms import Terms, check_derivative
from ridgecore._inputs.values import Values, exact_pairs
from ridgecore._inputs.variables import (
    Variables,
    open_table,
    read_variables,
)


def _pairs(values: Values, name: str) -> Floats:
    """With a last axis for the two float64 whose sum is each value."""
    if values.hidden is not None and values.hidden.any():
        raise ValueError(f"{name} must not be masked.")
    exact = exact_pairs(values)
    pairs = np.stack([exact["high"], exact["low"]], axis=-1)
    bad = ~np.isfinite(pairs[..., 0])
    if bad.any():
        index = np.unravel_index(bad.argmax(), bad.shape)
        raise ValueError(f"{subscript(name, index)} is {pairs[index][0]}. It must be finite.")
    return pairs


def read_span(span: Any, name: str, variables: Variables | None = None) -> Floats:
    """Two values of a polynomial's x, each as a pair of float64."""
    ends = read(span, name)
    if ends.array.shape != (2,):
        raise ValueError(f"{name} must be (low, high), not {span!r}.")
    if variables:
        common_measure(variables.each_measure()[0], ends.measure, name)
    pairs = _pairs(ends, name)
    if (pairs[1] - pairs[0]).sum() < 0:
        raise ValueError(f"{name} must be (low, high), but {span!r} descends.")
    return pairs


@dataclass(frozen=True, eq=False)
class Through:
    """The fit, or a derivative of a polynomial, is y at x.

    x is one point or several: numbers or times for a polynomial, and otherwise rows like those
    of X. y is one value for all of them, or one for each.
    """

    x: ArrayLike
    y: ArrayLike
    derivative: int = 0

    def __post_init__(self) -> None:
        check_derivative(self.derivative)

    def _read_x(self, variables: Variables) -> list[Values]:
        """With points on the first axis."""
        if variables.kind == "polynomial":
            x = read(self.x, "Through's x")
            common_measure(variables.each_measure()[0], x.measure, "Through's x")
            if x.array.ndim > 1:
                raise ValueError(f"Through's x must be one-dimensional, not {x.array.shape}.")
            return [x.reshaped((-1,), x.axes)]
        table: Any = self.x
        if np.ndim(table) == 0:
            raise ValueError(
                f"Through's x must be a row like those of X, or several, not {table!r}."
            )
        if np.ndim(table) == 1:
            row = read(table, "Through's x")
            table = row.reshaped((1, -1), row.axes and (UNLABELLED, row.axis(0)))
        return read_variables(variables.kind, open_table(table), known=variables).values

    def _points(self, variables: Variables, measures: Measures) -> Floats:
        check_derivative(self.derivative, variables)
        parts, y = self._read_x(variables), read(self.y, "Through's y")
        count = len(parts[0].array)
        if y.array.shape not in ((), (count,)):
            raise ValueError(f"Through has {count} x, but its y has shape {y.array.shape}.")
        check_same_samples({"Through's x": parts[0].axis(0), "its y": y.axis(0)})
        if self.derivative and y.measure.binding:
            raise TypeError("The value of a derivative must be a plain number, in the fit's units.")
        if not self.derivative and y.measure != NUMBERS:
            measures.common(Measures(y.measure))
        x = [_pairs(part, "Through's x").reshape(count, -1 if count else 0) for part in parts]
        values = np.broadcast_to(_pairs(y, "Through's y").sum(axis=-1), count)
        table = np.column_stack([np.full(count, self.derivative), values, *x])
        return table.reshape(count, 2 + 2 * variables.width)


def _read_bound(value: Any, name: str, impossible: float) -> float | tuple[float, ...]:
    if type(value) in (int, float) and (abs(value) < 2**53 or value == -impossible):
        return float(value)
    if value is None or isinstance(value, dict):
        raise TypeError(
            f"{name} must be numbers, with {-impossible} for no bound, or a pandas Series of them "
            f"by the names of terms, not {value!r}."
        )
    values = plain_numbers(value, name)
    floats = values.floats()
    if floats.ndim > 1:
        raise ValueError(f"{name} must be a number or one for each term, not {floats.shape}.")
    is_masked = values.hidden is not None and values.hidden.any()
    if is_masked or np.isnan(floats).any() or (floats == impossible).any():
        raise ValueError(f"{name} must hold numbers, or {-impossible} for no bound, not {value!r}.")
    return with_labels(values) if floats.ndim else float(floats)


@dataclass(frozen=True, init=False)
class Bounds:
    """``lb ≤ coef ≤ ub`` for the coefficients after the intercept.

    Each is one number for all of them, or one for each. The labels of a series are matched with
    the names of the terms.
    """

    lb: float | tuple[float, ...]
    ub: float | tuple[float, ...]

    def __init__(self, lb: ArrayLike = -math.inf, ub: ArrayLike = math.inf) -> None:
        vars(self).update(lb=_read_bound(lb, "lb", math.inf), ub=_read_bound(ub, "ub", -math.inf))

    def _only_forbids_negatives(self) -> bool:
        lb, ub = ({*each} if isinstance(each, tuple) else {each} for each in (self.lb, self.ub))
        return lb <= {0, -math.inf} and ub <= {math.inf}


@dataclass(frozen=True, eq=False)
class Monotone:
    """A polynomial never falls, or never rises, at any x in `over`.

    That is ``(low, high)``, and by default the range of each fit's data.
    """

    increasing: bool = True
    over: ArrayLike | None = None

    def __post_init__(self) -> None:
        check_flag(self.increasing, "increasing")
        if self.over is not None:
            read_span(self.over, "over")

    def _range(self, variables: Variables) -> list[float]:
        if variables.kind != "polynomial":
            raise TypeError(f"Monotone needs a polynomial, not a {variables.kind} fit.")
        ends = np.full(4, np.nan) if self.over is None else read_span(self.over, "over", variables)
        return [1 if self.increasing else -1, *ends.flat]


Constraint = Through | Bounds | Monotone
ConstraintsLike = Constraint | Sequence[Constraint] | None


def check_constraints(given: Any) -> tuple[Constraint, ...]:
    if given is None:
        return ()
    constraints = tuple(given) if isinstance(given, list | tuple) else (given,)
    for each in constraints:
        if not isinstance(each, Constraint):
            raise TypeError(f"constraints must be Through, Bounds or Monotone, not {each!r}.")
    return constraints


def kind_of(constraint: Constraint) -> str:
    """Its name in the table of what works with what."""
    if isinstance(constraint, Bounds):
        return "Bounds(lb=0)" if constraint._only_forbids_negatives() else "Bounds"
    return "Through" if isinstance(constraint, Through) else "Monotone"


class Conditions(NamedTuple):
    """The fields of the struct `Constraints`, with a row for each point and range."""

    lower: Floats
    upper: Floats
    points: Floats
    ranges: Floats

    def first(self, size: int) -> "Conditions":
        """For that many leading terms."""
        return self._replace(lower=self.lower[:size], upper=self.upper[:size])


def _limits(bound: float | tuple[float, ...], name: str, terms: Terms, none: float) -> Floats:
    """By term. One number is only for those in the model."""
    limits = np.full(terms.size, none)
    if isinstance(bound, tuple):
        limits[terms.after_intercept()] = in_term_order(bound, name, terms)
    else:
        limits[1:] = np.where(terms.is_used()[1:], bound, none)
    return limits


def conditions_for(
    constraints: Sequence[Constraint], terms: Terms, measures: Measures
) -> Conditions | None:
    """None if they restrict nothing. A constant that is left out needs no condition."""
    if not constraints and terms.chosen is None:
        return None
    variables = terms.variables
    upper = np.where(terms.is_used(), math.inf, 0)
    upper[0] = math.inf
    lower, points, ranges = 0 - upper, [np.empty((0, 2 + 2 * variables.width))], []
    for each in constraints:
        if isinstance(each, Bounds):
            lower = np.maximum(lower, _limits(each.lb, "lb", terms, -math.inf))
            upper = np.minimum(upper, _limits(each.ub, "ub", terms, math.inf))
        elif isinstance(each, Through):
            points.append(each._points(variables, measures))
        else:
            ranges.append(each._range(variables))
    if (lower > upper).any():
        k = int((lower > upper).argmax())
        raise ValueError(
            f"The constraints contradict each other: the coefficient of {terms.names()[k]} must "
            f"be at least {lower[k]:g} and at most {upper[k]:g}."
        )
    found = Conditions(lower, upper, np.concatenate(points), np.reshape(ranges, (-1, 5)))
    if not (len(found.points) or ranges or np.isfinite([lower, upper]).any()):
        return None
    return found
