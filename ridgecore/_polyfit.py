"""`numpy.polyfit`, from a summary instead of the Vandermonde matrix."""

import functools
import math
import operator
import warnings
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from ridgecore._arrays import Floats, Integers, Values, as_values
from ridgecore._engine.arrays import Data
from ridgecore._engine.batch import summarise_all
from ridgecore._engine.limits import MAX_DEGREE
from ridgecore._engine.merging import merge_all
from ridgecore._engine.model import HEAD, VERDICT, Summaries
from ridgecore._engine.quick import fit_quickly
from ridgecore._engine.single import fit_single
from ridgecore._engine.solving import solve_all, user_factor
from ridgecore._engine.threads import BadValue
from ridgecore._errors import RankWarning
from ridgecore._penalty import PLAIN_RULE
from ridgecore._terms import model_for
from ridgecore._threads import DEFAULT_POOL

_EPS = float(np.finfo(float).eps)
_NOT_FINITE = (
    "SVD did not converge in Linear Least Squares: x or w is not finite, or no row has both "
    "a nonzero x and a weight."
)
_basis_of = operator.itemgetter(*map(HEAD.index, ("chebyshev", "rcond", "low", "high")))
_ERROR, _RESIDUAL = VERDICT.index("evaluation_error"), VERDICT.index("residual")
_FAINT = 5e-11  # Rounding in polyval under this share of y needs no care.
_FEW_ROWS = 4096  # Among these, a few roundings can decide the norm of the residual.
_BLOCK_VALUES = 1 << 17  # Residuals held at a time.


class _Spectrum(NamedTuple):
    """Of a Vandermonde matrix with columns scaled to unit length."""

    u: Floats
    s: Floats
    directions: Floats  # The right singular vectors, in unscaled coefficients.
    rank: int


def _keeps_every_direction(head: list[float], degree: int, rcond: float) -> bool:
    """A cheap bound on the condition, from how fast Chebyshev coefficients can grow."""
    chebyshev, own_rcond, low, high = _basis_of(head)
    reach = max(-low, high)
    if not (chebyshev and high > low and own_rcond > 0 and 1e-6 < reach < 1e6):
        return False
    growth = degree * math.log(1 + 8 * reach / (high - low))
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


def _truncated(summaries: Summaries, spectrum: _Spectrum) -> tuple[Floats, Floats]:
    """The coefficients in the directions that are kept, and the norm of what the others fit."""
    rank, d = spectrum.rank, summaries.projection()[:, : len(spectrum.u)] @ spectrum.u
    coef = spectrum.directions[:rank].T @ (d[:, :rank] / spectrum.s[:rank]).T
    return coef, np.hypot.reduce(d[:, rank:], axis=1, initial=0)


def _rounding_shows(summaries: Summaries, coef: Floats, residual: Floats) -> Any:
    """Per fit: whether the rounding in `numpy.polyval` can be a fair share of its residual."""
    reach = np.maximum(-summaries.head("low"), summaries.head("high"))
    with np.errstate(all="ignore"):
        noise = _EPS * np.polyval(np.abs(coef[::-1]), reach) * np.sqrt(summaries.head("weight"))
        size = np.hypot.reduce(summaries.projection(), axis=1)
        return noise > np.maximum(_FAINT * size, 0.1 * residual)


