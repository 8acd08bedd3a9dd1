"""From readings of y back to a polynomial's x."""

import math
from typing import Any

import numpy as np

from ridgecore._bindings.predict import find_spans, inverse_values
from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.constraints import read_span
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.measures import Measures
from ridgecore._inputs.values import Values
from ridgecore._results.errors import warn
from ridgecore._results.predict import Points
from ridgecore._results.state import State

_ADVICE = "Pass a `within` in which it does not turn, or fit with constraints=Monotone()."


def _report_turns(turns: Floats, layout: Layout) -> None:
    turning = np.flatnonzero(~np.isnan(turns[:, 0]))
    if not len(turning):
        return
    places = ", ".join(f"{x:.12g}" for x in turns[turning[0]] if not np.isnan(x))
    if not layout.shape:
        raise ValueError(f"The curve turns at x = {places}, so y may have several x. {_ADVICE}")
    index = list(map(int, np.unravel_index(turning[0], layout.shape)))
    first = f"fit{index}"
    if layout.groups is not None:
        first += f" (group {layout.groups[index[0]]})"
    warn(
        f"{len(turning)} of {len(turns)} curves turn, so their x are NaN. The first is {first}, "
        f"at x = {places}. {_ADVICE}",
        RuntimeWarning,
    )


class Readings(Points):
    """Values of y, which are matched with the fits as x is."""

    name = "y"

    def __init__(self, state: State, y: Any, groups: Any) -> None:
        if (kind := state.setup.variables.kind) != "polynomial":
            raise TypeError(f"invert needs a polynomial, not a {kind} fit.")
        super().__init__(state, y, groups)

    def _check_measure(self, x: Values) -> None:
        self.state.setup.measures.common(Measures(x.measure))

    def inverted(self, within: Any) -> Floats:
        state, setup = self.state, self.state.setup
        ends = None if within is None else read_span(within, "within", setup.variables)
        spans, turns = find_spans(state.summaries, state.solutions, ends, setup.pool, state.spares)
        if self._sorted.bounds is not None:
            has_no_reading = np.diff(self._sorted.bounds) == 0
            turns[has_no_reading.repeat(math.prod(self.series))] = np.nan
        _report_turns(turns, setup.layout)
        return self.arranged(self._evaluate(inverse_values, self._sorted, state.solutions, spans))
