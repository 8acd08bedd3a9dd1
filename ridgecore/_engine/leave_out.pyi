import numpy as np
from numpy.typing import NDArray

from ridgecore._engine.arrays import Data
from ridgecore._engine.model import Summaries
from ridgecore._engine.protocols import Floats, Integers, Threads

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
