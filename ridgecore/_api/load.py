"""Open a saved accumulator or fit."""

import os

from ridgecore._api.accumulator import (
    Accumulator,
    LinearAccumulator,
    PolynomialAccumulator,
    SurfaceAccumulator,
)
from ridgecore._results.fit import Fit

_ACCUMULATORS = {
    each._kind: each for each in (PolynomialAccumulator, LinearAccumulator, SurfaceAccumulator)
}


def load(path: str | os.PathLike[str]) -> Fit | Accumulator:
    """Read what `save` wrote. Nothing in the file is unpickled or run.

    A file that is truncated, foreign or from a newer release raises `ValueError`.
    """
    from ridgecore._results import archive, migrations, store

    header, arrays = archive.read(path)
    try:
        migrations.migrate(header, arrays)
        if header["content"] == "fit":
            return Fit(*store.read_fit(header, arrays))
        kind = _ACCUMULATORS[header["kind"]]
        accumulator = kind.__new__(kind)
        accumulator.__setstate__((header["degree"], store.read_total(header, arrays)))
        return accumulator
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{os.fspath(path)} is damaged: {error!r}") from error
