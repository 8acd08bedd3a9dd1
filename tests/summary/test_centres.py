"""A surface from chunks has the rank and the fit of one piece, wherever their centres lie."""

import json
from pathlib import Path

import checks
import exact
import numpy as np
import pytest

import ridgecore as rc


@pytest.mark.parametrize("median", [1e-1, 1e-2, 1e-3, 1e-4])
def test_a_category_that_lies_at_the_median_adds_no_terms(median):
    """The measurement is 0 in that category, so its products cancel about the middle chunk's."""
    rng = np.random.default_rng(0)
    total, xs, ys = rc.SurfaceAccumulator(3), [], []
    for centre in [-40, median, 60]:
        spread = rng.uniform(20, 200, 6)
        measured = np.r_[0, 0, centre, centre, centre, centre + spread, centre - spread]
        xs.append(np.c_[measured, measured == 0])
        ys.append(rng.normal(size=len(measured)))
        total.update(xs[-1], ys[-1])
    checks.assert_matches(total.solve(1.0), exact.surface(np.vstack(xs), np.hstack(ys), 3, 1.0))


def test_stiff_chunks_with_far_values_are_refused_rather_than_given_a_false_term():
    """There are 13 distinct rows, but a summary cannot show that the outliers cost no 14th."""
    case = json.loads((Path(__file__).parents[1] / "files" / "stiff_chunks.json").read_text())
    x, y, weight = (np.array(case[field]) for field in ("x", "y", "weight"))
    total = rc.SurfaceAccumulator(3)
    for rows in case["chunks"]:
        total.update(x[rows], y[rows], sample_weight=weight[rows])
    with pytest.raises(np.linalg.LinAlgError, match=r"outliers such as x1 = 1.18059e\+27"):
        total.solve()
