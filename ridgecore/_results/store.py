"""Accumulators and fits as the named arrays of a saved file, and back. See docs/files.md."""

import math
import operator
from os import PathLike
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.pool import DEFAULT_POOL
from ridgecore._bindings.records import HEAD, Model, Summaries
from ridgecore._bindings.solutions import SOLUTION, Solutions
from ridgecore._inputs.axes import Axis, plain_labels
from ridgecore._inputs.constraints import Conditions
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.libraries import FRAME_LIBRARIES
from ridgecore._inputs.measures import KIND_NAMES, Measure, Measures
from ridgecore._inputs.options import non_negative
from ridgecore._inputs.penalty import Penalty, check_factors
from ridgecore._inputs.robust import LOSSES, Loss
from ridgecore._inputs.terms import check_degree, checked_model
from ridgecore._inputs.variables import Kind, Variables
from ridgecore._results import archive
from ridgecore._results.archive import Arrays, Header
from ridgecore._results.selection import Record
from ridgecore._results.state import Sandwich, Scales, Setup, State
from ridgecore._results.total import Total

Path = str | PathLike[str]

_TAIL_FIELDS = ("shift", "residual", "safe_size")
_SOLUTION_FIELDS = ("status", "rank", "rcond", "residual", "total", "evaluation_error", "trace")


def _expect(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"unexpected {what}")


def _get(arrays: Arrays, key: str, shape: tuple[int, ...], dtype: type = float) -> NDArray[Any]:
    _expect(arrays[key].shape == shape, f"shape of {key}")
    return np.ascontiguousarray(arrays[key].astype(dtype, casting="same_kind", copy=False))


def _fill(field: NDArray[Any], arrays: Arrays, key: str) -> None:
    """Files hold whole numbers as float64 too."""
    values = _get(arrays, key, field.shape)
    with np.errstate(invalid="ignore"):
        field[...] = values
    _expect(field.dtype == float or (field == values).all(), f"value of {key}")


def _head_fields(model: Model) -> dict[str, str]:
    """The field of a design's head that each array holds."""
    same = ("form", "chebyshev", "count", "weight", "rank", "height", "rcond", "low", "rounding")
    high = "high" if model.variables == 1 else "magnification"
    return {field: field for field in same} | {"high": high, "lightest": "lightest"}


def _pack_summaries(summaries: Summaries, prefix: str = "") -> Arrays:
    heads = summaries.heads()
    used = np.arange(summaries.stride) < heads["height"][:, None]
    arrays = {
        **{key: heads[field].astype(float) for key, field in _head_fields(summaries.model).items()},
        **{field: summaries.tail(field) for field in _TAIL_FIELDS},
        "origin": summaries.origins(),
        "epsilon": summaries.epsilons(),
        "node": summaries.basis()[:, 0],
        "scale": summaries.basis()[:, 1],
        "row_size": summaries.row_sizes(),
        "factor": np.where(used[:, :, None], summaries.factors(), 0),
        "rotated": summaries.rotated(),
        "design": summaries.design_numbers(),
    }
    return {prefix + key: value for key, value in arrays.items()}


def _unpack_summaries(
    arrays: Arrays, width: int, degree: int, fits: int, prefix: str = ""
) -> Summaries:
    """`Summaries` itself checks that the sizes in each design agree."""
    designs, stride, size = arrays[prefix + "factor"].shape
    _expect(size == math.comb(width + check_degree(degree), degree), "shape of factor")
    model, heads = checked_model(width, degree, stride), np.zeros(designs, HEAD)
    for key, field in _head_fields(model).items():
        _fill(heads[field], arrays, prefix + key)
    parts = [heads[:, None].view(float)]
    parts += [_get(arrays, prefix + key, (designs, width)) for key in ("origin", "epsilon")]
    parts += [_get(arrays, prefix + key, (designs, width, degree + 1)) for key in ("node", "scale")]
    parts.append(_get(arrays, prefix + "row_size", (designs, stride if width > 1 else 0)))
    parts.append(_get(arrays, prefix + "factor", (designs, stride, size)).transpose(0, 2, 1))
    columns = [part.reshape(designs, math.prod(part.shape[1:])) for part in parts]
    targets = [_get(arrays, prefix + "rotated", (fits, stride))]
    targets += [_get(arrays, prefix + field, (fits,)) for field in _TAIL_FIELDS]
    return Summaries(
        model,
        stride,
        np.ascontiguousarray(np.column_stack(columns)),
        np.ascontiguousarray(np.column_stack(targets)),
        _get(arrays, prefix + "design", (fits,), np.int64),
    )


