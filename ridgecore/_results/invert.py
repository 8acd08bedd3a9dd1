"""From readings of y back to a polynomial's x."""

from typing import Any

import numpy as np

from ridgecore._bindings.predict import find_spans, inverse_values
from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.constraints import read_span
from ridgecore._inputs.measures import Measures
from ridgecore._inputs.values import Values
from ridgecore._results.errors import warn
from ridgecore._results.predict import Points
from ridgecore._results.state import State

_ADVICE = "Pass a `within` in which it does not turn, or fit with constraints=Monotone()."


def _report_turns(turns: Floats, is_batch: bool) -> None:
    turning = np.flatnonzero(~np.isnan(turns[:, 0]))
    if not len(turning):
        return
    places = ", ".join(f"{x:.12g}" for x in turns[turning[0]] if not np.isnan(x))
    if not is_batch:
        raise ValueError(f"The curve turns at x = {places}, so y may have several x. {_ADVICE}")
    warn(
        f"{len(turning)} of {len(turns)} curves turn, so their x are NaN. The first is fit "
        f"{turning[0]}, at x = {places}. {_ADVICE}",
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
        _report_turns(turns, bool(setup.layout.shape))
        return self.arranged(self._evaluate(inverse_values, self._sorted, state.solutions, spans))
