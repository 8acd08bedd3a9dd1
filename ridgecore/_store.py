"""Accumulators and fits as the named arrays of a saved file, and back. See docs/files.md."""

import datetime
import decimal
import math
from collections.abc import Callable
from os import PathLike
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ridgecore import _archive
from ridgecore._archive import Arrays, Header
from ridgecore._engine.model import HEAD, TAIL, VERDICT, Summaries
from ridgecore._penalty import Penalty, check_factors, non_negative
from ridgecore._selection import Record
from ridgecore._state import Layout, Setup, State
from ridgecore._terms import Kind, Variables, check_degree, checked_model
from ridgecore._threads import DEFAULT_POOL
from ridgecore._total import Total

Path = str | PathLike[str]

# Labels that JSON has no type for: how each is written and read. Subclasses come first.
_LABEL_TYPES: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, lambda v: list(map(_encode_label, v)), lambda v: tuple(map(_decode_label, v))),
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


def _encode_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    if isinstance(label, str | int | float):
        return label
    for name, (kind, encode, decode) in _LABEL_TYPES.items():
        if isinstance(label, kind) and decode(encode(label)) == label:
            return {name: encode(label)}
    raise TypeError(f"The group label {label!r} cannot be saved. Use text or numbers as labels.")


def _decode_label(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((name, content),) = value.items()
    return _LABEL_TYPES[name][2](content)


def _expect(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"unexpected {what}")


def _get(arrays: Arrays, key: str, shape: tuple[int, ...], dtype: type = float) -> NDArray[Any]:
    _expect(arrays[key].shape == shape, f"shape of {key}")
    return np.ascontiguousarray(arrays[key].astype(dtype, casting="same_kind", copy=False))


def _pack_summaries(summaries: Summaries, prefix: str = "") -> Arrays:
    designs, model = summaries.designs, summaries.model
    shape = len(designs), 2, model.variables, model.degree + 1
    basis = designs[:, len(HEAD) :][:, : math.prod(shape[1:])].reshape(shape)
    used = np.arange(summaries.stride) < designs[:, HEAD.index("height"), None]
    arrays = {
        **{field: designs[:, at] for at, field in enumerate(HEAD)},
        **{field: summaries.tail(field) for field in TAIL},
        "node": basis[:, 0],
        "scale": basis[:, 1],
        "factor": np.where(used[:, :, None], summaries.factors(), 0),
        "rotated": summaries.rotated(),
        "design": summaries.design_numbers(),
    }
    return {prefix + key: value for key, value in arrays.items()}


def _unpack_summaries(
    arrays: Arrays, width: int, degree: int, fits: int, prefix: str = ""
) -> Summaries:
    """The engine trusts a summary's sizes, so all of them are checked."""
    designs, stride, size = arrays[prefix + "factor"].shape
    model = checked_model(width, check_degree(degree), stride)
    _expect(size == model.size and 0 < stride == model.stride_for(stride), "shape of factor")
    design_of = _get(arrays, prefix + "design", (fits,), np.int64)
    _expect(((design_of >= 0) & (design_of < designs)).all(), "design")
    head = {field: _get(arrays, prefix + field, (designs,)) for field in HEAD}
    form, height, rank = head["form"], head["height"], head["rank"]
    _expect(np.isin(form, range(5)).all() and np.isin(height, range(stride + 1)).all(), "form")
    _expect(((form >= 2) == (height > 0)).all(), "height")
    _expect(((rank == height) | (rank == -1) & (width > 1)).all(), "rank")
    triangular = np.isin(form, [2, 3]) == (height == size)
    _expect((form < 4).all() if width == 1 else triangular.all(), "height")
    _expect(width == 1 or not head["chebyshev"].any(), "chebyshev")
    basis = [_get(arrays, prefix + key, (designs, width, degree + 1)) for key in ("node", "scale")]
    factor = _get(arrays, prefix + "factor", (designs, stride, size)).transpose(0, 2, 1)
    blocks = [each.reshape(designs, math.prod(each.shape[1:])) for each in (*basis, factor)]
    tails = [_get(arrays, prefix + field, (fits,)) for field in TAIL]
    return Summaries(
        model,
        stride,
        np.ascontiguousarray(np.column_stack([*head.values(), *blocks])),
        np.ascontiguousarray(
            np.column_stack([_get(arrays, prefix + "rotated", (fits, stride)), *tails])
        ),
        design_of,
    )


def _describe(variables: Variables, degree: int, shape: tuple[int, ...], weighted: bool) -> Header:
    return variables._asdict() | {"degree": degree, "shape": shape, "weighted": weighted}


def _names(names: list[str] | None, count: int) -> tuple[str, ...] | None:
    _expect(names is None or len(names) == count, "number of names")
    return None if names is None else tuple(map(str, names))


def _variables(header: Header) -> Variables:
    kind, width, times = header["kind"], int(header["width"]), header["times"]
    _expect(kind in get_args(Kind) and width >= 1 and (width == 1 or kind != "polynomial"), "kind")
    _expect(times is None or len(times) == width and set(times) <= set("fMm"), "times")
    return Variables(kind, width, _names(header["names"], width), times)


def save_total(path: Path, kind: Kind, degree: int, total: Total | None) -> None:
    header: Header = {"content": "accumulator", "kind": kind, "degree": degree, "empty": not total}
    if total:
        header |= _describe(total.variables, degree, total.shape, total.weighted)
        header["target_names"] = total.target_names
    _archive.write(path, header, _pack_summaries(total.merged(DEFAULT_POOL)) if total else {})


def read_total(header: Header, arrays: Arrays) -> Total | None:
    if header["empty"]:
        return None
    variables, shape = _variables(header), tuple(header["shape"])
    summaries = _unpack_summaries(arrays, variables.width, header["degree"], math.prod(shape))
    names = _names(header["target_names"], math.prod(shape))
    return Total(variables, shape, names, header["weighted"], ((summaries,),))


def save_fit(path: Path, state: State, record: Record | None) -> None:
    setup, model = state.setup, state.summaries.model
    header = {"content": "fit"} | _describe(
        setup.variables, model.degree, setup.layout.shape, setup.weighted
    )
    header |= {
        "axis": setup.layout.axis,
        "penalty": vars(setup.penalty),
        "fit_intercept": setup.fit_intercept,
        "known_sigma": state.known_sigma,
        "labels": None,
        "selection": None,
    }
    arrays = _pack_summaries(state.summaries)
    arrays |= {f"fit_{field}": state.verdict(field) for field in VERDICT}
    arrays |= {
        "alpha": np.asarray(state.alpha),
        "z": state.z,
        "c": state.solutions[:, -model.size :],
    }
    if (groups := setup.layout.groups) is not None:
        if groups.dtype.kind in "OT":
            header["labels"] = list(map(_encode_label, groups))
        else:
            arrays["groups"] = groups
    if record:
        header["selection"] = {key: getattr(record, key) for key in Record._fields[:3]}
        header["own_alphas"] = record.automatic
        fields = ("degrees", "alphas", "scores", "fold_scores", "best")
        arrays |= {
            f"search_{key}": value for key in fields if (value := getattr(record, key)) is not None
        }
        arrays |= _pack_summaries(record.summaries, "search_")
    _archive.write(path, header, arrays)


def _read_record(header: Header, arrays: Arrays, setup: Setup, fits: int) -> Record:
    degrees = arrays["search_degrees"].astype(np.int64, casting="same_kind")
    alphas = non_negative(arrays["search_alphas"], "alphas")
    _expect(alphas.ndim == 2 and degrees.min() >= 0, "candidates")
    top = _unpack_summaries(arrays, setup.variables.width, int(degrees.max()), fits, "search_")
    scores = _get(arrays, "search_scores", (fits, len(degrees), alphas.shape[1]))
    fields = {"automatic": header.get("own_alphas", len(alphas) != 1)} | header["selection"]
    _expect(len(alphas) == (fits if fields["automatic"] else 1), "candidates")
    return Record(
        **fields,
        degrees=degrees,
        alphas=alphas,
        scores=scores,
        fold_scores=arrays.get("search_fold_scores"),
        best=_get(arrays, "search_best", (fits,), np.int64),
        summaries=top,
        setup=setup,
    )


def read_fit(header: Header, arrays: Arrays) -> tuple[State, Record | None]:
    variables, shape, groups = _variables(header), tuple(header["shape"]), arrays.get("groups")
    if header["labels"] is not None:
        groups = np.fromiter(map(_decode_label, header["labels"]), object)
    _expect(groups is None or groups.shape == shape[:1], "number of groups")
    _expect(0 <= header["axis"] <= len(shape), "axis")
    layout, fits = Layout(shape, header["axis"], groups), math.prod(shape)
    penalty = Penalty(**header["penalty"])
    setup = Setup(variables, layout, penalty, header["fit_intercept"], header["weighted"])
    summaries = _unpack_summaries(arrays, variables.width, header["degree"], fits)
    record = _read_record(header, arrays, setup, fits) if header["selection"] else None
    size = summaries.model.size
    _expect(record is None or record.summaries.model.size >= size, "degree")
    check_factors(penalty, record.summaries.model.size if record else size)
    columns = [_get(arrays, f"fit_{field}", (fits,)) for field in VERDICT]
    columns += [_get(arrays, key, (fits, size)) for key in ("z", "c")]
    alpha = non_negative(arrays["alpha"], "alpha")
    _expect(alpha.shape in ((), (fits,)), "shape of alpha")
    solutions = np.ascontiguousarray(np.column_stack(columns))
    strength = alpha if alpha.ndim else float(alpha)
    return State(setup, summaries, solutions, strength, header["known_sigma"]), record
