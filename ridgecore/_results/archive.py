"""The container of saved files: a zip of plain arrays and one JSON header. See docs/files.md."""

import datetime
import decimal
import json
import math
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

FORMAT = "ridgecore"
VERSION = 2
_MOST_COMPRESSION = 1100  # Deflate cannot do better.

Arrays = dict[str, NDArray[Any]]
Header = dict[str, Any]

# Labels that JSON has no type for: how each is written and read. Subclasses come first.
_LABEL_TYPES: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, lambda v: list(map(encode_label, v)), lambda v: tuple(map(decode_label, v))),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "datetime": (datetime.datetime, lambda v: v.isoformat(), datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda v: [v.days, v.seconds, v.microseconds],
        lambda v: datetime.timedelta(*v),
    ),
}


def encode_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    if isinstance(label, str | int | float):
        return label
    for name, (kind, encode, decode) in _LABEL_TYPES.items():
        if isinstance(label, kind) and decode(encode(label)) == label:
            return {name: encode(label)}
    raise TypeError(f"The group label {label!r} cannot be saved. Use text or numbers as labels.")


def decode_label(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((name, content),) = value.items()
    return _LABEL_TYPES[name][2](content)


def write(path: str | os.PathLike[str], header: Header, arrays: Arrays) -> None:
    """The old file stays whole until the new one is."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"{os.fspath(path)} is not a regular file, so it will not be replaced.")
    text = json.dumps({"format": FORMAT, "version": VERSION} | header)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            np.savez(file, header=np.array(text), **arrays)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # Not the draft.
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> tuple[Header, Arrays]:
    name = os.fspath(path)
    with open(path, "rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{name} is not a ridgecore file.")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as archive:
                _check_sizes(archive.zip, os.fstat(file.fileno()).st_size)
                header = _read_header(archive)
                known = header.get("version") in range(1, VERSION + 1)
                arrays = {key: archive[key] for key in archive if known and key != "header"}
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            ValueError,
            RuntimeError,
        ) as error:
            raise ValueError(f"{name} is truncated or damaged: {error}") from error
    if not header:
        raise ValueError(f"{name} is not a ridgecore file.")
    if not known:
        raise ValueError(
            f"{name} has format version {header.get('version')}, and this ridgecore reads up to "
            f"version {VERSION}. It was saved by a newer release; upgrade to open it."
        )
    return header, arrays


def _check_sizes(archive: zipfile.ZipFile, size: int) -> None:
    """NumPy allocates what an array declares before it finds that the bytes are not there."""
    for member in archive.infolist():
        with archive.open(member) as file:
            if file.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
                continue
            is_first_version = file.read(2)[:1] == b"\x01"
            read_header = (
                npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            )
            shape, _, dtype = read_header(file)
        room = min(member.file_size, size * (_MOST_COMPRESSION if member.compress_type else 1))
        if math.prod(shape) * max(dtype.itemsize, 1) > room:
            raise ValueError(f"{member.filename} declares the shape {shape}, and lacks its values.")


def _read_header(archive: Any) -> Header:
    """Empty if the archive is someone else's."""
    try:
        header = json.loads(str(archive["header"]))
    except (KeyError, ValueError):
        return {}
    return header if isinstance(header, dict) and header.get("format") == FORMAT else {}
