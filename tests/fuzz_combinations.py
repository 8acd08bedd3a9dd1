"""Constraints, losses, robust errors, penalties and searches together, through each interface.

Every fit that a definition needs is made in exact arithmetic.
"""

import math
import re
import warnings
from typing import NamedTuple

import dask
import dask.array as da
import exact
import exact_constrained
import numpy as np
import pytest
import refit
import samples
from fuzz_constraints import Conditions, draw_conditions
from fuzz_fits import has_clear_rank
from fuzz_interfaces import _stored
from fuzz_problems import pick, random_columns, with_lasso
from scipy import stats

import ridgecore as rc

QUARTILE = stats.norm.ppf(0.75)
SETTLED = 1e-9  # Of Huber's scale.
MOST_ROUNDS = 1000
FULL_LEVERAGE = 1e-6  # Nearer to 1, a row's residual says nothing of its error.
FARTHEST_PULL = 1e5  # Of y.
MOST_MONOTONE_DEGREE = 4  # Rational arithmetic is slow beyond it.
SUMS = {"an accumulator", "Dask"}
INEQUALITIES = {"Bounds", "Bounds(lb=0)", "Monotone"}
# No feature of a first set works with one of its second.
REFUSED = [
    ({"Through", "Bounds", "Monotone", "cov_type"}, {"the lasso"}),
    (INEQUALITIES, {"cv='gcv'", "cv='loo'", *(f"a search on {each}" for each in SUMS)}),
    ({"loss"}, {"a search", *SUMS}),
    ({"cov_type"}, {"Huber", *SUMS}),
]


def draw_combination(problem, rng):
    """Few terms, since each round of a loss is an exact fit, and some outliers in y."""
    n, x, degree = int(rng.integers(6, 36)), problem.x, 1
    if problem.kind == "polynomial":
        style, degree = pick(rng, samples.X_KINDS), int(rng.integers(1, 6))
        x = samples.X_KINDS[style](rng, n) * 2.0 ** pick(rng, [0, 0, rng.integers(-60, 60)])
    else:
        count, degree = (rng.integers(2, 6), 1) if problem.kind == "linear" else (2, 2)
        x, style = random_columns(rng, n, count, 10)
    y = samples.y(x.reshape(n, -1)[:, 0], pick(rng, [1e-5, 0.1, 0.1, 1]), rng.integers(2**32))
    y += (rng.random(n) < pick(rng, [0, 0.1, 0.25])) * rng.normal(size=n) * pick(rng, [5, 5, 1e3])
    y = (y + pick(rng, [0, 0, 0, 1e3])) * 10.0 ** pick(rng, [0, 0, rng.uniform(-60, 60)])
    weighting = pick(rng, [*samples.WEIGHT_KINDS, "none", "none"])
    weight = samples.WEIGHT_KINDS[weighting](rng, n)
    terms = len(exact.surface_terms(x[0].size, degree)) - 1
    factors = None if problem.penalty["factors"] is None else rng.choice([0, 0.5, 1, 1e3], terms)
    repeats = rng.integers(1, pick(rng, [2] * 6 + [4, 30, 1000]), n)
    alpha = pick(rng, [0.0, 0.0, 1.0, 10.0 ** rng.uniform(-9, 4)])
    problem = problem._replace(
        x=x,
        y=y,
        degree=degree,
        alpha=alpha,
        weight=weight if weight is None else weight * 10.0 ** pick(rng, [0, rng.uniform(-30, 30)]),
        repeats=repeats,
        penalty={**problem.penalty, "factors": factors},
        interface=pick(rng, ["single", "batch", "groups"] * 3 + ["an accumulator"] * 2 + ["Dask"]),
        label=f"{problem.kind} {style} n={n}/{repeats.sum()} degree={degree} w={weighting} "
        f"alpha={alpha:.1e}",
    )
    return with_lasso(problem, rng) if rng.random() < 0.2 else problem


