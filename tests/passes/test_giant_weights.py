"""Weights that pin a fit to some rows leave the other rows their own accuracy, or raise."""

import exact
import numpy as np
import pytest
import refit

import ridgecore as rc
from ridgecore._bindings.records import ROUTES

# The variables and the degree.
MODELS = {"polynomial": (1, 5), "linear": (4, 1), "surface": (2, 3), "wide": (70, 1)}
GIANTS = [1e12, 1e24, 1e32, 1e300]


def pinned(model, giant, pins=2):
    """50 rows of weight 1, and some more in their midst."""
    rng = np.random.default_rng(0)
    x = rng.random((50 + pins, MODELS[model][0]))
    y = np.sin(3 * x[:, 0]) + rng.normal(0, 0.3, len(x))
    weight = np.ones(len(x))
    weight[20 : 20 + pins] = giant
    return x, y, weight


def assert_unweighted(fit, x, y, degree, alpha, weight, **options):
    """Against the inputs as they are: their rounding plays no part in these problems."""
    options |= {"sample_weight": weight, "epsilon": 0}
    solution = refit.solve(x[:, 0] if x.shape[1] == 1 else x, y, degree, alpha, **options)
    np.testing.assert_allclose(fit.predict(x), solution.fitted, 0, 1e-10 * np.abs(y).max())
    exact.assert_rss(fit.rss, solution)


def accumulate(x, y, degree, weight, chunks):
    total = rc.SurfaceAccumulator(degree)
    for rows in np.array_split(np.arange(len(y)), chunks):
        total.update(x[rows], y[rows], sample_weight=weight[rows])
    return total


def route_of(fit):
    return ROUTES[fit._state.summaries.head("route").item()]


@pytest.mark.parametrize("pins", [1, 2, 3])
@pytest.mark.parametrize("giant", GIANTS)
@pytest.mark.parametrize("model", MODELS)
def test_light_rows_are_right_beside_giant_weights(model, giant, pins):
    x, y, weight = pinned(model, giant, pins)
    degree = MODELS[model][1]
    for alpha in [1e-3] if model == "wide" else [0.0, 1e-3]:
        fit = rc.fit_surface(x, y, degree, alpha, sample_weight=weight)
        assert_unweighted(fit, x, y, degree, alpha, weight)
        assert fit.status == rc.Status.OK


@pytest.mark.parametrize("giant", GIANTS)
@pytest.mark.parametrize("model", ["polynomial", "linear", "surface"])
def test_pins_that_the_sample_misses_are_found(model, giant, instruction_set):
    x, y, weight = pinned(model, giant)
    repeats, degree = np.where(weight > 1, 1, 400), MODELS[model][1]
    rows = np.repeat(np.arange(len(y)), repeats)
    fits = [
        rc.fit_surface(x[rows], y[rows], degree, sample_weight=weight[rows], workers=workers)
        for workers in (1, 3)
    ]
    assert_unweighted(fits[0], x, y, degree, 0.0, weight, repeats=repeats)
    np.testing.assert_array_equal(fits[0].predict(x), fits[1].predict(x))


@pytest.mark.parametrize("giant", GIANTS)
@pytest.mark.parametrize("model", MODELS)
def test_repeated_pins_may_contradict_each_other(model, giant):
    x, y, weight = pinned(model, giant, pins=5)
    x[22:25] = x[[20, 21, 21]]
    degree = MODELS[model][1]
    fit = rc.fit_surface(x, y, degree, 1e-3, sample_weight=weight)
    assert_unweighted(fit, x, y, degree, 1e-3, weight)


@pytest.mark.parametrize("model", ["polynomial", "linear", "surface"])
def test_weights_may_come_in_many_tiers(model):
    x, y, weight = pinned(model, [1e300, 1e200, 1e40, 1e9], pins=4)
    degree = MODELS[model][1]
    fit = rc.fit_surface(x, y, degree, sample_weight=weight, fit_intercept=False)
    assert_unweighted(fit, x, y, degree, 0.0, weight, fit_intercept=False)


