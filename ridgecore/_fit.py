"""The fitting functions: check, summarise, solve."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ridgecore._engine.fitting import fit_single, summarise_all
from ridgecore._engine.solving import solve_all
from ridgecore._engine.threads import BadValue
from ridgecore._groups import group_rows
from ridgecore._inputs import Inputs, check_indexes
from ridgecore._penalty import Penalty, check_alpha, check_penalty, rule_for
from ridgecore._result import Fit, announce
from ridgecore._state import Layout, State
from ridgecore._terms import Kind, check_degree, checked_model
from ridgecore._threads import pool_for

PenaltyLike = Penalty | Literal["ridge", "lasso"]
NanPolicy = Literal["raise", "omit", "propagate"]


def _fit(kind: Kind, x: Any, y: Any, degree: Any, alpha: Any, penalty: Any, fit_intercept: bool,
         sample_weight: Any, nan_policy: str, groups: Any, axis: int, workers: int | None) -> Fit:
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
