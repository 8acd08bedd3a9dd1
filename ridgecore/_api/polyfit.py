"""NumPy's two `polyfit`s, from a summary instead of the Vandermonde matrix."""

import functools
from typing import Any, Literal

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike, NDArray

from ridgecore._api.request import read_request
from ridgecore._api.rounding import Columns, best_rounded
from ridgecore._bindings.arrays import Data
from ridgecore._bindings.bases import user_factors
from ridgecore._bindings.batch import summarise_all
from ridgecore._bindings.pool import DEFAULT_POOL
from ridgecore._bindings.powers import review
from ridgecore._bindings.protocols import Floats
from ridgecore._bindings.quick import fit_quickly
from ridgecore._bindings.records import Regulariser, Summaries
from ridgecore._bindings.single import fit_single
from ridgecore._bindings.solutions import Solutions
from ridgecore._bindings.solving import solve_all
from ridgecore._bindings.threads import OUT_OF_RANGE, BadValue
from ridgecore._inputs.alignment import find_axis
from ridgecore._inputs.arrays import ComplexValues, read
from ridgecore._inputs.axes import check_same_samples, dimensions
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.measures import UNWEIGHTED
from ridgecore._inputs.penalty import PLAIN_RIDGE
from ridgecore._inputs.terms import model_for
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import Variables
from ridgecore._kernels.limits import MAX_DEGREE
from ridgecore._results.errors import RankWarning, Status, warn

_EPS = float(np.finfo(float).eps)
_NOT_FINITE = (
    "SVD did not converge in Linear Least Squares: x or w is not finite, or no row has both "
    "a nonzero x and a weight."
)
_NO_ALPHA = np.zeros(1)


class LeftToNumPy(Exception):
    """The core does not take this input, and NumPy may."""


def _spoiled_columns(y: Values, w: Values | None) -> NDArray[np.bool_]:
    """Those with an infinity that is not masked, or with such a NaN in a row that has weight."""
    values = (y.array if y.array.dtype.kind == "f" else y.floats()).T
    bad = np.isinf(values) | (np.isnan(values) & (True if w is None else w.floats() != 0))
    return np.atleast_1d((bad if y.hidden is None else bad & ~y.hidden.T).any(axis=-1))


def _summarise(x: Values, y: Values, w: Values | None, degree: int) -> tuple[Summaries, Solutions]:
    weight, model = None if w is None else w.view(), model_for(1, degree)
    data = Data([x.view()], y.view(), weight, "raise", root_weight=True)
    if y.array.ndim == 1:
        return fit_single(data, model, PLAIN_RIDGE, 0.0, DEFAULT_POOL)
    summaries = summarise_all(data, model, np.arange(y.array.shape[1]), DEFAULT_POOL)
    return summaries, solve_all(summaries, PLAIN_RIDGE, _NO_ALPHA, DEFAULT_POOL)


def _summarise_finite(
    x: Values, y: Values, w: Values | None, degree: int
) -> tuple[Summaries, Solutions, Any]:
    """Also returns the columns of y that hold NaN or infinity, if any; zeros were fitted."""
    try:
        return *_summarise(x, y, w, degree), None
    except BadValue:
        spoiled = _spoiled_columns(y, w)
    shape = y.array.shape
    zeros = np.broadcast_to(0.0, shape) if spoiled.all() else np.where(spoiled, 0.0, y.floats())
    try:
        return *_summarise(x, Values(zeros, y.hidden), w, degree), spoiled
    except BadValue:
        raise LinAlgError(_NOT_FINITE) from None


def _by_dimension(x: Values, y: Values, w: Values | None) -> Values:
    """y with its samples first. As in NumPy, the indexes of pandas take no part."""
    y = y.samples_first(find_axis(None, y.array.ndim, y.axes, dimensions(x.axes)))
    rows = {name: each.axis(0) for name, each in {"x": x, "y": y, "w": w}.items() if each}
    check_same_samples({name: axis for name, axis in rows.items() if axis.name})
    return y


