"""scikit-learn's conventions for data and folds, without its copies and scans of the rows."""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.model_selection import KFold, check_cv
from sklearn.utils import _safe_indexing, assert_all_finite, check_array, check_consistent_length
from sklearn.utils.validation import column_or_1d, validate_data

from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._inputs.alignment import by_name, find_axis, with_samples
from ridgecore._inputs.arrays import read
from ridgecore._inputs.axes import UNLABELLED, dimensions
from ridgecore._inputs.frames import as_frame
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.libraries import is_frame, library_of
from ridgecore._inputs.measures import Measures
from ridgecore._inputs.terms import term_factors
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import Variables, axis_of_rows, open_table, read_variables


class Split(NamedTuple):
    test: Integers
    training: Integers | None  # None is all other rows, which saves a list for each split.

    def training_rows(self, count: int) -> Integers:
        if self.training is not None:
            return self.training
        return np.delete(np.arange(count, dtype=np.int64), self.test)


class Samples(NamedTuple):
    """Rows come first, and none is masked."""

    X: Any  # Values, or a frame of named columns.
    y: Values
    weight: Values | None
    kept: NDArray[np.int64] | None = None  # Which of the given rows these are, unless all.

    @property
    def rows(self) -> int:
        return len(self.y.array)

    def arguments(self) -> list[Any]:
        """X, y and the weights. Bare arrays take the quick path of small fits."""
        return [
            each.array if isinstance(each, Values) and each.is_plain() else each
            for each in self[:3]
        ]

    def plain(self) -> list[Any]:
        return [_plain(each) for each in self[:3]]

    def total_weight(self) -> float:
        return float(self.rows if self.weight is None else self.weight.array.sum(dtype=np.float64))


def is_foreign(X: Any) -> bool:
    """Whether X is sparse, or an array that scikit-learn is told to leave on its own device."""
    if isinstance(X, np.ndarray):
        return False
    if library_of(X) == "pandas" and is_frame(X):
        return all(hasattr(dtype, "fill_value") for dtype in X.dtypes.tolist())
    return bool(issparse(X) or (get_config()["array_api_dispatch"] and hasattr(type(X), "device")))


def _plain(value: Any) -> Any:
    """What scikit-learn's own checks and splitters can take."""
    if not isinstance(value, Values):
        return value
    return value.array if value.array.dtype.kind in "fiub" and not value.ticks else value.floats()


def _check_array(value: Any, name: str, ndims: tuple[int, ...]) -> NDArray[Any]:
    array = check_array(value, ensure_all_finite=False, ensure_2d=name == "X", input_name=name)
    if array.ndim not in ndims:
        raise ValueError(f"{name} must have one value a row, but its shape is {array.shape}.")
    return np.asarray(array)


def _read(value: Any, name: str, ndims: tuple[int, ...]) -> Values:
    """Bad arrays get scikit-learn's errors. As there, the indexes of pandas take no part."""
    if issparse(value) or (type(value) is np.ndarray and value.dtype.kind not in "fiubMm"):
        value = _check_array(value, name, ndims)
    values = read(np.asarray(value) if library_of(value) == "dask" else value, name)
    if not values.array.size or values.array.ndim not in ndims:
        _check_array(_plain(values), name, ndims)
    if values.axis(0).is_row_index:
        return values._replace(axes=(UNLABELLED, values.axis(1)) if values.array.ndim > 1 else None)
    return values


def _read_features(X: Any) -> Any:
    """A frame stays as it is, so that its columns are read in place."""
    is_table = is_frame(X) and library_of(X) != "dask" and hasattr(type(X), "shape")
    return X if is_table and 0 not in X.shape else _read(X, "X", (2,))


def check_features(estimator: Any, X: Any, known: Variables) -> Any:
    """Compare the names and number of the columns with those that were fitted."""
    features = _read_features(X)
    if isinstance(features, Values):
        features = features.samples_first(axis_of_rows(features.axes, None, known))
    _validate(estimator, X, features, reset=False)
    return features


def as_floats(X: Any, known: Variables, degree: int) -> Floats:
    """A column for each term after the intercept, with NaN where X is masked."""
    columns = read_variables(known.kind, open_table(X), known=known).values
    floats = np.column_stack([each.visible() for each in columns])
    if degree == 1:
        return floats
    terms = list(term_factors(known.width, degree))
    return np.column_stack([floats[:, list(factors)].prod(axis=1) for factors in terms])[:, 1:]


def _validate(estimator: Any, X: Any, features: Any, reset: bool) -> None:
    if type(X) is np.ndarray and not hasattr(estimator, "feature_names_in_"):
        if reset:  # Looking for names would take a third as long as a small fit.
            estimator.n_features_in_ = X.shape[1]
        if estimator.n_features_in_ == X.shape[1]:
            return
    named = X if is_frame(X) else _plain(features)
    validate_data(estimator, named, reset=reset, skip_check_array=True)


