"""Warnings and statuses."""

import os
import sys
import warnings
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.solutions import STATUSES

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class RankWarning(np.exceptions.RankWarning):
    """The data do not determine all coefficients; those of minimum norm were chosen."""


class PrecisionWarning(RuntimeWarning):
    """Evaluating these coefficients in float64 will not reproduce the fit."""


class GridEdgeWarning(UserWarning):
    """The best candidate is at an end of its `Grid`, so a better one may lie beyond."""


class Status(IntEnum):
    """How a fit ended."""

    OK = STATUSES["OK"]
    RANK_DEFICIENT = STATUSES["RANK_DEFICIENT"]
    EMPTY = STATUSES["EMPTY"]
    NAN = STATUSES["HAS_NAN"]
    UNFINISHED = STATUSES["UNFINISHED"]
    OUT_OF_RANGE = STATUSES["OUT_OF_RANGE"]


FAILURES = (Status.OUT_OF_RANGE, Status.UNFINISHED)  # Where a single fit raises instead.


def tally(statuses: NDArray[Any], among: Iterable[Status] = Status) -> list[str]:
    """Such as "3 EMPTY", for each of these that occurs."""
    counts = {status.name: np.count_nonzero(statuses == int(status)) for status in among}
    return [f"{count} {name}" for name, count in counts.items() if count]


def warn(message: str, category: type[Warning]) -> None:
    """Warn on behalf of the first caller outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
