"""The fitting functions: check, summarise, solve."""

import functools
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ridgecore._engine.fitting import fit_single, summarise_all
from ridgecore._engine.solving import solve_all
from ridgecore._engine.threads import BadValue
from ridgecore._groups import group_rows
from ridgecore._inputs import Inputs, check_indexes
from ridgecore._penalty import PLAIN_RULE, RIDGE, Penalty, check_alpha, check_penalty, rule_for
from ridgecore._result import Fit, announce
from ridgecore._state import Layout, State
from ridgecore._terms import MAX_DEGREE, Kind, Variables, check_degree, checked_model, model_for
from ridgecore._threads import DEFAULT_POOL, pool_for
from ridgecore._engine.quick import fit_quickly
from ridgecore._engine.model import Model
_SINGLE = Layout()

PenaltyLike = Penalty | Literal["ridge", "lasso"]
NanPolicy = Literal["raise", "omit", "propagate"]


_plain_variables = functools.cache(Variables)


def _quick_fit(kind: Kind, x: Any, y: Any, degree: Any, alpha: Any) -> Fit | None:
    result = fit_quickly(x, y, 1 if kind == "polynomial" else 2, degree, alpha)
    if result is None:
        return None
    summaries, solutions = result
    variables = _plain_variables(kind, summaries.model.variables)
    fields = variables, _SINGLE, summaries, solutions, alpha + 0.0, RIDGE, True, False, DEFAULT_POOL, None
    return Fit(tuple.__new__(State, fields))


def _fit(kind: Kind, x: Any, y: Any, degree: Any, alpha: Any, penalty: Any, fit_intercept: bool,
         sample_weight: Any, nan_policy: str, groups: Any, axis: int, workers: int | None) -> Fit:
    if (
        sample_weight is groups is workers is None and penalty == "ridge" and fit_intercept is True
        and nan_policy == "raise" and axis == 0 and (fit := _quick_fit(kind, x, y, degree, alpha)) is not None
    ):
        return fit
    degree, penalty, pool = check_degree(degree), check_penalty(penalty), pool_for(workers)
    inputs = Inputs(kind, x, y, sample_weight, nan_policy, axis)
    model = checked_model(inputs.variables.width, degree, inputs.count)
    rule = rule_for(penalty, fit_intercept, model.size)
    layout, bounds, index = Layout(inputs.shape, inputs.axis), None, None
    if groups is not None:
        check_indexes(x=x, y=y if axis == 0 else None, groups=groups)
        labels, bounds, index, _ = group_rows(groups, inputs.count, "groups", nan_policy == "raise")
        layout = Layout((len(labels), *inputs.shape), inputs.axis, labels)
    alpha = check_alpha(alpha, layout.shape)
    try:
        if layout.shape:
            order = inputs.reading_order(1 if groups is None else layout.shape[0])
            summaries = summarise_all(inputs.bind(bounds, index), model, order, pool)
            solutions = solve_all(summaries, rule, np.atleast_1d(alpha), pool)
        else:
            summaries, solutions = fit_single(inputs.bind(), model, rule, alpha, pool)
    except BadValue:
        raise inputs.fault() from None
    weighted = sample_weight is not None
    state = State(inputs.variables, layout, summaries, solutions, alpha, penalty, bool(fit_intercept), weighted, pool)
    return announce(Fit(state), 4)


def fit_polynomial(x, y, degree, alpha=0.0, *, penalty="ridge", fit_intercept=True, sample_weight=None, nan_policy="raise", groups=None, axis=0, workers=None):
    return _fit("polynomial", x, y, degree, alpha, penalty, fit_intercept, sample_weight, nan_policy, groups, axis, workers)
def fit_linear(X, y, alpha=0.0, *, penalty="ridge", fit_intercept=True, sample_weight=None, nan_policy="raise", groups=None, axis=0, workers=None):
    return _fit("linear", X, y, 1, alpha, penalty, fit_intercept, sample_weight, nan_policy, groups, axis, workers)
def fit_surface(X, y, degree, alpha=0.0, *, penalty="ridge", fit_intercept=True, sample_weight=None, nan_policy="raise", groups=None, axis=0, workers=None):
    return _fit("surface", X, y, degree, alpha, penalty, fit_intercept, sample_weight, nan_policy, groups, axis, workers)