def _without_masked_rows(samples: Samples) -> Samples:
    """They are dropped, since scikit-learn's folds and its scale of alpha count every row."""
    masks = [each.hidden for each in samples[:3] if isinstance(each, Values)]
    rows = [mask.reshape(samples.rows, -1).any(axis=1) for mask in masks if mask is not None]
    if not any(each.any() for each in rows):
        return samples
    hidden = samples.y.hidden
    if hidden is not None and hidden.ndim == 2 and (hidden != hidden[:, :1]).any():
        raise ValueError(
            "The columns of y have different masks, and an estimator fits them all on the same "
            "rows. Fit each by itself, or use ridgecore.fit_linear."
        )
    kept = np.flatnonzero(~np.logical_or.reduce(rows))
    X, y, weight = (
        each.along(0, kept) if isinstance(each, Values) else rows_of(each, kept)
        for each in samples[:3]
    )
    return Samples(X, y, weight, kept)


def rows_of(value: Any, rows: NDArray[np.int64]) -> Any:
    if value is None:
        return None
    frame = as_frame(value, "X")
    return _safe_indexing(value, rows) if frame is None else frame.table[rows].to_native()


def check_samples(
    estimator: Any,
    X: Any,
    y: Any,
    weight: Any,
    known: Variables | None = None,
    one_target: bool = False,
) -> Samples:
    """With `known`, the columns are compared with those fitted instead of being recorded."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    features, targets = _read_features(X), _read(y, "y", (1, 2))
    if isinstance(features, Values) and dimensions(features.axes):
        along = dimensions(features.axes)
        targets = targets.samples_first(find_axis(None, targets.array.ndim, targets.axes, along))
        features = features.samples_first(axis_of_rows(features.axes, targets.axis(0).name, known))
    _validate(estimator, X, features, reset=known is None)
    if one_target and targets.array.ndim > 1:
        if targets.array.shape[1] > 1:
            raise ValueError(
                f"y has {targets.array.shape[1]} columns. For multi-task outputs, use MultiTask"
                f"{type(estimator).__name__} from scikit-learn, or fit each column by itself."
            )
        column_or_1d(_plain(targets), warn=True)
        targets = targets.reshaped((-1,), (targets.axis(0),))
    count = len(targets.array)
    if isinstance(weight, numbers.Real):
        weight = np.broadcast_to(float(weight), count)
    if weight is not None:
        weight = _read(weight, "sample_weight", (1,))
        weight = weight._replace(array=_plain(weight)) if weight.measure.kind == "f" else weight
        if not (weight.array[0] or weight.array.any()):
            raise ValueError("Every sample_weight is zero.")
    rows = len(features.array if isinstance(features, Values) else features)
    if rows != count or (weight is not None and len(weight.array) != count):
        check_consistent_length(*map(_plain, (features, targets, weight)))
    return _without_masked_rows(Samples(features, targets, weight))


def observed(samples: Samples, layout: Layout, measures: Measures) -> NDArray[Any]:
    """y, with its columns in the order of those that were fitted."""
    y = samples.y
    measures.common(Measures(y.measure))
    if y.array.shape[1:] not in ((), (1,)):
        y = by_name(y, "y", with_samples(layout.series_axes, 0), "the fit")
    return np.asarray(_plain(y))


def refuse_bad_values(X: Any, y: Any = None, weight: Any = None) -> None:
    """Scan the data, and raise scikit-learn's error for what is wrong with them."""
    for columns in read_variables("linear", open_table(X)).values:
        values = _plain(columns)
        assert_all_finite(
            values if columns.hidden is None else values[~columns.hidden], input_name="X"
        )
    if y is not None:
        assert_all_finite(_plain(y), input_name="y")
    if weight is not None:
        weights = _plain(weight)
        check_array(weights, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight")


@contextmanager
def explained(samples: Samples) -> Iterator[None]:
    """The core notices bad values as it reads, but its advice names options that we lack."""
    try:
        yield
    except ValueError:
        try:
            refuse_bad_values(*samples[:3])
        except ValueError as error:
            raise error from None
        raise


def _read_split(training: Any, test: Any, rows: Integers) -> Split:
    """Each may be a mask, or count from the end."""
    training, test = rows[training], rows[test]
    uses = np.bincount(np.append(training, test), minlength=len(rows))
    return Split(test, None if (uses == 1).all() else training)


def _fold_labels(splits: list[Split], count: int) -> NDArray[Any] | None:
    """The fold that tests each row, if there is just one and all the others train on the row."""
    labels = np.full(count, -1, np.int32)
    for fold, (test, training) in enumerate(splits):
        if training is not None or not 0 < len(test) < count or labels[test].max() >= 0:
            return None
        labels[test] = fold
    return labels if labels.min() >= 0 else None


def read_splits(cv: Any, samples: Samples, groups: Any) -> list[Split] | NDArray[Any]:
    """A partition comes as a label for each row, since one pass then serves all its splits."""
    splitter, count = check_cv(cv), samples.rows
    if type(splitter) is KFold and not splitter.shuffle and splitter.n_splits <= count:
        # Runs of rows, which neither the splitter nor the core then needs an index for.
        folds = np.arange(splitter.n_splits, dtype=np.min_scalar_type(splitter.n_splits))
        return np.repeat(folds, count // len(folds) + (folds < count % len(folds)))
    groups = groups if samples.kept is None else rows_of(groups, samples.kept)
    rows = np.arange(count, dtype=np.int64)
    splits = [_read_split(a, b, rows) for a, b in splitter.split(*samples.plain()[:2], groups)]
    if not splits:
        raise ValueError("cv gives no splits. If it is a generator, pass a list of its splits.")
    labels = _fold_labels(splits, count)
    return splits if labels is None else labels
