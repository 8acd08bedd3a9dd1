from ridgecore._bindings.protocols import Floats
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solutions import Solutions

OUT_OF_RANGE: str

def review(
    summaries: Summaries, solutions: Solutions, cutoff: float, full: bool, cov: bool
) -> tuple[Floats, int, Floats, Floats, Floats | None] | None: ...
def subtract_polyval(coef: Floats, x: Floats, y: Floats) -> None: ...
