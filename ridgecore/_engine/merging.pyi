from ridgecore._engine.model import Summaries
from ridgecore._engine.protocols import Threads

def merge_all(parts: list[Summaries], pool: Threads) -> Summaries: ...
