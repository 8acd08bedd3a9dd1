"""Seeded random problems, compared with exact arithmetic through every interface.

``python tests/fuzz.py START STOP [FAMILY ...]`` runs those seeds and prints the ones that fail.
A fault is kept in files/faults.json by its data, as `fuzz_problems.to_json` gives them.
"""

import collections
import sys
import warnings

import fuzz_adapters
import fuzz_combinations
import fuzz_constraints
import fuzz_fits
import fuzz_lasso
import fuzz_rolling
import fuzz_searches
import numpy as np
import pytest
from fuzz_problems import (
    pick,
    random_problem,
    with_categories,
    with_derived,
    with_lasso,
    with_late_outlier,
    with_many_rows,
    with_offsets,
)

import ridgecore as rc
from ridgecore._kernels import dispatch


def _on_categories(vary):
    return lambda problem, rng: vary(with_categories(problem, rng), rng)


def _outlier_in_surface(problem, rng):
    return with_late_outlier(problem, rng, most_surface_degree=3)


def _by_any_route(vary):
    """Also under the lasso, and through the other interfaces."""

    def draw(problem, rng):
        interface = pick(rng, [problem.interface] * 4 + ["series", "frames", "sums", "saved"])
        problem = vary(problem._replace(interface=interface), rng)
        return with_lasso(problem, rng) if rng.random() < 0.15 else problem

    return draw


def _in_lanes(problem, rng):
    """Most have few enough terms and rows, and a penalty that lanes can solve."""
    degree = (
        problem.degree if problem.kind != "polynomial" else min(problem.degree, rng.integers(1, 9))
    )
    is_plain = rng.random() < 0.7
    return problem._replace(
        degree=int(degree),
        repeats=np.ones(len(problem.y), int),
        fit_intercept=problem.fit_intercept or is_plain,
        penalty={**problem.penalty, "factors": None, "standardize": False, "intercept": False}
        if is_plain or degree != problem.degree
        else problem.penalty,
        interface="lanes",
    )


def _in_shuffled_groups(problem, rng):
    """Most have few enough terms, and enough copies of each row, to be summed without sorting."""
    count = len(problem.y)
    copies = rng.integers(32 // count + 1, max(2048 // count, 32 // count + 1) + 1)
    if problem.kind == "polynomial" and problem.penalty.get("factors") is None:
        problem = problem._replace(degree=int(min(problem.degree, rng.integers(1, 4))))
    return problem._replace(repeats=np.full(count, copies), interface="groups")


# How each family varies the ridge problem of a seed, and how it checks the result.
FAMILIES = {
    "ridge": (lambda problem, rng: problem, fuzz_fits.check_fit),
    "interfaces": (fuzz_fits.draw_interface, fuzz_fits.check_fit),
    "lasso": (fuzz_fits.draw_lasso, fuzz_fits.check_fit),
    "many_columns": (fuzz_lasso.draw_many_columns, fuzz_lasso.check_many_columns),
    "statistics": (fuzz_fits.draw_statistics, fuzz_fits.check_statistics),
    "searches": (fuzz_searches.draw_search, fuzz_searches.check_search),
    "categories": (with_categories, fuzz_fits.check_fit),
    "category_lasso": (_on_categories(with_lasso), fuzz_fits.check_fit),
    "category_statistics": (with_categories, fuzz_fits.check_statistics),
    "category_searches": (_on_categories(fuzz_searches.draw_search), fuzz_searches.check_search),
    "derived": (_by_any_route(with_derived), fuzz_fits.check_fit),
    "offsets": (_by_any_route(with_offsets), fuzz_fits.check_fit),
    "lanes": (_in_lanes, fuzz_fits.check_fit),
    "lane_statistics": (_in_lanes, fuzz_fits.check_statistics),
    "shuffled_groups": (_in_shuffled_groups, fuzz_fits.check_fit),
    "many_rows": (with_many_rows, fuzz_fits.check_fit),
    "late_outliers": (_by_any_route(with_late_outlier), fuzz_fits.check_fit),
    "surface_outliers": (_by_any_route(_outlier_in_surface), fuzz_fits.check_fit),
    "constraints": (fuzz_constraints.draw_constrained, fuzz_constraints.check_constrained),
    "constrained_lasso": (fuzz_constraints.draw_lasso, fuzz_constraints.check_constrained),
    "combinations": (fuzz_combinations.draw_combination, fuzz_combinations.check_combination),
    "rolling": (fuzz_rolling.draw_rolling, fuzz_rolling.check_rolling),
    "polyfit": (fuzz_adapters.draw_polyfit, fuzz_adapters.check_polyfit),
    "sklearn": (fuzz_adapters.draw_sklearn, fuzz_adapters.check_sklearn),
    "numba": (fuzz_adapters.draw_numba, fuzz_adapters.check_numba),
}
REFUSALS = collections.Counter()


def draw(seed, family="ridge"):
    return FAMILIES[family][0](random_problem(seed), np.random.default_rng([seed, 2]))


def check(problem, family, seed):
    """The seed orders the rows, cuts them into chunks and picks the kernels."""
    rng, before = np.random.default_rng([seed, 1]), dispatch.current()
    dispatch.select(pick(rng, dispatch.available()))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            for category in (np.exceptions.RankWarning, rc.PrecisionWarning, rc.GridEdgeWarning):
                warnings.simplefilter("ignore", category)
            # Coefficients beyond float64 still predict. A fit with no solution fails its check.
            warnings.filterwarnings("ignore", r"\d+ of \d+ fits failed \(\d+ OUT_OF_RANGE;")
            FAMILIES[family][1](problem, rng)
    except (np.linalg.LinAlgError, RuntimeWarning) as error:
        is_unfinished = "UNFINISHED" in str(error) or isinstance(error, np.linalg.LinAlgError)
        if not (is_unfinished and fuzz_searches.may_be_refused(problem)):
            raise
        REFUSALS[family] += 1
    finally:
        dispatch.select(before)


def failures(family, seeds):
    """Yield each seed that fails, and a line about it."""
    for seed in seeds:
        try:
            check(draw(seed, family), family, seed)
        except (Exception, pytest.fail.Exception) as error:
            yield seed, f"{family} {seed} {draw(seed, family)} | {repr(error)[:100]}"


def main(start, stop, *families):
    seeds, failed = range(int(start), int(stop)), False
    for family in families or FAMILIES:
        count = 0
        for _, line in failures(family, seeds):
            print(line, flush=True)
            count, failed = count + 1, True
        refused = REFUSALS[family]
        print(f"{family}: {len(seeds)} problems, {count} failed, {refused} refused", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
