from ridgecore._engine.arrays import Data
from ridgecore._engine.model import Summaries
from ridgecore._engine.protocols import Floats, Integers, Threads

def evaluate(
    data: Data,
    summaries: Summaries,
    z: Floats,
    offset: int,
    z_of: Integers | None,
    out: Floats,
    pool: Threads,
) -> None: ...
