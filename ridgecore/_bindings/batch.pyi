from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Integers, Threads
from ridgecore._bindings.records import Model, Summaries

def summarise_all(data: Data, model: Model, order: Integers, pool: Threads) -> Summaries: ...