class Call(NamedTuple):
    """What is asked of a problem. `rows` lists its rows in their order, with -1 for a gap."""

    conditions: Conditions
    loss: rc.Huber | rc.Clip | None
    cov_type: str | rc.Clustered | rc.NeweyWest | None
    grid: rc.Grid | str | None
    cv: int | str | None
    rows: np.ndarray

    def features(self, problem):
        features = {problem.interface, type(self.loss).__name__}
        for each in self.conditions.options["constraints"]:
            features.add(type(each).__name__)
            if isinstance(each, rc.Bounds) and _are_signs(each):
                features ^= {"Bounds", "Bounds(lb=0)"}
        used = {"loss": self.loss, "cov_type": self.cov_type, "a search": self.grid}
        used |= {"the lasso": "l1_ratio" in problem.penalty, f"cv={self.cv!r}": self.grid}
        used |= {f"a search on {problem.interface}": self.grid}
        return features | {name for name, value in used.items() if value}

    def refusals(self, problem):
        features = self.features(problem)
        return [
            f"{first} does not work with {second}."
            for firsts, seconds in REFUSED
            for first in firsts & features
            for second in seconds & features
        ]


def _are_signs(bounds):
    return np.isin(bounds.lb, [0, -np.inf]).all() and np.isinf(bounds.ub).all()


