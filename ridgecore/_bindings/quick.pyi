from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solutions import Solutions

def fit_quickly(
    x: object,
    y: object,
    polynomial: bool,
    degree: object,
    alpha: object,
    options: tuple[object, ...] = ...,
    defaults: tuple[object, ...] = ...,
) -> tuple[Summaries, Solutions] | None: ...
def summarise_quickly(
    x: object, y: object, weight: object, polynomial: bool, degree: object
) -> Summaries | None: ...
