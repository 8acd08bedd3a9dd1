"""Polynomial and linear least squares, ridge and lasso, at the speed of memory."""

from ridgecore._accumulator import LinearAccumulator, PolynomialAccumulator, SurfaceAccumulator
from ridgecore._errors import GridEdgeWarning, PrecisionWarning, RankWarning, Status
from ridgecore._fit import fit_linear, fit_polynomial, fit_surface
from ridgecore._inputs.penalty import Penalty
from ridgecore._load import load
from ridgecore._polyfit import polyfit
from ridgecore._result import Fit
from ridgecore._selection import Grid, Selection

__version__ = "0.1.0"
__all__ = [
    "Fit",
    "Grid",
    "GridEdgeWarning",
    "LinearAccumulator",
    "Penalty",
    "PolynomialAccumulator",
    "PrecisionWarning",
    "RankWarning",
    "Selection",
    "Status",
    "SurfaceAccumulator",
    "fit_linear",
    "fit_polynomial",
    "fit_surface",
    "load",
    "polyfit",
]
