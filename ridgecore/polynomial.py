"""A replacement for `numpy.polynomial.polynomial.polyfit`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgecore._api.polyfit import LeftToNumPy, fit_listed_powers, fit_powers
from ridgecore._results.errors import RankWarning, warn

__all__ = ["polyfit"]

_POOR = "The fit may be poorly conditioned"  # NumPy's words, which programs filter by.


def _read_powers(deg: Any) -> int | list[int]:
    """The degree, or the powers in ascending order if they are not just all up to it."""
    powers = np.asarray(deg)
    if powers.ndim > 1 or powers.dtype.kind not in "iu" or not powers.size:
        raise TypeError(f"deg must be an int or non-empty 1-D array of int, not {deg!r}")
    if powers.min() < 0:
        raise ValueError(f"expected deg >= 0, not {deg}")
    if not powers.ndim:
        return int(powers)
    listed = sorted(powers.tolist())
    return len(listed) - 1 if listed == list(range(len(listed))) else listed


def _fit(x: Any, y: Any, powers: int | list[int], rcond: float | None, full: bool, w: Any) -> Any:
    if isinstance(powers, int):
        try:
            found = fit_powers(x, y, powers, rcond, full, w, False, _POOR)
        except np.linalg.LinAlgError:  # Unlike numpy.polyfit, this one takes a column of zeros.
            powers = list(range(powers + 1))
        else:
            return (found[0][::-1].copy(), list(found[1:])) if full else found[::-1].copy()
    coef, rss, rank, s, rcond = fit_listed_powers(x, y, powers, rcond, w)
    if rank < len(powers) and not full:
        warn(_POOR, RankWarning)
    return (coef, [rss, rank, s, rcond]) if full else coef


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: ArrayLike,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
) -> Any:
    """`numpy.polynomial.polynomial.polyfit` with the same arguments and results, constant first.

    `deg` is the degree, or a list of the only powers to use. `w` is 1/σ. The differences from NumPy
    are those of `ridgecore.polyfit`, and results are float64.

    Examples
    --------
    >>> polyfit([0, 1, 2], [1, 3, 5], 1)
    array([1., 2.])
    """
    try:
        return _fit(x, y, deg if type(deg) is int else _read_powers(deg), rcond, full, w)
    except LeftToNumPy:
        call: tuple[Any, ...] = x, y, deg, rcond, full, w
        return np.polynomial.polynomial.polyfit(*call)
