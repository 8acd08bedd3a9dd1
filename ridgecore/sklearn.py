"""scikit-learn's linear regressors, as subclasses that fit exactly.

They have its parameters and fitted attributes, and `fit_`, the `ridgecore.Fit` behind them. Options
that only steer an iterative solver have no effect. What the core does not do, such as sparse X, is
left to scikit-learn, and then `fit_` is None.
"""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.base import MultiOutputMixin

import ridgecore as rc
from ridgecore._api.estimator import Estimator
from ridgecore._api.estimator_cv import PathSearch, RidgeSearch
from ridgecore._bindings.bases import user_factors
from ridgecore._bindings.caching import cached_property
from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.estimators import Samples, check_samples, explained
from ridgecore._inputs.options import non_negative
from ridgecore._kernels.limits import REFINED_ROWS

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "PolynomialRidge",
    "Ridge",
    "RidgeCV",
]

_DEFAULT_CUTOFF = 1e-6  # LinearRegression's `tol`.


class _Summed(Estimator):
    """A fit that keeps the sum of its rows, so that more can be added."""

    _total: Any

    def _degree(self) -> int:
        return 1

    def _strength(self) -> Any:
        alpha = non_negative(self.alpha, "alpha")
        return alpha.item() if alpha.size == 1 else self.alpha  # With its labels.

    def _add(self, samples: Samples, earlier: Any = None) -> None:
        """To a new accumulator, so that a call which fails leaves the old one as it was."""
        alpha, degree = self._strength(), self._degree()
        if earlier is None:
            total = rc.LinearAccumulator() if degree == 1 else rc.SurfaceAccumulator(degree)
        elif earlier.degree == degree:
            total = copy.copy(earlier)
        else:
            raise ValueError(f"degree is {degree}, but earlier rows had {earlier.degree}.")
        X, y, weight = samples.arguments()
        with explained(samples):
            total.update(X, y, sample_weight=weight)
        # Few rows are read again, for the extra digits that a fit has and an accumulator lacks.
        if earlier is None and self.n_features_in_ < samples.rows <= REFINED_ROWS:
            self._keep(self._fit(samples, alpha, degree))
        else:
            constraints = self._constraints()
            self._keep(
                total.solve(alpha, fit_intercept=self.fit_intercept, constraints=constraints)
            )
        self._total = total

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit these rows, forgetting any earlier ones."""
        return self._dispatch(self._add, X, y, sample_weight)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        self._check_parameters()
        earlier = getattr(self, "_total", None)
        if earlier is None and hasattr(self, "fit_"):
            raise ValueError(
                "partial_fit cannot go on from a fit that scikit-learn made, as for sparse X. "
                "Start from a clone, and pass dense rows."
            )
        known = earlier and self._own_fit()._state.setup.variables
        self._add(check_samples(self, X, y, sample_weight, known), earlier)
        return self


class LinearRegression(_Summed, linear_model.LinearRegression):  # type: ignore[misc]
    """Minimise ``‖y − Xc‖²``. The parameters are scikit-learn's.

    Examples
    --------
    >>> LinearRegression().fit([[0], [1], [2]], [0, 2, 4]).coef_.round(9)
    array([2.])
    """

    _keeps_column = True

    def _strength(self) -> float:
        return 0.0

    def _needs_parent(self, samples: Samples, **params: Any) -> bool:
        # Since scikit-learn 1.9, a larger tol asks for weak directions to be dropped.
        truncates = getattr(self, "tol", 0) > _DEFAULT_CUTOFF
        # Of many non-negative solutions the parent takes a sparse one, and the core the shortest.
        wants_sparse = self.positive and samples.rows <= self.n_features_in_
        return truncates or wants_sparse or super()._needs_parent(samples)

    @cached_property
    def rank_(self) -> int:
        """Of X, centred if there is an intercept."""
        fit = self._own_fit()
        return int(np.max(fit.rank)) - fit._state.setup.fit_intercept

    @cached_property
    def singular_(self) -> Floats:
        """The singular values of that X, with its rows times the roots of their weights."""
        setup, summaries = self._own_fit()._state[:2]
        factor = user_factors(summaries, np.zeros(1, np.int64))[0, int(setup.fit_intercept) :, 1:]
        count = min(int(summaries.head("count")[0]), self.n_features_in_)
        return np.append(np.linalg.svd(factor, compute_uv=False), np.zeros(count))[:count]


class Ridge(_Summed, linear_model.Ridge):  # type: ignore[misc]
    """Minimise ``‖y − Xc‖² + alpha ‖c‖²``. The parameters are scikit-learn's.

    Examples
    --------
    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [0, 2, 4]).coef_.round(9)
    array([1.])
    """

    def _keep(self, fit: rc.Fit) -> None:
        super()._keep(fit)
        self.n_iter_ = 1
        self.solver_ = "cholesky"  # scikit-learn's name for a direct solve.


class PolynomialRidge(MultiOutputMixin, _Summed):  # type: ignore[misc]
    """``PolynomialFeatures(degree, include_bias=False)`` and then `Ridge`, without expanding X.

    `coef_` is in the order of those features, which ``fit_.terms`` names. X must be dense.
    """

    _has_parent = False
    _parameter_constraints: ClassVar[dict[str, Any]] = {}

    def __init__(
        self, degree: int = 2, alpha: ArrayLike = 1.0, *, fit_intercept: bool = True
    ) -> None:
        self.degree = degree
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def _degree(self) -> int:
        return self.degree


class ElasticNet(Estimator, linear_model.ElasticNet):  # type: ignore[misc]
    """Minimise ``‖y − Xc‖² / 2n + alpha (l1_ratio ‖c‖₁ + (1 − l1_ratio) ‖c‖² / 2)``.

    With weights, n is their sum. The parameters are scikit-learn's.
    """

    def _solve(self, samples: Samples) -> None:
        with np.errstate(invalid="ignore"):  # The fit refuses infinite weights.
            alpha = non_negative(self.alpha, "alpha") * samples.total_weight()
        self._keep(self._fit(samples, alpha, penalty=rc.Penalty(self.l1_ratio)))
        targets = samples.y.array[0].size
        self.n_iter_ = 1 if targets == 1 else [1] * targets
        self.dual_gap_ = 0.0 if targets == 1 else np.zeros(targets)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """The input is checked whatever `check_input` says, since that takes no pass over it."""
        return self._dispatch(self._solve, X, y, sample_weight)


class Lasso(ElasticNet, linear_model.Lasso):  # type: ignore[misc]
    """Minimise ``‖y − Xc‖² / 2n + alpha ‖c‖₁``. The parameters are scikit-learn's."""


class RidgeCV(RidgeSearch, linear_model.RidgeCV):  # type: ignore[misc]
    """`Ridge` with the one of `alphas` that scores best on held-out rows.

    The parameters are scikit-learn's, but `alpha_per_target` also works with folds.
    """


class ElasticNetCV(PathSearch, linear_model.ElasticNetCV):  # type: ignore[misc]
    """`ElasticNet` with the `alpha` and `l1_ratio` of least mean squared error on held-out rows.

    The parameters are scikit-learn's.
    """


class LassoCV(PathSearch, linear_model.LassoCV):  # type: ignore[misc]
    """`Lasso` with the alpha of least mean squared error on held-out rows.

    The parameters are scikit-learn's.
    """
