from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Floats, Integers, Threads
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.spectrum import Spectrum

def keeps_rows(summaries: Summaries, count: int) -> bool: ...
def leave_one_out(
    data: Data,
    listed: Integers,
    spectrum: Spectrum,
    vectors: Floats | None,
    alphas: Floats,
    pool: Threads,
) -> tuple[Floats, Integers]: ...
