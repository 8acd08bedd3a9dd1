"""Which library a value comes from, found without importing any.

Only types are asked: a frame would answer for any attribute that one of its columns is named after.
"""

import functools

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")
_LIBRARIES = {"dask_expr": "dask", "modin": "pandas", "cudf": "pandas", "scipy": "sparse"} | {
    name: name for name in ("pandas", "polars", "pyarrow", "narwhals", "xarray", "dask", "sparse")
}


def library_of(value: object) -> str:
    """Empty for any library that needs no treatment of its own."""
    return _library_of(type(value))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=64)
def _library_of(own: type) -> str:
    for kind in own.__mro__:
        library = _LIBRARIES.get(kind.__module__.partition(".")[0])
        if library and (library != "xarray" or hasattr(own, "dims")):  # Its indexes are pandas'.
            return library
    return ""


def frame_library(*values: object) -> str:
    """That of the first value which has one of these, to give results back in."""
    found = (library for library in map(library_of, values) if library in FRAME_LIBRARIES)
    return next(found, "")


def is_frame(value: object) -> bool:
    """Of any library, and lazy or not."""
    return hasattr(type(value), "columns")


def refuse_dask(value: object, name: str) -> None:
    if library_of(value) == "dask":
        raise TypeError(f"{name} is a Dask collection, which would have to be loaded whole here.")
