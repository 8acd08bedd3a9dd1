"""Random searches, against exact refitting."""

import math

import exact
import numpy as np
import refit
from flint import arb
from fuzz_fits import FARTHEST_MOVE, assert_solves
from fuzz_interfaces import fit_through_interface
from fuzz_problems import pick, solve_exactly, with_lasso

import ridgecore as rc


def _needs_no_rows(problem):
    if problem.cv is None:
        return "l1_ratio" not in problem.penalty
    return np.array_equal(problem.cv, "gcv")


def _draw_cv(problem, rng):
    """The cv, and the interfaces that can take it."""
    rows, lasso = len(problem.y), "l1_ratio" in problem.penalty
    method = pick(rng, ["number", "labels", None] + ["gcv", "gcv", "loo", "loo"] * (not lasso))
    interfaces = ["single", "single", "layout", "saved", "shared", "series"]
    if method == "number":
        return int(rng.integers(2, min(rows, 5) + 1)), interfaces
    if method is None and lasso:
        return (None, interfaces) if rows >= 5 else (2, interfaces)
    interfaces += ["gaps", "groups"] + ["chunks", "sums", "lazy"] * (method in ("gcv", None))
    if method == "labels":
        return np.append([0, 1], rng.integers(4, size=rows - 2)), interfaces
    return method, interfaces


def draw_search(problem, rng):
    if len(problem.y) < 3:
        problem = problem._replace(
            x=np.concatenate([problem.x, problem.x / 2, problem.x]),
            y=np.concatenate([problem.y, -problem.y, problem.y / 4]),
            weight=None if problem.weight is None else np.tile(problem.weight, 3),
            repeats=np.tile(problem.repeats, 3),
        )
    repeats, problem = problem.repeats, problem._replace(repeats=np.ones(len(problem.y), int))
    if problem.weight is not None:
        problem.weight[1] = problem.weight[1] or problem.weight[0]  # So that two folds have rows.
    problem = with_lasso(problem, rng) if rng.random() < 0.2 else problem
    cv, interfaces = _draw_cv(problem, rng)
    if _needs_no_rows(problem._replace(cv=cv)):  # The others refit for each row or fold.
        problem = problem._replace(repeats=repeats)
    degree, alpha = problem.degree, problem.alpha
    near = (alpha or 1.0) * 10.0 ** rng.uniform(-4, 0, 2)
    alphas = pick(rng, ["auto", rc.Grid(rng.permutation([alpha, *near]))])
    if problem.kind != "linear" and degree > 1 and rng.random() < 0.4:
        degree, alphas = rc.Grid([degree, int(rng.integers(1, degree))]), pick(rng, [alpha, alphas])
        interfaces = ["single", "layout", "saved"]
    label = f"{problem.label} cv={'labels' if np.ndim(cv) else cv}"
    return problem._replace(
        degree=degree, alpha=alphas, cv=cv, interface=pick(rng, interfaces), label=label
    )


def candidate(problem, degree, alpha):
    """The plain problem that a search solves at one degree and alpha."""
    penalty, width = dict(problem.penalty), 1 if problem.x.ndim == 1 else problem.x.shape[1]
    if penalty["factors"] is not None:
        penalty["factors"] = penalty["factors"][: math.comb(width + degree, degree) - 1]
    return problem._replace(degree=degree, alpha=alpha, penalty=penalty)


def _training_sets(problem):
    rows = np.arange(len(problem.y))
    if _needs_no_rows(problem):
        labels = rows[:0]
    elif isinstance(problem.cv, np.ndarray):
        labels = problem.cv
    elif problem.cv == "loo":
        labels = rows
    else:
        labels = refit.dealt_labels(problem.x, problem.y, problem.cv, problem.weight)
    return [problem, *(problem._replace(repeats=1 * (labels != k)) for k in np.unique(labels))]


def _candidates(problem):
    """For "auto", a faint and a plain penalty stand for all."""
    degrees = problem.degree.values if isinstance(problem.degree, rc.Grid) else [problem.degree]
    alphas = problem.alpha.values if isinstance(problem.alpha, rc.Grid) else [problem.alpha]
    alphas = [1e-250, 1.0] if problem.alpha == "auto" else alphas
    return [candidate(problem, degree, alpha) for degree in degrees for alpha in alphas]


