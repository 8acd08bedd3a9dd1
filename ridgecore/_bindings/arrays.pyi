from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

PAIR: np.dtype[np.void]

@final
class View:
    def __new__(
        cls, array: NDArray[Any], hidden: NDArray[np.bool_] | None = None, ticks: float = 0
    ) -> Self: ...

@final
class Data:
    def __new__(
        cls,
        x: list[View],
        y: View | None,
        weight: View | None,
        nan_policy: str,
        own_x: bool = False,
        bounds: NDArray[np.int64] | None = None,
        index: NDArray[np.int64] | None = None,
        dealt: bool = False,
        root_weight: bool = False,
    ) -> Self: ...
