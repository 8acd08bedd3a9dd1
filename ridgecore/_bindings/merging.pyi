from ridgecore._bindings.protocols import Threads
from ridgecore._bindings.records import Summaries

def merge_all(parts: list[Summaries], pool: Threads) -> Summaries: ...
