"""The fitting functions: check, summarise, solve."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ridgecore._api import dask
from ridgecore._api.request import read_request, refuse_combinations
from ridgecore._api.robust import solve_robustly
from ridgecore._api.solve import report_status, solve
from ridgecore._bindings.pool import DEFAULT_POOL, ONE_THREAD, pool_for
from ridgecore._bindings.quick import fit_quickly
from ridgecore._bindings.records import Summaries
from ridgecore._inputs.constraints import ConstraintsLike
from ridgecore._inputs.dask import Blocks, is_lazy
from ridgecore._inputs.measures import UNWEIGHTED, WEIGHTED
from ridgecore._inputs.options import Grid
from ridgecore._inputs.penalty import (
    PenaltyLike,
    check_alpha,
    check_factors,
)
from ridgecore._inputs.robust import CovType, LossLike
from ridgecore._inputs.rows import Inputs, NanPolicy, check_nan_policy
from ridgecore._inputs.source import Source
from ridgecore._inputs.terms import checked_model
from ridgecore._inputs.variables import Kind, Variables, x_name
from ridgecore._results.errors import Status
from ridgecore._results.fit import Fit
from ridgecore._results.state import Setup, State

Degree = int | Grid | Sequence[int] | Sequence[Sequence[int]] | NDArray[np.integer]
Alpha = ArrayLike | Grid | Literal["auto"]
Folds = ArrayLike | Literal["guarded", "gcv", "loo"] | None


class _Options(NamedTuple):
    fit_intercept: Any = True
    sample_weight: Any = None
    penalty: Any = "ridge"
    nan_policy: Any = "raise"
    cv: Any = None
    groups: Any = None
    axis: Any = None
    workers: Any = None
    constraints: Any = None
    loss: Any = None
    cov_type: Any = None


_OK = int(Status.OK)  # An enum's members are slow to look up.
_DEFAULTS = tuple(_Options())


@functools.cache
def _plain_setup(kind: Kind, width: int, fit_intercept: bool, weighted: bool) -> Setup:
    measures = WEIGHTED if weighted else UNWEIGHTED
    return Setup(Variables(kind, width), fit_intercept=fit_intercept, measures=measures)


def _fit(kind: Kind, x: Any, y: Any, degree: Any, alpha: Any, given: tuple[Any, ...]) -> Fit:
    if quick := fit_quickly(x, y, kind == "polynomial", degree, alpha, given, _DEFAULTS):
        summaries, solutions = quick
        setup = _plain_setup(kind, summaries.model.variables, given[0], given[1] is not None)
        state = tuple.__new__(State, (setup, summaries, solutions, float(alpha), None, None, None))
        if solutions.worst_status != _OK:
            report_status(state)
        return Fit(state)
    options = _Options._make(given)
    pool, weight = pool_for(options.workers), options.sample_weight
    request = read_request(
        kind, degree, alpha, options.cv, options.penalty, options.fit_intercept, options.constraints
    ).with_robustness(options.loss, options.cov_type)
    degree, search = request.degree, request.search
    data: Source | Summaries
    if is_lazy(x, x_name(kind)) or is_lazy(y, "y") or is_lazy(weight, "sample_weight"):
        refuse_combinations(request.features() | {"Dask"})
        dask.refuse_options(search.method if search else None, options.groups, options.workers)
        blocks = Blocks(kind, x, y, weight, options.axis)
        # These are checked before the cluster is put to work.
        size = checked_model(blocks.width, degree, 0).size
        if request.powers is None:
            check_factors(request.penalty, size)
        if not search:
            check_alpha(alpha, blocks.layout)
        total = dask.summarise(blocks, kind, degree, check_nan_policy(options.nan_policy))
        data, pool = total.merged(ONE_THREAD), DEFAULT_POOL
        variables, layout, measures = total.variables, total.layout, total.measures
    else:
        refuse_combinations(request.features())
        inputs = Inputs(kind, x, y, weight, options.nan_policy, options.axis)
        checked_model(inputs.variables.width, degree, inputs.count)
        if options.groups is not None or options.cv is not None:
            inputs.check_labels(groups=options.groups, cv=options.cv)
        data = Source(inputs, options.groups, pool)
        variables, layout, measures = inputs.variables, data.layout, inputs.measures
    setup = request.setup(variables, layout, measures, pool)
    if isinstance(data, Source) and (request.loss or request.cov_type):
        return solve_robustly(data, setup, request, alpha)
    return solve(data, setup, degree, alpha, search)


def fit_polynomial(
    x: ArrayLike,
    y: ArrayLike,
    degree: Degree,
    alpha: Alpha = 0.0,
    *,
    penalty: PenaltyLike = "ridge",
    constraints: ConstraintsLike = None,
    loss: LossLike = None,
    cov_type: CovType = None,
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    cv: Folds = None,
    groups: ArrayLike | None = None,
    axis: int | str | None = None,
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
        From 0 to 100, a `Grid` to choose from, or a list of the only powers to use.
    alpha
        The strength of the penalty: a number, an array over the fits, a `Grid`, or ``"auto"``.
    penalty
        ``"ridge"``, ``"lasso"`` or a `Penalty`. By default the constant is not penalised.
    constraints
        `Through`, `Bounds` or `Monotone`, or a list of them.
    loss
        For data with outliers: ``"huber"``, ``"clip"``, `Huber` or `Clip`.
    cov_type
        For standard errors under unequal or correlated noise: ``"HC0"`` to ``"HC3"``, `Clustered`
        or `NeweyWest`.
    fit_intercept
        If False, the constant is held at 0.
    sample_weight
        Multiplies each squared residual, so it is 1/σ². Of shape ``(samples,)`` or of y's shape.
    nan_policy
        For NaN in the data: ``"raise"``, ``"omit"`` the row, or ``"propagate"`` to the fit.
        Masked entries and rows of zero weight are always left out. Infinity is always an error.
    cv
        How a search scores: ``"guarded"``, ``"gcv"``, ``"loo"``, a number of folds, or a fold label
        per row. The default is ``"guarded"`` for ridge, and 5 folds with no period for the lasso
        and under inequalities.
    groups
        A label per row, which gives a fit per label.
    axis
        The axis of y that holds the samples, or the name of that dimension. By default it is the
        dimension that x lies along, or else the first.
    workers
        The most threads to use. Results have the same bits for any number.

    Examples
    --------
    >>> fit_polynomial([0, 1, 2, 3], [1, 2, 5, 10], 2).predict([4]).round(9)
    array([17.])
    """
    options = fit_intercept, sample_weight, penalty, nan_policy, cv, groups, axis, workers
    return _fit("polynomial", x, y, degree, alpha, (*options, constraints, loss, cov_type))


