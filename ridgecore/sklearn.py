"""Estimators with scikit-learn's parameters, scaling of alpha, folds and fitted attributes.

The solutions are exact, so there are no solver parameters. After `fit`, every estimator has
`coef_`, `intercept_`, `n_features_in_`, `feature_names_in_` if X had names, and `fit_`, the
`ridgecore.Fit` behind them.
"""

import copy
import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

import ridgecore as rc
from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.estimators import (
    Samples,
    check_features,
    check_samples,
    explained,
    fold_labels,
    observed,
    refuse_bad_values,
)
from ridgecore._inputs.penalty import non_negative
from ridgecore._kernels.limits import REFINED_ROWS
from ridgecore._results.selection import CeilingGrid, ClosedGrid

__all__ = ["ElasticNet", "Lasso", "LassoCV", "PolynomialRidge", "Ridge", "RidgeCV"]


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    fit_: rc.Fit

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def _coef(self) -> Floats:
        check_is_fitted(self)
        return self.fit_.coef

    # Properties, so that a PrecisionWarning reaches only those who read the coefficients.
    @property
    def coef_(self) -> Floats:
        """Of shape ``(terms,)``, or ``(targets, terms)`` for several targets."""
        coef = self._coef()[..., int(self._has_intercept) :]
        return coef[0] if coef.shape[:-1] == (1,) else coef

    @property
    def intercept_(self) -> Any:
        """A number, or one for each column of y."""
        coef = self._coef()
        return coef.T[0] if self._has_intercept else 0.0

    def _keep(self, fit: rc.Fit) -> Self:
        self.fit_, self._has_intercept = fit, self.fit_intercept
        return self

    def _fit(self, samples: Samples, alpha: Any, degree: int = 1, **options: Any) -> rc.Fit:
        X, y, weight = samples.arguments()
        options.update(fit_intercept=self.fit_intercept, sample_weight=weight)
        with explained(samples):
            if degree == 1:
                return rc.fit_linear(X, y, alpha, **options)
            return rc.fit_surface(X, y, degree, alpha, **options)

    def _search(self, samples: Samples, alphas: ClosedGrid, **options: Any) -> tuple[rc.Fit, Any]:
        fit = self._fit(samples, alphas, **options)
        return fit, fit.selection

    def predict(self, X: ArrayLike) -> Floats:
        """Of shape ``(samples,)``, or ``(samples, targets)`` for several targets."""
        check_is_fitted(self)
        return self._predict(check_features(self, X, self.fit_._state.setup.variables))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², as in scikit-learn, with the arguments read as `fit` reads them."""
        check_is_fitted(self)
        setup = self.fit_._state.setup
        samples = check_samples(self, X, y, sample_weight, setup.variables)
        weight = samples.weight and samples.weight.array
        true = observed(samples, setup.layout, setup.measures)
        return float(r2_score(true, self._predict(samples.X), sample_weight=weight))

    def _predict(self, X: Any) -> Floats:
        predicted = self.fit_.predict(X)
        if np.isnan(predicted.min()):
            refuse_bad_values(X)
        return predicted[:, 0] if predicted.shape[1:] == (1,) else predicted


class _Ridge(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    alpha: Any

    def _degree(self) -> int:
        return 1

    def _strength(self) -> Any:
        alpha = non_negative(self.alpha, "alpha")
        return alpha.item() if alpha.size == 1 else self.alpha  # With its labels.

    def _add(self, samples: Samples, total: Any) -> Any:
        """A new accumulator, so that a call which fails leaves the old one as it was."""
        degree = self._degree()
        if total is None:
            total = rc.LinearAccumulator() if degree == 1 else rc.SurfaceAccumulator(degree)
        elif total.degree != degree:
            raise ValueError(f"degree is {degree}, but earlier rows were fitted at {total.degree}.")
        X, y, weight = samples.arguments()
        with explained(samples):
            return copy.copy(total).update(X, y, sample_weight=weight)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit these rows, forgetting any earlier ones."""
        alpha, samples = self._strength(), check_samples(self, X, y, sample_weight)
        total = self._add(samples, None)
        # Few rows are read again, for the extra digits that a fit has and an accumulator lacks.
        if self.n_features_in_ < samples.rows <= REFINED_ROWS:
            self._keep(self._fit(samples, alpha, total.degree))
        else:
            self._keep(total.solve(alpha, fit_intercept=self.fit_intercept))
        self._total = total
        return self

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        alpha, earlier = self._strength(), getattr(self, "_total", None)
        known = earlier and self.fit_._state.setup.variables
        total = self._add(check_samples(self, X, y, sample_weight, known), earlier)
        self._keep(total.solve(alpha, fit_intercept=self.fit_intercept))
        self._total = total
        return self


