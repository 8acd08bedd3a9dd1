from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Floats, Integers, Threads
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solutions import Solutions

def takes_scattered_rows(summaries: Summaries) -> bool: ...
def fitted_values(
    data: Data,
    summaries: Summaries,
    solutions: Solutions,
    out: Floats,
    pool: Threads,
    spares: bool = False,
    groups: Integers | None = None,
    derivative: int = 0,
) -> None: ...
def inverse_values(
    data: Data,
    summaries: Summaries,
    solutions: Solutions,
    spans: Floats,
    out: Floats,
    pool: Threads,
    spares: bool = False,
) -> None: ...
def find_spans(
    summaries: Summaries, solutions: Solutions, within: Floats | None, pool: Threads, spares: bool
) -> tuple[Floats, Floats]: ...
def response_norms(
    data: Data,
    summaries: Summaries,
    z: Floats,
    z_of: Integers,
    out: Floats,
    pool: Threads,
    spares: bool = False,
    derivative: int = 0,
) -> None: ...
