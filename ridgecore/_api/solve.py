"""From rows or their summaries to a `Fit`, with the warnings that it deserves."""

from typing import Any

import numpy as np

from ridgecore._bindings.bases import lower_degree, without_rounding
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solutions import Solutions
from ridgecore._bindings.solving import mark_unfinished, solve_all
from ridgecore._bindings.spectrum import Spectrum
from ridgecore._inputs.penalty import check_alpha
from ridgecore._inputs.source import Source
from ridgecore._inputs.terms import model_for
from ridgecore._kernels.limits import REFINED_ROWS
from ridgecore._results.errors import FAILURES, GridEdgeWarning, RankWarning, Status, tally, warn
from ridgecore._results.fit import Fit
from ridgecore._results.state import (
    CONTRADICTION,
    Setup,
    State,
    check_finished,
    check_in_range,
    contradicts,
)
from ridgecore._selection.choice import chosen, open_edges
from ridgecore._selection.plan import Search
from ridgecore._selection.scores import solve_by_spectrum, suits_spectrum
from ridgecore._selection.search import Searcher

_SPECTRAL_ALPHAS = 16  # Factors that cost about as much as a spectrum.


def _solve_summaries(
    summaries: Summaries, setup: Setup, alphas: Floats, spectrum: Spectrum | None
) -> Solutions:
    """A batch with many alphas is solved from its spectrum, as far as that can be trusted."""
    model, pool = summaries.model, setup.pool
    regulariser = setup.regulariser(model.size)
    if alphas.size < 2 or not suits_spectrum(model, setup):
        return solve_all(summaries, regulariser, alphas, pool)
    if spectrum is None or spectrum.summaries is not summaries:
        if len(np.unique(alphas)) < _SPECTRAL_ALPHAS * len(summaries.designs):
            return solve_all(summaries, regulariser, alphas, pool)
        spectrum = Spectrum(summaries, regulariser, summaries.units(), pool, may_eliminate=False)
    return solve_by_spectrum(spectrum, regulariser, alphas, solve_all, pool)


def _solve(
    data: Source | Summaries,
    setup: Setup,
    degree: int,
    alpha: Any,
    spectrum: Spectrum | None = None,
) -> State:
    model = model_for(setup.variables.width, degree)
    if isinstance(data, Source):
        summaries, solutions = data.fit(model, setup.regulariser(model.size), alpha)
    else:
        summaries, solutions = data, None
    if solutions is None:
        summaries = without_rounding(lower_degree(summaries, model, setup.pool), setup.pool)
        solutions = _solve_summaries(summaries, setup, np.array(alpha, ndmin=1), spectrum)
    return State(setup, summaries, solutions, alpha)


def _warn_of_rank(which: str, state: State, fits: Integers | int = 0) -> None:
    summaries = state.summaries
    message = (
        f"The data do not determine every coefficient of {which}, so those of minimum norm "
        "were chosen. Use fewer terms, or a ridge penalty."
    )
    if state.setup.penalty.standardize and np.any(state.alpha):
        message += " With standardize, a penalty does not reach a constant column."
    if summaries.head("rounding")[fits].any():
        message += " Some variables are constant or dependent but for the rounding of their dtype."
        if summaries.epsilons().max() > np.finfo(float).eps:
            message += " If every digit of float32 or float16 data counts, cast them to float64."
    warn(message, RankWarning)


def _blame_far_values(state: State) -> None:
    """For a single fit that is unfinished. A variable keeps a far value as its second node."""
    model, labels = state.summaries.model, state.setup.variables.labels()
    if model.variables == 1 or model.degree == 0:
        return
    nodes = state.summaries.basis()[0, 0]
    centres = nodes[:, 0 if model.degree == 1 else -1]
    values = nodes[:, 1] + state.summaries.origins()[0]
    far = [f"{labels[v]} = {values[v]:g}" for v in np.flatnonzero(nodes[:, 1] != centres)[:3]]
    if far:
        raise np.linalg.LinAlgError(
            f"This fit cannot be solved to full accuracy with outliers such as "
            f"{' and '.join(far)}: the other rows are lost in their rounding. If these are fill "
            'values, set them to NaN and pass nan_policy="omit". Otherwise use fewer terms, or '
            "transform the variables, as by a logarithm."
        )


def _report_batch(state: State) -> bool:
    """Where a single fit would raise, now or when a result is read, a batch has a status."""
    solutions = state.solutions
    all_ok = solutions.mark_out_of_range()
    if all_ok:
        return False
    statuses = solutions.field("status").astype(np.int8)
    if causes := ", ".join(tally(statuses, FAILURES)):
        failed = np.count_nonzero(np.isin(statuses, FAILURES))
        warn(
            f"{failed} of {len(solutions)} fits failed ({causes}; see status). Their results are "
            "NaN where they could not be computed. Look for extreme values in their data or, "
            "after a search, for too few usable rows or folds.",
            RuntimeWarning,
        )
    deficient = np.flatnonzero(statuses == int(Status.RANK_DEFICIENT))
    if len(deficient):
        _warn_of_rank(f"{len(deficient)} of {len(solutions)} fits (see status)", state, deficient)
    return len(deficient) > 0


def report_status(state: State) -> bool:
    """Raise or warn if the status calls for it, and return whether it warned of the rank."""
    if state.setup.conditions and contradicts(state.solutions):
        raise ValueError(CONTRADICTION)
    if state.setup.layout.shape:
        return _report_batch(state)
    status = state.solutions.worst_status
    if not status:
        return False
    if status == Status.UNFINISHED:
        _blame_far_values(state)
    check_finished(status)
    check_in_range(state.summaries)
    if status == Status.EMPTY:
        raise ValueError(
            "x and y have no usable row: there are 0 rows, or each is masked, is NaN "
            "or has a sample_weight of 0."
        )
    if status == Status.RANK_DEFICIENT:
        _warn_of_rank("this fit", state)
    return status == Status.RANK_DEFICIENT


def is_worth_reading_again(data: Source | Summaries, setup: Setup, total: Summaries) -> bool:
    """For the extra digits of any small fit, or light rows that the sum of the folds has lost."""
    if not isinstance(data, Source):
        return False
    is_small = not setup.layout.shape and data.inputs.count <= REFINED_ROWS
    return is_small or bool(total.tail("safe_size").any())


def solve(
    data: Source | Summaries, setup: Setup, degree: Any, alpha: Any, search: Search | None
) -> Fit:
    """`degree` and `alpha` count only without a search."""
    if search is None:
        state = _solve(data, setup, degree, check_alpha(alpha, setup.layout))
        report_status(state)
        return Fit(state)
    searcher = Searcher(search, setup, data)
    record = searcher.run()
    degree, alphas = chosen(record)
    if not is_worth_reading_again(data, setup, record.summaries):
        data = record.summaries
    alpha = alphas if setup.layout.shape else alphas.item()
    state = _solve(data, setup, degree, alpha, searcher.spectrum)
    mark_unfinished(state.summaries, state.solutions, searcher.undecided)
    if not report_status(state) and not search.closed:
        penalised = state.solutions.c[:, 1:]
        if setup.penalty.factors:
            penalised = penalised[:, np.array(setup.penalty.factors)[: penalised.shape[1]] > 0]
        if edges := open_edges(search, record, np.count_nonzero(penalised, axis=1) == 0):
            warn(f"The best candidate has {' and '.join(edges)}. Extend the Grid.", GridEdgeWarning)
    return Fit(state, record)
