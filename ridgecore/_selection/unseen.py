"""What a surface does between the rows that nothing at the rows asks for.

Where terms are dependent or nearly so, as on a grid, the penalty alone decides how a surface bends
between the rows. Far from 0 it can bend without limit, and no residual or fold shows it. So a fit
is compared with a tame one that has its values at the rows: a faint ridge on standard scores.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.pool import Pool
from ridgecore._bindings.probing import powers_at
from ridgecore._bindings.protocols import Floats
from ridgecore._bindings.records import Summaries
from ridgecore._selection.box import PROBES, Box

_UNIT = 2  # In deviations. Over 1, the tame surface prefers low powers to high ones.
_FAINT = 1e-3  # The root of its penalty, against the rms at the rows.
_SEEN = 100  # Mean squares between the rows over those at them, up to which rows show a difference.
_EXACT = 1e-9  # A relation holds at the rows to within this,
_BROKEN = 1e-5  # and not at a probe that misses it by this.
_FREE_SHARE = 0.25  # Of y's variance. Two sound surfaces may differ by this much between the rows.


class Comparison(NamedTuple):
    """By design, matrices from working coefficients to values whose norm is their rms."""

    tame: Floats  # At the probes, less its mean at the rows.
    between: Floats  # The fit less the tame surface there,
    at_rows: Floats  # and at the rows, as if all were the lightest.


def _may_hide(box: Box, summaries: Summaries) -> NDArray[np.bool_]:
    """False where the rows see every surface, so that no excess is possible."""
    hides = summaries.head("rank")[box.designs] != summaries.model.size
    if not hides.all():
        gains = np.linalg.solve(box.r[~hides].swapaxes(1, 2), box.values[~hides].swapaxes(1, 2))
        hides[~hides] = np.sum(gains**2, axis=(1, 2)) > _SEEN * PROBES
    return np.asarray(hides)


def _are_possible(powers: Floats, r: Floats, count: Floats) -> NDArray[np.bool_]:
    """Whether each probe keeps the exact relations among these terms, if rows are enough to tell.

    Up to degree 2 those are rules of the data, such as an amount that is 0 while a flag is off.
    """
    broken = powers - powers @ np.linalg.pinv(r, _EXACT) @ r
    is_kept = np.linalg.norm(broken, axis=2) < _BROKEN
    return np.asarray(is_kept | (count <= r.shape[2])[:, None])


class Unseen:
    """For some fits of a surface, at its degree or a lower one. False if none has any."""

    def __init__(self, summaries: Summaries, box: Box, unit: Floats, pool: Pool) -> None:
        hides, of_fit = _may_hide(box, summaries), summaries.representatives()[1]
        self.fits = np.flatnonzero(np.isin(of_fit, box.places[hides]))
        if not self:
            return
        self.box = box = Box._make(each[hides] for each in box)
        self.of_fit = np.searchsorted(box.places, of_fit[self.fits])
        units = _UNIT * np.where(box.deviation > 0, box.deviation, 1)
        self.powers, r = powers_at(summaries, box.designs, box.mean, units, box.points, pool)
        self.r = r / r[:, :1, :1]
        size, count = math.comb(summaries.model.variables + 2, 2), summaries.head("count")
        quadratics = self.powers[..., :size], self.r[..., :size]
        self.is_possible = _are_possible(*quadratics, count[box.designs])
        centred = np.column_stack([summaries.rotated()[:, 1:], summaries.tail("residual")])
        squares = np.sum((centred / unit[:, None]) ** 2, axis=1)
        self.variance = (squares / summaries.head("weight"))[self.fits, None]
        self.comparisons: dict[int, Comparison] = {}

    def __bool__(self) -> bool:
        return len(self.fits) > 0

    def _compare(self, size: int) -> Comparison:
        """Of the terms after the constant. The ridge is in dual form: QR of Rᵀ over its penalty."""
        box = self.box
        values, own, powers, r = (x[..., 1:size] for x in (box.values, box.r, self.powers, self.r))
        lightest = box.lightest[:, None, None]
        penalty = _FAINT * lightest * np.eye(r.shape[1] - 1)
        q = np.linalg.qr(np.concatenate([r[:, 1:].swapaxes(1, 2), penalty], axis=1))[0]
        upper, lower = q[:, : size - 1], q[:, size - 1 :]
        damped = lower.swapaxes(1, 2) @ own[:, 1:] / lightest
        tame = (powers - r[:, :1]) @ upper @ damped / _FAINT
        between = (values - own[:, :1] - tame) * self.is_possible[:, :, None]
        return Comparison(tame / np.sqrt(PROBES), between / np.sqrt(PROBES), lower @ damped)

    def _mean_squares(self, matrices: Floats, z: Floats) -> Floats:
        own = matrices if len(matrices) == 1 else matrices[self.of_fit]
        return np.asarray(np.sum((z[self.fits, :, 1:] @ own.swapaxes(1, 2)) ** 2, axis=2))

    def excess(self, z: Floats) -> Floats:
        """What each fit and alpha adds to its score, given the working coefficients in units."""
        out, size = np.zeros(z.shape[:2]), z.shape[2]
        if size not in self.comparisons:
            self.comparisons[size] = self._compare(size)
        tame, between, at_rows = (self._mean_squares(each, z) for each in self.comparisons[size])
        # Heavy rows may all have the same y, and then hide what the light ones vary by.
        most = self.variance / self.box.lightest[self.of_fit, None] ** 2
        variance = np.clip(tame, self.variance, most)
        out[self.fits] = np.maximum(between - _SEEN * at_rows - _FREE_SHARE * variance, 0)
        return np.where(np.isnan(out), np.inf, out)  # It has overflowed, or could not be solved.
