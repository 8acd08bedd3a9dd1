from ridgecore._bindings.protocols import Floats, Integers, Threads
from ridgecore._bindings.records import Regulariser, Summaries

def respond(
    summaries: Summaries, regulariser: Regulariser, alphas: Floats, listed: Integers, pool: Threads
) -> tuple[Floats, Floats, Floats]: ...
def response_lengths(
    summaries: Summaries, regulariser: Regulariser, alphas: Floats, listed: Integers, pool: Threads
) -> tuple[Floats, Floats]: ...
def term_lengths(c: Floats) -> Floats: ...
