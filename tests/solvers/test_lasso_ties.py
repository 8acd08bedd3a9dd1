"""Where the terms are dependent, the penalty and then the least norm choose the coefficients."""

import exact
import exact_lasso
import fuzz
import numpy as np
import pytest
import refit
import samples
from checks import assert_close
from fuzz_problems import kept_faults

import ridgecore as rc

FAULTS = kept_faults("lasso_faults.json")
pytestmark = pytest.mark.filterwarnings("ignore::ridgecore.PrecisionWarning")


@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
@pytest.mark.parametrize("seed", range(12))
def test_tied_terms_get_the_least_norm_that_keeps_their_signs(seed):
    """Some one-hot columns are copies, and a full set of them ties through the intercept."""
    rng = np.random.default_rng(seed)
    X = np.eye(4)[np.arange(24) % 4][:, rng.integers(4, size=7)]
    y = rng.normal(size=4)[np.arange(24) % 4] + 0.1 * rng.normal(size=24)
    assert_close(
        rc.fit_linear(X, y, 0.1, penalty="lasso").coef, exact_lasso.Solution(X, y, 1, 0.1).coef
    )


@pytest.mark.parametrize("scale", [1e6, 1e10, 1e20])
def test_a_ridge_that_is_faint_beside_the_bound_still_chooses(scale):
    X = scale * np.eye(4)[np.arange(24) % 4]
    y = np.array([1.0, 2, 4, 8])[np.arange(24) % 4]
    fit = refit.fit(X, y, 1, 0.1 * scale, l1_ratio=0.5)
    expected = exact_lasso.Solution(X, y, 1, 0.1 * scale, l1_ratio=0.5).coef
    assert_close(fit.coef[1:], expected[1:])


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("offset", [0.0, 2e3, 1e6])
def test_free_terms_of_a_surface_that_depend_on_each_other_warn(offset, l1_ratio):
    X, y = samples.table(40, 2)
    X = np.round(8 * X[:, [0, 0, 1]]) + offset
    options = {"l1_ratio": l1_ratio, "factors": 1.0 * (np.arange(19) > 1)}
    with pytest.warns(rc.RankWarning):
        fit = refit.fit(X, y, 3, 1e-6, **options)
    exact.assert_fit(fit, exact_lasso.Solution(X, y, 3, 1e-6, **options))


@pytest.mark.parametrize(("family", "seed", "problem"), FAULTS.values(), ids=FAULTS)
def test_faults_that_random_lassos_have_shown(family, seed, problem):
    fuzz.check(problem, family, seed)