def _read(x: Any, y: Any, w: Any) -> tuple[Values, Values, Values | None]:
    xs, ys, ws = read(x, "x"), read(y, "y"), None if w is None else read(w, "w")
    if xs.measure.kind != "f" or ys.measure.kind != "f" or (ws and ws.measure.kind != "f"):
        raise TypeError("polyfit takes numbers, as NumPy's does. fit_polynomial takes times.")
    if xs.axes or ys.axes:
        ys = _by_dimension(xs, ys, ws)
    if xs.array.ndim != 1:
        raise TypeError(f"expected 1D vector for x, not shape {xs.array.shape}")
    if xs.array.size == 0:
        raise TypeError("expected non-empty vector for x")
    if ys.array.ndim not in (1, 2):
        raise TypeError(f"expected 1D or 2D array for y, not shape {ys.array.shape}")
    if len(xs.array) != len(ys.array):
        raise TypeError(
            f"expected x and y to have same length, not {len(xs.array)} and {len(ys.array)}"
        )
    if ws is not None and ws.array.ndim != 1:
        raise TypeError(f"expected a 1-d array for weights, not shape {ws.array.shape}")
    if ws is not None and len(ws.array) != len(ys.array):
        raise TypeError(
            f"expected w and y to have the same length, not {len(ws.array)} and {len(ys.array)}"
        )
    return xs, ys, ws


def _round_for_polyval(
    data: tuple[Values, Values, Values | None],
    summaries: Summaries,
    coef: Floats,
    tolerated: Floats,
    rcond: float | None,
    cutoff: float,
) -> None:
    x, y, w = data
    y, imprecise = y.reshaped((len(x.array), -1)), (tolerated < np.inf).nonzero()[0]
    # NumPy's own rounding depends on which columns it is given together.
    sharing = [np.arange(len(tolerated)) if 8 * len(imprecise) > len(tolerated) else imprecise]
    if y.hidden is not None:
        designs = summaries.design_numbers()[imprecise]
        sharing = np.split(imprecise[designs.argsort()], np.diff(np.sort(designs)).nonzero()[0] + 1)
    for own in sharing:
        columns = Columns(x, y, w, own)
        coef[:, own] = best_rounded(columns, coef[:, own], tolerated[own], rcond, cutoff)


def _covariance(
    unscaled: Floats, cov: Any, rank: int, summaries: Summaries, rss: Floats, shape: tuple[int, ...]
) -> Floats:
    size, spare_rows = unscaled.shape[1], summaries.head("count") - unscaled.shape[1]
    if cov != "unscaled" and min(spare_rows.tolist()) <= 0:
        raise ValueError(
            "the number of data points must exceed order to scale the covariance matrix"
        )
    if rank < size and (cov != "unscaled" or not np.isfinite(unscaled).all()):
        raise LinAlgError(f"Singular matrix: cov needs rank {size}, and it is {rank}.")
    if cov != "unscaled":
        unscaled *= (rss / spare_rows)[:, None, None]
    elif len(summaries.designs) == 1:
        # NumPy gives one unscaled matrix, with a last axis of length one, for all columns.
        unscaled = unscaled[:1]
    return unscaled.transpose(1, 2, 0).copy() if shape else unscaled[0]


def _read_for_degree(x: Any, y: Any, w: Any, degree: int) -> tuple[Values, Values, Values | None]:
    if degree > MAX_DEGREE:
        raise LeftToNumPy
    try:
        xs, ys, ws = _read(x, y, w)
    except ComplexValues:
        raise LeftToNumPy from None
    if not ys.array.size:
        raise LeftToNumPy
    if degree == 0:  # A constant does not depend on x, even where that is NaN.
        xs = Values(np.broadcast_to(1.0, xs.array.shape), xs.hidden)
    return xs, ys, ws


def _cutoff(rcond: float | None, default: float) -> float:
    """For an rcond outside (0, 1), this is LAPACK's own reading."""
    return default if rcond is None else rcond if 0 < rcond < 1 else _EPS / 2


def _count_rows(x: Any, data: tuple[Values | None, ...] | None, summaries: Summaries) -> int:
    """NumPy counts rows of zero weight, but would never have seen the masked ones."""
    masked = data and any(each and each.hidden is not None for each in data)
    return int(summaries.head("count").min()) if masked else int(np.shape(x)[0])


@functools.lru_cache(maxsize=16)
def _keeping_only(powers: tuple[int, ...]) -> Regulariser:
    request = read_request("polynomial", powers, 0.0, None, "ridge", True, None)
    setup = request.setup(Variables("polynomial", 1), Layout(), UNWEIGHTED, DEFAULT_POOL)
    return setup.regulariser(powers[-1] + 1)


