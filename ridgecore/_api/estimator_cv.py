"""How the estimators whose names end in CV choose alpha, by scikit-learn's conventions."""

import numbers
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import get_routing_for_object

from ridgecore._api.estimator import Estimator
from ridgecore._api.splits import Splits, deviations
from ridgecore._bindings.pool import DEFAULT_POOL
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._inputs.estimators import Samples, explained, read_splits
from ridgecore._inputs.options import ClosedGrid, non_negative
from ridgecore._inputs.rows import Inputs
from ridgecore._inputs.source import Source
from ridgecore._results.fit import Fit

_MSE = "neg_mean_squared_error"
_DEFAULT_COUNT = 100  # Of the lasso's candidates.
_IDLE_ALPHA = 1e-15  # scikit-learn's candidate where no alpha would keep a term.


class _Search(Estimator):
    """A choice of alpha on held-out rows."""

    cv: Any
    # Under metadata routing it is the splitter that asks for the groups.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    def _search(self, samples: Samples, groups: Any) -> None:
        raise NotImplementedError

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """`groups` is for the splitter. Other metadata leave the fit to scikit-learn."""
        search = partial(self._search, groups=groups)
        if groups is not None:
            params["groups"] = groups
        return self._dispatch(search, X, y, sample_weight, **params)

    def _needs_parent(self, samples: Samples, **params: Any) -> bool:
        if params.keys() - {"groups"} or super()._needs_parent(samples):
            return True
        if samples.weight is None or not get_config()["enable_metadata_routing"]:
            return False
        return bool(get_routing_for_object(self.cv).consumes("split", ["sample_weight"]))

    def _hand_on(self, X: Any, y: Any, weight: Any, **params: Any) -> Self:
        """Without routing the parent takes no groups, so it gets the splits that they give."""
        cv = self.cv
        if "groups" in params and not get_config()["enable_metadata_routing"]:
            groups = params.pop("groups")
            self.cv = None if cv is None else list(check_cv(cv).split(X, y, groups))
        try:
            return super()._hand_on(X, y, weight, **params)
        finally:
            self.cv = cv

    def _split(self, samples: Samples, groups: Any) -> Splits:
        splits = read_splits(self.cv, samples, groups)
        X, y, weight = samples.arguments()
        with explained(samples):
            source = Source(Inputs("linear", X, y, weight, "raise"), None, DEFAULT_POOL)
            return Splits(source, splits, self.fit_intercept, self._constraints())


def _r2(errors: Floats, deviation: Floats) -> Floats:
    """As in scikit-learn, a constant y scores 1 if it is met and otherwise 0."""
    with np.errstate(all="ignore"):
        return np.where(deviation == 0, errors == 0, 1 - errors / deviation / deviation)


def _least(errors: Floats) -> Integers:
    """Along the last axis, where NaN counts as the worst."""
    return np.asarray(np.fmin(errors, np.inf).argmin(axis=-1))


