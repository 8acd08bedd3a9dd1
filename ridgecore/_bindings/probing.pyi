from ridgecore._bindings.protocols import Floats, Integers, Threads
from ridgecore._bindings.records import Summaries

def terms_at(summaries: Summaries, listed: Integers, points: Floats, pool: Threads) -> Floats: ...
def powers_at(
    summaries: Summaries,
    listed: Integers,
    centres: Floats,
    units: Floats,
    points: Floats,
    pool: Threads,
) -> tuple[Floats, Floats]: ...