def _draw_call(problem, rng):
    is_lasso, n = "l1_ratio" in problem.penalty, problem.repeats.sum()
    kinds = {"linear": [], "surface": ["powers"], "polynomial": ["powers", "monotone"]}
    kinds = {kind for kind in ["bounds", "through", *kinds[problem.kind]] if rng.random() < 0.25}
    kinds -= {"monotone"} if problem.degree > MOST_MONOTONE_DEGREE else set()
    rows = rng.permutation(np.append(np.repeat(range(len(problem.y)), problem.repeats), [-1] * n))
    rows = rows[(rows >= 0) | (rng.random(2 * n) < pick(rng, [0, 0, 0.3]))]
    clip = rc.Clip(*(pick(rng, [1.5, 2.0, 3.0, np.inf]) for _ in range(2)))
    loss = pick(rng, [None, None, rc.Huber(), rc.Huber(rng.uniform(0.8, 3)), rc.Clip(), clip])
    clustered = rc.Clustered(rng.integers(pick(rng, [3, 8, n]), size=len(rows)))
    lagged = rc.NeweyWest(int(rng.integers(min(n // 2, 300))))
    cov_type = pick(rng, [None] * 6 + ["HC0", "HC1", "HC2", "HC3"] + [clustered, lagged] * 2)
    grid = rc.Grid(problem.alpha * np.geomspace(1e-2, 1e2, 3)) if problem.alpha else "auto"
    methods = [None, "gcv"] * (not is_lasso)
    methods += [] if problem.interface in SUMS else [2, 3] + ["loo"] * (not is_lasso)
    grid, cv = (grid, pick(rng, methods)) if methods and rng.random() < 0.35 else (None, None)
    conditions = draw_conditions(problem, kinds, rng)
    if is_lasso and rng.random() < 0.1:
        conditions.options["constraints"].append(rc.Bounds(ub=1.0))
    return Call(conditions, loss, cov_type, grid, cv, rows)


def _columns(problem, call):
    """x, y and the weights, in the order of the call."""
    weight = None if problem.weight is None else problem.weight[call.rows]
    return problem.x[call.rows], np.where(call.rows < 0, np.nan, problem.y[call.rows]), weight


def _in_batch(fitter, x, y, weight, cov_type, rng):
    """The other series have their values, and maybe their gaps, in other rows."""
    count, axis = pick(rng, [2, 9, 9]), int(rng.integers(2))
    place, has_own_gaps = rng.integers(count), rng.random() < 0.5
    batch = np.stack([np.roll(y, k - place) for k in range(count)])
    if not has_own_gaps:
        batch = np.where(np.isnan(y), y, np.nan_to_num(batch))

    def arranged(values):
        values = np.broadcast_to(values, batch.shape)
        return np.array(values if axis else values.T, order=pick(rng, "CF"))

    x = arranged(x) if x.ndim == 1 and rng.random() < 0.3 else x
    weight = arranged(weight) if weight is not None and rng.random() < 0.3 else weight
    return fitter(x, arranged(batch), weight, cov_type, axis=axis), place


def _in_groups(fitter, x, y, weight, cov_type, rng):
    """Each group has the same x, and its rows in the same order."""
    count, n = pick(rng, [2, 9] if len(y) < 1000 else [2]), len(y)
    labels = pick(rng, [np.sort, rng.permutation])(np.repeat(np.arange(count), n))
    place, rows = rng.integers(count), np.argsort(np.argsort(labels, kind="stable")) % n
    if isinstance(cov_type, rc.Clustered):
        cov_type = rc.Clustered(cov_type.labels[rows])
    y, weight = y[(rows + labels - place) % n], None if weight is None else weight[rows]
    return fitter(x[rows], y, weight, cov_type, groups=labels), place


def _from_sums(problem, call, alpha, options, rng):
    x, y, weight = _columns(problem, call)
    degree = () if problem.kind == "linear" else (problem.degree,)
    total = getattr(rc, f"{problem.kind.title()}Accumulator")(*degree)
    for part in np.array_split(np.arange(len(y)), 3):
        own = None if weight is None else weight[part]
        total.update(x[part], y[part], sample_weight=own, nan_policy="omit")
    total = _stored(total, rng) if rng.random() < 0.2 else total
    options = options | {"loss": call.loss, "cov_type": call.cov_type}
    return total.solve(alpha, degree=call.conditions.degree if degree else None, **options)


def _fit(problem, call, rng):
    """A single fit, or that of the problem among others. Some are saved and loaded."""
    alpha = call.grid or problem.alpha
    options = call.conditions.options | {"fit_intercept": problem.fit_intercept, "cv": call.cv}
    degree = () if problem.kind == "linear" else (call.conditions.degree,)

    def fitter(x, y, weight, cov_type, **more):
        more |= {"loss": call.loss, "cov_type": cov_type, "nan_policy": "omit", **options}
        return getattr(rc, f"fit_{problem.kind}")(
            x, y, *degree, alpha, sample_weight=weight, **more
        )

    columns, place = _columns(problem, call), None
    if problem.interface == "an accumulator":
        fit = _from_sums(problem, call, alpha, options, rng)
    elif problem.interface == "Dask":
        size = len(call.rows) // 2 + 1
        lazy = [None if each is None else da.from_array(each, size) for each in columns]
        with dask.config.set(scheduler="synchronous"):
            fit = fitter(*lazy, call.cov_type)
    elif problem.interface == "single":
        fit = fitter(*columns, call.cov_type)
    else:
        among_others = _in_batch if problem.interface == "batch" else _in_groups
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\d+ of \d+ fits failed")
            fit, place = among_others(fitter, *columns, call.cov_type, rng)
    fit = _stored(fit, rng) if rng.random() < 0.2 else fit
    if place is not None and fit.status[place] == rc.Status.UNFINISHED:
        raise np.linalg.LinAlgError("UNFINISHED")
    return Member(fit, place)


class Member(NamedTuple):
    whole: rc.Fit
    place: int | None

    @property
    def alone(self):
        return self.whole if self.place is None else self.whole[self.place]

    def result(self, name):
        """As the batch finds it, which is not how a fit taken from it does."""
        values = getattr(self.whole, name)
        return values if self.place is None else values[self.place]


def _weights(problem):
    return np.ones(len(problem.y)) if problem.weight is None else problem.weight


def _residuals(problem, fitted):
    """Also returns their scale, and which rows are usable."""
    is_usable = _weights(problem) > 0
    residuals = np.sqrt(_weights(problem)) * (problem.y - fitted)
    scale = np.median(np.repeat(abs(residuals), problem.repeats * is_usable)) / QUARTILE
    return residuals, scale, is_usable


def _fitted_bound(solution):
    plain = solution.plain
    fitted = np.sqrt(plain.weights) * solution.predict(plain._x)
    return exact.tolerance(plain) * max(plain.y_size, abs(fitted).max())


class Undecided(Exception):
    """Errors within the bounds could change which rows count, or the rank."""


def _solve(problem, call):
    solution = call.conditions.solve(problem)
    if not has_clear_rank(solution.plain):
        raise Undecided
    return solution


def _clip(problem, call):
    """The problem of the rows kept and its solution, or None if no row is left."""

    def fit_rows(is_kept):
        kept = problem._replace(repeats=problem.repeats * is_kept)
        solution = _solve(kept, call)
        return kept, solution, *_residuals(problem, solution.predict(problem.x))

    sets = [_weights(problem) > 0]
    while sets[-1].any():
        kept, solution, residuals, scale, is_usable = fit_rows(sets[-1])
        # A limit moves by a few times the error of the median.
        margin = 6 * _fitted_bound(solution)
        if scale <= margin:
            raise Undecided
        low, high = -call.loss.lower * scale, call.loss.upper * scale
        if (abs(residuals[is_usable, None] - [low, high]) <= margin).any():
            raise Undecided
        inside = is_usable & (low <= residuals) & (residuals <= high)
        if (inside == sets[-1]).all():
            return kept, solution
        if cycle := [at for at, each in enumerate(sets) if (each == inside).all()]:
            common = np.logical_and.reduce(sets[cycle[0] :])
            return fit_rows(common)[:2] if common.any() else None
        sets.append(inside)
    return None


def _pulled_in(problem, call, fitted):
    """Huber's fit is the plain one of this y, which has each outlier at its limit."""
    residuals, scale, is_usable = _residuals(problem, fitted)
    limit = call.loss.k * scale
    root = np.sqrt(np.where(is_usable, _weights(problem), 1))
    y = np.where(abs(residuals) > limit, fitted + np.sign(residuals) * limit / root, problem.y)
    return problem._replace(y=y)


def _huber_settles(problem, call):
    """By the rounds of the definition. They are slow, but only a refusal needs them."""
    weight, last = _weights(problem), np.inf
    for _ in range(MOST_ROUNDS):
        fitted = _solve(problem._replace(weight=weight), call).predict(problem.x)
        residuals, scale, _ = _residuals(problem, fitted)
        if (np.sqrt(_weights(problem)) * abs(fitted - last)).max() <= SETTLED * scale:
            return True
        limit = call.loss.k * scale
        weight, last = _weights(problem) * limit / np.maximum(abs(residuals), limit), fitted
    return False


def _assert_huber(fit, problem, call):
    """One more round must leave the fit where it is."""
    fitted = fit.predict(problem.x)
    pulled = _pulled_in(problem, call, fitted)
    solution = _solve(pulled, call)
    residuals, scale, is_usable = _residuals(problem, fitted)
    slack = SETTLED * scale + _fitted_bound(solution)
    move = (np.sqrt(_weights(problem)) * abs(solution.predict(problem.x) - fitted)).max()
    assert move <= slack, f"another round moves the fit by {move:.3g}; the bound is {slack:.3g}"
    if (abs(abs(residuals[is_usable]) - call.loss.k * scale) <= 6 * slack).any():
        raise Undecided
    return pulled, solution, slack


def _assert_outliers(fit, problem, call, solution, slack):
    residuals, scale, is_usable = _residuals(problem, solution.predict(problem.x))
    assert abs(fit.robust_sigma - scale) <= slack / QUARTILE, "robust_sigma"
    limits = np.multiply(call.loss.limits, scale)
    is_clear = (abs(residuals[:, None] - limits) > 6 * slack).all(axis=1)
    expected = is_usable & ((residuals < limits[0]) | (residuals > limits[1]))
    found = fit.outliers(problem.x, problem.y, sample_weight=problem.weight)
    assert (found == expected)[is_clear].all(), "outliers"


def _floats(matrix):
    return np.array(list(map(float, matrix.entries()))).reshape(matrix.nrows(), -1)


def _sums_of_scores(scores, call, is_used, dof):
    """Their squares add up to the variances. Also returns the degrees of freedom of quantiles."""
    n, cov_type = len(scores), call.cov_type
    if isinstance(cov_type, rc.Clustered):
        labels, clusters = np.unique(cov_type.labels[is_used], return_inverse=True)
        sums = np.zeros((len(labels), scores.shape[1]))
        np.add.at(sums, clusters, scores)
        return sums * math.sqrt(len(labels) / (len(labels) - 1) * (n - 1) / dof), len(labels) - 1
    if isinstance(cov_type, rc.NeweyWest):
        bartlett = 1 - abs(np.arange(-cov_type.lags, cov_type.lags + 1)) / (cov_type.lags + 1)
        variances = [
            each @ np.convolve(each, bartlett, "full")[cov_type.lags :][:n] for each in scores.T
        ]
        return np.sqrt(np.maximum([variances], 0)), dof
    return scores * math.sqrt(n / dof if cov_type == "HC1" else 1), dof


def _rows_used(problem, call):
    is_kept = (problem.repeats > 0) & (_weights(problem) > 0)
    return is_kept, (call.rows >= 0) & is_kept[call.rows]


def _has_too_few(problem, call):
    """Rows for its lags, or clusters."""
    is_used = _rows_used(problem, call)[1]
    if isinstance(call.cov_type, rc.Clustered):
        return len(np.unique(call.cov_type.labels[is_used])) < 2
    return isinstance(call.cov_type, rc.NeweyWest) and call.cov_type.lags >= is_used.sum()


def _has_statistics(problem, call, solution):
    """A curve that is flat to within the bounds may or may not be held back by Monotone."""
    if "l1_ratio" in problem.penalty or solution.active or not solution.is_definite:
        return False
    rise = np.ptp(solution.predict(solution.plain.x)) * math.sqrt(solution.plain.weights.max())
    return not call.conditions.monotone or rise > _fitted_bound(solution)


def _assert_statistics(member, problem, call, solution, slack=0.0, inside=1.0):
    """Each standard error counts by the length of its term, as in the bounds."""
    plain, (is_kept, is_used) = solution.plain, _rows_used(problem, call)
    rows, n = (np.cumsum(is_kept) - 1)[call.rows[is_used]], plain.n_samples
    root, design, response = np.sqrt(plain.weights), solution.design(), solution.response()
    hat = root[:, None] * _floats(design * response) * root
    lengths = np.exp(plain.log_lengths)
    forms = np.vstack([hat, lengths[:, None] * _floats(response) * root])
    leverage = np.diag(hat)
    dof, tolerance = n - leverage @ plain.repeats, exact.tolerance(plain) * solution.size
    assert abs(member.result("dof") - dof) <= tolerance + 1e-15 * n, "dof"
    if dof < 0.5 or (call.cov_type in ("HC2", "HC3") and (1 - leverage < FULL_LEVERAGE).any()):
        return
    residuals = root * (plain.y - solution.predict(plain._x))
    unit = math.sqrt(solution.rss)
    if not unit:
        return
    # Errors of the residuals, as the bound on rss allows them.
    blur = (1e-14 + exact._conditioning(plain)) * math.hypot(
        *(root * plain.y)[rows]
    ) + slack * n**0.5
    if call.cov_type is None:
        correction = (1 + (1 - dof / n) * (1 - inside) / inside) / inside
        sums, student, gain = forms.T[rows] * correction / math.sqrt(dof), dof, correction
    else:
        inflation = (1 - leverage) ** {"HC2": -0.5, "HC3": -1}.get(call.cov_type, 0)
        scores = (forms * inflation * residuals / unit).T[rows]
        sums, student = _sums_of_scores(scores, call, is_used, dof)
        gain = inflation.max()
    expected = np.hypot.reduce(sums, axis=0, initial=0)
    reach = np.hypot.reduce(forms.T[rows], axis=0)
    allowed = gain * (tolerance + blur / unit) * np.maximum(reach, 1)

    lower, upper = member.alone.interval(plain.x)
    widths = root * (upper - lower) / 2 / stats.t.ppf(0.975, student) / unit
    error = (abs(widths - expected[: len(root)]) / allowed[: len(root)]).max()
    assert error <= 1, f"the interval is off by {error:.3g} bounds"
    shown = _shown(problem, call, solution.size)
    stderr = member.result("stderr") / unit * lengths[shown]
    error = abs(stderr - expected[len(root) :][shown]).max() / allowed[len(root) :].max()
    assert error <= 1, f"stderr is off by {error:.3g} bounds"


def _shown(problem, call, size):
    """The terms that `coef` has."""
    if problem.kind == "polynomial":
        return np.arange(size)
    chosen = np.flatnonzero(np.array(call.conditions.is_used))
    return chosen if problem.fit_intercept or np.ndim(call.conditions.degree) else chosen[1:]


def _assert_fold_score(score, problem, call):
    weight, rows = _weights(problem), call.rows[_rows_used(problem, call)[1]]
    folds = refit.dealt_labels(problem.x[rows], problem.y[rows], call.cv)
    errors, bounds = [], []
    for fold in np.unique(folds):
        held = np.bincount(rows[folds == fold], minlength=len(weight))
        rest = problem._replace(repeats=(problem.repeats - held) * (weight > 0))
        if "l1_ratio" in problem.penalty:
            share = weight @ rest.repeats / (weight @ problem.repeats)
            rest = rest._replace(alpha=problem.alpha * share)
        trained = _solve(rest, call)
        if trained.plain.rank < trained.size:
            return
        shares = weight * held / (weight @ held)
        errors.append(shares @ (problem.y - trained.predict(problem.x)) ** 2)
        leverage = shares @ trained.plain.leverage(problem.x)
        bounds.append(_fitted_bound(trained) * math.sqrt(len(rows) * leverage))
    error = abs(math.sqrt(score) - math.sqrt(np.mean(errors)))
    assert error <= max(bounds), f"the score is {score:.9g}, not {np.mean(errors):.9g}"


def _assert_leverage_score(score, call, solution):
    """GCV gives each row the mean leverage, and the guarded score is at least GCV."""
    plain = solution.plain
    leverage = np.diag(_floats(solution.design() * solution.response())) * plain.weights
    rest = 1 - (leverage if call.cv == "loo" else np.average(leverage, weights=plain.repeats))
    if np.min(rest) < FULL_LEVERAGE:
        return
    shares = plain.repeats / (plain.weights @ plain.repeats)
    errors = np.sqrt(plain.weights) * (plain.y - solution.predict(plain._x)) / rest
    blur = (_fitted_bound(solution) + abs(errors) * exact.tolerance(plain) * solution.size) / rest
    error = math.sqrt(score) - math.sqrt(shares @ errors**2)
    error = -error if call.cv is None else abs(error)
    assert error <= math.sqrt(shares @ blur**2), f"the root of the score is off by {error:.3g}"


def _assert_search(fit, problem, call, solution):
    """The choice has the least score, and that is right. Default folds add a term for surfaces."""
    scores = fit.selection.scores
    score = scores[fit.selection.alphas.tolist().index(fit.alpha)]
    assert score <= scores.min() * (1 + 1e-14), "the choice is not the best"
    if isinstance(call.cv, int) or INEQUALITIES & call.features(problem):
        if call.cv or problem.kind != "surface":
            _assert_fold_score(score, problem, call)
    elif solution.is_definite:
        _assert_leverage_score(score, call, solution)


def _is_pulled_far(problem, call):
    """Whether Through would leave a fit so far from y that a search without folds may raise."""
    if isinstance(call.cv, int) or not call.conditions.through:
        return False
    limit = _solve(problem._replace(alpha=1e250), call)
    sizes = np.average(limit.predict(problem.x) ** 2, weights=_weights(problem) * problem.repeats)
    spread = np.cov(problem.y, aweights=_weights(problem) * problem.repeats, ddof=0)
    return sizes > FARTHEST_PULL**2 * spread


def _check_allowed(problem, call, rng):
    whole, slack, inside = problem, 0.0, 1.0
    try:
        solution = _solve(problem, call)
    except exact_constrained.Contradiction:
        with pytest.raises(ValueError, match="contradict"):
            _fit(problem, call, rng)
        return
    if isinstance(call.loss, rc.Clip):
        problem, solution = _clip(problem, call) or (None, None)
    if problem is None:
        with pytest.raises(np.linalg.LinAlgError):
            _fit(whole, call, rng)
        return
    if _has_too_few(problem, call):
        return
    try:
        member = _fit(whole, call, rng)
    except np.linalg.LinAlgError:
        if isinstance(call.loss, rc.Huber) and not _huber_settles(problem, call):
            return
        if call.grid and _is_pulled_far(problem, call):
            return
        raise
    fit = member.alone
    if call.grid:
        problem = problem._replace(alpha=fit.alpha)
        solution = _solve(problem, call)
        _assert_search(fit, problem, call, solution)
    if isinstance(call.loss, rc.Huber):
        problem, solution, slack = _assert_huber(fit, problem, call)
        inside = np.average(problem.y == whole.y, weights=whole.repeats * (_weights(whole) > 0))
    else:
        exact_constrained.assert_fit(fit, solution)
    assert fit.n_samples == solution.plain.n_samples, "n_samples"
    if call.loss:
        _assert_outliers(fit, whole, call, solution, 2 * slack or _fitted_bound(solution))
    if _has_statistics(problem, call, solution):
        _assert_statistics(member, problem, call, solution, slack, inside)


def check_combination(problem, rng):
    """Calls are drawn until one is allowed. Those before it must be refused by name."""
    call = _draw_call(problem, rng)
    while refusals := call.refusals(problem):
        with pytest.raises(ValueError, match="|".join(map(re.escape, refusals))):
            _fit(problem, call, np.random.default_rng(rng.integers(2**63)))
        call = _draw_call(problem, rng)
    try:
        _check_allowed(problem, call, rng)
    except Undecided:
        return
