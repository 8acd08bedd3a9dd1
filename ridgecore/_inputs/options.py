"""What options of any kind may hold: flags, plain numbers, or candidates to choose from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.arrays import read
from ridgecore._inputs.objects import subscript
from ridgecore._inputs.values import Values


def plain_numbers(value: Any, name: str) -> Values:
    values = read(value, name)
    if value is None or values.measure.kind != "f" or values.measure.binding:
        raise TypeError(f"{name} must hold plain numbers, not {value!r}.")
    return values


def non_negative(value: Any, name: str) -> Floats:
    values = value if isinstance(value, Values) else plain_numbers(value, name)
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


@dataclass(frozen=True, init=False)
class Grid:
    """Candidates for `alpha` or `degree`, of which a fit takes the one that scores best."""

    values: tuple[Any, ...]

    def __init__(self, values: Iterable[float]) -> None:
        if isinstance(values, str) or not isinstance(values, Iterable) or np.isscalar(values):
            raise TypeError(f"Grid needs a sequence of candidates, not {values!r}.")
        items = tuple(values.tolist() if isinstance(values, np.ndarray) else values)
        if not items:
            raise ValueError("Grid needs at least one candidate.")
        vars(self)["values"] = items


@dataclass(frozen=True, init=False)
class ClosedGrid(Grid):
    """A grid whose ends are meant, so that a best candidate there is no cause for a warning."""
