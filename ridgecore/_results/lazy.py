"""Predictions at a Dask collection, as a lazy array."""

import importlib
from collections.abc import Callable
from typing import Any

from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.dask import Table, task
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.variables import Variables, axis_of_rows


def predict_lazily(
    predict_block: Callable[[Any], Floats], x: Any, variables: Variables, layout: Layout
) -> Any:
    array, table = importlib.import_module("dask.array"), Table(x, "x")
    if variables.kind == "polynomial" and table.shape[1:] not in ((), (1,)):
        raise ValueError(f"A Dask x must be one-dimensional, not of shape {table.shape}.")
    place = 0 if variables.kind == "polynomial" else axis_of_rows(table.axes, None, variables)
    chunks, before, after = (
        table.chunks(place),
        layout.shape[: layout.axis],
        layout.shape[layout.axis :],
    )
    parts = [
        array.from_delayed(task(predict_block, [block]), (*before, rows, *after), float)
        for block, rows in zip(table.blocks(chunks, place), chunks, strict=True)
    ]
    return array.concatenate(parts, layout.axis)
