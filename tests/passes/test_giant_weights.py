"""Weights that pin a fit to some rows leave the other rows their own accuracy, or raise."""

import exact
import numpy as np
import pytest
import refit

import ridgecore as rc
from ridgecore._bindings.records import ROUTES

# The variables and the degree.
MODELS = {"polynomial": (1, 5), "linear": (4, 1), "surface": (2, 3), "wide": (58, 1)}
GIANTS = [1e12, 1e24, 1e32, 1e300]


def pinned(model, giant, pins=2):
    """50 rows of weight 1, and some more in their midst."""
    rng = np.random.default_rng(0)
    x = rng.random((50 + pins, MODELS[model][0]))
    y = np.sin(3 * x[:, 0]) + rng.normal(0, 0.3, len(x))
    weight = np.ones(len(x))
    weight[20 : 20 + pins] = giant
    return x, y, weight


def exactly(x, y, degree, alpha, weight, **options):
    """For the inputs as they are: their rounding plays no part in these problems."""
    x = x[:, 0] if x.shape[1] == 1 else x
    return refit.solve(x, y, degree, alpha, sample_weight=weight, epsilon=0, **options)


def assert_unweighted(fit, x, y, degree, alpha, weight, **options):
    assert_each_row(fit, x, y, exactly(x, y, degree, alpha, weight, **options))


def assert_each_row(fit, x, y, solution):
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


@pytest.mark.parametrize("giant", GIANTS)
@pytest.mark.parametrize("model", MODELS)
def test_chunks_keep_their_light_rows(model, giant):
    x, y, weight = pinned(model, giant)
    degree = MODELS[model][1]
    solution = exactly(x, y, degree, 1e-3, weight)
    for chunks in ([21], [20, 22], 52):
        assert_each_row(accumulate(x, y, degree, weight, chunks).solve(1e-3), x, y, solution)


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


@pytest.mark.parametrize("chunks", [1, [21], 5])
@pytest.mark.parametrize("giant", [1e24, 1e32])
@pytest.mark.parametrize("model", ["polynomial", "linear", "surface"])
def test_rss_is_that_of_the_light_rows(model, giant, chunks):
    x, y, weight = pinned(model, giant, pins=3)
    degree = MODELS[model][1]
    for alpha in [0.0, 1e-3]:
        fit = accumulate(x, y, degree, weight, chunks).solve(alpha)
        assert fit.rss == pytest.approx(exactly(x, y, degree, alpha, weight).rss, rel=1e-10)


@pytest.mark.parametrize("model", ["polynomial", "linear", "surface"])
def test_pins_that_every_chunk_repeats_add_nothing_to_rss(model):
    x, y, weight = pinned(model, 1e32)
    rows, degree = np.r_[0:30, 20:22, 30:52], MODELS[model][1]
    x, y, weight = x[rows], y[rows], weight[rows]
    fit = accumulate(x, y, degree, weight, [30]).solve()
    assert fit.rss == pytest.approx(exactly(x, y, degree, 0.0, weight).rss, rel=1e-10)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("chunks", [1, [21]])
@pytest.mark.parametrize("model", ["polynomial", "linear", "surface"])
def test_pins_do_not_drown_the_scores(model, chunks, fit_intercept):
    x, y, weight = pinned(model, 1e32, pins=3)
    degree = MODELS[model][1]
    total = accumulate(x, y, degree, weight, chunks)
    found = total.solve("auto", cv="gcv", fit_intercept=fit_intercept).selection
    expected = [
        exactly(x, y, degree, alpha, weight, fit_intercept=fit_intercept).gcv
        for alpha in found.alphas[::4]
    ]
    np.testing.assert_allclose(found.scores[::4], expected, rtol=1e-8)


def on_categories(seed, giant):
    """A measurement that is 0 in the first of three categories, and their codes. Two rows pin."""
    rng = np.random.default_rng(seed)
    level = np.r_[0, 2, rng.integers(3, size=38)]
    measured = (50 + rng.normal(size=40)) * (level > 0)
    x = np.c_[measured, np.eye(3)[level]]
    return x, level + rng.normal(0, 0.3, 40), np.r_[giant, giant, np.ones(38)]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("giant", [1e14, 1e32, 1e36])
@pytest.mark.parametrize("seed", range(4))
def test_the_rounding_of_a_pin_is_no_link_between_dependent_terms(seed, giant, fit_intercept):
    x, y, weight = on_categories(seed, giant)
    options = {"standardize": True, "fit_intercept": fit_intercept}
    total = accumulate(x, y, 2, weight, [1, 20])
    with pytest.warns(rc.RankWarning):  # Products of two codes are 0, and so have no penalty.
        fit = total.solve(1.0, penalty=rc.Penalty(standardize=True), fit_intercept=fit_intercept)
    assert_unweighted(fit, x, y, 2, 1.0, weight, **options)


def test_dependent_terms_under_a_penalty_are_refused_if_pins_need_the_intercept():
    x, y, weight = on_categories(0, 1e32)
    x = x[:, [0, 3]]
    x[:3] = [[-1, 0], [1, 0], [2, 0]]
    weight[2] = weight[0]
    with pytest.raises(np.linalg.LinAlgError, match="giant weights"):
        rc.fit_surface(x, y, 2, 1.0, sample_weight=weight, fit_intercept=False)
