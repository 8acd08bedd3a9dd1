from ridgecore._engine.arrays import Data
from ridgecore._engine.model import Model, Summaries
from ridgecore._engine.protocols import Integers, Threads

def summarise_all(data: Data, model: Model, order: Integers, pool: Threads) -> Summaries: ...
