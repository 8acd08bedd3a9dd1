"""Polynomial and linear least squares, ridge and lasso, at the speed of memory."""

from ridgecore._api.accumulator import LinearAccumulator, PolynomialAccumulator, SurfaceAccumulator
from ridgecore._api.fit import fit_linear, fit_polynomial, fit_surface
from ridgecore._api.load import load
from ridgecore._api.polyfit import polyfit
from ridgecore._api.rolling import rolling_linear, rolling_polynomial
from ridgecore._inputs.constraints import Bounds, Monotone, Through
from ridgecore._inputs.options import Grid
from ridgecore._inputs.penalty import Penalty
from ridgecore._inputs.robust import Clip, Clustered, Huber, NeweyWest
from ridgecore._inputs.window import Window
from ridgecore._results.errors import GridEdgeWarning, PrecisionWarning, RankWarning, Status
from ridgecore._results.fit import Fit
from ridgecore._results.rolling import RollingFit
from ridgecore._results.selection import Selection

__version__ = "0.2.0"
__all__ = [
    "Bounds",
    "Clip",
    "Clustered",
    "Fit",
    "Grid",
    "GridEdgeWarning",
    "Huber",
    "LinearAccumulator",
    "Monotone",
    "NeweyWest",
    "Penalty",
    "PolynomialAccumulator",
    "PrecisionWarning",
    "RankWarning",
    "RollingFit",
    "Selection",
    "Status",
    "SurfaceAccumulator",
    "Through",
    "Window",
    "fit_linear",
    "fit_polynomial",
    "fit_surface",
    "load",
    "polyfit",
    "rolling_linear",
    "rolling_polynomial",
]
