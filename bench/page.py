"""The rows that docs/benchmarks.md shows. Measure them, and rewrite its tables and pictures."""

import re
from functools import partial

from . import (
    backends,
    batch,
    calibration,
    cells,
    figures,
    lasso,
    linear,
    peers,
    polynomial,
    report,
    robust,
    rolling,
    selection,
    streaming,
    targets,
)
from .harness import Bench, Race, cost, faster

PAGE = report.DOCS / "benchmarks.md"
TABLE = re.compile(r"(<!-- table: (.+) -->\n)(?:.+\n)*")  # It runs to the next blank line.
PICTURED = ("Linear fits", "Batches and groups", "Rolling fits")


def small(build, size, peer, bench):
    """One size of a cell of the corner sweep."""
    ours, theirs = build(size)
    yield faster(cost("ridgecore", ours), cost(peer, theirs))


RACES = {
    "Polynomials": {
        "100 points, degree 3": polynomial.CASES["100 points, degree 3, `fit_polynomial`"],
        "10⁷ points, degree 3": polynomial.CASES["10⁷ points, degree 3"],
        "`predict` at 10⁷ points, degree 9": polynomial.predict,
        "Surface, 10⁶ × 2, degree 5": linear.CASES["surface, 10⁶ × 2, degree 5, C order"],
    },
    "Linear fits": {
        shape: linear.CASES[f"{shape}, C order"]
        for shape in ("100 × 5", "10⁷ × 4", "10⁶ × 64", "5·10⁴ × 1000", "200 × 50,000")
    },
    "Batches and groups": {
        "20,000 series of 1,000 points, degree 3": partial(batch.shared_x, 0),
        "The same with 5% NaN": partial(batch.gaps, 0),
        "10⁶ series of 12 points, own x, degree 2": partial(batch.own_x, 1),
        "10⁷ rows in 10⁵ shuffled groups, degree 2": partial(batch.groups, True),
        "10⁷ rows in 10⁶ shuffled groups, lines": batch.CASES[
            "10⁷ rows in groups of 10, lines, shuffled"
        ],
    },
    "Rolling fits": {
        "10⁶ × 1, window 250": rolling.one_column,
        "10⁶ × 4, window 250": rolling.four_columns,
        "3,000 series on 5,000 × 4, 5% NaN": rolling.panel,
        **{
            f"10⁶ uneven points, degree 3, window {size}": rolling.CASES[
                f"10⁶ uneven points, degree 3, centred {size}"
            ]
            for size in (31, 301)
        },
    },
    "Constraints and outliers": {
        "Non-negative, 2·10⁵ × 64": calibration.CASES["Non-negative, 2·10⁵ × 64"],
        "10⁵ non-negative fits on one 50 × 5 X": calibration.many_non_negative,
        "Clipping, 10⁶ points, degree 3": robust.clipping,
        "Huber's loss, 10⁶ × 4": robust.huber,
        "HC1 errors, 10⁶ × 4": robust.unequal,
        "Errors for 5,000 clusters, 10⁶ × 4": robust.clustered,
    },
    "Searches and the lasso": {
        "Ridge by leave-one-out, 2·10⁵ × 64": selection.leave_one_out,
        "Lasso by 5 folds, 2·10⁵ × 64": selection.lasso_folds,
        "Lasso, 500 × 2,000, sparse y": lasso.CASES["500 × 2000, sparse, lasso at 0.1"],
        "Lasso, 5,000 × 1,000, dense y": lasso.CASES["5000 × 1000, dense, lasso at 0.01"],
        "3,000 targets: ridge and `predict`": targets.ridge,
        "3,000 targets: ridge by 5 folds": targets.folds,
    },
    "Streams and other interfaces": {
        "10⁶ points in chunks of 1,000, degree 9": streaming.small_chunks,
        "Dask, 10⁷ points, degree 9": streaming.dask_arrays,
        "Dask cube of 1.7 GB, degree 2": partial(streaming.dask_cube, True),
        "From numba, 100 points, degree 3": backends.CASES["from numba, 100 points, degree 3"],
        "`ridgecore.sklearn.Ridge`, 10,000 × 5": backends.CASES["`Ridge`, 10,000 rows"],
    },
    "Small inputs": {
        "100 series of 17 points, own x": partial(
            small, cells.own_x, 100, "NumPy's normal equations"
        ),
        "10 rows of a frame, by category": partial(small, cells.linear_groups, 10, "polars-ds"),
        "`predict` by group, 100 rows": partial(small, cells.predict_groups, 100, "`polyval`"),
        "10 points, degree 40": partial(small, partial(cells.polynomial, 40), 10, "numpy.polyfit"),
    },
}
MEMORY = {
    "10⁸ points, degree 9": polynomial.CASES["extra memory, 10⁸ points, float64"],
    "10⁷ × 16": linear.CASES["extra memory, 10⁷ × 16"],
    "5·10⁴ × 1000": linear.CASES["extra memory, 5·10⁴ × 1000"],
    "10⁶ series of 12 points, with their results": partial(batch.memory, batch.weighed_own_x, 1),
    "Rolling, 5·10⁶ × 4, beyond the results": rolling.memory,
}


def first_race(work, case):
    """The row of the fastest peer. The case's later rows are not measured."""
    race = next(row for row in case(Bench()) if isinstance(row, Race))
    print(report.line(work, *race), flush=True)
    return race


def table(columns, rows):
    return "\n".join([report.header(*columns), *(report.line(*row) for row in rows)])


def race_table(races):
    rows = []
    for work, race in races.items():
        ours, theirs = (timing.seconds for timing in race.timings)
        rows.append((work, race.ours, race.peer, race.theirs, ratio(theirs / ours)))
    return table(("Work", "ridgecore", "Fastest peer", "Its time", "ridgecore is"), rows)


def ratio(speedup):
    """Times are not steady enough for a third digit."""
    size = float(f"{max(speedup, 1 / speedup):.2g}")
    return "level" if size <= 1.1 else f"{size:,g}× as {'fast' if speedup > 1 else 'slow'}"


def renew():
    """Nothing is written until everything has been measured."""
    profiles = polynomial.profiles()
    races = {
        heading: {work: first_race(work, case) for work, case in cases.items()}
        for heading, cases in RACES.items()
    }
    memory = [(work, next(case(Bench())).ours) for work, case in MEMORY.items()]

    digits = (f"Digits, {kind} x" for kind in polynomial.PLACEMENTS)
    tables = {heading: race_table(rows) for heading, rows in races.items()} | {
        "Machine": report.machine(),
        "Picture": "![The times of linear fits, batches and rolling fits](images/peers.png)",
        "Memory": table(("Work", "Extra memory"), memory),
        "Side by side": table(
            ("", "Time", "Extra memory", *digits), [(p.name, *p.cells()) for p in profiles]
        ),
    }
    text = TABLE.sub(lambda at: f"{at[1]}{tables[at[2]]}\n", PAGE.read_text("utf-8"))
    PAGE.write_text(text, "utf-8")

    note = f"Digits: the worst of {', '.join(polynomial.PLACEMENTS)} x, on {peers.PROBE:,} points."
    figures.draw_speed(profiles, f"A degree-{polynomial.DEGREE} fit of ten million points", note)
    figures.draw_races({heading: races[heading] for heading in PICTURED})
