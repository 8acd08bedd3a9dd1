from typing import final

from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Integers, Threads
from ridgecore._bindings.records import Model

# Only compiled code uses these two.
@final
class Subset: ...

@final
class Sharing: ...

def deal_in_common(
    data: Data, model: Model, folds: int, turned: bool, pool: Threads
) -> Integers | None: ...