def test_dependent_terms_keep_their_rank_beside_giant_weights():
    x, y, weight = pinned("linear", 1e32)
    x = np.c_[x, np.eye(3)[np.arange(len(y)) % 3]]
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_linear(x, y, sample_weight=weight)
    assert_unweighted(fit, x, y, 1, 0.0, weight)
    assert fit.rank == 7


@pytest.mark.parametrize("chunks", [[21], [20, 22], 52])
@pytest.mark.parametrize("giant", GIANTS)
@pytest.mark.parametrize("model", MODELS)
def test_chunks_keep_their_light_rows(model, giant, chunks):
    x, y, weight = pinned(model, giant)
    degree = MODELS[model][1]
    fit = accumulate(x, y, degree, weight, chunks).solve(1e-3)
    assert_unweighted(fit, x, y, degree, 1e-3, weight)


def test_a_saved_accumulator_keeps_its_light_rows(tmp_path):
    x, y, weight = pinned("linear", 1e32)
    accumulate(x[:30], y[:30], 1, weight[:30], 1).save(tmp_path / "first")
    total = rc.load(tmp_path / "first").update(x[30:], y[30:], sample_weight=weight[30:])
    assert_unweighted(total.solve(), x, y, 1, 0.0, weight)


@pytest.mark.parametrize("model", ["polynomial", "linear", "surface"])
def test_batches_and_groups_keep_their_light_rows(model):
    x, y, weight = pinned(model, 1e32)
    degree = MODELS[model][1]
    shared = rc.fit_surface(x, np.c_[-y, y], degree, sample_weight=weight)
    rows = np.repeat(np.arange(len(y)), 2)
    labels = np.arange(len(rows)) % 2
    groups = rc.fit_surface(x[rows], y[rows], degree, sample_weight=weight[rows], groups=labels)
    for fit in (shared[1], groups[1]):
        assert_unweighted(fit, x, y, degree, 0.0, weight)


def test_pins_that_contradict_each_other_across_chunks_are_refused():
    x, y, weight = pinned("linear", 1e32)
    agreeing, contradicting = np.r_[y, y], np.r_[y, y + 1]
    x, weight = np.r_[x, x], np.r_[weight, weight]
    with pytest.raises(np.linalg.LinAlgError, match="giant weights"):
        accumulate(x, contradicting, 1, weight, 2).solve()
    with pytest.warns(RuntimeWarning):
        batch = accumulate(x, np.c_[contradicting, agreeing], 1, weight, 2).solve()
    assert batch.status.tolist() == [rc.Status.UNFINISHED, rc.Status.OK]
    assert_unweighted(batch[1], x, agreeing, 1, 0.0, weight)


def test_pins_that_nearly_coincide_are_refused():
    x, y, weight = pinned("linear", 1e32, pins=3)
    x[22] = x[21] + 1e-10
    with pytest.raises(np.linalg.LinAlgError, match="giant weights"):
        rc.fit_linear(x, y, sample_weight=weight)


def test_a_pin_that_needs_the_intercept_is_refused_without_one():
    x, y, weight = pinned("linear", 1e32)
    x[21] = 2 * x[20]
    with pytest.raises(np.linalg.LinAlgError, match="giant weights"):
        rc.fit_linear(x, y, sample_weight=weight, fit_intercept=False)


@pytest.mark.parametrize("columns", ["collinear", "one-hot"])
@pytest.mark.parametrize("weights", ["decay", "inverse variance"])
def test_ordinary_wide_weights_stay_on_the_quick_route(weights, columns):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20_000, 4)), rng.normal(size=20_000)
    if columns == "collinear":
        x = x[:, :1] + 1e-6 * x
    else:
        x = np.c_[x, np.eye(3)[rng.integers(3, size=len(y))]]
    powers = np.linspace(-300, 0, len(y)) if weights == "decay" else rng.uniform(-6, 6, len(y))
    assert route_of(rc.fit_linear(x, y, 1e-3, sample_weight=10**powers)) == "weak_terms"
