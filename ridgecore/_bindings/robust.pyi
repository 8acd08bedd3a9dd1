from ridgecore._bindings.arrays import Data
from ridgecore._bindings.pool import Pool
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Model, Regulariser, Summaries
from ridgecore._bindings.solutions import Solutions

def estimate_errors(
    data: Data,
    summaries: Summaries,
    solutions: Solutions,
    regulariser: Regulariser,
    alphas: Floats,
    order: Integers,
    estimator: tuple[int, int, Integers | None, int],
    pool: Pool,
) -> tuple[Floats, Floats]: ...
def fit_all_with_loss(
    data: Data,
    model: Model,
    limits: tuple[float, float, bool],
    regulariser: Regulariser,
    alphas: Floats,
    order: Integers,
    estimator: tuple[int, int, Integers | None, int] | None,
    pool: Pool,
) -> tuple[Summaries, Solutions, tuple[Floats, ...], tuple[Floats, Floats] | None]: ...
