from ridgecore._engine.arrays import Data
from ridgecore._engine.model import Model, Rule, Summaries
from ridgecore._engine.protocols import Floats, Threads

def fit_single(
    data: Data, model: Model, rule: Rule | None, alpha: float, pool: Threads
) -> tuple[Summaries, Floats]: ...
