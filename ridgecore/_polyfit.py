"""`numpy.polyfit`, from a summary instead of the Vandermonde matrix."""

import math
import warnings
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from ridgecore._arrays import Floats, Values, as_values
from ridgecore._engine.arrays import Data
from ridgecore._engine.fitting import fit_single, summarise_all
from ridgecore._engine.limits import MAX_DEGREE
from ridgecore._engine.model import HEAD, VERDICT, Summaries
from ridgecore._engine.quick import fit_quickly
from ridgecore._engine.solving import solve_all, user_factor
from ridgecore._engine.threads import BadValue
from ridgecore._errors import RankWarning
from ridgecore._penalty import PLAIN_RULE
from ridgecore._terms import model_for
from ridgecore._threads import DEFAULT_POOL

_EPS = float(np.finfo(float).eps)
_NOT_FINITE = "SVD did not converge in Linear Least Squares: x or w is not finite, or is all zero."
_FIELDS = [HEAD.index(field) for field in ("chebyshev", "rcond", "low", "high")]


class _Spectrum(NamedTuple):
    """Of a Vandermonde matrix with columns scaled to unit length."""

    u: Floats
    s: Floats
    directions: Floats  # The right singular vectors, in unscaled coefficients.
    rank: int


def _keeps_every_direction(head: list[float], degree: int, rcond: float) -> bool:
    """A cheap bound on the condition, from how fast Chebyshev coefficients can grow."""
    chebyshev, own_rcond, low, high = head[_FIELDS[0]], head[_FIELDS[1]], *head[_FIELDS[2] :]
    if not (chebyshev and high > low and own_rcond > 0 and 1e-6 < max(-low, high) < 1e6):
        return False
    growth = degree * math.log(1 + 8 * max(-low, high) / (high - low))
    return growth + math.log(1e3 * (degree + 1) * rcond / math.sqrt(own_rcond)) < 0


def _decompose(summaries: Summaries, fit: int, rcond: float) -> _Spectrum:
    factor, size = user_factor(summaries, fit), summaries.model.size
    lengths = np.hypot.reduce(factor, axis=0, initial=0)
    if not ((lengths > 0) & (lengths < np.inf)).all():
        raise LinAlgError(_NOT_FINITE)
    u, s, vt = np.linalg.svd(factor / lengths)
    rank = int(np.count_nonzero(s > rcond * s[0]))
    return _Spectrum(u, np.append(s, np.zeros(size - len(s))), vt / lengths, rank)


def _extremes(values: Values) -> Floats:
    """Per column: a number that is finite only if all unmasked values are."""
    where = True if values.hidden is None else ~values.hidden
    low, high = (each(values.array, 0, initial=0, where=where) for each in (np.min, np.max))
    with np.errstate(all="ignore"):
        return np.atleast_1d(low.astype(float) * 0 + high.astype(float) * 0)


def _summarise(x: Values, y: Values, w: Values | None, degree: int) -> tuple[Summaries, Floats]:
    weight, model = None if w is None else w.view(), model_for(1, degree)
    data = Data([x.view()], y.view(), weight, "raise", root_weight=True)
    if y.array.ndim == 1:
        return fit_single(data, model, PLAIN_RULE, 0.0, DEFAULT_POOL)
    summaries = summarise_all(data, model, np.arange(y.array.shape[1]), DEFAULT_POOL)
    return summaries, solve_all(summaries, PLAIN_RULE, np.zeros(1), DEFAULT_POOL)


def _summarise_finite(
    x: Values, y: Values, w: Values | None, degree: int
) -> tuple[Summaries, Floats, Any]:
    """Also returns the columns of y that hold NaN or infinity, for which zeros were fitted."""
    try:
        return *_summarise(x, y, w, degree), []
    except BadValue:
        spoiled = np.isnan(_extremes(y))
    shape = y.array.shape
    zeros = np.broadcast_to(0.0, shape) if spoiled.all() else np.where(spoiled, 0.0, y.array)
    try:
        return *_summarise(x, Values(zeros, y.hidden), w, degree), spoiled
    except BadValue:
        raise LinAlgError(_NOT_FINITE) from None


def _read(x: Any, y: Any, w: Any) -> tuple[Values, Values, Values | None]:
    xs, ys, ws = as_values(x, "x"), as_values(y, "y"), None if w is None else as_values(w, "w")
    if xs.ticks or ys.ticks or (ws is not None and ws.ticks):
        raise TypeError("polyfit takes numbers, as NumPy's does. fit_polynomial takes times.")
    if xs.array.ndim != 1:
        raise TypeError(f"expected 1D vector for x, not shape {xs.array.shape}")
    if xs.array.size == 0:
        raise TypeError("expected non-empty vector for x")
    if ys.array.ndim not in (1, 2):
        raise TypeError(f"expected 1D or 2D array for y, not shape {ys.array.shape}")
    if len(xs.array) != len(ys.array):
        raise TypeError(
            f"expected x and y to have same length, not {len(xs.array)} and {len(ys.array)}"
        )
    if ws is not None and ws.array.ndim != 1:
        raise TypeError(f"expected a 1-d array for weights, not shape {ws.array.shape}")
    if ws is not None and len(ws.array) != len(ys.array):
        raise TypeError(
            f"expected w and y to have the same length, not {len(ws.array)} and {len(ys.array)}"
        )
    return xs, ys, ws