def fit_linear(
    X: ArrayLike,
    y: ArrayLike,
    alpha: Alpha = 0.0,
    *,
    penalty: PenaltyLike = "ridge",
    constraints: ConstraintsLike = None,
    loss: LossLike = None,
    cov_type: CovType = None,
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    cv: Folds = None,
    groups: ArrayLike | None = None,
    axis: int | str | None = None,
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
    return _fit("linear", X, y, 1, alpha, (*options, constraints, loss, cov_type))


def fit_surface(
    X: ArrayLike,
    y: ArrayLike,
    degree: Degree,
    alpha: Alpha = 0.0,
    *,
    penalty: PenaltyLike = "ridge",
    constraints: ConstraintsLike = None,
    loss: LossLike = None,
    cov_type: CovType = None,
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    cv: Folds = None,
    groups: ArrayLike | None = None,
    axis: int | str | None = None,
    workers: int | None = None,
) -> Fit:
    """Fit all products of the columns of X up to a total degree, without expanding them.

    X has shape ``(samples, columns)``. Terms are in the order of scikit-learn's
    ``PolynomialFeatures``, unless `degree` lists them as tuples of exponents. The other parameters
    are those of `fit_polynomial`.

    Examples
    --------
    >>> X = [[a, b] for a in range(3) for b in range(3)]
    >>> fit_surface(X, [a * b for a, b in X], 2).terms
    ('1', 'x0', 'x1', 'x0^2', 'x0 x1', 'x1^2')
    """
    options = fit_intercept, sample_weight, penalty, nan_policy, cv, groups, axis, workers
    return _fit("surface", X, y, degree, alpha, (*options, constraints, loss, cov_type))