class RidgeSearch(_Search):
    alpha_: Any

    def _needs_parent(self, samples: Samples, **params: Any) -> bool:
        stores = self.store_cv_results or getattr(self, "store_cv_values", None) is True
        has_own_score = self.scoring in (None, "r2", _MSE)
        return stores or not has_own_score or super()._needs_parent(samples, **params)

    def _choose(self, alphas: Floats, scores: Floats, best: Integers) -> Integers:
        """From each target's scores and own best, to the position that it is to take."""
        if self.alpha_per_target and len(best) > 1:
            self.alpha_, self.best_score_ = alphas[best], scores[np.arange(len(best)), best]
            return best
        scored = np.isfinite(scores).any(axis=1)  # A target that overflows has no vote.
        voters = scored if scored.any() else ~scored
        mean = scores[voters].mean(axis=0)
        choice = best[voters][0] if np.ptp(best[voters]) == 0 else _least(-mean)
        self.alpha_, self.best_score_ = float(alphas[choice]), mean[choice]
        return np.full(len(best), choice)

    def _leave_one_out(self, samples: Samples, alphas: Floats) -> Fit:
        fit = self._fit(samples, ClosedGrid(alphas), cv="loo")
        record: Any = fit._record
        errors = record.scores[:, 0]
        if self.scoring == "r2":
            scores = _r2(errors, deviations(record.summaries, record.setup)[:, None])
        elif self.scoring == _MSE:
            scores = -errors
        else:  # Here scikit-learn divides by the rows, not by their weight.
            scores = -errors * (samples.total_weight() / samples.rows)
        best = self._choose(alphas, scores, record.best)
        scored = np.isfinite(scores).any(axis=1)
        return fit if (best == record.best)[scored].all() else self._fit(samples, self.alpha_)

    def _on_splits(self, splits: Splits, alphas: Floats) -> Fit:
        errors = splits.errors(alphas)
        has_r2 = all((test.head("count") != 1).all() for test in splits.tests)
        if self.scoring == _MSE or not has_r2:
            losses = splits.mean(errors)
            scores = -splits.unscaled(losses)
        else:
            spread = [deviations(test, splits.setup) / splits.unit for test in splits.tests]
            scores = splits.mean(_r2(errors, np.stack(spread, axis=1)[:, None]))
            losses = -scores
        return splits.fit(alphas, errors, self._choose(alphas, scores, _least(losses)))

    def _search(self, samples: Samples, groups: Any) -> None:
        alphas = _listed(self.alphas)
        if self.cv is None:
            self._keep(self._leave_one_out(samples, alphas))
        else:
            self._keep(self._on_splits(self._split(samples, groups), alphas))


def _listed(alphas: Any) -> Floats:
    listed = np.atleast_1d(non_negative(alphas, "alphas"))
    if listed.ndim > 1 or not listed.size:
        raise ValueError(f"alphas must list at least one number, but its shape is {listed.shape}.")
    return listed


class PathSearch(_Search):
    """For the lasso and the elastic net."""

    _has_one_target = True

    def _count(self) -> int | None:
        """The number of candidates to make. Before scikit-learn 1.9 it may be in `n_alphas`."""
        count = self.alphas
        if count is None or (isinstance(count, str) and count == "warn"):
            count = getattr(self, "n_alphas", None)
            count = count if isinstance(count, numbers.Integral) else _DEFAULT_COUNT
        if not isinstance(count, numbers.Integral):
            return None
        return int(check_scalar(count, "alphas", numbers.Integral, min_val=1))

    def _candidates(self, splits: Splits, ratio: float, weight: float) -> Floats:
        """In descending order, and for a weight of one."""
        if (count := self._count()) is None:
            return np.sort(_listed(self.alphas))[::-1]
        if ratio == 0:
            raise ValueError(
                "Automatic alpha grid generation is not supported for l1_ratio=0, since no alpha "
                "then leaves no term. List the alphas."
            )
        if ceiling := splits.ceiling(ratio):
            return np.asarray(ceiling / weight * np.geomspace(1, self.eps, count))
        return np.full(count, _IDLE_ALPHA)

    def _search(self, samples: Samples, groups: Any) -> None:
        ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0)).tolist()
        splits, weight = self._split(samples, groups), samples.total_weight()
        grids = np.array([self._candidates(splits, ratio, weight) for ratio in ratios])
        paths = zip(grids, ratios, strict=True)
        errors = np.array([splits.errors(grid, ratio, per_weight=True) for grid, ratio in paths])
        row, column = divmod(int(_least(splits.mean(errors).ravel())), grids.shape[1])
        self._keep(splits.fit(grids[row] * weight, errors[row], np.array([column]), ratios[row]))
        self.alpha_ = grids[row, column]
        self.alphas_ = grids if self._count() and len(grids) > 1 else grids[0]
        self.mse_path_ = splits.unscaled(errors.swapaxes(0, 1)).squeeze()
        self.n_iter_, self.dual_gap_ = 1, 0.0
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[row]
