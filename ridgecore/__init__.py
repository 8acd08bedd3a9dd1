"""Polynomial and linear least squares, ridge and lasso, at the speed of memory."""

from ridgecore._errors import PrecisionWarning, RankWarning, Status
from ridgecore._fit import fit_linear, fit_polynomial, fit_surface
from ridgecore._penalty import Penalty
from ridgecore._result import Fit

__all__ = [
    "Fit",
    "Penalty",
    "PrecisionWarning",
    "RankWarning",
    "Status",
    "fit_linear",
    "fit_polynomial",
    "fit_surface",
]
