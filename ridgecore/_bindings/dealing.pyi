from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Threads
from ridgecore._bindings.records import Model, Summaries

def summarise_dealt(
    data: Data, model: Model, folds: int, turned: bool, gaps: bool, pool: Threads
) -> Summaries: ...
