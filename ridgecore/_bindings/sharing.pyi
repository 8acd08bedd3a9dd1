from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Integers, Threads
from ridgecore._bindings.records import Model

def deal_in_common(
    data: Data, model: Model, folds: int, turned: bool, pool: Threads
) -> Integers | None: ...
