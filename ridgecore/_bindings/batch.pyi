from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Floats, Integers, Threads
from ridgecore._bindings.records import Model, Regulariser, Summaries
from ridgecore._bindings.solutions import Solutions

def fit_small(
    data: Data,
    model: Model,
    order: Integers,
    regulariser: Regulariser,
    alphas: Floats,
    pool: Threads,
) -> tuple[Summaries, Solutions] | None: ...
def suits_unsorted(data: Data, model: Model, groups: int) -> bool: ...
def summarise_unsorted(
    data: Data, model: Model, group_of: Integers, groups: int, pool: Threads
) -> tuple[Summaries, Integers]: ...
def summarise_listed(data: Data, out: Summaries, fits: Integers, pool: Threads) -> None: ...
def summarise_all(data: Data, model: Model, order: Integers, pool: Threads) -> Summaries: ...
