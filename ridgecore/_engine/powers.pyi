from ridgecore._engine.model import Summaries
from ridgecore._engine.protocols import Floats

def review(
    summaries: Summaries, solutions: Floats, cutoff: float, full: bool, cov: bool
) -> tuple[Floats, int, Floats, Floats, Floats | None]: ...
def subtract_polyval(coef: Floats, x: Floats, y: Floats) -> None: ...
