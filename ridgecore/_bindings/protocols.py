"""The types in which the core and its Python callers meet."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Threads(Protocol):
    def size(self) -> int:
        """How many threads may work, the caller's included."""

    def start(self, work: Callable[[int], None], helpers: int) -> None:
        """Have other threads call work(1) to work(helpers), without waiting for them."""
