"""What a finished search chose, and whether its grids held it back."""

import numpy as np

from ridgecore._bindings.protocols import Floats
from ridgecore._kernels.limits import MAX_DEGREE
from ridgecore._results.selection import Record
from ridgecore._selection.plan import Search


def chosen(record: Record) -> tuple[int, Floats]:
    """The best degree, and each fit's best alpha."""
    rows, columns = np.divmod(record.best, record.alphas.shape[1])
    alphas = record.alphas[np.arange(len(columns)) % max(len(record.alphas), 1), columns]
    return int(record.degrees[rows[0] if len(rows) else 0]), alphas


def open_edges(search: Search, record: Record, saturated: np.ndarray) -> list[str]:
    """The ends of grids that hold a best candidate and could be extended.

    `saturated` marks the fits that no larger alpha would change.
    """
    degree, alphas = chosen(record)
    scored = np.isfinite(record.scores).any(axis=(1, 2))
    edges = []
    if min(search.degrees) < max(search.degrees) and scored.any():
        if degree == max(search.degrees) < MAX_DEGREE:
            edges.append(f"the highest degree, {degree}")
        if degree == min(search.degrees) > 0:
            edges.append(f"the lowest degree, {degree}")
    if search.alphas is not None and (low := search.alphas.min()) < (high := search.alphas.max()):
        for name, end, hits in (
            ("smallest", low, (alphas == low) & (low > 0)),
            ("largest", high, (alphas == high) & ~saturated),
        ):
            if count := np.count_nonzero(hits & scored):
                share = f" (for {count} of {len(alphas)} fits)" * bool(record.setup.layout.shape)
                edges.append(f"the {name} alpha, {end:g}{share}")
    return edges
