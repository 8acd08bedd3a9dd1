"""The rolling fits: check, roll, wrap."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ridgecore._bindings.pool import pool_for
from ridgecore._bindings.rolling import roll
from ridgecore._inputs.dask import is_lazy
from ridgecore._inputs.options import Grid, check_flag
from ridgecore._inputs.penalty import PenaltyLike, check_alpha, check_penalty, for_terms
from ridgecore._inputs.rows import Inputs, NanPolicy
from ridgecore._inputs.source import Source
from ridgecore._inputs.terms import Terms, check_degree, checked_model
from ridgecore._inputs.variables import Kind, x_name
from ridgecore._inputs.window import Window, check_window, edges_of, min_samples_of
from ridgecore._results.errors import FAILURES, RankWarning, Status, tally, warn
from ridgecore._results.rolling import RollingFit
from ridgecore._results.state import Setup


class _Options(NamedTuple):
    penalty: Any
    fit_intercept: Any
    sample_weight: Any
    nan_policy: Any
    groups: Any
    axis: Any
    workers: Any
    statistics: Any


def _refuse_dask(**arguments: Any) -> None:
    for name, value in arguments.items():
        if is_lazy(value, name):
            raise TypeError(
                f"{name} is a Dask collection, and rolling fits need their rows in memory. "
                "Compute it first, or call the fit from map_overlap."
            )


def _blank(results: dict[str, NDArray[Any]], rows: Any, status: Status) -> None:
    for name, values in results.items():
        values[:, rows] = {"status": status, "n_samples": 0}.get(name, np.nan)


def _report(statuses: NDArray[np.int8]) -> None:
    if failed := tally(statuses, FAILURES):
        warn(
            f"Some of {statuses.size} windows failed ({', '.join(failed)}; see status), and their "
            "results are NaN. Look for extreme values in their rows.",
            RuntimeWarning,
        )
    if deficient := np.count_nonzero(statuses == int(Status.RANK_DEFICIENT)):
        warn(
            f"The data do not determine every coefficient in {deficient} of {statuses.size} "
            "windows (see status), so those of minimum norm were chosen. Use longer windows, "
            "fewer terms, or a ridge penalty.",
            RankWarning,
        )


def _shaped(values: NDArray[Any], inputs: Inputs) -> NDArray[Any]:
    """From a row for each series to y's shape."""
    if not inputs.shape:
        return values[0]  # type: ignore[no-any-return]
    return np.moveaxis(
        values.reshape(inputs.shape + values.shape[1:]), len(inputs.shape), inputs.axis
    )


def _roll(
    kind: Kind, x: Any, y: Any, degree: Any, window: Any, alpha: Any, options: _Options
) -> RollingFit:
    window = check_window(window)
    penalty, pool = check_penalty(options.penalty), pool_for(options.workers)
    fit_intercept = check_flag(options.fit_intercept, "fit_intercept")
    statistics = check_flag(options.statistics, "statistics")
    if penalty.l1_ratio:
        raise ValueError("Rolling fits take a ridge penalty only, not the lasso or an elastic net.")
    if isinstance(alpha, Grid | str) or isinstance(degree, Grid) or np.ndim(degree):
        raise ValueError(
            "Rolling fits do not search or choose powers. Pass one degree, and numbers as alpha."
        )
    degree = check_degree(degree)
    _refuse_dask(**{x_name(kind): x}, y=y, sample_weight=options.sample_weight, by=window.by)
    inputs = Inputs(kind, x, y, options.sample_weight, options.nan_policy, options.axis)
    model = checked_model(inputs.variables.width, degree, inputs.count)
    terms = Terms(inputs.variables, degree)
    setup = Setup(inputs.variables, inputs.layout, for_terms(penalty, terms), fit_intercept)
    alphas = np.full(math.prod(inputs.shape), check_alpha(alpha, inputs.layout))
    if options.groups is not None:
        inputs.check_labels(groups=options.groups)
    source = Source(inputs, options.groups, pool)
    bounds = np.array([0, inputs.count], np.int64) if source.bounds is None else source.bounds
    results = inputs.explain_faults(
        lambda: roll(
            inputs.bind(bounds, source.index),
            model,
            setup.regulariser(model.size),
            alphas,
            edges_of(window, inputs, bounds, source.index),
            pool,
            min_samples=min_samples_of(window, inputs.nan_policy, model.size - (not fit_intercept)),
            is_local=kind == "polynomial",
            hides_constant=bool(setup.first_term),
            statistics=statistics,
        )
    )
    if source.groups:
        _blank(results, source.groups.absent, Status.EMPTY)
    if source.spoiled:
        _blank(results, slice(None), Status.NAN)
    _report(results["status"])

    shaped = {name: _shaped(values, inputs) for name, values in results.items()}
    return RollingFit(
        terms=terms.names()[setup.first_term :],
        coef=shaped.pop("coef"),
        fitted=shaped.pop("fitted"),
        n_samples=shaped.pop("n_samples"),
        status=shaped.pop("status"),
        _statistics=shaped,
        _layout=inputs.layout,
        _samples=inputs.labelled_samples(),
    )


def rolling_linear(
    X: ArrayLike,
    y: ArrayLike,
    window: Window | int,
    alpha: ArrayLike = 0.0,
    *,
    penalty: PenaltyLike = "ridge",
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    groups: ArrayLike | None = None,
    axis: int | str | None = None,
    workers: int | None = None,
    statistics: bool = False,
) -> RollingFit:
    """Fit ``y ≈ c₀ + c₁x₁ + … + cₖxₖ`` to the window of each row, as `fit_linear` would.

    Parameters
    ----------
    window
        A `Window`, or the number of rows that end at each row.
    alpha
        The strength of a ridge penalty: a number, or an array over the series.
    nan_policy
        ``"propagate"`` gives NaN for the windows that hold one, and for no others.
    groups
        A label per row. A window then holds rows of one label, in their order.
    statistics
        Whether to compute ``stderr``, ``rss`` and ``r2`` too.

    The other parameters are those of `fit_linear`.

    Examples
    --------
    >>> rolling_linear([[0], [1], [2], [3]], [0, 1, 4, 9], 2).coef[:, 1]
    array([nan,  1.,  3.,  5.])
    """
    options = penalty, fit_intercept, sample_weight, nan_policy, groups, axis, workers, statistics
    return _roll("linear", X, y, 1, window, alpha, _Options(*options))


def rolling_polynomial(
    x: ArrayLike,
    y: ArrayLike,
    degree: int,
    window: Window | int,
    alpha: ArrayLike = 0.0,
    *,
    penalty: PenaltyLike = "ridge",
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    groups: ArrayLike | None = None,
    axis: int | str | None = None,
    workers: int | None = None,
    statistics: bool = False,
) -> RollingFit:
    """Fit ``y ≈ c₀ + c₁(x − xᵢ) + … + cₘ(x − xᵢ)ᵐ`` to the window of each row i.

    So ``coef[..., 0]`` smooths y and ``coef[..., 1]`` differentiates it: the Savitzky–Golay filter,
    for any x and with gaps. The penalty and the intercept refer to these powers too. The other
    parameters are those of `fit_polynomial` and `rolling_linear`.

    Examples
    --------
    >>> x = np.array([0, 1, 3, 4, 7])
    >>> rolling_polynomial(x, x**2, 2, Window(3, center=True)).coef[:, 1].round(9)
    array([nan,  2.,  6.,  8., nan])
    """
    options = penalty, fit_intercept, sample_weight, nan_policy, groups, axis, workers, statistics
    return _roll("polynomial", x, y, degree, window, alpha, _Options(*options))
