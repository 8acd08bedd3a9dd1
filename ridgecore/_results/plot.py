"""A fit as a picture. Matplotlib is imported on first use."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._inputs.measures import NUMBERS, Measure
from ridgecore._inputs.options import check_flag
from ridgecore._inputs.rows import Inputs
from ridgecore._inputs.values import Values
from ridgecore._results.outliers import find_outliers
from ridgecore._results.predict import Points
from ridgecore._results.report import model_text, printable
from ridgecore._results.state import State
from ridgecore._results.statistics import Statistics

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Corner = Literal["best", "upper left", "upper right"]

_DATES = Measure("M")
_MOST_MARKERS = 5000  # More would hide each other, so they are drawn as a density.
_FEW_MARKERS = 200  # These can be large, and have error bars.
_BINS = (160, 110)
_CHUNK = 1 << 16
_CURVE_POINTS = 400
_BAND_ROOM = 0.5  # A band that flares out may add this share of the data's height on each side.
_OUTLIER_ROOM = 1.0  # Likewise for outliers. Those further out are drawn at the edge.
_PANEL = "residuals"  # The label by which a second fit finds it.
_SHARED_LABELS = ("data", "95%", "outliers")
_MOST_SCORE_RATIO = 1e6  # Hopeless candidates must not flatten the curve around the best.


class _Rows(NamedTuple):
    across: Floats  # x, or the fitted values of several variables.
    measure: Measure
    is_outlier: NDArray[np.bool_] | None


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need Matplotlib, which is in ridgecore's plot extra.") from error
    return pyplot.subplots(layout="constrained")[1]


def plain_text(text: str) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return printable(text).replace("$", r"\$")


def _on_axis(values: Floats, measure: Measure) -> Any:
    """Matplotlib draws dates, but neither durations nor other calendars."""
    return np.round(values * 1e6).astype("M8[us]") if measure == _DATES else values


def _title(value: Any, otherwise: str, measure: Measure) -> str:
    """The argument's own name and unit. A frame would answer with a column called name."""
    name = (hasattr(type(value), "name") and value.name) or otherwise
    if measure.kind == "m":
        return f"{name} (seconds)"
    if measure.kind == "M" and measure.unit:
        return f"{name} (seconds since 1970, {measure.unit} calendar)"
    return f"{name} ({measure.unit})" if measure.unit else str(name)


def _extent(values: Floats) -> tuple[float, float]:
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not np.isfinite(high - low if low <= high else np.nan):
        raise ValueError("There is nothing to plot: x or y is all NaN, or holds an infinity.")
    return (low, high) if low < high else (low - (abs(low) or 1), high + (abs(high) or 1))


