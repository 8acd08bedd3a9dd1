"""The options of a fit that can be checked without its data, and which of them work together."""

from typing import Any, NamedTuple

from ridgecore._bindings.pool import Pool
from ridgecore._inputs.constraints import Constraint, check_constraints, conditions_for, kind_of
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.measures import Measures
from ridgecore._inputs.options import check_flag
from ridgecore._inputs.penalty import Penalty, check_penalty, for_terms
from ridgecore._inputs.robust import CovType, Loss, check_cov_type, check_loss, name_of
from ridgecore._inputs.terms import Powers, check_degree, choose_terms, split_degree
from ridgecore._inputs.variables import Kind, Variables
from ridgecore._results.state import Setup
from ridgecore._selection.plan import Search, plan_search

MAX_CONSTRAINED = 2000  # Terms. The solver then takes 0.2 GB in float64, and many seconds.

_INEQUALITIES = ("Bounds", "Bounds(lb=0)", "Monotone")
_SUMS = ("an accumulator", "Dask")

# Each row refuses any of its first features together with any of its second, and says what to do.
# All other combinations work.
_REFUSED: list[tuple[tuple[str, ...], tuple[str, ...], str]] = [
    (
        ("Through", "Bounds", "Monotone"),
        ("the lasso",),
        "Use ridge. The lasso takes only Bounds(lb=0), and a list as degree.",
    ),
    (
        _INEQUALITIES,
        tuple(f"a search on {each}" for each in _SUMS),
        "It needs folds, which a sum does not keep. Pass numbers as alpha and degree.",
    ),
    (
        _INEQUALITIES,
        ("cv='guarded'", "cv='gcv'", "cv='loo'"),
        "Pass a number of folds as cv, or labels.",
    ),
    (
        ("loss", "cov_type"),
        _SUMS,
        "It reads the rows again, which a sum does not keep. Pass arrays to a fit_ function.",
    ),
    (
        ("loss",),
        ("a search",),
        "Pass numbers as alpha and degree. To choose them, search without the outliers.",
    ),
    (("cov_type",), ("the lasso",), "It has no standard errors. Use ridge."),
    (("cov_type",), ("Huber",), 'Use loss="clip", or leave Huber its own standard errors.'),
]


def refuse_combinations(features: set[str]) -> None:
    if "a search" in features:
        features = features | {f"a search on {each}" for each in _SUMS if each in features}
    for firsts, seconds, advice in _REFUSED:
        for first in filter(features.__contains__, firsts):
            for second in filter(features.__contains__, seconds):
                raise ValueError(f"{first} does not work with {second}. {advice}")


class Request(NamedTuple):
    degree: int  # The highest.
    powers: Powers | None
    penalty: Penalty
    fit_intercept: bool
    constraints: tuple[Constraint, ...]
    search: Search | None
    loss: Loss | None = None
    cov_type: CovType = None

    def features(self) -> set[str]:
        """By their names in the table of refusals."""
        features = set(map(kind_of, self.constraints))
        if self.penalty.l1_ratio > 0:
            features.add("the lasso")
        if self.search:
            features |= {"a search", f"cv={self.search.method!r}"}
        if self.loss:
            features |= {"loss", type(self.loss).__name__}
        if self.cov_type:
            features.add("cov_type")
        return features

    def with_robustness(self, loss: Any, cov_type: Any) -> "Request":
        if loss is None and cov_type is None:
            return self
        return self._replace(loss=check_loss(loss), cov_type=check_cov_type(cov_type))

    def setup(self, variables: Variables, layout: Layout, measures: Measures, pool: Pool) -> Setup:
        terms = choose_terms(variables, self.degree, self.powers)
        conditions = conditions_for(self.constraints, terms, measures)
        only_signs = {"Bounds(lb=0)"} == set(map(kind_of, self.constraints))
        is_like_lasso = only_signs and variables.kind == "linear"
        if conditions and terms.size > MAX_CONSTRAINED and not is_like_lasso:
            raise ValueError(
                f"This fit has {terms.size:,} terms up to its degree, and the limit with "
                f"constraints or chosen powers is {MAX_CONSTRAINED:,}."
            )
        return Setup(
            variables=variables,
            layout=layout,
            penalty=for_terms(self.penalty, terms),
            fit_intercept=self.fit_intercept and (terms.chosen is None or 0 in terms.chosen),
            measures=measures,
            pool=pool,
            chosen=terms.chosen,
            conditions=conditions,
            loss=self.loss,
            cov_type=name_of(self.cov_type),
        )


def read_request(
    kind: Kind, degree: Any, alpha: Any, cv: Any, penalty: Any, fit_intercept: Any, constraints: Any
) -> Request:
    penalty, constraints = check_penalty(penalty), check_constraints(constraints)
    fit_intercept = check_flag(fit_intercept, "fit_intercept")
    degree, powers = (degree, None) if type(degree) is int else split_degree(degree, kind)
    is_bounded = any(kind_of(each) in _INEQUALITIES for each in constraints)
    search = plan_search(degree, alpha, cv, penalty, is_bounded)
    degree = max(search.degrees) if search else check_degree(degree)
    return Request(degree, powers, penalty, fit_intercept, constraints, search)
