from ridgecore._engine.model import Summaries
from ridgecore._engine.protocols import Floats

def fit_quickly(
    x: object,
    y: object,
    polynomial: bool,
    degree: object,
    alpha: object,
    options: tuple[object, ...] = ...,
    defaults: tuple[object, ...] = ...,
) -> tuple[Summaries, Floats] | None: ...
def summarise_quickly(
    x: object, y: object, weight: object, polynomial: bool, degree: object
) -> Summaries | None: ...
