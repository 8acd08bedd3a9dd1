"""Cross-validation of linear fits on any splits of the rows, with the choice left to the caller."""

from typing import Any

import numpy as np

from ridgecore._api.request import read_request
from ridgecore._api.solve import is_worth_reading_again, solve
from ridgecore._bindings.bases import lower_degree, without_rounding
from ridgecore._bindings.merging import merge_all
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import solve_all, solve_paths
from ridgecore._inputs.penalty import PLAIN_RIDGE, Penalty
from ridgecore._inputs.source import Source
from ridgecore._inputs.terms import checked_model, model_for
from ridgecore._results.fit import Fit
from ridgecore._results.selection import Record
from ridgecore._results.state import Setup
from ridgecore._selection.scores import complements, counted_folds, k_fold

_CONSTANT = 4 * np.finfo(float).eps  # A y that varies by less than this share of its size.


def deviations(summaries: Summaries, setup: Setup) -> Floats:
    """The weighted standard deviation of each y."""
    means = lower_degree(summaries, model_for(summaries.model.variables, 0), setup.pool)
    residual = solve_all(means, PLAIN_RIDGE, np.zeros(1), setup.pool).field("residual")
    deviation = residual / np.sqrt(summaries.head("weight"))
    return np.where(deviation <= _CONSTANT * summaries.units(), 0, deviation)


class Splits:
    """The summaries of the rows that each split trains on, and of those that it tests."""

    def __init__(self, source: Source, splits: Any, fit_intercept: bool, constraints: Any) -> None:
        """`splits` is a list of `Split`, or the fold that tests each row."""
        inputs, pool = source.inputs, source.pool
        request = read_request("linear", 1, 0.0, None, "ridge", fit_intercept, constraints)
        model = checked_model(inputs.variables.width, 1, inputs.count)
        self.source = source
        self.setup = request.setup(inputs.variables, source.layout, inputs.measures, pool)
        if isinstance(splits, list):
            total = source.summarise(model)
            training = (split.training_rows(inputs.count) for split in splits)
            self.training = [source.summarise_rows(model, rows) for rows in training]
            self.tests = [source.summarise_rows(model, split.test) for split in splits]
        else:
            self.tests = source.summarise_folds(model, splits)
            self.training = complements(self.tests, range(len(self.tests)), pool)
            total = merge_all(self.tests, pool)
        self.total = without_rounding(total, pool)
        self.unit = self.total.units()
        self.counted = counted_folds(self.tests, self.training)

    def _setup(self, l1_ratio: float) -> Setup:
        return self.setup._replace(penalty=Penalty(l1_ratio)) if l1_ratio else self.setup

    def ceiling(self, l1_ratio: float) -> float:
        """For a single fit: the least alpha that leaves no term."""
        regulariser = self._setup(l1_ratio).regulariser(self.total.model.size)
        return float(solve_paths(self.total, regulariser, np.empty((1, 0)), self.setup.pool)[1][0])

    def errors(self, alphas: Floats, l1_ratio: float = 0.0, per_weight: bool = False) -> Floats:
        """Mean squared errors by (fit, alpha, split), in units of `unit` squared.

        With `per_weight`, each training takes the alphas times its own weight.
        """
        setup, order = self._setup(l1_ratio), np.argsort(alphas)
        errors = np.empty((len(self.total), len(alphas), len(self.tests)))
        for at, (test, training) in enumerate(zip(self.tests, self.training, strict=True)):
            # The scorer of a lasso takes the alpha of both parts, and gives the training its share.
            weight = training.head("weight") + test.head("weight") * (l1_ratio > 0)
            scaled = np.outer(weight if per_weight else np.ones(len(weight)), alphas[order])
            with np.errstate(all="ignore"):  # Splits without weight score NaN.
                errors[:, order, at] = k_fold([test], [training], setup, self.unit)(scaled)[..., 0]
        return errors

    def mean(self, scores: Floats) -> Floats:
        """Over the splits that have weight on both sides."""
        counted = self.counted[:, None]
        with np.errstate(invalid="ignore"):
            return np.asarray(np.where(counted, scores, 0).sum(-1) / counted.sum(-1))

    def unscaled(self, errors: Floats) -> Floats:
        """Errors in the units of y."""
        with np.errstate(over="ignore"):
            return np.asarray((errors.T * self.unit * self.unit).T)

    def fit(self, alphas: Floats, errors: Floats, best: Integers, l1_ratio: float = 0.0) -> Fit:
        """On all rows. `best` has the position among the alphas that each fit takes."""
        setup, scores = self._setup(l1_ratio), self.unscaled(self.mean(errors))
        is_single = not setup.layout.shape
        data = self.source if is_worth_reading_again(self.source, setup, self.total) else self.total
        fit = solve(data, setup, 1, alphas[best].reshape(setup.layout.shape), None)
        if is_single and np.isnan(scores).any():
            raise np.linalg.LinAlgError(
                "The candidates cannot be scored accurately. See that X has no extreme outliers, "
                "and that some split has weight in both its training and its test rows."
            )
        record = Record(
            method="folds",
            by_degree=False,
            by_alpha=True,
            degrees=np.ones(1, np.int64),
            alphas=alphas[None],
            scores=scores[:, None],
            fold_scores=self.unscaled(errors)[:, None] if is_single else None,
            best=best,
            summaries=self.total,
            setup=setup,
            automatic=False,
        )
        return Fit(fit._state, record)
