import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Floats, Integers, Threads
from ridgecore._bindings.records import Summaries

def leave_one_out(
    data: Data,
    fits: Integers,
    summaries: Summaries,
    vectors: Floats,
    vectors_of: Integers,
    p: Floats,
    g: Floats,
    levels: Floats,
    interpolated: NDArray[np.bool_],
    pool: Threads,
) -> tuple[Floats, Integers]: ...
