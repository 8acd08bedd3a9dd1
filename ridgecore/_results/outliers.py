"""Residuals at given rows, and which of them a fit's loss counts as outliers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.protocols import Floats
from ridgecore._results.predict import Points
from ridgecore._results.state import Scales, State


def scales_of(state: State, name: str) -> Scales:
    if state.scales is None:
        raise ValueError(f'{name} needs a fit that was made with a loss, such as loss="clip".')
    return state.scales


def find_residuals(points: Points, observed: Floats) -> Floats:
    fitted = points.values()
    with np.errstate(over="ignore"):
        return np.subtract(observed, fitted, out=fitted)


def find_outliers(points: Points, y: Any, sample_weight: Any) -> NDArray[np.bool_]:
    """By the test of the rounds themselves. A row that they could not use is none."""
    state = points.state
    scales = scales_of(state, "outliers")
    if sample_weight is None and state.setup.measures.weight is not None:
        raise ValueError("outliers after a weighted fit needs the sample_weight of these rows.")
    observed = points.observed(y)
    residuals = find_residuals(points, observed)
    rounding = points.for_each_row(scales.relative) * abs(observed)
    is_real = abs(residuals) > rounding + points.for_each_row(scales.absolute)
    lower, upper = state.setup.loss.limits  # type: ignore[union-attr]
    sigma = points.for_each_row(scales.sigma)
    with np.errstate(over="ignore", invalid="ignore"):
        if sample_weight is not None:
            residuals *= np.sqrt(points.weights(sample_weight, allows_gaps=True))
        return np.asarray(is_real & ((residuals < lower * sigma) | (residuals > upper * sigma)))
