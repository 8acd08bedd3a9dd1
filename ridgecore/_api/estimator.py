"""What all the estimators share: who fits, the fitted attributes, and predictions."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.validation import check_is_fitted

from ridgecore._api.fit import fit_linear, fit_surface
from ridgecore._api.request import MAX_CONSTRAINED
from ridgecore._bindings.caching import cached_property
from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.constraints import Bounds
from ridgecore._inputs.estimators import (
    Samples,
    as_floats,
    check_features,
    check_samples,
    explained,
    is_foreign,
    observed,
    refuse_bad_values,
    rows_of,
)
from ridgecore._kernels.limits import MAX_SQUARE, MAX_TERMS
from ridgecore._results.fit import Fit

_NOT_NEGATIVE = Bounds(lb=0)
# What a fit may not overwrite: attributes that are made on first use, or only by the parent.
_STALE = ("coef_", "intercept_", "rank_", "singular_", "cv_results_", "_total")


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    """Without alpha, which may take more forms here than in the parent."""
    parameters = inspect.signature(kind).parameters
    names = kind._parameter_constraints.keys() & parameters.keys() - {"alpha", "alphas"}
    return {name: parameters[name].default for name in sorted(names)}


class Estimator(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Comes before a class of scikit-learn's, its parent, among the bases of an estimator."""

    fit_: Fit | None  # None if the parent has fitted.
    _has_parent = True
    _has_one_target = False
    _keeps_column = False  # Whether results keep the axis of a y that has one column.

    def __sklearn_is_fitted__(self) -> bool:
        return "fit_" in vars(self) or "coef_" in vars(self)

    def _check_parameters(self) -> None:
        """Only those that were changed, since checking all takes as long as a small fit."""
        defaults = _defaults(type(self))  # type: ignore[arg-type]
        given = {name: getattr(self, name) for name in defaults}
        changed = {name: value for name, value in given.items() if value is not defaults[name]}
        validate_parameter_constraints(self._parameter_constraints, changed, type(self).__name__)

    def _constraints(self) -> Bounds | None:
        return _NOT_NEGATIVE if getattr(self, "positive", False) else None

    def _needs_parent(self, samples: Samples, **params: Any) -> bool:
        terms = self.n_features_in_ + 1
        most = MAX_CONSTRAINED if self._constraints() else MAX_TERMS
        return bool(terms > most or min(terms, samples.rows) > MAX_SQUARE)

    def _dispatch(
        self, own_fit: Callable[[Samples], None], X: Any, y: Any, weight: Any, **params: Any
    ) -> Self:
        """Fit with the core if it can, and otherwise as the parent does."""
        self._check_parameters()
        if self._has_parent and is_foreign(X):
            return self._hand_on(X, y, weight, **params)
        samples = check_samples(self, X, y, weight, one_target=self._has_one_target)
        if not (self._has_parent and self._needs_parent(samples, **params)):
            own_fit(samples)
            return self
        if samples.kept is None:
            return self._hand_on(X, y, weight, **params)
        params = {name: rows_of(value, samples.kept) for name, value in params.items()}
        return self._hand_on(*samples.plain(), **params)

    def _hand_on(self, X: Any, y: Any, weight: Any, **params: Any) -> Self:
        self._forget(_STALE[2:] if getattr(self, "warm_start", False) else _STALE)
        super().fit(X, y, sample_weight=weight, **params)
        self.fit_ = None
        return self

    def _forget(self, names: tuple[str, ...]) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    def _fit(self, samples: Samples, alpha: Any, degree: int = 1, **options: Any) -> Fit:
        X, y, weight = samples.arguments()
        options.update(fit_intercept=self.fit_intercept, sample_weight=weight)
        with explained(samples):
            if degree == 1:
                return fit_linear(X, y, alpha, constraints=self._constraints(), **options)
            return fit_surface(X, y, degree, alpha, **options)

    def _keep(self, fit: Fit) -> None:
        self._forget(_STALE)
        self.fit_ = fit
        self._as_fitted: dict[str, Any] = {}  # Copies of the attributes that have been read.

    def _own_fit(self) -> Fit:
        check_is_fitted(self)
        if (fit := getattr(self, "fit_", None)) is None:
            raise AttributeError("scikit-learn has made this fit, and did not set that attribute.")
        return fit  # type: ignore[no-any-return]

    def _remembered(self, name: str, value: Any) -> Any:
        self._as_fitted[name] = np.array(value)
        return value

    # Made on first use, so that a PrecisionWarning reaches only those who read the coefficients.
    @cached_property
    def coef_(self) -> Any:
        """Of shape ``(terms,)``, or ``(targets, terms)`` for several targets."""
        fit = self._own_fit()
        coef = fit.coef[..., int(fit._state.setup.fit_intercept) :]
        is_column = coef.shape[:-1] == (1,) and not self._keeps_column
        return self._remembered("coef_", np.array(coef[0] if is_column else coef))

    @cached_property
    def intercept_(self) -> Any:
        """A number, or one for each column of y."""
        fit = self._own_fit()
        intercept = fit.coef.T[0].copy() if fit._state.setup.fit_intercept else 0.0
        return self._remembered("intercept_", intercept)

    def _is_edited(self) -> bool:
        now, fitted = vars(self), self._as_fitted
        return any(
            name not in fitted or not np.array_equal(now[name], fitted[name], equal_nan=True)
            for name in now.keys() & {"coef_", "intercept_"}
        )

    def _predicts_by_parent(self, X: Any) -> bool:
        check_is_fitted(self)
        return self._has_parent and (getattr(self, "fit_", None) is None or is_foreign(X))

    def predict(self, X: ArrayLike) -> Floats:
        """From `fit_`, unless `coef_` or `intercept_` has been changed."""
        if self._predicts_by_parent(X):
            return super().predict(X)  # type: ignore[no-any-return]
        return self._predict(check_features(self, X, self._own_fit()._state.setup.variables))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², as in scikit-learn, with the arguments read as `fit` reads them."""
        if self._predicts_by_parent(X):
            return float(super().score(X, y, sample_weight))
        setup = self._own_fit()._state.setup
        samples = check_samples(self, X, y, sample_weight, setup.variables)
        weight = samples.weight and samples.weight.array
        true = observed(samples, setup.layout, setup.measures)
        return float(r2_score(true, self._predict(samples.X), sample_weight=weight))

    def _predict(self, X: Any) -> Floats:
        fit = self._own_fit()
        if self._is_edited():
            refuse_bad_values(X)
            terms = as_floats(X, fit._state.setup.variables, fit.degree)
            return np.asarray(terms @ np.transpose(self.coef_) + self.intercept_)
        predicted = fit.predict(X)
        if np.isnan(predicted.min()):
            refuse_bad_values(X)
        is_column = predicted.shape[1:] == (1,) and not self._keeps_column
        return predicted[:, 0] if is_column else predicted
