"""The candidates that have been scored, and the best of them."""

from typing import Any, NamedTuple

import numpy as np

from ridgecore._bindings.protocols import Floats, Integers

_ROUNDING = 1e-28  # Scores under this share of the mean of y² are all the same: zero.


class Trials(NamedTuple):
    """Ascending candidates and their scores, with a leading axis of fits."""

    alphas: Floats
    scores: Floats  # (fits, degrees, alphas)
    by_fold: Floats  # With a last axis of folds.

    def best(self) -> Integers:
        """Each fit's, as a flat position. Ties go to the lower degree and the larger alpha."""
        fits, degrees, alphas = self.scores.shape
        ranked = np.fmin(np.maximum(self.scores[:, :, ::-1], _ROUNDING), np.inf)  # NaN is last.
        degree, alpha = np.divmod(ranked.reshape(fits, degrees * alphas).argmin(axis=1), alphas)
        return np.asarray(degree * alphas + (alphas - 1 - alpha))

    def take(self, fits: Any) -> "Trials":
        return Trials(*(each[fits] for each in self))

    def joined(self, more: "Trials", places: Integers | None = None) -> "Trials":
        """Both in one order, of which each fit keeps these places."""
        alphas = np.concatenate([self.alphas, more.alphas], axis=1)
        fits, order = np.arange(len(alphas))[:, None], alphas.argsort(axis=1)
        order = order if places is None else order[fits, places]

        def merged(a: Floats, b: Floats) -> Floats:
            return np.concatenate([a, b], axis=2)[fits, :, order].swapaxes(1, 2)

        scores = merged(self.scores, more.scores)
        return Trials(alphas[fits, order], scores, merged(self.by_fold, more.by_fold))
