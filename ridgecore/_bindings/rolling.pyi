from typing import Any, Self, final

from numpy.typing import NDArray

from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Floats, Integers, Threads
from ridgecore._bindings.records import Model, Regulariser

@final
class Edges:
    def __new__(
        cls,
        keys: Integers | Floats | None,
        behind: float,
        ahead: float,
        is_centred: bool,
        epsilon: float = ...,
    ) -> Self: ...

def roll(
    data: Data,
    model: Model,
    regulariser: Regulariser,
    alphas: Floats,
    edges: Edges,
    pool: Threads,
    *,
    min_samples: int,
    is_local: bool,
    hides_constant: bool,
    statistics: bool,
) -> dict[str, NDArray[Any]]: ...