def _pack_inputs(variables: Variables, layout: Layout, measures: Measures) -> tuple[Header, Arrays]:
    """What the data said about themselves."""
    header = variables._asdict() | {
        "y_measure": measures.y,
        "weight_measure": measures.weight,
        "shape": layout.shape,
        "axis": layout.axis,
        "dimensions": layout.series_axes and [axis.name for axis in layout.series_axes],
        "labels": None,
        "group_meaning": layout.group_meaning,
        "group_names": layout.group_names,
        "library": layout.library,
    }
    arrays = {
        f"coordinates_{at}": plain_labels(axis.labels)
        for at, axis in enumerate(layout.series_axes or ())
        if axis.labels is not None
    }
    if layout.groups is not None and layout.groups.dtype.kind in "OT":
        header["labels"] = list(map(archive.encode_label, layout.groups))
    elif layout.groups is not None:
        arrays["groups"] = layout.groups
    return header, arrays


def _measure(fields: list[Any]) -> Measure:
    measure = Measure(*fields)
    _expect(measure.kind in KIND_NAMES and isinstance(measure.unit, str | None), "measure")
    return measure


def _variables(header: Header) -> Variables:
    kind, width, names, measures = (header[key] for key in ("kind", "width", "names", "measures"))
    _expect(kind in get_args(Kind) and width >= 1 and (width == 1 or kind != "polynomial"), "kind")
    _expect(names is None or len(names) == width, "number of names")
    _expect(measures is None or len(measures) == width, "number of measures")
    return Variables(
        kind=kind,
        width=operator.index(width),
        names=names and tuple(map(str, names)),
        measures=measures and tuple(map(_measure, measures)),
        dimension=header["dimension"],
    )


def _layout(header: Header, arrays: Arrays) -> Layout:
    shape, groups, axes = tuple(map(operator.index, header["shape"])), arrays.get("groups"), None
    if header["labels"] is not None:
        groups = np.fromiter(map(archive.decode_label, header["labels"]), object)
    _expect(groups is None or groups.shape == shape[:1], "number of groups")
    _expect(min(shape, default=0) >= 0 and 0 <= header["axis"] <= len(shape), "axis")
    if header["dimensions"] is not None:
        names = enumerate(header["dimensions"])
        axes = tuple(Axis(name, arrays.get(f"coordinates_{at}")) for at, name in names)
        for axis, length in zip(axes, shape[groups is not None :], strict=True):
            _expect(axis.labels is None or axis.labels.shape == (length,), "number of coordinates")
    library = header.get("library", "")
    _expect(library in ("", *FRAME_LIBRARIES), "library")
    return Layout(
        shape=shape,
        axis=header["axis"],
        groups=groups,
        series_axes=axes,
        group_meaning=str(header["group_meaning"]),
        group_names=tuple(map(str, header.get("group_names", ()))),
        library=library,
    )


def _unpack_inputs(header: Header, arrays: Arrays) -> tuple[Variables, Layout, Measures]:
    y, weight = (header[key] and _measure(header[key]) for key in ("y_measure", "weight_measure"))
    return _variables(header), _layout(header, arrays), Measures(y, weight)


def save_total(path: Path, kind: Kind, degree: int, total: Total | None) -> None:
    header: Header = {"content": "accumulator", "kind": kind, "degree": degree, "empty": not total}
    arrays: Arrays = {}
    if total:
        described, arrays = _pack_inputs(total.variables, total.layout, total.measures)
        header |= described
        arrays |= _pack_summaries(total.merged(DEFAULT_POOL))
    archive.write(path, header, arrays)


def read_total(header: Header, arrays: Arrays) -> Total | None:
    if header["empty"]:
        return None
    variables, layout, measures = _unpack_inputs(header, arrays)
    fits = math.prod(layout.shape)
    summaries = _unpack_summaries(arrays, variables.width, header["degree"], fits)
    return Total(variables, layout, measures, ((summaries,),))


