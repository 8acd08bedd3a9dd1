from ridgecore._engine.arrays import Data
from ridgecore._engine.model import Model, Rule, Summaries
from ridgecore._engine.protocols import Floats, Integers, Threads

def fit_single(
    data: Data, model: Model, rule: Rule | None, alpha: float, pool: Threads
) -> tuple[Summaries, Floats]: ...
def summarise_all(data: Data, model: Model, order: Integers, pool: Threads) -> Summaries: ...
