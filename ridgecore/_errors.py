"""Warnings and statuses."""

from enum import IntEnum

import numpy as np


class RankWarning(np.exceptions.RankWarning):
    """The data do not determine all coefficients; those of minimum norm were chosen."""


class PrecisionWarning(RuntimeWarning):
    """Evaluating these coefficients in float64 will not reproduce the fit."""


class Status(IntEnum):
    """How a fit ended."""

    OK = 0
    RANK_DEFICIENT = 1
    EMPTY = 2
    NAN = 3
