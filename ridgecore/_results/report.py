"""A fit as text, or as HTML."""

import html
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ridgecore._inputs.measures import NUMBERS, Measure
from ridgecore._results.errors import Status, tally
from ridgecore._results.state import TOLERATED_ERROR, State
from ridgecore._results.statistics import Statistics

_MOST_ROWS = 200  # Of the table; the middle of a longer one is left out.
_MOST_NOTES = 20  # On units, of which each column may have its own.
_MOST_NOTEBOOK_TERMS = 1000
_DIGITS = {"t": 4, "z": 4, "p": 3}  # Other columns get six.


def printable(text: str) -> str:
    """Users' text on one line, with control characters spelled out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def model_text(state: State) -> str:
    kind, width, degree = (
        state.setup.variables.kind,
        state.setup.variables.width,
        state.summaries.model.degree,
    )
    parts: list[str] = [kind]
    if kind != "polynomial":
        parts.append(f"columns={width}")
    if kind != "linear":
        parts.append(f"degree={degree}")
    if np.any(state.alpha):
        strength = f"{np.ravel(state.alpha)[0]:.4g}" if np.size(state.alpha) == 1 else "per fit"
        parts.append(f"alpha={strength}")
    if state.setup.penalty.l1_ratio:
        parts.append(f"l1_ratio={state.setup.penalty.l1_ratio:g}")
    if loss := state.setup.loss:
        limits = ", ".join(f"{limit:g}" for limit in vars(loss).values())
        parts.append(f"loss={type(loss).__name__}({limits})")
    return ", ".join(parts)


def _robustness(state: State) -> list[str]:
    """What the loss found, and the kind of errors."""
    parts, is_single = [], not state.setup.layout.shape
    if state.scales and is_single:
        parts.append(f"robust_sigma {state.scales.sigma[0]:.6g}")
    if state.setup.cov_type:
        parts.append(f"cov_type {state.setup.cov_type}")
    if state.sandwich and state.setup.cov_type == "Clustered" and is_single:
        parts.append(f"clusters {int(state.sandwich.clusters[0])}")
    return ["   ".join(parts)] if parts else []


def in_notebook(statistics: Statistics, terms: tuple[str, ...]) -> str | None:
    """None leaves it to `describe`, where the statistics would take long or cannot be had."""
    if len(terms) > _MOST_NOTEBOOK_TERMS:
        return None
    with suppress(OverflowError, np.linalg.LinAlgError):
        return tabulate(statistics, terms).html()
    return None


def describe(state: State) -> str:
    if state.setup.layout.shape:
        counts = tally(state.solutions.field("status"))
        parts = [model_text(state), f"shape={state.setup.layout.shape}", *counts]
        return f"<Fit {', '.join(parts)}>"
    status = Status(int(state.solutions.field("status").item()))
    count = int(state.summaries.head("count").item())
    ending = f", {status.name}" if status else ""
    return f"<Fit {model_text(state)}, n_samples={count}, r2={Statistics(state).r2[0]:.6g}{ending}>"


def _padded(cells: list[str], justify: Callable[[str, int], str]) -> list[str]:
    width = max(map(len, cells))
    return [justify(cell, width) for cell in cells]


class Report(NamedTuple):
    heading: list[str]
    terms: tuple[str, ...]
    columns: dict[str, np.ndarray]
    notes: list[str]

    def _cells(self) -> list[list[str]]:
        """By column."""
        shown = list(range(len(self.terms)))
        if len(shown) > _MOST_ROWS:
            shown = shown[: _MOST_ROWS // 2] + shown[-_MOST_ROWS // 2 :]
        cells = [["term", *(printable(self.terms[k]) for k in shown)]]
        for name, values in self.columns.items():
            cells.append([name, *(f"{values[k]:.{_DIGITS.get(name, 6)}g}" for k in shown)])
        return cells

    def _with_gap(self, rows: list[str], template: str) -> list[str]:
        if len(self.terms) > _MOST_ROWS:
            gap = f"... {len(self.terms) - _MOST_ROWS} more terms"
            rows.insert(_MOST_ROWS // 2 + 1, template.format(gap))
        return rows

    def text(self) -> str:
        names, *numbers = self._cells()
        padded = [_padded(names, str.ljust), *(_padded(each, str.rjust) for each in numbers)]
        rows = self._with_gap(list(map("   ".join, zip(*padded, strict=True))), "{}")
        parts = self.heading, rows if self.columns else [], self.notes
        return "\n\n".join("\n".join(part) for part in parts if part)

    def html(self) -> str:
        top, *body = zip(*self._cells(), strict=True)
        rows = [
            _tagged("th", top),
            *(_tagged("th", row[:1]) + _tagged("td", row[1:]) for row in body),
        ]
        table = "".join(f"<tr>{row}</tr>" for row in self._with_gap(rows, "<td>{}</td>"))
        table = f"<table>{table}</table>" if self.columns else ""
        return f"<div>{_tagged('div', self.heading)}{table}{_tagged('div', self.notes)}</div>"


def _tagged(tag: str, texts: Sequence[str]) -> str:
    """Notebooks would take what lies between dollar signs for a formula."""
    escaped = (html.escape(text).replace("$", "<span>$</span>") for text in texts)
    return "".join(f"<{tag}>{text}</{tag}>" for text in escaped)


def _overview(state: State, terms: tuple[str, ...]) -> Report:
    statuses = state.solutions.field("status")
    solved = state.c[np.isin(statuses, (Status.OK, Status.RANK_DEFICIENT))]
    heading = [
        f"Fits of shape {state.setup.layout.shape}: {model_text(state)}",
        ", ".join(tally(statuses)),
        *_robustness(state),
    ]
    columns = {}
    if len(solved):
        spread = np.quantile(solved, [0, 0.5, 1], axis=0, method="nearest")
        columns = dict(zip(["min", "median", "max"], spread, strict=True))
    return Report(heading, terms, columns, _notes(state))


def _inference(statistics: Statistics) -> dict[str, np.ndarray]:
    coef, stderr = statistics.state.c[0], statistics.stderr[0]
    known = statistics.state.known_sigma is not None
    score, chance = statistics.tvalues[0], statistics.pvalues()[0]
    with np.errstate(invalid="ignore", over="ignore"):
        half = statistics.quantile(0.95)[0] * stderr
        bounds = {"2.5%": coef - half, "97.5%": coef + half}
    return {"stderr": stderr, "z" if known else "t": score, "p": chance} | bounds


def _unit_note(name: str, measure: Measure) -> str:
    """Empty for plain numbers."""
    if measure.kind == "m":
        return "Durations count in seconds."
    if measure.kind == "M":
        zone = f"of the {printable(measure.unit)} calendar" if measure.unit else "UTC"
        return f"Dates count in seconds since 1970-01-01 {zone}."
    return printable(f"The unit of {name} is {measure.unit}.") if measure.unit else ""


def _notes(state: State) -> list[str]:
    """What a reader must know before copying the coefficients."""
    variables = state.setup.variables
    notes = list(map(_unit_note, variables.labels(), variables.measures or ()))
    notes.append(_unit_note("y", state.setup.measures.y or NUMBERS))
    notes = list(dict.fromkeys(filter(None, notes)))[:_MOST_NOTES]
    if (state.solutions.field("evaluation_error") > TOLERATED_ERROR).any():
        notes.append("These coefficients do not give the fit back in float64. Use predict.")
    if state.is_at_bound.any():
        notes.append("A fit that Bounds or Monotone hold back has no dof or standard errors.")
    return notes


def tabulate(statistics: Statistics, terms: tuple[str, ...]) -> Report:
    state = statistics.state
    if state.setup.layout.shape:
        return _overview(state, terms)
    residual, error = (
        state.solutions.field("residual").item(),
        state.solutions.field("evaluation_error").item(),
    )
    columns = {"coef": state.c[0]}
    if state.has_errors and error < np.inf:
        columns |= _inference(statistics)
    status = Status(int(state.solutions.field("status").item()))
    heading = [
        f"Fit: {model_text(state)}",
        f"n_samples {int(state.summaries.head('count').item())}   rank {statistics.rank[0]}   "
        f"dof {round(statistics.dof[0], 3):.15g}   status {status.name}",
        f"rss {residual * residual:.6g}   r2 {statistics.r2[0]:.6g}   "
        + f"sigma {statistics.sigma[0]:.6g}"
        + " (known)" * (state.known_sigma is not None),
        *_robustness(state),
    ]
    return Report(heading, terms, columns, _notes(state))
