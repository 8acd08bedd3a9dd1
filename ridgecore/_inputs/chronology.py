"""Whether rows that have dates are in their order, as lags need them to be."""

from typing import Any

import numpy as np

from ridgecore._inputs.arrays import read
from ridgecore._inputs.labels import CHUNK
from ridgecore._inputs.source import Source
from ridgecore._inputs.times import is_time
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import x_name


def _dates_among(labels: Any) -> Any:
    """None if there are none, or if they are a level of a panel that is sorted by its levels."""
    if labels is None or not len(labels):
        return None
    levels = [labels]
    if getattr(labels, "nlevels", 1) > 1 and not labels.is_monotonic_increasing:
        levels = [labels.get_level_values(level) for level in range(labels.nlevels)]
    return next((level for level in levels if is_time(level[0])), None)


def _dates_of(source: Source) -> dict[str, Values]:
    """By their names in a message. One date among several columns need not be the row's own."""
    inputs, found = source.inputs, {}
    for name, axis in inputs.samples.items():
        if (dates := _dates_among(axis.labels)) is not None:
            title = f"the {'coordinate' if axis.name else 'index'} of {name}"
            found[title] = read(dates, title)
            break
    if inputs.variables.width == 1:
        found[x_name(inputs.variables.kind)] = inputs.x[0]
    return {name: values for name, values in found.items() if values.measure.kind == "M"}


def _first_turn(dates: Values, source: Source) -> int | None:
    """The first row at which they have both risen and fallen within groups, if they do."""
    count, direction = source.inputs.count, 0.0
    last = np.zeros(0, np.int64)  # The last place with a date, of the chunks so far.
    for start in range(0, count, CHUNK):
        places = np.append(last, np.arange(start, min(start + CHUNK, count)))
        rows = places if source.index is None else source.index[places]
        seconds = dates.part((rows,)).visible().reshape(len(rows), -1)
        has_date = ~np.isnan(seconds).all(axis=1)
        places, rows, seconds = places[has_date], rows[has_date], seconds[has_date]
        steps = np.sign(np.nan_to_num(np.diff(seconds, axis=0)))
        if source.bounds is not None:
            steps[np.diff(source.bounds.searchsorted(places, "right")) > 0] = 0
        if steps.any():
            direction = direction or steps.flat[np.argmax(steps != 0)]
            turns = (steps == -direction).any(axis=1)
            if turns.any():
                return int(rows[turns.argmax() + 1])
        last = places[-1:]
    return None


def check_chronology(source: Source) -> None:
    """Newest first is as good as oldest first."""
    turns = {name: _first_turn(dates, source) for name, dates in _dates_of(source).items()}
    if turns and None not in turns.values():
        name, row = next(iter(turns.items()))
        within = " within each group" * (source.bounds is not None)
        raise ValueError(
            f"NeweyWest takes neighbouring rows for neighbours in time, but the dates in {name} "
            f"are out of order at row {row}. Sort the rows by them{within}. If the order is meant, "
            "pass arrays of numbers."
        )
