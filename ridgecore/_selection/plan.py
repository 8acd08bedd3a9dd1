"""What a search is to try, and how it scores, from the arguments of a fit."""

import operator
from typing import Any, NamedTuple, cast

import numpy as np

from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.options import ClosedGrid, Grid, non_negative
from ridgecore._inputs.penalty import Penalty, check_alpha
from ridgecore._inputs.terms import check_degree
from ridgecore._results.selection import Method

FROM_SUMMARY = ("guarded", "gcv")  # The methods that need no rows.


class Search(NamedTuple):
    degrees: tuple[int, ...]
    alphas: Floats | None  # None is "auto".
    by_degree: bool
    by_alpha: bool
    method: Method
    folds: Any  # Their number, a label per row, or None for the default ones.
    closed: bool


def _check_cv(cv: Any, penalty: Penalty, is_bounded: bool) -> tuple[Method, Any]:
    if cv is None:
        return "folds" if penalty.l1_ratio > 0 or is_bounded else "guarded", None
    if isinstance(cv, str) and cv in (*FROM_SUMMARY, "loo"):
        if penalty.l1_ratio > 0:
            raise ValueError(f"cv={cv!r} holds only for ridge. Pass a number of folds, or labels.")
        return cast(Method, str(cv)), None
    if isinstance(cv, int | np.integer) and not isinstance(cv, bool):
        if cv < 2:
            raise ValueError(f"cv must be at least 2 folds, not {cv}.")
        return "folds", operator.index(cv)
    if isinstance(cv, str) or not hasattr(cv, "__len__"):
        error = ValueError if isinstance(cv, str) else TypeError
        raise error(
            f'cv must be "guarded", "gcv", "loo", a number of folds or a label per row, not {cv!r}.'
        )
    return "folds", cv


def plan_search(
    degree: Any, alpha: Any, cv: Any, penalty: Penalty, is_bounded: bool = False
) -> Search | None:
    """None if there is nothing to choose. A fit `is_bounded` if it has inequalities."""
    by_degree, by_alpha = isinstance(degree, Grid), isinstance(alpha, Grid | str)
    if not (by_degree or by_alpha):
        if cv is not None:
            raise ValueError('cv needs something to choose: alpha="auto", or a Grid of candidates.')
        return None
    alphas = None
    if isinstance(alpha, Grid):
        alphas = non_negative(alpha.values, "alpha")
        if alphas.ndim != 1:
            raise ValueError(f"A Grid for alpha must be one-dimensional, not {alphas.shape}.")
    elif not isinstance(alpha, str):
        alphas = np.atleast_1d(check_alpha(alpha, Layout()))
    elif alpha != "auto":
        raise ValueError(f'alpha must be a number, a Grid or "auto", not {alpha!r}.')
    degrees = tuple(map(check_degree, degree.values if by_degree else [degree]))
    return Search(
        degrees,
        alphas,
        by_degree,
        by_alpha,
        *_check_cv(cv, penalty, is_bounded),
        isinstance(alpha, ClosedGrid),
    )
