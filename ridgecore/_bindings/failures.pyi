from ridgecore._bindings.protocols import Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solutions import Solutions

def mark_unfinished(summaries: Summaries, solutions: Solutions, listed: Integers) -> None: ...