def save_fit(path: Path, state: State, record: Record | None) -> None:
    setup, model = state.setup, state.summaries.model
    header, arrays = _pack_inputs(setup.variables, setup.layout, setup.measures)
    header |= {
        "content": "fit",
        "degree": model.degree,
        "penalty": vars(setup.penalty),
        "fit_intercept": setup.fit_intercept,
        "known_sigma": state.known_sigma,
        "selection": None,
        "chosen": setup.chosen,
        "loss": setup.loss and {type(setup.loss).__name__.lower(): vars(setup.loss)},
        "cov_type": setup.cov_type,
    }
    optional = {"loss": state.scales, "error": state.sandwich, "constraint": setup.conditions}
    for prefix, parts in optional.items():
        if parts:
            arrays |= {f"{prefix}_{key}": value for key, value in parts._asdict().items()}
    arrays |= _pack_summaries(state.summaries.compact())
    arrays |= {
        f"fit_{field}": state.solutions.field(field).astype(float) for field in _SOLUTION_FIELDS
    }
    arrays |= {
        "alpha": np.asarray(state.alpha),
        "z": state.z,
        "c": state.solutions.c,
    }
    if record:
        header["selection"] = {key: getattr(record, key) for key in Record._fields[:3]}
        header["own_alphas"] = record.automatic
        fields = ("degrees", "alphas", "scores", "fold_scores", "best")
        arrays |= {
            f"search_{key}": value for key in fields if (value := getattr(record, key)) is not None
        }
        arrays |= _pack_summaries(record.summaries, "search_")
    archive.write(path, header, arrays)


def _read_record(header: Header, arrays: Arrays, setup: Setup, fits: int) -> Record:
    degrees = arrays["search_degrees"].astype(np.int64, casting="same_kind")
    alphas = non_negative(arrays["search_alphas"], "alphas")
    _expect(alphas.ndim == 2 and degrees.min() >= 0, "candidates")
    top = _unpack_summaries(arrays, setup.variables.width, int(degrees.max()), fits, "search_")
    scores = _get(arrays, "search_scores", (fits, len(degrees), alphas.shape[1]))
    fields = {"automatic": header["own_alphas"]} | header["selection"]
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


def _chosen(header: Header) -> tuple[int, ...] | None:
    return tuple(map(operator.index, header["chosen"])) if header.get("chosen") else None


def _conditions(arrays: Arrays) -> Conditions | None:
    if "constraint_lower" not in arrays:
        return None
    fields = (arrays[f"constraint_{key}"] for key in Conditions._fields)
    return Conditions._make(each.astype(float, casting="same_kind") for each in fields)


def _loss(header: Header) -> Loss | None:
    if not header.get("loss"):
        return None
    ((name, fields),) = header["loss"].items()
    return LOSSES[name](**fields)


def _with_robustness(state: State, arrays: Arrays) -> State:
    fits, stride = len(state.solutions), state.summaries.stride
    if state.setup.loss:
        scales = Scales._make(_get(arrays, f"loss_{key}", (fits,)) for key in Scales._fields)
        state = state._replace(scales=scales)
    if state.setup.cov_type is not None:
        _expect(isinstance(state.setup.cov_type, str), "cov_type")
        root = _get(arrays, "error_root", (fits, stride, stride))
        state = state._replace(sandwich=Sandwich(root, _get(arrays, "error_clusters", (fits,))))
    return state


def read_fit(header: Header, arrays: Arrays) -> tuple[State, Record | None]:
    variables, layout, measures = _unpack_inputs(header, arrays)
    fits, penalty = math.prod(layout.shape), Penalty(**header["penalty"])
    setup = Setup(
        variables=variables,
        layout=layout,
        penalty=penalty,
        fit_intercept=header["fit_intercept"],
        measures=measures,
        chosen=_chosen(header),
        conditions=_conditions(arrays),
        loss=_loss(header),
        cov_type=header.get("cov_type"),
    )
    summaries = _unpack_summaries(arrays, variables.width, header["degree"], fits)
    record = _read_record(header, arrays, setup, fits) if header["selection"] else None
    size = summaries.model.size
    _expect(record is None or record.summaries.model.size >= size, "degree")
    top = (record.summaries if record else summaries).model
    check_factors(penalty, top.size)
    _expect(all(0 <= k < size for k in setup.chosen or ()), "terms")
    if setup.conditions:
        lower, upper, points, ranges = setup.conditions
        _expect(lower.shape == upper.shape == (top.size,), "shape of bounds")
        _expect(points.shape[1:] == (2 + 2 * top.variables,), "shape of points")
        _expect(ranges.shape[1:] == (5,), "shape of ranges")
    solutions = Solutions(np.zeros((fits, SOLUTION.itemsize // 8 + 2 * size)))
    for field in _SOLUTION_FIELDS:
        _fill(solutions.field(field), arrays, f"fit_{field}")
    _fill(solutions.z, arrays, "z")
    _fill(solutions.c, arrays, "c")
    if layout.shape:  # Older files call such fits OK.
        solutions.mark_out_of_range()
    alpha = non_negative(arrays["alpha"], "alpha")
    _expect(alpha.shape in ((), (fits,)), "shape of alpha")
    strength = alpha if alpha.ndim else float(alpha)
    state = State(setup, summaries, solutions, strength, header["known_sigma"])
    return _with_robustness(state, arrays), record