def _draw_data(ax: "Axes", x: Floats, y: Floats, measure: Measure, colour: Any) -> Corner:
    """Returns where the legend should go, since Matplotlib's own choice overlooks a density."""
    if len(x) <= _MOST_MARKERS:
        size, alpha = (5, 1.0) if len(x) <= _FEW_MARKERS else (2.5, 0.5)
        ax.plot(
            _on_axis(x, measure), y, "o", ms=size, mew=0, color=colour, alpha=alpha, label="data"
        )
        return "best"
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    (left, right), (bottom, top), (across, up) = _extent(x), _extent(y), _BINS
    counts = np.zeros(across * up)
    for start in range(0, len(x), _CHUNK):
        rows = slice(start, start + _CHUNK)
        column = np.minimum(np.floor((x[rows] - left) * (across / (right - left))), across - 1)
        row = np.minimum(np.floor((y[rows] - bottom) * (up / (top - bottom))), up - 1)
        cell = row * across + column
        counts += np.bincount(cell[~np.isnan(cell)].astype(np.intp), minlength=len(counts))
    ax.pcolormesh(
        _on_axis(np.linspace(left, right, across + 1), measure),
        np.linspace(bottom, top, up + 1),
        np.ma.masked_equal(counts.reshape(up, across), 0),
        cmap=LinearSegmentedColormap.from_list("density", ["0.9", "0.5"]),
        norm=LogNorm(1, max(counts.max(), 2)),
        rasterized=True,
    )
    ax.plot([], [], "s", color="0.6", label="data (log density)")
    upper = counts.reshape(up, across)[-up // 4 :]
    on_left, on_right = upper[:, : across // 3].sum(), upper[:, -across // 3 :].sum()
    return "upper left" if on_left <= on_right else "upper right"


def _draw_rows(ax: "Axes", rows: _Rows, y: Floats, colour: Any = "0.35") -> Corner:
    """Far outliers must not flatten all else."""
    if rows.is_outlier is None or not rows.is_outlier.any():
        return _draw_data(ax, rows.across, y, rows.measure, colour)
    others = y if rows.is_outlier.all() else np.where(rows.is_outlier, np.nan, y)
    corner = _draw_data(ax, rows.across, others, rows.measure, colour)
    low, high = _extent(others)
    room = _OUTLIER_ROOM * (high - low)
    marked = np.flatnonzero(rows.is_outlier)
    marked = marked[:: 1 + len(marked) // _MOST_MARKERS]
    x, shown = _on_axis(rows.across[marked], rows.measure), y[marked].clip(low - room, high + room)
    size = 6 if len(y) <= _FEW_MARKERS else 3.5 if len(y) <= _MOST_MARKERS else 2
    for side, marker in enumerate("vx^", -1):
        if (chosen := np.sign(y[marked] - shown) == side).any():
            label = "outliers, off the scale" if side else "outliers"
            ax.plot(
                x[chosen], shown[chosen], marker, ms=size, mew=size / 5, color="C3", label=label
            )
    return corner


def _draw_error_bars(ax: "Axes", rows: _Rows, y: Floats, errors: Floats) -> None:
    """They leave the limits of the axes as they are, since a light row's may be endless."""
    if rows.is_outlier is not None:
        y = np.where(rows.is_outlier, np.nan, y)
    limits = ax.dataLim.frozen()
    ax.vlines(_on_axis(rows.across, rows.measure), y - errors, y + errors, "0.6", lw=1, zorder=1)
    ax.dataLim.set(limits)


def _panel_under(ax: "Axes") -> "Axes":
    """It takes its room from the axes."""
    for other in ax.get_shared_x_axes().get_siblings(ax):
        if other.get_label() == f"{_PANEL} {id(ax)}":
            return other  # type: ignore[no-any-return]
    if (place := ax.get_subplotspec()) is None:
        raise ValueError("residuals needs axes that lie in a grid, such as those of subplots.")
    grid = place.subgridspec(2, 1, height_ratios=(5, 2), hspace=0.05)
    ax.set_subplotspec(grid[0])
    ax.tick_params(labelbottom=False)
    ax.set_xlabel("")
    return ax.figure.add_subplot(grid[1], sharex=ax, label=f"{_PANEL} {id(ax)}")


def _draw_residuals(
    panel: "Axes", state: State, rows: _Rows, residuals: Floats, colour: Any
) -> None:
    """In the colour of the curve, which tells several fits apart."""
    _draw_rows(panel, rows, residuals, colour)
    panel.axhline(0, linewidth=1, color="0.2", zorder=3)
    if state.setup.loss and state.scales:
        for limit in filter(np.isfinite, state.setup.loss.limits):
            panel.axhline(limit * state.scales.sigma[0], linewidth=1, linestyle="--", color="C3")


def _draw_curve(ax: "Axes", statistics: Statistics, x: Floats, measure: Measure) -> None:
    state = statistics.state
    grid = np.linspace(*_extent(x), _CURVE_POINTS)
    given = grid if state.setup.variables.kind == "polynomial" else grid[:, None]
    points = Points(state, Values(given, measure=measure), None)
    curve, grid = points.values()[0], _on_axis(grid, measure)
    (line,) = ax.plot(grid, curve, linewidth=2, zorder=3, label=model_text(state))
    if not state.is_sparse and np.isfinite(statistics.sigma[0]):
        half = statistics.half_width(points, 0.95, "confidence", None)[0]
        low, high, colour = ax.dataLim.y0, ax.dataLim.y1, line.get_color()
        ax.fill_between(
            grid, curve - half, curve + half, color=colour, alpha=0.2, lw=0, label="95% confidence"
        )
        # Unlike set_ylim, this lets the axes grow for whatever is drawn next.
        room = _BAND_ROOM * (high - low)
        ax.dataLim.y0 = max(ax.dataLim.y0, low - room)
        ax.dataLim.y1 = min(ax.dataLim.y1, high + room)


def _shorten_dates(ax: "Axes") -> None:
    """Matplotlib's default date labels run into each other."""
    from matplotlib import dates

    if isinstance(ax.xaxis.get_major_formatter(), dates.AutoDateFormatter):
        locator = ax.xaxis.get_major_locator()
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _draw_legend(ax: "Axes", corner: Corner) -> None:
    """Fits that share the axes each have a curve, but one entry for data, bands or outliers."""
    entries: dict[object, tuple[Any, str]] = {}
    for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
        entries.setdefault(label if label.startswith(_SHARED_LABELS) else handle, (handle, label))
    ax.legend(*zip(*entries.values(), strict=True), loc=corner, fontsize="small")


def plot_fit(
    statistics: Statistics, x: Any, y: Any, weight: Any, with_panel: Any, ax: "Axes | None"
) -> "Axes":
    state, variables = statistics.state, statistics.state.setup.variables
    with_panel = check_flag(with_panel, "residuals")
    inputs = Inputs(variables.kind, x, y, weight, "omit", known=variables)
    if inputs.shape:
        raise ValueError(f"y must be one-dimensional, not of shape {inputs.y.array.shape}.")
    state.setup.measures.common(inputs.measures)
    points, observed, root = Points(state, x, None), inputs.y.visible(), None
    if weight is not None:
        root = np.sqrt(points.weights(inputs.weight, allows_gaps=True)[0])
        root[root == 0] = np.nan
        observed = np.where(root > 0, observed, np.nan)
    is_outlier = find_outliers(points, y, inputs.weight)[0] if state.scales else None
    ax, name = axes_or_new(ax), _title(y, "y", inputs.y.measure)
    bottom = _panel_under(ax) if with_panel else ax
    if variables.width == 1:
        rows = _Rows(inputs.x[0].visible().ravel(), inputs.x[0].measure, is_outlier)
        corner = _draw_rows(ax, rows, observed)
        _draw_curve(ax, statistics, rows.across, rows.measure)
        across = _title(x, variables.labels()[0], rows.measure)
        _shorten_dates(ax)
    else:
        rows = _Rows(points.values()[0], NUMBERS, is_outlier)
        corner = _draw_rows(ax, rows, observed)
        ax.plot(_extent(rows.across), _extent(rows.across), linewidth=2, label=model_text(state))
        across = f"fitted {name}"
    if root is not None and len(root) <= _FEW_MARKERS:
        _draw_error_bars(ax, rows, observed, statistics.sigma[0] / root)
    if with_panel:
        residuals = observed - points.values()[0]
        residuals = residuals if root is None else residuals * root
        _draw_residuals(bottom, state, rows, residuals, ax.lines[-1].get_color())
        bottom.set_ylabel("residual" if root is None else "residual · √weight")
    bottom.set_xlabel(plain_text(across))
    ax.set_ylabel(plain_text(name))
    _draw_legend(ax, corner)
    return ax


def plot_scores(
    degrees: Integers, alphas: Floats, scores: Floats, best: int, method: str, ax: "Axes | None"
) -> "Axes":
    """`scores` has shape (degrees, alphas), and `best` is a flat position in it."""
    from matplotlib import colormaps
    from matplotlib.ticker import MaxNLocator

    ax = axes_or_new(ax)
    row, column = divmod(int(best), len(alphas))
    if len(alphas) == 1 and len(degrees) > 1:
        order, at = np.argsort(degrees), float(degrees[row])
        ax.plot(degrees[order], scores[order, 0], "o-", color="0.35")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("degree")
    else:
        order, at = np.argsort(alphas), alphas[column]
        colours = colormaps["viridis"](np.linspace(0, 0.9, len(degrees)))
        for line, colour in zip(np.argsort(degrees), colours, strict=True):
            label = f"degree {degrees[line]}" if len(degrees) > 1 else None
            ax.plot(alphas[order], scores[line, order], ".-", ms=3, color=colour, label=label)
        if alphas.min() > 0:
            ax.set_xscale("log")
        elif alphas.max() > 0:
            ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min())
        ax.set_xlabel("alpha")
    lowest = scores[row, column]
    choice = [f"degree {degrees[row]}"] * (len(degrees) > 1) + [f"alpha {alphas[column]:.3g}"]
    ax.plot(at, lowest, "*", ms=12, color="C3", label=f"best: {', '.join(choice)}")
    if lowest > 0:
        ax.set_yscale("log")
        if ax.get_ylim()[1] > _MOST_SCORE_RATIO * lowest:
            ax.set_ylim(lowest / 2, _MOST_SCORE_RATIO * lowest)
    names = {"guarded": "guarded GCV", "gcv": "GCV", "loo": "leave-one-out"}
    ax.set_ylabel(f"mean squared error, {names.get(method, 'cross-validated')}")
    ax.legend(fontsize="small", ncols=1 + len(degrees) // 8)
    return ax