def _exact_score(problem, y, top_degree=0):
    arguments = problem.x, y, problem.degree, problem.alpha, problem.cv, top_degree
    with np.errstate(over="ignore"):
        return refit.score(*arguments, repeats=problem.repeats, **problem.options)


def _is_delicate(problem):
    if problem.x.ndim == 1:
        return False
    solution = solve_exactly(problem)
    return max([solution.kappa, *solution.power_conditions]) > FARTHEST_MOVE


def may_be_refused(problem):
    """Where docs/method.md lets a fit raise, or if all scores are infinite."""
    if not problem.is_search:
        return _is_delicate(problem)
    if np.array_equal(problem.cv, "loo") and _has_variances_out_of_range(problem):
        return True
    fits = [each for one in _candidates(problem) for each in _training_sets(one)]
    if any(map(_is_delicate, fits)):
        return True
    return all(_exact_score(each, each.y) == np.inf for each in _candidates(problem))


def _extrapolation(problem):
    """How much a held-out row can magnify the rounding of a curve at the training rows.

    A penalty may pin the exact curve there, but no curve that is held in float64.
    """
    plain = {"alpha": 0.0, "penalty": {}, "fit_intercept": True}
    leverages = [
        solve_exactly(each._replace(**plain)).leverage(each.x[each.repeats == 0]).max()
        for each in _training_sets(problem)[1:]
    ]
    return math.sqrt(len(problem.y) * max(leverages, default=0))


def _has_variances_out_of_range(problem):
    degree = max(problem.degree.values) if isinstance(problem.degree, rc.Grid) else problem.degree
    factors = solve_exactly(candidate(problem, degree, 1.0)).plain_factors
    return any(each and not 1e-307 < float(arb(each)) < 1e308 for each in factors)


def _tolerance_at_new_rows(solution):
    cancellation = solution.cancellation if solution.x.ndim > 1 and solution.is_dependent else 0
    return max(exact.tolerance(solution), 10 * exact.EPS * cancellation)


def assert_score(score, problem, top_degree, rng):
    """Hold a score to its bound in docs/method.md."""
    whole = solve_exactly(problem)
    size = whole.y_size / math.sqrt(whole.weights.max())

    def root(score):
        return min(math.sqrt(score), 1e100 * size, 1e150)  # Hopeless candidates may overflow.

    expected = root(_exact_score(problem, problem.y, top_degree))
    error = abs(root(score) - expected)
    if error <= 1e-10 * (
        expected + size
    ):  # The least that the bound can be, which is slow to find.
        return
    tolerance = max(_tolerance_at_new_rows(solve_exactly(each)) for each in _training_sets(problem))
    weight = np.ones(len(problem.y)) if problem.weight is None else problem.weight
    blur = tolerance * whole.y_size / np.sqrt(np.where(weight > 0, weight, np.inf))
    blurred = [problem.y + blur * rng.normal(size=len(blur)) for _ in range(4)]
    moved = [root(_exact_score(problem, y, top_degree)) for y in blurred]
    bound = tolerance * (expected + size) + 10 * max(abs(each - expected) for each in moved)
    bound += 100 * exact.EPS * whole.y_size * _extrapolation(problem)
    assert error <= bound, f"the root of a score is {root(score):.9g}, not {expected:.9g}"


def check_search(problem, rng):
    """The choice has the least score and is solved exactly; it and one other are scored right."""
    try:
        fit = fit_through_interface(problem, rng)
    except ValueError as error:
        if "needs the variance" in str(error) and _has_variances_out_of_range(problem):
            return
        raise
    degrees, alphas = fit.selection.degrees.tolist(), fit.selection.alphas.tolist()
    scores = np.reshape(fit.selection.scores, (len(degrees), len(alphas)))
    best = degrees.index(fit.degree), alphas.index(fit.alpha)
    assert not np.isnan(scores).any(), "a score is NaN"
    zero = 1e-27 * np.abs(problem.y).max() ** 2
    assert scores[best] <= max(scores.min() * (1 + 1e-14), zero), "the choice is not the best"
    assert_solves(fit, candidate(problem, fit.degree, fit.alpha))
    for i, j in (best, rng.integers(scores.shape)):
        assert_score(scores[i, j], candidate(problem, degrees[i], alphas[j]), max(degrees), rng)
