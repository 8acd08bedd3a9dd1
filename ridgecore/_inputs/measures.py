"""What an argument's numbers stand for, so that later arguments can be held to the same."""

import re
from typing import NamedTuple

KIND_NAMES = {"f": "numbers", "M": "dates", "m": "durations"}


class Measure(NamedTuple):
    kind: str = "f"  # A key of KIND_NAMES. Times count in seconds.
    unit: str | None = ""  # For dates, their calendar. None if an old file did not record it.
    binding: bool = False  # The unit is part of the values, not a note beside them.

    def __str__(self) -> str:
        if not self.unit:
            return KIND_NAMES[self.kind]
        if self.kind == "M":
            return f"dates of the {self.unit!r} calendar"
        return f"numbers in {self.unit!r}"

    def agrees_with(self, other: "Measure") -> bool:
        if self.kind != other.kind:
            return False
        if self.unit is None or other.unit is None or self.unit == other.unit:
            return True
        return not (self.unit and other.unit) and not (self.binding or other.binding)


NUMBERS = Measure()


def common_measure(known: Measure, found: Measure, name: str) -> Measure:
    """The one of the two that says more. Raises if they disagree."""
    if known.agrees_with(found):
        return found if found.unit and not known.unit else known
    problem = f"{name} holds {found}, but the fit was made on {known}."
    if known.kind != found.kind:
        raise TypeError(f"{problem} Dates, durations and numbers do not mix.")
    if known.kind == "f" and not (known.unit and found.unit):
        raise TypeError(f"{problem} Give both a unit, or neither.")
    raise TypeError(f"{problem} Convert it, to that very name.")


def _symbols(measure: Measure) -> set[str]:
    return set(re.findall(r"\b[^\W\d]+", measure.unit or ""))


class Measures(NamedTuple):
    """Of the arguments beside x."""

    y: Measure | None = NUMBERS  # None if an old file did not record it.
    weight: Measure | None = None  # None without weights.

    def common(self, other: "Measures") -> "Measures":
        if other == self:
            return self
        both = zip(self, other, ("y", "sample_weight"), strict=True)
        return Measures(*(common_measure(a, b, name) if a and b else a or b for a, b, name in both))

    def check_inverse_variance(self) -> None:
        """Weights of 1/σ² are made of the same units as y, whatever the powers."""
        y, weight = self
        if y and weight and y.binding and weight.binding and _symbols(y) != _symbols(weight):
            raise TypeError(
                f"Known errors must be in the unit of y, {y.unit!r}, but sample_weight held "
                f"{weight}. Convert the errors and fit again."
            )


UNWEIGHTED, WEIGHTED = Measures(), Measures(weight=NUMBERS)