def _covariance(spectrum: _Spectrum, cov: Any, rows: int, rss: Floats) -> Floats:
    """Of shape (terms, terms, fits), constant first."""
    size = len(spectrum.s)
    if cov != "unscaled" and rows <= size:
        raise ValueError(
            "the number of data points must exceed order to scale the covariance matrix"
        )
    if not spectrum.s.all() or (cov != "unscaled" and spectrum.rank < size):
        raise LinAlgError(f"Singular matrix: cov needs rank {size}, and it is {spectrum.rank}.")
    root = spectrum.directions / spectrum.s[:, None]
    factor = np.ones_like(rss) if cov == "unscaled" else rss / (rows - size)
    return np.asarray((root.T @ root)[:, :, None] * factor)


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | Literal["unscaled"] = False,
) -> Any:
    """`numpy.polyfit` with the same arguments, results and errors, highest power first.

    As there, `w` multiplies the residual before it is squared, so it is 1/σ. Three things differ:
    masked entries are left out, rows of zero weight do not count in `cov`, and `rcond` defaults
    to float64's eps, not ``len(x) * eps``. Complex input and degrees over 100 go to NumPy.

    Examples
    --------
    >>> polyfit([0, 1, 2], [1, 3, 5], 1)
    array([2., 1.])
    """
    plain = rcond is None and not (full or cov)
    if plain and (quick := fit_quickly(x, y, True, deg, 0.0, (w,), (None,))):
        _, summaries, solutions, _ = quick
        if _keeps_every_direction(summaries.designs[0, : len(HEAD)].tolist(), deg, _EPS):
            return solutions[0, : -deg - 2 : -1].copy()
    if deg < 0:
        raise ValueError(f"expected deg >= 0, not {deg}")
    size = int(deg) + 1
    if size > MAX_DEGREE + 1 or any(np.iscomplexobj(each) for each in (x, y, w)):
        return np.polyfit(x, y, deg, rcond, full, w, cov)  # type: ignore[call-overload]
    xs, ys, ws = _read(x, y, w)
    rcond = _EPS if rcond is None else rcond
    cutoff = rcond if 0 < rcond < 1 else _EPS / 2  # LAPACK's own reading of other values.
    summaries, solutions, spoiled = _summarise_finite(xs, ys, ws, size - 1)
    coef = solutions[:, -size:].T.copy()
    with np.errstate(over="ignore"):
        rss = solutions[:, VERDICT.index("residual")] ** 2
    rss[spoiled] = np.nan
    covariance = np.empty((size, size, len(rss) if cov and not full else 0))
    rank, s = size, np.ones(size)
    fits, of_fit = summaries.representatives()
    members = np.split(np.argsort(of_fit), np.cumsum(np.bincount(of_fit))[:-1])
    for fit, columns in zip(fits, members, strict=False):
        head = summaries.designs[fit if summaries.design_of is None else summaries.design_of[fit]]
        if not (full or cov) and _keeps_every_direction(
            head[: len(HEAD)].tolist(), size - 1, cutoff
        ):
            continue
        spectrum = _decompose(summaries, fit, cutoff)
        if spectrum.rank < size:
            own, kept = summaries.take(columns), slice(spectrum.rank)
            d = own.rotated()[:, : len(spectrum.u)]
            d[:, 0] += own.offsets()
            coef[:, columns] = (
                spectrum.directions[kept].T @ (d @ spectrum.u[:, kept] / spectrum.s[kept]).T
            )
        if cov and not full:
            rows = int(head[HEAD.index("count")])
            covariance[:, :, columns] = _covariance(spectrum, cov, rows, rss[columns])
        if spectrum.rank <= rank:
            rank, s = spectrum.rank, spectrum.s
    coef[:, spoiled] = np.nan
    shape = ys.array.shape[1:]
    coef = coef[::-1].reshape(size, *shape).copy()
    if full:
        determined = rank == size < len(xs.array)
        return coef, rss if determined else np.empty(0), np.int32(rank), s[: len(xs.array)], rcond
    if rank < size:
        warnings.warn("Polyfit may be poorly conditioned", RankWarning, stacklevel=2)
    if not cov:
        return coef
    covariance = covariance[::-1, ::-1]
    if not shape or (cov == "unscaled" and len(fits) == 1):
        # NumPy gives one unscaled matrix, with a last axis of length one, for all columns.
        covariance = covariance[:, :, :1] if shape else covariance[:, :, 0]
    return coef, covariance.copy()
