from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Threads
from ridgecore._bindings.records import Model, Regulariser, Summaries
from ridgecore._bindings.solutions import Solutions

def fit_single(
    data: Data, model: Model, regulariser: Regulariser | None, alpha: float, pool: Threads
) -> tuple[Summaries, Solutions]: ...
