"""What a model's terms are, what they are called, and the limits on their number."""

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ridgecore._bindings.records import Model
from ridgecore._inputs.variables import Variables
from ridgecore._kernels.limits import MAX_DEGREE, MAX_SQUARE, MAX_TERMS

model_for = functools.lru_cache(maxsize=32)(Model)


def term_factors(variables: int, degree: int) -> Iterator[tuple[int, ...]]:
    """The variables that each term multiplies, in the order of the terms."""
    for total in range(degree + 1):
        yield from itertools.combinations_with_replacement(range(variables), total)


def term_names(variables: Variables, degree: int) -> tuple[str, ...]:
    labels = variables.labels()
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
