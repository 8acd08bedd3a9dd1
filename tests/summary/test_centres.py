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


def test_what_stiff_chunks_have_dropped_does_not_count_as_a_term():
    case = json.loads((Path(__file__).parents[1] / "files" / "stiff_chunks.json").read_text())
    x, y, weight = (np.array(case[field]) for field in ("x", "y", "weight"))
    total = rc.SurfaceAccumulator(3)
    for rows in case["chunks"]:
        total.update(x[rows], y[rows], sample_weight=weight[rows])
    repeats = np.bincount(np.concatenate(case["chunks"]))
    solution = exact.surface(x, y, 3, sample_weight=weight, repeats=repeats)
    with pytest.warns(rc.RankWarning):
        checks.assert_matches(total.solve(), solution)
