"""The fitting functions: check, summarise, solve."""

import functools
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from ridgecore import _dask
from ridgecore._engine.quick import fit_quickly
from ridgecore._inputs import Inputs, NanPolicy, check_indexes, x_name
from ridgecore._penalty import PenaltyLike, check_alpha, check_factors, check_flag, check_penalty
from ridgecore._result import Fit
from ridgecore._search import plan_search
from ridgecore._selection import Grid
from ridgecore._solve import report_status, solve
from ridgecore._source import Source
from ridgecore._state import Layout, Setup, State
from ridgecore._terms import Kind, Variables, check_degree, checked_model
from ridgecore._threads import pool_for

Alpha = ArrayLike | Grid | Literal["auto"]
Folds = ArrayLike | Literal["gcv", "loo"] | None


class _Options(NamedTuple):
    fit_intercept: Any = True
    sample_weight: Any = None
    penalty: Any = "ridge"
    nan_policy: Any = "raise"
    cv: Any = None
    groups: Any = None
    axis: Any = 0
    workers: Any = None


_DEFAULTS = tuple(_Options())


@functools.cache
def _plain_setup(kind: Kind, width: int, fit_intercept: bool, weighted: bool) -> Setup:
    return Setup(Variables(kind, width), fit_intercept=fit_intercept, weighted=weighted)


def _fit(kind: Kind, x: Any, y: Any, degree: Any, alpha: Any, given: tuple[Any, ...]) -> Fit:
    if quick := fit_quickly(x, y, kind == "polynomial", degree, alpha, given, _DEFAULTS):
        summaries, solutions = quick
        setup = _plain_setup(kind, summaries.model.variables, given[0], given[1] is not None)
        state = tuple.__new__(State, (setup, summaries, solutions, float(alpha), None))
        if solutions.item(0):
            report_status(state)
        return Fit(state)
    options = _Options._make(given)
    penalty, pool = check_penalty(options.penalty), pool_for(options.workers)
    fit_intercept = check_flag(options.fit_intercept, "fit_intercept")
    search = plan_search(degree, alpha, options.cv, penalty)
    degree = max(search.degrees) if search else check_degree(degree)
    weight = options.sample_weight
    if _dask.is_lazy(x, y, weight):
        _dask.refuse_options(search.method if search else None, options.groups, options.workers)
        rows = _dask.Rows(kind, x, y, weight, options.nan_policy, options.axis)
        check_factors(penalty, checked_model(rows.width, degree, 0).size)
        if not search:
            check_alpha(alpha, rows.shape)  # Before the cluster is put to work.
        variables, summaries = rows.summarise(degree)
        setup = Setup(
            variables, Layout(rows.shape, rows.axis), penalty, fit_intercept, weight is not None
        )
        return solve(summaries, setup, degree, alpha, search)
    inputs = Inputs(kind, x, y, weight, options.nan_policy, options.axis)
    check_factors(penalty, checked_model(inputs.variables.width, degree, inputs.count).size)
    if options.groups is not None or options.cv is not None:
        per_row = {x_name(kind): x, "y": y, "sample_weight": weight} if inputs.axis == 0 else {}
        check_indexes(**per_row, groups=options.groups, cv=options.cv)
    source = Source(inputs, options.groups, pool)
    setup = Setup(inputs.variables, source.layout, penalty, fit_intercept, weight is not None, pool)
    return solve(source, setup, degree, alpha, search)


def fit_polynomial(
    x: ArrayLike,
    y: ArrayLike,
    degree: int | Grid,
    alpha: Alpha = 0.0,
    *,
    penalty: PenaltyLike = "ridge",
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    cv: Folds = None,
    groups: ArrayLike | None = None,
    axis: int = 0,
    workers: int | None = None,
) -> Fit:
    """Fit ``y ≈ c₀ + c₁x + … + cₘxᵐ`` by minimising ``½ Σ wᵢ (yᵢ − fitᵢ)² + alpha · penalty``.

    Parameters
    ----------
    x
        Numbers or times, of shape ``(samples,)`` or of y's shape.
    y
        Samples run along `axis`. Every other axis is a separate fit.
    degree
        From 0 to 100, or a `Grid` to choose from.
    alpha
        The strength of the penalty: a number, an array over the fits, a `Grid`, or ``"auto"``.
    penalty
        ``"ridge"``, ``"lasso"`` or a `Penalty`. By default the constant is not penalised.
    fit_intercept
        If False, the constant is held at 0.
    sample_weight
        Multiplies each squared residual, so it is 1/σ². Of shape ``(samples,)`` or of y's shape.
    nan_policy
        For NaN in x or y: ``"raise"``, ``"omit"`` the row, or ``"propagate"`` to the fit.
        Masked entries are always left out, and infinity is always an error.
    cv
        How a search scores: ``"gcv"``, ``"loo"``, a number of folds, or a fold label per row.
        The default is ``"gcv"`` for ridge and 5 folds for the lasso.
    groups
        A label per row, which gives a fit per label.
    axis
        The axis of y that holds the samples.
    workers
        The most threads to use. Results have the same bits for any number.

    Examples
    --------
    >>> fit_polynomial([0, 1, 2, 3], [1, 2, 5, 10], 2).predict([4]).round(9)
    array([17.])
    """
    options = fit_intercept, sample_weight, penalty, nan_policy, cv, groups, axis, workers
    return _fit("polynomial", x, y, degree, alpha, options)


def fit_linear(
    X: ArrayLike,
    y: ArrayLike,
    alpha: Alpha = 0.0,
    *,
    penalty: PenaltyLike = "ridge",
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    cv: Folds = None,
    groups: ArrayLike | None = None,
    axis: int = 0,
    workers: int | None = None,
) -> Fit:
    """Fit ``y ≈ c₀ + c₁x₁ + … + cₖxₖ`` to the columns of X, of shape ``(samples, columns)``.

    A data frame gives its column names to `Fit.terms`. The other parameters are those of
    `fit_polynomial`.

    Examples
    --------
    >>> fit_linear([[0, 0], [1, 0], [0, 1], [1, 1]], [1, 3, 4, 6]).coef
    array([1., 2., 3.])
    """
    options = fit_intercept, sample_weight, penalty, nan_policy, cv, groups, axis, workers
    return _fit("linear", X, y, 1, alpha, options)


def fit_surface(
    X: ArrayLike,
    y: ArrayLike,
    degree: int | Grid,
    alpha: Alpha = 0.0,
    *,
    penalty: PenaltyLike = "ridge",
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    cv: Folds = None,
    groups: ArrayLike | None = None,
    axis: int = 0,
    workers: int | None = None,
) -> Fit:
    """Fit all products of the columns of X up to a total degree, without expanding them.

    X has shape ``(samples, columns)``. Terms are in the order of scikit-learn's
    ``PolynomialFeatures``. The other parameters are those of `fit_polynomial`.

    Examples
    --------
    >>> X = [[a, b] for a in range(3) for b in range(3)]
    >>> fit_surface(X, [a * b for a, b in X], 2).terms
    ('1', 'x0', 'x1', 'x0^2', 'x0 x1', 'x1^2')
    """
    options = fit_intercept, sample_weight, penalty, nan_policy, cv, groups, axis, workers
    return _fit("surface", X, y, degree, alpha, options)
