"""Ridge fits inside ``@numba.njit``, with ``prange`` and ``cache=True``.

Both functions return ``(coef, rss, status)``, constant first, and never raise for bad data. The
status is one of the constants below; unless it is `OK` or `RANK_DEFICIENT`, the results are NaN.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import TypingError, config, njit, types
from numba.extending import overload
from numpy.typing import NDArray

from ridgecore._bindings.compiled import DTYPES, FIT_STRIDED
from ridgecore._bindings.solutions import STATUSES
from ridgecore._kernels.limits import MAX_DEGREE

__all__ = [
    "EMPTY",
    "HAS_NAN",
    "INVALID",
    "OK",
    "OUT_OF_MEMORY",
    "OUT_OF_RANGE",
    "RANK_DEFICIENT",
    "fit_linear",
    "fit_polynomial",
]

OK = STATUSES["OK"]
RANK_DEFICIENT = STATUSES["RANK_DEFICIENT"]
EMPTY = STATUSES["EMPTY"]
HAS_NAN = STATUSES["HAS_NAN"]
INVALID = STATUSES["INVALID"]
OUT_OF_RANGE = STATUSES["OUT_OF_RANGE"]
OUT_OF_MEMORY = STATUSES["OUT_OF_MEMORY"]

Result = tuple[NDArray[np.float64], float, int]

# Code that calls a symbol by name can be cached; code that holds its address cannot.
# Callers' caches keep the layout below, so a change to it needs a new name.
_SYMBOL = "ridgecore_fit_strided_1"
add_symbol(_SYMBOL, FIT_STRIDED)
_fit_strided: Any = types.ExternalFunction(
    _SYMBOL, types.intc(types.uintp, types.float64, types.uintp, types.uintp)
)
if config.DISABLE_JIT:  # type: ignore[attr-defined]
    _fit_strided = ctypes.CFUNCTYPE(
        ctypes.c_int, ctypes.c_void_p, ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p
    )(FIT_STRIDED)


def _dtype_code(array: Any, name: str, ndim: int) -> int:
    """Takes an array, or numba's type for one."""
    dtype = str(getattr(array, "dtype", ""))
    if getattr(array, "ndim", None) != ndim or dtype not in DTYPES:
        raise TypingError(f"{name} must be a real array of {ndim} dimension(s), not {array}.")
    return DTYPES[dtype]


@overload(_dtype_code, prefer_literal=True)
def _compile_dtype_code(array: Any, name: Any, ndim: Any) -> Any:
    if not isinstance(ndim, types.Literal):
        return None
    code = _dtype_code(array, name.literal_value, ndim.literal_value)

    def constant(array: Any, name: Any, ndim: Any) -> Any:  # numba compares the annotations too.
        return code

    return constant


@njit(nogil=True)
def _fit(x: Any, code: int, y: Any, variables: int, degree: int, alpha: float) -> Result:
    size = variables * degree + 1 if degree >= 0 else 0
    room = np.empty(size + 11)  # The coefficients, rss, and the layout: one allocation for all.
    layout = room[size + 1 :].view(np.intp)
    layout[0], layout[1], layout[2] = x.ctypes.data, x.strides[0], code
    layout[3], layout[4], layout[5] = y.ctypes.data, y.strides[0], _dtype_code(y, "y", 1)
    layout[6], layout[7] = variables, x.strides[-1]
    layout[8], layout[9] = len(x) if len(x) == len(y) else -1, degree
    room[: size + 1] = np.nan
    status = _fit_strided(layout.ctypes.data, alpha, room.ctypes.data, room[size:].ctypes.data)
    return room[:size], room[size], int(status)


@njit(nogil=True)
def fit_polynomial(x: NDArray[Any], y: NDArray[Any], degree: int, alpha: float = 0.0) -> Result:
    """Fit the powers of x, as `ridgecore.fit_polynomial` does."""
    whole = int(degree) if 0 <= degree <= MAX_DEGREE and degree == int(degree) else -1
    return _fit(x, _dtype_code(x, "x", 1), y, 1, whole, float(alpha))


@njit(nogil=True)
def fit_linear(X: NDArray[Any], y: NDArray[Any], alpha: float = 0.0) -> Result:
    """Fit an intercept and the columns of X, as `ridgecore.fit_linear` does."""
    return _fit(X, _dtype_code(X, "X", 2), y, X.shape[-1], 1, float(alpha))
