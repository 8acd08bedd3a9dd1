"""scikit-learn's conventions for data and folds, without its copies and scans of the rows."""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold, check_cv
from sklearn.utils import assert_all_finite, check_array, check_consistent_length
from sklearn.utils.validation import column_or_1d, validate_data

from ridgecore._arrays import is_frame


class Samples(NamedTuple):
    X: Any  # An array, or a frame of named numeric columns.
    y: NDArray[Any]
    weight: NDArray[Any] | None

    def total_weight(self) -> float:
        return float(len(self.y) if self.weight is None else self.weight.sum(dtype=np.float64))


def _as_array(value: Any, name: str, ndims: tuple[int, ...]) -> NDArray[Any]:
    plain = type(value) is np.ndarray and value.dtype.kind in "fiub"
    if not (plain and value.size and value.ndim in ndims):
        value = check_array(value, ensure_all_finite=False, ensure_2d=name == "X", input_name=name)
        if value.dtype.kind == "O":  # A list of mixed types.
            value = value.astype(np.float64)
        if value.ndim not in ndims:
            raise ValueError(f"{name} must have one value a row, but its shape is {value.shape}.")
    return np.asarray(value)


def _is_numeric_frame(X: Any) -> bool:
    """Whether the engine can read the columns in place, where `check_array` would join them."""
    return (
        is_frame(X)
        and 0 not in X.shape
        and all(isinstance(name, str) for name in X.columns)
        and all(t.kind in "fiub" if hasattr(t, "kind") else t.is_numeric() for t in set(X.dtypes))
    )


def check_features(estimator: Any, X: Any, reset: bool) -> Any:
    """Record or compare the names and number of the columns."""
    checked = X if _is_numeric_frame(X) else _as_array(X, "X", (2,))
    validate_data(estimator, X if is_frame(X) else checked, reset=reset, skip_check_array=True)
    return checked


def check_samples(
    estimator: Any, X: Any, y: Any, weight: Any, reset: bool = True, one_target: bool = False
) -> Samples:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    X, y = check_features(estimator, X, reset), _as_array(y, "y", (1, 2))
    if one_target and y.ndim > 1:
        y = column_or_1d(y, warn=True)
    if isinstance(weight, numbers.Real):
        weight = np.broadcast_to(float(weight), len(y))
    if weight is not None:
        weight = _as_array(weight, "sample_weight", (1,))
        if not (weight[0] or weight.any()):
            raise ValueError("Every sample_weight is zero.")
    if len(X) != len(y) or (weight is not None and len(weight) != len(y)):
        check_consistent_length(X, y, weight)
    return Samples(X, y, weight)


def refuse_bad_values(X: Any, y: Any = None, weight: Any = None) -> None:
    """Scan the data, and raise scikit-learn's error for what is wrong with them."""
    check_array(X, input_name="X")
    if y is not None:
        assert_all_finite(y, input_name="y")
    if weight is not None:
        check_array(weight, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight")


@contextmanager
def explained(samples: Samples) -> Iterator[None]:
    """The engine notices bad values as it reads, but its advice names options that we lack."""
    try:
        yield
    except ValueError:
        try:
            refuse_bad_values(*samples)
        except ValueError as error:
            raise error from None
        raise


def fold_labels(cv: Any, samples: Samples, groups: Any) -> NDArray[Any]:
    """The fold that holds out each row."""
    splitter, count = check_cv(cv), len(samples.y)
    if type(splitter) is KFold and not splitter.shuffle and splitter.n_splits <= count:
        # Runs of rows, which neither the splitter nor the engine then needs an index for.
        folds = np.arange(splitter.n_splits, dtype=np.min_scalar_type(splitter.n_splits))
        return np.repeat(folds, count // len(folds) + (folds < count % len(folds)))
    labels = np.full(count, -1, np.int32)
    advice = "cv must partition the rows, as KFold and GroupKFold do, but"
    for fold, (train, test) in enumerate(splitter.split(samples.X, samples.y, groups)):
        earlier = labels[test]
        if (earlier >= 0).any():
            raise ValueError(f"{advice} split {fold} tests rows that an earlier one tested.")
        labels[test] = fold
        used = labels == fold
        size = len(earlier) + len(used[train])
        used[train] = True
        if not (len(earlier) and size == count and used.all()):
            raise ValueError(f"{advice} split {fold} does not divide all of them in two.")
    if labels.min() < 0:
        raise ValueError(f"{advice} no split tests row {labels.argmin()}.")
    return labels
