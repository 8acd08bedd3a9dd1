"""Files of format version 2 open whole, in this release and later ones.

Those in tests/files were written once, by 0.2.0, and must never be written again. Each test also
runs on a file that is saved now from the same call.
"""

import json
from pathlib import Path

import checks
import exact
import exact_constrained
import exact_lasso
import numpy as np
import pandas as pd
import pytest
import refit
from checks import assert_close

import ridgecore as rc

KEPT = Path(__file__).parents[1] / "files"

# No generator is used, since its stream may change.
ROWS = np.arange(24)
NOISE = (ROWS**2 * 37 % 29 - 14) / 64
WEIGHTS = 1 + ROWS % 5 / 4
x = (ROWS - 8) / 8
X = np.column_stack([x, ROWS * 7 % 11 / 4])
y = 1 + 2 * x - x * x + NOISE
SPIKED = 1 + 2 * x + NOISE + 50 * (ROWS == 5) - 20 * (ROWS == 17)
TICKS = np.datetime64("2026-03-01", "ns") + (100 * ROWS).astype("m8[ns]")
ALPHAS = [1e-6, 0.01, 1.0, 100.0]

pytestmark = pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")


@pytest.fixture(params=["kept", "saved now"])
def opened(request, tmp_path):
    def load(name, content):
        if request.param == "kept":
            return rc.load(KEPT / f"v2_{name}.npz")
        content.save(tmp_path / name)
        return rc.load(tmp_path / name)

    return load


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def assert_whole(fit, solution):
    checks.assert_matches(fit, solution)
    for name in ("coef", "r2", "dof", "cov"):
        assert_close(getattr(fit, name), getattr(solution, name))


def test_chosen_powers(opened):
    fit = opened("powers_fit", rc.fit_polynomial(x, y, [1, 3]))
    solution = exact.linear(np.column_stack([x, x**3]), y, fit_intercept=False)
    assert_close(fit.coef, np.insert(solution.coef, [0, 1], 0))
    assert_close(fit.stderr[1::2], solution.stderr)
    assert fit.dof == 22


def test_chosen_terms_of_a_surface_keep_their_order(opened):
    frame = pd.DataFrame(X, columns=["a", "b"])
    fit = opened("terms_fit", rc.fit_surface(frame, y, [(0, 0), (1, 1), (1, 0)]))
    solution = exact.linear(np.column_stack([X.prod(axis=1), x]), y)
    assert fit.terms == ("1", "a b", "a")
    assert_close(fit.coef, solution.coef)
    assert_close(fit.stderr, solution.stderr)
    assert_close(fit.predict(frame[["b", "a"]]), solution.fitted)


def test_equalities_count_in_the_statistics(opened):
    through = [rc.Through(0, 1), rc.Through(0, 2, derivative=1)]
    fit = opened("through_fit", rc.fit_polynomial(x, y, 3, constraints=through))
    rest = exact.linear(np.column_stack([x**2, x**3]), y - 1 - 2 * x, fit_intercept=False)
    assert_close(fit.coef, [1, 2, *rest.coef])
    assert_close(fit.stderr, [0, 0, *rest.stderr])
    assert_close(fit.invert(1.0, within=(-0.5, 0.5)) + 1, 1)


def test_inequalities_hold_for_each_candidate_of_a_search(opened):
    constraints = [rc.Bounds(ub=1.5), rc.Monotone(over=(-1, 2))]
    made = rc.fit_polynomial(x, y, 3, rc.Grid(ALPHAS), constraints=constraints)
    fit = opened("inequalities_fit", made)
    limits = {"bounds": ([-np.inf] * 4, [np.inf, 1.5, 1.5, 1.5]), "monotone": [(1, -1, 2)]}
    solutions = [exact_constrained.Solution(x, y, 3, alpha, **limits) for alpha in ALPHAS]
    exact_constrained.assert_fit(fit, solutions[ALPHAS.index(fit.alpha)])
    assert_close(fit.selection.coefs, [each.coef for each in solutions])
    assert np.isnan(fit.dof)


def test_an_elastic_net(opened):
    options = {"l1_ratio": 0.5, "factors": [1, 2], "standardize": True}
    fit = opened("net_fit", rc.fit_linear(X, y, 3, penalty=rc.Penalty(**options)))
    assert_close(fit.coef, exact_lasso.Solution(X, y, 1, 3, **options).coef)
    with pytest.raises(ValueError, match="lasso"):
        fit.conf_int()


