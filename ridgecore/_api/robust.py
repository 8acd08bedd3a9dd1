"""Fits with a `loss` or a `cov_type`, which read their rows more than once."""

from typing import Any, NamedTuple

import numpy as np

from ridgecore._api.request import Request
from ridgecore._api.solve import report_status, solve
from ridgecore._bindings.protocols import Integers
from ridgecore._bindings.robust import estimate_errors, fit_all_with_loss
from ridgecore._inputs.chronology import check_chronology
from ridgecore._inputs.groups import Groups
from ridgecore._inputs.libraries import is_frame
from ridgecore._inputs.penalty import check_alpha
from ridgecore._inputs.robust import Clustered, CovType, Huber, Loss, NeweyWest
from ridgecore._inputs.rows import Inputs
from ridgecore._inputs.source import Source
from ridgecore._inputs.terms import model_for
from ridgecore._inputs.values import Values
from ridgecore._results.errors import Status
from ridgecore._results.fit import Fit
from ridgecore._results.state import Sandwich, Scales, Setup, State

_LABELS = "Clustered's labels"


class _Estimator(NamedTuple):
    """As `Errors` in `_passes/sandwich.pxd`."""

    leverage_power: int = 0
    lags: int = 0
    cluster: Integers | None = None
    clusters: int = 0


def _leave_out(inputs: Inputs, labels: Groups) -> None:
    """A row without a cluster gets a weight of 0, or NaN if that is to spoil its fit."""
    weight = inputs.weight or Values(np.ones(inputs.count))
    floats = weight.floats()
    counted = (floats > 0) & (floats < np.inf)
    floats[labels.absent] = np.where(counted[labels.absent], 0, floats[labels.absent])
    floats[labels.gaps] = np.where(counted[labels.gaps], np.nan, floats[labels.gaps])
    inputs.weight = weight._replace(array=floats)


def _within_groups(cluster: Integers, clusters: int, bounds: Integers, source: Source) -> Integers:
    """Each group numbers its own clusters from 0, so that its sums take little room."""
    sizes = np.diff(bounds)
    group = np.repeat(np.arange(len(sizes)), sizes)
    pairs = group * clusters + (cluster if source.index is None else cluster[source.index])
    numbers = Groups(pairs, len(pairs), _LABELS, False, source.pool).numbers()
    return numbers - np.minimum.reduceat(numbers, bounds[:-1])[group]


def _clustered(given: Any, source: Source) -> _Estimator:
    inputs = source.inputs
    if is_frame(given) and len(given.columns) > 1:
        raise ValueError(
            f"{_LABELS} have {len(given.columns)} columns, but errors are clustered in one way "
            "only. Pass one column, or a tuple for each row to cluster by their combinations."
        )
    inputs.check_labels(**{_LABELS: given})
    labels = Groups(given, inputs.count, _LABELS, inputs.nan_policy == "raise", source.pool)
    clusters = len(labels.labels)
    _check_clusters(clusters)
    cluster = labels.numbers()
    if len(labels.absent):
        _leave_out(inputs, labels)
    if source.bounds is not None:
        cluster = _within_groups(cluster, clusters, source.bounds, source)
    return _Estimator(cluster=cluster, clusters=clusters)


def _check_clusters(count: int) -> None:
    if count < 2:
        raise ValueError(
            f"Clustered needs at least 2 clusters, but the rows used have {count}. "
            'Pass finer labels, or "HC1" as cov_type.'
        )


def _check_lags(lags: int, count: int) -> None:
    if lags >= count:
        raise ValueError(
            f"NeweyWest has {lags} lags, but there are only {count} samples to use. "
            "Use far fewer lags than samples."
        )


def _estimator(cov_type: CovType, source: Source) -> _Estimator | None:
    if isinstance(cov_type, Clustered):
        return _clustered(cov_type.labels, source)
    if isinstance(cov_type, NeweyWest):
        _check_lags(cov_type.lags, max(source.inputs.count, 1))
        if cov_type.lags:
            check_chronology(source)
        return _Estimator(lags=cov_type.lags)
    return cov_type and _Estimator(leverage_power={"HC2": 1, "HC3": 2}.get(cov_type, 0))


def _fit_with_loss(
    source: Source, setup: Setup, loss: Loss, degree: int, alpha: Any, estimator: _Estimator | None
) -> State:
    model = model_for(setup.variables.width, degree)
    summaries, solutions, scales, sandwich = source.inputs.explain_faults(
        lambda: fit_all_with_loss(
            source.bind(),
            model,
            (*loss.limits, isinstance(loss, Huber)),
            setup.regulariser(model.size),
            np.array(alpha, ndmin=1),
            source.reading_order(),
            estimator,
            setup.pool,
        )
    )
    state = State(setup, summaries, solutions, alpha, scales=Scales(*scales))
    return state._replace(sandwich=sandwich and Sandwich(*sandwich))


def _with_errors(state: State, source: Source, estimator: _Estimator) -> State:
    sandwich = estimate_errors(
        source.bind(),
        state.summaries,
        state.solutions,
        state.setup.regulariser(state.summaries.model.size),
        np.array(state.alpha, ndmin=1),
        source.reading_order(),
        estimator,
        state.setup.pool,
    )
    return state._replace(sandwich=Sandwich(*sandwich))


def _check_settled(state: State) -> None:
    """For a single fit. It has a scale if its plain fit was solved."""
    has_begun = state.scales is not None and not np.isnan(state.scales.absolute[0])
    if has_begun and state.solutions.worst_status == Status.UNFINISHED:
        raise np.linalg.LinAlgError(
            f"With {state.setup.loss}, this fit did not settle in 1,000 rounds, or was left with "
            "rows that it cannot be solved on. Try other limits, or fewer terms."
        )


def solve_robustly(source: Source, setup: Setup, request: Request, alpha: Any) -> Fit:
    estimator, record = _estimator(request.cov_type, source), None
    if setup.loss and not source.spoiled:
        alpha = check_alpha(alpha, setup.layout)
        state = _fit_with_loss(source, setup, setup.loss, request.degree, alpha, estimator)
        if not setup.layout.shape:
            _check_settled(state)
        report_status(state)
    else:
        plain = solve(source, setup, request.degree, alpha, request.search)
        state, record = plain._state, plain._record
        if setup.loss:  # Every fit is NaN.
            state = state._replace(scales=Scales(*np.full((4, len(state.solutions)), np.nan)))
        if estimator:
            state = _with_errors(state, source, estimator)
    is_single = not setup.layout.shape and state.has_solution[0]
    if is_single and state.sandwich and setup.cov_type == "Clustered":
        _check_clusters(int(state.sandwich.clusters[0]))
    if state.sandwich and estimator and estimator.lags:
        counts = state.summaries.head("count")
        if is_single:
            _check_lags(estimator.lags, int(counts[0]))
        state.sandwich.root[counts <= estimator.lags] = np.nan
    return Fit(state, record)
