"""The ridge fits of a summary at all alphas at once."""

import numpy as np

from ridgecore._bindings.protocols import Floats
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import spectra
from ridgecore._results.state import Setup

_UNPENALISED = 1e147  # Singular values above this belong to terms without a penalty.
_UNREACHED = 1e130  # And no automatic alpha is large enough to act on those above this.
_ALPHA_RANGE = 1e250


class Spectrum:
    """Ridge leaves the share g = alpha / (s² + alpha) of each component p of y unexplained.

    Arrays have a leading axis of fits, except `u`, which has one of designs. Values of y are in
    each fit's `unit`.
    """

    def __init__(self, summaries: Summaries, setup: Setup, unit: Floats) -> None:
        self.summaries = summaries
        self.designs, self.of_fit = summaries.representatives()
        regulariser = setup.regulariser(summaries.model.size)
        self.u, s = spectra(summaries, regulariser, self.designs, setup.pool)
        self.s = s[self.of_fit]
        d = summaries.rotated() if setup.free_intercept else summaries.projection()
        self.shift = summaries.tail("shift") * setup.free_intercept
        d /= unit[:, None]
        u = self.u if len(self.u) == 1 else self.u[self.of_fit]
        self.p = (u @ d[:, :, None])[:, :, 0]
        self.depth = np.count_nonzero(self.s, axis=1)
        outside = ((d - (self.p[:, None] @ u)[:, 0]) ** 2).sum(axis=1)
        outside[self.depth == summaries.head("height")] = 0
        self.least_dof = summaries.head("count") - self.depth
        # Rows that are interpolated leave only rounding, which GCV would divide by nearly 0.
        self.least_rss = (outside + (summaries.tail("residual") / unit) ** 2) * (self.least_dof > 0)

    def unexplained(self, alphas: Floats) -> Floats:
        """g, of shape (fits, alphas, components)."""
        return self._over_stiffness(alphas, alphas)

    def _over_stiffness(self, values: Floats, alphas: Floats) -> Floats:
        s = self.s[:, None]
        shares = values[:, :, None] / (s * s + alphas[:, :, None])
        return np.where((s > 0) & (s < _UNPENALISED), shares, 0)

    def relative_unexplained(self, alphas: Floats) -> Floats:
        """g, but for interpolated rows a multiple of it that does not underflow."""
        least = np.where(self.s > 0, self.s, _UNPENALISED).min(axis=1, keepdims=True)
        interpolated = (self.least_dof == 0)[:, None] & (alphas > 0)
        return self._over_stiffness(np.where(interpolated, least**2 + alphas, alphas), alphas)

    def ends(self) -> tuple[Floats, Floats]:
        """The least and the greatest singular value that a penalty acts on; 1 if there is none."""
        s = np.where((self.s > 0) & (self.s < _UNREACHED), self.s, np.nan)
        least, greatest = np.fmin.reduce(s, axis=1), np.fmax.reduce(s, axis=1)
        return np.nan_to_num(least, nan=1.0), np.nan_to_num(greatest, nan=1.0)

    def noise_share(self) -> Floats:
        """The variance of the noise over the explained sum of squares; 1 if it is unknown."""
        share = self.least_rss / self.least_dof / (self.p**2).sum(axis=1)
        return np.where(np.isfinite(share) & (self.least_dof > 0), share, 1.0)


def log_spaced(low: Floats, high: Floats, count: int) -> Floats:
    low, high = (np.log(np.clip(end, 1 / _ALPHA_RANGE, _ALPHA_RANGE)) for end in (low, high))
    return np.asarray(np.exp(low[:, None] + (high - low)[:, None] * np.linspace(0, 1, count)))
