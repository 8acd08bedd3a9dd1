"""The scores of a search, by exact refitting from the rows. One-dimensional x is a polynomial."""

import exact
import exact_box
import exact_guard
import exact_lasso
import numpy as np

import ridgecore as rc

PENALTY_FIELDS = ("l1_ratio", "factors", "intercept", "standardize")


def fit(x, y, degree, alpha, **options):
    """Call ridgecore with the fields of a `Penalty` as keywords."""
    fields = {name: options.pop(name) for name in PENALTY_FIELDS if name in options}
    fitter = rc.fit_polynomial if np.ndim(x) == 1 else rc.fit_surface
    return fitter(x, y, degree, alpha, penalty=rc.Penalty(**fields), **options)


def solve(x, y, degree, alpha, l1_ratio=0.0, **options):
    if l1_ratio and alpha:
        return exact_lasso.Solution(x, y, degree, alpha, l1_ratio=l1_ratio, **options)
    return (exact.polynomial if x.ndim == 1 else exact.surface)(x, y, degree, alpha, **options)


def fold_errors(x, y, degree, alpha, labels, sample_weight=None, **options):
    """Return the squared errors and the weight of each fold that has rows, both over Σw."""
    w = (np.ones(len(y)) if sample_weight is None else sample_weight) * ~np.isnan(y)
    sums = []
    for label in np.unique(labels[w > 0]):
        held = (labels == label) & (w > 0)
        share = w[~held].sum() / w.sum() if options.get("l1_ratio") else 1
        rest = solve(x, y, degree, alpha * share, sample_weight=w * ~held, **options)
        errors = y[held] - rest.predict(x[held])
        sums.append((w[held] / w.sum() @ errors**2, w[held].sum() / w.sum()))
    return np.transpose(sums)


def dealt_labels(x, y, cv, sample_weight=None):
    """Each usable row's fold, for a number of folds or, with None, the default ones."""
    usable = ~np.isnan(y) & ~np.isnan(x).reshape(len(y), -1).any(axis=1)
    usable &= True if sample_weight is None else np.asarray(sample_weight) > 0
    places = np.maximum(np.cumsum(usable) - 1, 0).tolist()
    if cv is not None:
        return np.array(places) % cv
    return np.array([(place + _first_fold(place // 5)) % 5 for place in places])


def _first_fold(round_number):
    golden, word = 0x9E3779B97F4A7C15, 2**64
    mixed = round_number * golden % word
    mixed = (mixed ^ mixed >> 32) * golden % word
    return (mixed >> 32) * 5 >> 32


def score(x, y, degree, alpha, cv=None, top_degree=0, **options):
    """`top_degree` is the highest of a search over degrees."""
    rows = np.arange(len(y))
    if cv is None and not options.get("l1_ratio"):
        cv = "guarded"
    if not isinstance(cv, str):
        labels = cv if np.ndim(cv) else dealt_labels(x, y, cv, options.get("sample_weight"))
        mean = np.mean(np.divide(*fold_errors(x, y, degree, alpha, labels, **options)))
        if cv is None and x.size > len(y):
            mean += exact_box.excess(solve(x, y, degree, alpha, **options), max(degree, top_degree))
        return mean
    whole = solve(x, y, degree, alpha, **options)
    if cv == "gcv":
        return whole.gcv
    if cv == "guarded":
        return exact_guard.score(whole, max(degree, top_degree))
    if options.pop("standardize", False):
        options["factors"] = whole.plain_factors
    errors, weights = fold_errors(x, y, degree, alpha, rows, **options)
    return errors.sum() / weights.sum()


def assert_scores(x, y, degree, alphas, cv, rtol=1e-8, **options):
    """Search the alphas, and hold each score and the choice to those of refitting."""
    found = fit(x, y, degree, rc.Grid(alphas), cv=cv, **options)
    expected = [score(x, y, degree, alpha, cv, **options) for alpha in alphas]
    np.testing.assert_allclose(found.selection.scores, expected, rtol=rtol)
    assert expected[list(alphas).index(found.alpha)] <= min(expected) * (1 + rtol)
    return found


PENALTIES = {
    "plain": {},
    "no_intercept": {"fit_intercept": False},
    "penalised_intercept": {"intercept": True},
    "standardize": {"standardize": True},
    "factors": {"factors": np.array([3, 0, 0.5, 1])},
}