class Ridge(_Ridge):
    """Minimise ``‖y − Xc‖² + alpha ‖c‖²``. `alpha` is a number, or one for each target.

    Examples
    --------
    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [0, 2, 4]).coef_.round(9)
    array([1.])
    """

    def __init__(self, alpha: ArrayLike = 1.0, *, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept


class PolynomialRidge(_Ridge):
    """``PolynomialFeatures(degree, include_bias=False)`` and then `Ridge`, without expanding X.

    `coef_` is in the order of those features, which ``fit_.terms`` names.
    """

    def __init__(
        self, degree: int = 2, alpha: ArrayLike = 1.0, *, fit_intercept: bool = True
    ) -> None:
        self.degree = degree
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def _degree(self) -> int:
        return self.degree


class RidgeCV(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """`Ridge` with the one of `alphas` that has the least mean squared error on held-out rows.

    Parameters
    ----------
    cv
        None for leave-one-out, a number of folds, or a splitter that partitions the rows.
    alpha_per_target
        Choose for each target separately, not by the mean over the targets.

    Attributes
    ----------
    alpha_, best_score_
        The choice and minus its mean squared error; arrays under `alpha_per_target`.
    """

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        cv: Any = None,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.alpha_per_target = alpha_per_target

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`groups` is for the splitter."""
        alphas = np.atleast_1d(non_negative(self.alphas, "alphas"))
        samples = check_samples(self, X, y, sample_weight)
        cv = "loo" if self.cv is None else fold_labels(self.cv, samples, groups)
        fit, selection = self._search(samples, ClosedGrid(alphas), cv=cv)
        scores = np.atleast_2d(selection.scores)
        if self.cv is None:  # Here scikit-learn divides by the rows, not by their weight.
            scores = scores * (samples.total_weight() / samples.rows)
        if self.alpha_per_target and len(scores) > 1:
            self.alpha_, self.best_score_ = fit.alpha, -scores.min(axis=1)
            return self._keep(fit)
        scored = np.isfinite(scores).any(axis=1)  # A target that overflows has no vote.
        voters = scored if scored.any() else ~scored
        chosen, mean = np.unique(np.atleast_1d(fit.alpha)[voters]), scores[voters].mean(axis=0)
        self.alpha_ = float(chosen[0] if len(chosen) == 1 else alphas[mean.argmin()])
        self.best_score_ = -mean.min()
        return self._keep(fit if len(chosen) == 1 else self._fit(samples, self.alpha_))


class ElasticNet(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """Minimise ``‖y − Xc‖² / 2n + alpha (l1_ratio ‖c‖₁ + (1 − l1_ratio) ‖c‖² / 2)``."""

    def __init__(
        self, alpha: float = 1.0, *, l1_ratio: float = 0.5, fit_intercept: bool = True
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """With weights, n is their sum."""
        alpha, penalty = non_negative(self.alpha, "alpha"), rc.Penalty(self.l1_ratio)
        samples = check_samples(self, X, y, sample_weight)
        with np.errstate(invalid="ignore"):  # Infinite weights are refused below.
            alpha = alpha * samples.total_weight()
        return self._keep(self._fit(samples, alpha, penalty=penalty))


class Lasso(ElasticNet):
    """Minimise ``‖y − Xc‖² / 2n + alpha ‖c‖₁``."""

    def __init__(self, alpha: float = 1.0, *, fit_intercept: bool = True) -> None:
        super().__init__(alpha, l1_ratio=1.0, fit_intercept=fit_intercept)


class LassoCV(_Regressor):
    """`Lasso` with the alpha that has the least mean squared error on held-out rows.

    Parameters
    ----------
    eps, alphas
        The candidates; or their number, spaced geometrically from the least alpha that leaves no
        term down to `eps` times that.
    cv
        None for 5 folds, a number of folds, or a splitter that partitions the rows.

    Attributes
    ----------
    alpha_, alphas_, mse_path_
        The choice, the candidates in descending order, and their errors by ``(alpha, fold)``.
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        cv: Any = None,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.cv = cv

    def _candidates(self, weight: float) -> ClosedGrid:
        if not isinstance(self.alphas, numbers.Integral):
            alphas = np.sort(np.atleast_1d(non_negative(self.alphas, "alphas")))[::-1]
            with np.errstate(invalid="ignore"):  # The fit refuses infinite weights.
                return ClosedGrid(alphas * weight)
        count = check_scalar(self.alphas, "alphas", numbers.Integral, min_val=1)
        check_scalar(self.eps, "eps", numbers.Real, min_val=0, include_boundaries="neither")
        return CeilingGrid(np.geomspace(1, self.eps, count))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`groups` is for the splitter."""
        samples = check_samples(self, X, y, sample_weight, one_target=True)
        cv, weight = fold_labels(self.cv, samples, groups), samples.total_weight()
        fit, selection = self._search(samples, self._candidates(weight), penalty="lasso", cv=cv)
        self.alphas_, self.mse_path_ = selection.alphas / weight, selection.fold_scores
        if not isinstance(self.alphas, numbers.Integral):  # Without the rounding of the scale.
            self.alphas_ = np.sort(np.atleast_1d(non_negative(self.alphas, "alphas")))[::-1]
        self.alpha_ = self.alphas_[np.argmax(selection.alphas == fit.alpha)]
        return self._keep(fit)