class _Columns(NamedTuple):
    """Some columns of y that count the same rows."""

    x: Values
    y: Values
    w: Values | None
    columns: Integers

    def blocks(self, rows: int) -> Iterator[tuple[Floats, Floats, Floats]]:
        """x, y and w of the rows that count."""
        for start in range(0, len(self.x.array), rows):
            key = slice(start, start + rows)
            x, y = self.x.floats(key), self.y.floats((key, self.columns))
            w = np.ones(len(x)) if self.w is None else self.w.floats(key)
            used = w != 0
            for each in filter(None, (self.x, self.w, self.y.part((slice(None), self.columns[0])))):
                used &= True if each.hidden is None else ~each.hidden[key]
            yield x[used], y[used], w[used]

    def residuals(self, coef: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        for x, y, w in self.blocks(1 + _BLOCK_VALUES // len(self.columns)):
            yield x, y - np.polyval(coef[::-1], x[:, None]), w

    def misfit(self, coef: Floats) -> Floats:
        norms = (np.hypot.reduce(r * w[:, None], initial=0) for _, r, w in self.residuals(coef))
        return np.asarray(functools.reduce(np.hypot, norms))


def _refined(data: _Columns, coef: Floats, cutoff: float) -> Floats:
    """Fit what `polyval` leaves. Lower coefficients make up for the rounding of higher ones."""
    parts = (
        _summarise(Values(x), Values(r), Values(w), len(coef) - 1)[0]
        for x, r, w in data.residuals(coef)
    )
    total = functools.reduce(lambda *pair: merge_all(list(pair), DEFAULT_POOL), parts)
    factor, d, refined = user_factor(total, 0), total.projection().T, coef.copy()
    clear = np.abs(factor.diagonal()) > 1e3 * cutoff * np.hypot.reduce(factor)[: len(factor)]
    for k in reversed(range(int(np.cumprod(clear).sum()))):
        refined[k] += (d[k] - factor[k] @ (refined - coef)) / factor[k, k]
    return refined


def _best_rounded(data: _Columns, coef: Floats, rcond: float | None, cutoff: float) -> Floats:
    """Where `polyval` loses the fit to rounding, keep whichever candidate it evaluates best."""
    with np.errstate(all="ignore"):
        try:
            if len(data.x.array) > _FEW_ROWS:
                other = _refined(data, coef, cutoff)
            else:
                x, y, w = next(data.blocks(_FEW_ROWS))
                other = np.polyfit(x, y, len(coef) - 1, rcond, True, w)[0][::-1]
        except (BadValue, LinAlgError, OverflowError):
            return coef
        return np.where(data.misfit(other) < data.misfit(coef), other, coef)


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
        if _keeps_every_direction(summaries.designs[0, : len(HEAD)].tolist(), deg, _EPS) and (
            solutions.item(_ERROR) < _FAINT
            or not _rounding_shows(summaries, solutions[0, -deg - 1 :], solutions[:, _RESIDUAL])[0]
        ):
            return solutions[0, : -deg - 2 : -1].copy()
    if deg < 0:
        raise ValueError(f"expected deg >= 0, not {deg}")
    size = int(deg) + 1
    arrays: tuple[Any, ...] = x, y, w
    call: tuple[Any, ...] = x, y, deg, rcond, full, w, cov
    if size > MAX_DEGREE + 1 or any(map(np.iscomplexobj, arrays)):
        return np.polyfit(*call)
    xs, ys, ws = _read(x, y, w)
    if not ys.array.size:
        return np.polyfit(*call)
    if size == 1:  # A constant does not depend on x, even where that is NaN.
        xs = Values(np.broadcast_to(1.0, xs.array.shape), xs.hidden)
    given, rcond = rcond, _EPS if rcond is None else rcond
    cutoff = rcond if 0 < rcond < 1 else _EPS / 2  # LAPACK's own reading of other values.
    summaries, solutions, spoiled = _summarise_finite(xs, ys, ws, size - 1)
    coef, residual = solutions[:, -size:].T.copy(), solutions[:, _RESIDUAL].copy()
    cancels = solutions[:, _ERROR] >= _FAINT
    with np.errstate(over="ignore"):
        rss = residual**2
    rss[spoiled] = np.nan
    covariance = np.empty((size, size, len(rss) if cov and not full else 0))
    rank, s = size, np.ones(size)
    fits, of_fit = summaries.representatives()
    members = np.split(np.argsort(of_fit), np.cumsum(np.bincount(of_fit))[:-1])
    for fit, columns in zip(fits, members, strict=False):
        head = summaries.designs[fit if summaries.design_of is None else summaries.design_of[fit]]
        if full or cov or not _keeps_every_direction(head[: len(HEAD)].tolist(), size - 1, cutoff):
            spectrum = _decompose(summaries, fit, cutoff)
            if spectrum.rank < size:
                coef[:, columns], dropped = _truncated(summaries.take(columns), spectrum)
                residual[columns], cancels[columns] = np.hypot(residual[columns], dropped), True
            if cov and not full:
                rows = int(head[HEAD.index("count")])
                covariance[:, :, columns] = _covariance(spectrum, cov, rows, rss[columns])
            if spectrum.rank <= rank:
                rank, s = spectrum.rank, spectrum.s
        if cancels[columns].any():
            own = summaries.take(columns)
            blurred = columns[_rounding_shows(own, coef[:, columns], residual[columns])]
            if len(blurred):
                data = _Columns(xs, ys.reshaped((len(xs.array), -1)), ws, blurred)
                coef[:, blurred] = _best_rounded(data, coef[:, blurred], given, cutoff)
    coef[:, spoiled] = np.nan
    shape = ys.array.shape[1:]
    coef = coef[::-1].reshape(size, *shape).copy()
    if full:
        # NumPy counts rows of zero weight here, but would never have seen the masked ones.
        masked = any(each.hidden is not None for each in filter(None, (xs, ys, ws)))
        rows = int(summaries.head("count").min()) if masked else len(xs.array)
        return coef, rss if rank == size < rows else np.empty(0), np.int32(rank), s[:rows], rcond
    if rank < size:
        warnings.warn("Polyfit may be poorly conditioned", RankWarning, stacklevel=2)
    if not cov:
        return coef
    covariance = covariance[::-1, ::-1]
    if not shape or (cov == "unscaled" and len(fits) == 1):
        # NumPy gives one unscaled matrix, with a last axis of length one, for all columns.
        covariance = covariance[:, :, :1] if shape else covariance[:, :, 0]
    return coef, covariance.copy()