def fit_listed_powers(
    x: Any, y: Any, powers: list[int], rcond: float | None, w: Any
) -> tuple[Floats, Floats, np.int32, Floats, float]:
    """As `fit_powers` with `full`, but constant first. The powers ascend."""
    if len(set(powers)) < len(powers):
        raise LeftToNumPy
    data = _read_for_degree(x, y, w, powers[-1])
    summaries, _, spoiled = _summarise_finite(*data, powers[-1])
    solutions = solve_all(summaries, _keeping_only(tuple(powers)), _NO_ALPHA, DEFAULT_POOL)
    rows = _count_rows(x, data, summaries)
    coef, residual = solutions.c.T.copy(), solutions.field("residual")
    designs, design_of = summaries.representatives()
    factors, overflowed = user_factors(summaries, designs)[:, :, powers], summaries.overflowed()
    if overflowed.all():
        raise OverflowError(OUT_OF_RANGE)
    if not rows or not np.isfinite(factors).all():
        raise LinAlgError(_NOT_FINITE)
    default = _EPS * summaries.model.size  # Dependent columns may differ by a rounding a power.
    cutoff, spectra = _cutoff(rcond, default), []
    for design in np.flatnonzero(~overflowed[designs]):
        lengths = np.hypot.reduce(factors[design])
        lengths[lengths == 0] = 1
        factor = factors[design] / lengths
        s = np.linalg.svd(factor, compute_uv=False)
        rank = int(np.count_nonzero(s > cutoff * s[0]))
        spectra.append((rank, s))
        # Where directions are dropped, NumPy takes the least norm in columns of unit length.
        is_open = (solutions.field("status") != Status.OK) | (rank < len(powers))
        if len(fits := np.flatnonzero((design_of == design) & is_open)):
            targets = summaries.take(fits).projection().T
            scaled = np.linalg.lstsq(factor, targets, cutoff)[0]
            coef[:, fits] = 0
            coef[np.array(powers)[:, None], fits] = scaled / lengths[:, None]
            misfit = np.hypot.reduce(targets - factor @ scaled)
            residual[fits] = np.hypot(summaries.tail("residual")[fits], misfit)
    if spoiled is not None:
        coef[:, spoiled] = residual[spoiled] = np.nan
    rank, s = min(spectra, key=lambda each: each[0])
    with np.errstate(over="ignore"):
        rss = residual**2 if rank == len(powers) < rows else np.empty(0)
    coef = coef if data[1].array.ndim > 1 else coef.ravel()
    return coef, rss, np.int32(rank), s[:rows], default if rcond is None else rcond


def fit_powers(
    x: Any, y: Any, deg: Any, rcond: float | None, full: bool, w: Any, cov: Any, warning: str
) -> Any:
    """The results of `numpy.polyfit`."""
    data, spoiled = None, None
    shape: tuple[int, ...] = ()
    if w is None and (quick := fit_quickly(x, y, True, deg, 0.0)):
        summaries, solutions = quick
    else:
        if deg < 0:
            raise ValueError(f"expected deg >= 0, not {deg}")
        data = _read_for_degree(x, y, w, int(deg))
        summaries, solutions, spoiled = _summarise_finite(*data, int(deg))
        shape = data[1].array.shape[1:]
    cutoff = _cutoff(rcond, _EPS)
    reviewed = review(summaries, solutions, cutoff, full, bool(cov))
    if reviewed is None:
        raise LinAlgError(_NOT_FINITE)
    coef, rank, s, unscaled, tolerated = reviewed
    if tolerated is not None:
        _round_for_polyval(data or _read(x, y, w), summaries, coef, tolerated, rcond, cutoff)
    if spoiled is not None:
        coef[:, spoiled] = solutions.field("residual")[spoiled] = np.nan
    size, coef = len(coef), coef if shape else coef.ravel()
    if rank < size and not full:
        warn(warning, RankWarning)
    if not (full or cov):
        return coef
    with np.errstate(over="ignore"):
        rss = solutions.field("residual") ** 2
    if not full:
        return coef, _covariance(unscaled, cov, rank, summaries, rss, shape)
    rows = _count_rows(x, data, summaries)
    rss = rss if rank == size < rows else np.empty(0)
    return coef, rss, np.int32(rank), s[:rows], _EPS if rcond is None else rcond


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | Literal["unscaled"] = False,
) -> Any:
    """`numpy.polyfit` with the same arguments, results and errors, highest power first.

    As there, `w` multiplies the residual before it is squared, so it is 1/σ. Three things differ:
    masked entries are left out, so are rows of zero weight, and `rcond` defaults to float64's
    eps, not ``len(x) * eps``. Complex input and degrees over 100 go to NumPy.

    Examples
    --------
    >>> polyfit([0, 1, 2], [1, 3, 5], 1)
    array([2., 1.])
    """
    try:
        return fit_powers(x, y, deg, rcond, full, w, cov, "Polyfit may be poorly conditioned")
    except LeftToNumPy:
        call: tuple[Any, ...] = x, y, deg, rcond, full, w, cov
        return np.polyfit(*call)