def test_huber(opened):
    sm = pytest.importorskip("statsmodels.api")
    fit = opened("huber_fit", rc.fit_linear(X, SPIKED, loss=rc.Huber(1.5)))
    model = sm.RLM(SPIKED, with_ones(X), sm.robust.norms.HuberT(1.5))
    peer = model.fit(maxiter=2000, tol=1e-12, conv="coefs")
    assert_close(fit.coef, peer.params, 1e-7)
    assert_close(fit.stderr, peer.bse, 1e-7)
    assert_close(fit.robust_sigma, peer.scale, 1e-7)
    assert np.array_equal(fit.outliers(X, SPIKED), peer.weights < 1)


def test_clipping_with_robust_errors(opened):
    sm = pytest.importorskip("statsmodels.api")
    fit = opened(
        "clip_fit", rc.fit_polynomial(x, SPIKED, 1, loss=rc.Clip(np.inf, 4), cov_type="HC3")
    )
    kept = ROWS != 5
    peer = sm.OLS(SPIKED[kept], with_ones(x[kept])).fit(cov_type="HC3")
    checks.assert_matches(fit, exact.polynomial(x[kept], SPIKED[kept], 1))
    assert_close(fit.cov, peer.cov_params())
    assert np.array_equal(fit.outliers(x, SPIKED), ~kept)


@pytest.mark.parametrize(
    "name, ours, theirs, options",
    [
        ("clustered_fit", rc.Clustered(ROWS % 6), "cluster", {"groups": ROWS % 6}),
        ("newey_west_fit", rc.NeweyWest(3), "HAC", {"maxlags": 3}),
    ],
)
def test_correlated_errors(name, ours, theirs, options, opened):
    sm = pytest.importorskip("statsmodels.api")
    fit = opened(name, rc.fit_linear(X, y, sample_weight=WEIGHTS, cov_type=ours))
    peer = sm.WLS(y, with_ones(X), WEIGHTS).fit(cov_type=theirs, cov_kwds=options, use_t=True)
    assert_close(fit.cov, peer.cov_params())
    assert_close(fit.conf_int(), peer.conf_int())


def test_units_and_known_errors(opened):
    u = pytest.importorskip("astropy.units")
    made = rc.fit_polynomial(x * u.m, y * u.K, 2, sample_weight=WEIGHTS / u.K**2)
    fit = opened("units_fit", made.with_known_sigma(0.5))
    solution = exact.polynomial(x, y, 2, sample_weight=WEIGHTS)
    assert_close(fit.residuals(x * u.m, y * u.K), y - solution.fitted)
    assert_close(fit.cov, 0.25 * solution.unit_cov)
    with pytest.raises(TypeError, match="'km'.*'m'"):
        fit.predict(x * u.km)
    with pytest.raises(TypeError, match="'s'.*'K'"):
        fit.residuals(x * u.m, y * u.s)


def test_times_keep_steps_finer_than_float64(opened):
    fit = opened("times_fit", rc.fit_polynomial(TICKS, y, 2))
    solution = exact.polynomial(ROWS, y, 2)
    assert_close(fit.predict(TICKS + np.timedelta64(50, "ns")), solution.predict(ROWS + 0.5))
    with pytest.raises(TypeError, match="do not mix"):
        fit.predict(x)


