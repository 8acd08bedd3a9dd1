from typing import Any, Self, final

from numpy.typing import NDArray

from ridgecore._bindings.protocols import Integers, Threads

@final
class Keys:
    def __new__(cls, labels: NDArray[Any]) -> Self: ...
    def runs(self, pool: Threads) -> tuple[NDArray[Any], Integers] | None: ...
