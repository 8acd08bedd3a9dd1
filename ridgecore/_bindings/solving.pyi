from ridgecore._bindings.protocols import Floats, Integers, Threads
from ridgecore._bindings.records import Regulariser, Summaries
from ridgecore._bindings.solutions import Solutions

def solve_all(
    summaries: Summaries, regulariser: Regulariser, alphas: Floats, pool: Threads
) -> Solutions: ...
def mark_unfinished(summaries: Summaries, solutions: Solutions, listed: Integers) -> None: ...
def solve_paths(
    summaries: Summaries, regulariser: Regulariser, alphas: Floats, pool: Threads
) -> tuple[Solutions, Floats]: ...
def standardised_factors(
    summaries: Summaries, regulariser: Regulariser, fit: int, pool: Threads
) -> Floats: ...
