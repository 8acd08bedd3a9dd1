"""Coefficients that survive the rounding of `numpy.polyval`, for `polyfit`."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ridgecore._bindings.arrays import Data, View
from ridgecore._bindings.bases import user_factors
from ridgecore._bindings.batch import summarise_all
from ridgecore._bindings.merging import merge_all
from ridgecore._bindings.pool import DEFAULT_POOL
from ridgecore._bindings.powers import subtract_polyval
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.threads import BadValue
from ridgecore._inputs.terms import model_for
from ridgecore._inputs.values import Values

_FEW_ROWS = 4096  # Among these, a few roundings can decide the norm of the residual.
_BLOCK_VALUES = 1 << 17  # Residuals held at a time.


class Columns(NamedTuple):
    """Some columns of y that count the same rows. Coefficients have the highest power first."""

    x: Values
    y: Values
    w: Values | None
    columns: Integers

    def blocks(self, rows: int) -> Iterator[tuple[Floats, Floats, Floats | None]]:
        """Copies of x, y and w in the rows that count."""
        masks = [each.hidden for each in (self.x, self.w) if each and each.hidden is not None]
        if self.y.hidden is not None:
            masks.append(self.y.hidden[:, self.columns[0]])
        for start in range(0, len(self.x.array), rows):
            key = slice(start, start + rows)
            x, y = self.x.floats(key), np.ascontiguousarray(self.y.floats((key, self.columns)))
            w = self.w and self.w.floats(key)
            if unused := [mask[key] for mask in masks] + ([] if w is None else [w == 0]):
                used = ~functools.reduce(np.logical_or, unused)
                x, y, w = x[used], y[used], None if w is None else w[used]
            yield x, y, w

    def residuals(self, coef: Floats) -> Iterator[tuple[Floats, Floats, Floats | None]]:
        for x, y, w in self.blocks(1 + _BLOCK_VALUES // len(self.columns)):
            subtract_polyval(np.ascontiguousarray(coef), x, y)
            yield x, y, w

    def misfit(self, coef: Floats) -> Floats:
        norms = (
            np.hypot.reduce(r if w is None else r * w[:, None], initial=0)
            for _, r, w in self.residuals(coef)
        )
        return np.asarray(functools.reduce(np.hypot, norms))


def _refined(data: Columns, coef: Floats, cutoff: float) -> Floats:
    """Fit what `polyval` leaves. Lower coefficients make up for the rounding of higher ones."""
    model, fits = model_for(1, len(coef) - 1), np.arange(len(data.columns), dtype=np.int64)
    blocks = (
        Data([View(x)], View(r), None if w is None else View(w), "raise", root_weight=True)
        for x, r, w in data.residuals(coef)
    )
    parts = (summarise_all(block, model, fits, DEFAULT_POOL) for block in blocks)
    total = functools.reduce(lambda *pair: merge_all(list(pair), DEFAULT_POOL), parts)
    factor = user_factors(total, fits[:1])[0, : total.head("height")[0]]
    d, coef = total.projection().T, coef[::-1]
    clear = np.abs(factor.diagonal()) > 1e3 * cutoff * np.hypot.reduce(factor)[: len(factor)]
    refined = coef.copy()
    for k in reversed(range(int(np.cumprod(clear).sum()))):
        refined[k] += (d[k] - factor[k] @ (refined - coef)) / factor[k, k]
    return refined[::-1]


def best_rounded(
    data: Columns, coef: Floats, tolerated: Floats, rcond: float | None, cutoff: float
) -> Floats:
    """Where `polyval` loses the fit to rounding, keep whichever candidate it evaluates best."""
    with np.errstate(all="ignore"):
        misfit = data.misfit(coef)
        if (misfit <= tolerated).all():
            return coef
        try:
            if len(data.x.array) > _FEW_ROWS:
                other = _refined(data, coef, cutoff)
            else:
                x, y, w = next(data.blocks(_FEW_ROWS))
                other = np.polyfit(x, y, len(coef) - 1, rcond, True, w)[0]
        except (BadValue, np.linalg.LinAlgError, OverflowError):
            return coef
        return np.where(data.misfit(other) < misfit, other, coef)
