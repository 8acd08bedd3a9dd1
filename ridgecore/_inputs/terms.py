"""What a model's terms are, what they are called, and the limits on their number."""

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.records import Model
from ridgecore._inputs.variables import Kind, Variables
from ridgecore._kernels.limits import MAX_DEGREE, MAX_SQUARE, MAX_TERMS

model_for = functools.lru_cache(maxsize=32)(Model)


def term_factors(variables: int, degree: int) -> Iterator[tuple[int, ...]]:
    """The variables that each term multiplies, in the order of the terms."""
    for total in range(degree + 1):
        yield from itertools.combinations_with_replacement(range(variables), total)


def term_names(variables: Variables, degree: int) -> tuple[str, ...]:
    labels = variables.labels()
    if degree == 1:
        return ("1", *labels)
    return tuple(
        " ".join(labels[v] + f"^{power}" * (power > 1) for v, power in Counter(factors).items())
        if factors
        else "1"
        for factors in term_factors(len(labels), degree)
    )


def check_degree(degree: Any) -> int:
    if type(degree) is not int:
        if isinstance(degree, bool) or not hasattr(degree, "__index__"):
            hint = " To choose among several, pass Grid(...)." * hasattr(degree, "__len__")
            raise TypeError(f"degree must be an integer, not {degree!r}.{hint}")
        degree = operator.index(degree)
    if not 0 <= degree <= MAX_DEGREE:
        raise ValueError(f"degree must be from 0 to {MAX_DEGREE}, not {degree}.")
    return int(degree)


Powers = tuple[tuple[int, ...], ...]  # For each chosen term, the exponent of each variable.


def split_degree(degree: Any, kind: Kind) -> tuple[Any, Powers | None]:
    """A list becomes its highest total degree and its powers. Anything else is passed on."""
    if not isinstance(degree, list | tuple | range) and not np.ndim(degree):
        return degree, None
    listed = np.asarray(degree, object)
    if listed.size == 0 or listed.ndim > (1 if kind == "polynomial" else 2):
        wanted = "powers" if kind == "polynomial" else "tuples of exponents"
        raise ValueError(f"A list as degree must hold one or more {wanted}, not {degree!r}.")
    if any(np.ndim(each) for each in listed.flat):
        raise ValueError("Each tuple in degree must have one exponent for each column of X.")
    powers = tuple(tuple(map(check_degree, row)) for row in listed.reshape(len(listed), -1))
    if len(set(powers)) < len(powers):
        twice = Counter(powers).most_common(1)[0][0]
        raise ValueError(f"degree lists {twice[0] if listed.ndim == 1 else twice} more than once.")
    return check_degree(max(map(sum, powers))), powers


def check_derivative(order: Any, variables: Variables | None = None) -> int:
    if isinstance(order, bool) or not hasattr(order, "__index__"):
        raise TypeError(f"derivative must be an integer, not {order!r}.")
    if not 0 <= order <= MAX_DEGREE:
        raise ValueError(f"derivative must be from 0 to {MAX_DEGREE}, not {order}.")
    if order and variables and variables.kind != "polynomial":
        raise TypeError(f"derivative needs a polynomial, not a {variables.kind} fit.")
    return operator.index(order)


class Terms(NamedTuple):
    """All products of the variables up to a degree, of which a model may use only some."""

    variables: Variables
    degree: int
    chosen: tuple[int, ...] | None = None  # Their positions, in the order that the user gave.

    @property
    def size(self) -> int:
        return math.comb(self.variables.width + self.degree, self.degree)

    def names(self) -> tuple[str, ...]:
        return term_names(self.variables, self.degree)

    def is_used(self) -> NDArray[np.bool_]:
        is_used = np.full(self.size, self.chosen is None)
        is_used[list(self.chosen or ())] = True
        return is_used

    def after_intercept(self) -> list[int]:
        """The positions of those coefficients. A polynomial has one for every power."""
        if self.chosen is None or self.variables.kind == "polynomial":
            return list(range(1, self.size))
        return [k for k in self.chosen if k]


def choose_terms(variables: Variables, degree: int, powers: Powers | None) -> Terms:
    if powers is None:
        return Terms(variables, degree)
    if len(powers[0]) != variables.width:
        raise ValueError(
            f"X has {variables.width} column(s), so a list as degree must hold tuples of that many "
            "exponents. To choose among several degrees, pass Grid(...)."
        )
    places = {factors: k for k, factors in enumerate(term_factors(variables.width, degree))}
    factors = (tuple(v for v, power in enumerate(each) for _ in range(power)) for each in powers)
    return Terms(variables, degree, tuple(places[each] for each in factors))


def check_square(size: int, what: str) -> None:
    if size > MAX_SQUARE:
        raise ValueError(
            f"{what} needs a square matrix of {size:,} terms, and the limit is {MAX_SQUARE:,}."
        )


def checked_model(variables: int, degree: int, rows: int) -> Model:
    size = math.comb(variables + degree, degree)
    if size > MAX_SQUARE:
        # Only the terms of a linear fit convert to the user's without a square matrix.
        check_square(min(size, rows) if degree == 1 else size, "This fit")
        if size > MAX_TERMS:
            raise ValueError(f"This fit has {size:,} terms, and the limit is {MAX_TERMS:,}.")
    return model_for(variables, degree)