def test_groups_that_a_frame_labels(opened):
    pl = pytest.importorskip("polars")
    labels = pl.DataFrame({"site": np.array(["é", "a"])[ROWS % 2], "run": ROWS // 12})
    fits = opened("groups_fit", rc.fit_polynomial(x, y, 1, groups=labels))
    solutions = {
        (site, run): exact.polynomial(x[rows], y[rows], 1)
        for site, first in (("a", 1), ("é", 0))
        for run, rows in enumerate([slice(first, 12, 2), slice(12 + first, 24, 2)])
    }
    for label, solution in solutions.items():
        assert_whole(fits.group(label), solution)
    frame = fits.to_frame()
    assert type(frame) is pl.DataFrame
    assert frame.select("site", "run").rows()[::2] == list(solutions)


def test_a_cube_with_coordinates_and_failed_fits(opened):
    xr = pytest.importorskip("xarray")
    gappy = np.where(ROWS % 5, y, np.nan)
    series = [y, gappy, np.nan * y, 1e200 * y]
    cube = xr.DataArray(series, {"site": list("pqrs"), "depth": x}, ("site", "depth"))
    with pytest.warns(RuntimeWarning):
        made = rc.fit_polynomial(cube.depth, cube, 2, [0.5, 2, 0, 0], nan_policy="omit")
    fits = opened("cube_fit", made)
    assert_whole(fits[0], exact.polynomial(x, y, 2, 0.5))
    assert_whole(fits[1], exact.polynomial(x, gappy, 2, 2))
    assert fits.predict(x).shape == cube.shape
    status = fits.to_xarray().status
    assert status.sel(site=["r", "s"]).values.tolist() == [rc.Status.EMPTY, rc.Status.OUT_OF_RANGE]


def test_a_search_over_degrees_by_folds(opened):
    made = rc.fit_polynomial(x, y, rc.Grid([1, 2, 4]), rc.Grid(ALPHAS), cv=3)
    fit = opened("folds_fit", made)
    scores = np.array([[refit.score(x, y, d, alpha, 3) for alpha in ALPHAS] for d in (1, 2, 4)])
    assert_close(fit.selection.scores, scores)
    assert_close(fit.selection.fold_scores.mean(axis=-1), scores)
    assert_close(fit.selection.coefs[2], [exact.polynomial(x, y, 4, a).coef for a in ALPHAS])
    row, column = np.unravel_index(scores.argmin(), scores.shape)
    assert_whole(fit, exact.polynomial(x, y, (1, 2, 4)[row], ALPHAS[column]))


def test_a_guarded_search_in_which_each_fit_has_its_own_alphas(opened):
    fits = opened("auto_fit", rc.fit_linear(X, y, "auto", groups=ROWS // 12))
    assert "guarded" in repr(fits.selection)
    for at, rows in enumerate([slice(12), slice(12, 24)]):
        alphas, scores = fits.selection.alphas[at], fits.selection.scores[at]
        assert_close(scores[::9], [refit.score(X[rows], y[rows], 1, a) for a in alphas[::9]])
        assert_whole(fits[at], exact.linear(X[rows], y[rows], alphas[scores.argmin()]))


def test_an_empty_accumulator(opened):
    total = opened("empty", rc.SurfaceAccumulator(2))
    assert_whole(total.update(X, y).solve(), exact.surface(X, y, 2))


def test_an_accumulator_of_times(opened):
    total = opened("times_accumulator", rc.PolynomialAccumulator(2).update(TICKS[:9], y[:9]))
    fit = total.update(TICKS[9:], y[9:]).solve()
    assert_close(fit.predict(TICKS), exact.polynomial(ROWS, y, 2).fitted)


def test_an_accumulator_of_frames_with_fewer_rows_than_terms(opened):
    frame, targets = pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame({"p": y, "q": SPIKED})
    total = opened("frames_accumulator", rc.SurfaceAccumulator(2).update(frame[:4], targets[:4]))
    fits = total.update(frame[["b", "a"]][4:], targets[["q", "p"]][4:]).solve(0.5)
    assert_whole(fits[0], exact.surface(X, y, 2, 0.5))
    assert_whole(fits[1], exact.surface(X, SPIKED, 2, 0.5))


def test_an_accumulator_with_giant_weights(opened):
    weights = np.where(np.isin(ROWS, [3, 7]), 1e30, WEIGHTS)
    made = rc.LinearAccumulator().update(X[:12], y[:12], sample_weight=weights[:12])
    total = opened("pinned_accumulator", made).update(X[12:], y[12:], sample_weight=weights[12:])
    assert_close(total.solve().predict(X), exact.linear(X, y, sample_weight=weights).fitted)


def test_an_accumulator_remembers_the_rounding_of_float32(opened):
    twice = np.column_stack([37 + x / 3, 310.15 + x / 3]).astype(np.float32)
    total = opened("float32_accumulator", rc.LinearAccumulator().update(twice, y))
    with pytest.warns(rc.RankWarning):
        fit = total.solve()
    assert fit.rank == 2
    assert_close(fit.predict(twice), exact.polynomial(x, y, 1).fitted, 1e-4)


def test_the_manual_names_every_array_and_header_field():
    manual = (KEPT.parents[1] / "docs" / "files.md").read_text(encoding="utf-8")
    names = set()
    for path in KEPT.glob("v2_*.npz"):
        with np.load(path, allow_pickle=False) as file:
            header = json.loads(file["header"].item())
            names |= {*file, *header}
        assert header["version"] == 2
    assert len(names) > 80
    absent = {name for name in names if f"`{name}`" not in manual}
    assert {name for name in absent if f"`{name.removeprefix('search_')}`" not in manual} == set()
