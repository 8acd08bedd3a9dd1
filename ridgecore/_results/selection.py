"""The record of a search, and what a user sees of it."""

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from ridgecore._bindings.bases import lower_degree
from ridgecore._bindings.caching import cached_property
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import solve_paths
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.terms import model_for
from ridgecore._results.state import Setup, check_finished

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Method = Literal["guarded", "gcv", "loo", "folds"]


class Record(NamedTuple):
    """A search, as flat arrays with a leading axis of fits."""

    method: Method
    by_degree: bool
    by_alpha: bool
    degrees: Integers
    alphas: Floats  # A row per fit if `automatic`, and otherwise a single one.
    scores: Floats  # (fits, degrees, alphas)
    fold_scores: Floats | None  # With a last axis of folds; kept for single fits only.
    best: Integers  # Flat positions in each fit's scores.
    summaries: Summaries  # At the highest degree.
    setup: Setup
    automatic: bool  # Each fit has its own candidates, even in a batch of one.

    def take(self, fits: Integers, layout: Layout) -> "Record":
        return self._replace(
            alphas=self.alphas[fits] if self.automatic else self.alphas,
            scores=self.scores[fits],
            best=self.best[fits],
            summaries=self.summaries.take(fits),
            setup=self.setup._replace(layout=layout),
        )


class Selection:
    """What a search tried. Results have an axis of degrees and one of alphas, if searched."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def __repr__(self) -> str:
        _, degrees, alphas = self._record.scores.shape
        return f"<Selection by {self._record.method}, {degrees} degree(s) × {alphas} alpha(s)>"

    def _shaped(self, values: Floats) -> Floats:
        record = self._record
        unsearched = [1] * (not record.by_degree) + [2] * (not record.by_alpha)
        return np.asarray(record.setup.layout.shaped(values.squeeze(tuple(unsearched))))

    @property
    def degrees(self) -> Integers:
        return self._record.degrees.copy()

    @property
    def alphas(self) -> Floats:
        """In the grid's order; for ``"auto"``, ascending and different for each fit of a batch."""
        record = self._record
        return np.array(
            record.setup.layout.shaped(record.alphas) if record.automatic else record.alphas[0]
        )

    @property
    def scores(self) -> Floats:
        """The estimated weighted mean squared error of each candidate on new data."""
        return self._shaped(self._record.scores)

    @property
    def fold_scores(self) -> Floats | None:
        """For a single fit scored on folds: the scores with a last axis of folds."""
        scores = self._record.fold_scores
        return None if scores is None else self._shaped(scores)

    @cached_property
    def _coefs(self) -> Floats:
        record, setup, top = self._record, self._record.setup, self._record.summaries
        alphas = np.broadcast_to(record.alphas, (len(top), record.alphas.shape[1]))
        order = np.argsort(alphas, axis=1)
        coefs = np.zeros((*record.scores.shape, top.model.size))
        for at, degree in enumerate(record.degrees.tolist()):
            model = model_for(top.model.variables, degree)
            summaries, ascending = lower_degree(top, model, setup.pool), np.sort(alphas)
            path = solve_paths(summaries, setup.regulariser(model.size), ascending, setup.pool)[0]
            if not setup.layout.shape:
                check_finished(path.worst_status)
            c = np.where(np.isinf(path.field("evaluation_error"))[..., None], np.nan, path.c)
            np.put_along_axis(coefs[:, at, :, : model.size], order[:, :, None], c, axis=1)
        return coefs[..., setup.shown]

    @property
    def coefs(self) -> Floats:
        """Each candidate's coefficients on all the rows. Terms above its degree are 0.

        They are NaN for a candidate whose coefficients float64 cannot hold and, in a batch, for one
        that cannot be solved.
        """
        return self._shaped(self._coefs)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the score of each candidate, and mark the best."""
        from ridgecore._results import plot

        record = self._record
        if record.setup.layout.shape:
            raise ValueError("plot needs a single fit. Use fit[i].selection.plot().")
        return plot.plot_scores(
            record.degrees, record.alphas[0], record.scores[0], record.best[0], record.method, ax
        )
