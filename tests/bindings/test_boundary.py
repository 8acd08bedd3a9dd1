"""Compiled code checks every array that it is handed, so a mistake above it corrupts no memory."""

import numpy as np
import pytest

from ridgecore._bindings.arrays import Data, View
from ridgecore._bindings.bases import (
    lower_degree,
    rebase,
    user_factors,
    with_variables_in,
)
from ridgecore._bindings.batch import summarise_all
from ridgecore._bindings.folds import HeldOut
from ridgecore._bindings.grouping import Census, encode
from ridgecore._bindings.keys import Keys
from ridgecore._bindings.leave_out import leave_one_out
from ridgecore._bindings.merging import merge_all
from ridgecore._bindings.powers import review, subtract_polyval
from ridgecore._bindings.predict import fitted_values, response_norms
from ridgecore._bindings.records import HEAD, Model, Regulariser, Summaries
from ridgecore._bindings.responses import respond
from ridgecore._bindings.robust import estimate_errors, fit_all_with_loss
from ridgecore._bindings.single import fit_single
from ridgecore._bindings.solutions import Solutions
from ridgecore._bindings.solving import (
    solve_all,
    solve_paths,
    standardised_factors,
)
from ridgecore._bindings.spectrum import Spectrum

ROWS, FITS, SIZE = 20, 4, 3
x, Y = np.arange(float(ROWS)), np.random.default_rng(0).normal(size=(ROWS, FITS))
MODEL, LINEAR = Model(1, SIZE - 1), Model(2, 1)
RIDGE, EACH = Regulariser(0, [1, 2], False, False, True), np.arange(FITS)
BATCH = Data([View(x)], View(Y), None, "raise")
ONE = Data([View(x)], View(x), None, "raise")
POINTS = Data([View(x)], None, None, "omit")
MANY = summarise_all(BATCH, MODEL, EACH, None)
SINGLE = fit_single(ONE, MODEL, None, 0, None)[0]
SOLUTIONS = solve_all(MANY, RIDGE, np.zeros(1), None)
PLANES = summarise_all(Data([View(Y[:, :2])], View(Y), None, "raise"), LINEAR, EACH, None)
PATHS = solve_paths(MANY, RIDGE, np.ones((FITS, 2)), None)[0]
SPECTRUM = Spectrum(MANY, RIDGE, np.ones(FITS), None)
NO_POOL = [None]


def grouped(bounds, index):
    return Data([View(x)], View(x), None, "raise", False, bounds, index)


def sorted_after(change):
    labels = EACH.copy()
    census = Census(Keys(labels), None)
    labels[:] = change
    census.sort(EACH)


# Calls that are right. Each argument in turn is then replaced by one that does not suit the rest.
CALLS = {
    "View": (View, [Y, Y > 0], []),
    "Data": (
        lambda *views: Data([views[0], View(x)], *views[1:], "raise"),
        [View(x), View(Y), View(Y)],
        [],
    ),
    "own_x": (lambda a, b: Data([a], b, None, "raise", True), [View(Y), View(Y)], []),
    "Summaries": (Summaries, [MODEL, SIZE, MANY.designs, MANY.targets, MANY.design_of], []),
    "summarise_all": (summarise_all, [BATCH, MODEL, EACH], NO_POOL),
    "fit_single": (fit_single, [ONE, MODEL, RIDGE], [1.0, None]),
    "solve_all": (solve_all, [MANY, RIDGE, np.ones(FITS)], NO_POOL),
    "respond": (lambda a, b, c: respond(a, b, c, EACH, None), [MANY, RIDGE, np.ones(FITS)], []),
    "estimate_errors": (
        lambda *most: estimate_errors(*most[:-1], (0, 0, most[-1], 2), None),
        [BATCH, MANY, SOLUTIONS, RIDGE, np.ones(FITS), EACH, np.arange(ROWS) % 2],
        [],
    ),
    "fit_all_with_loss": (
        lambda data, model, *rest: fit_all_with_loss(data, model, (-3, 3, False), *rest),
        [BATCH, MODEL, RIDGE, np.ones(FITS), EACH],
        [None, None],
    ),
    "solve_paths": (solve_paths, [MANY, RIDGE, np.ones((FITS, 2))], NO_POOL),
    "merge_all": (lambda *parts: merge_all(list(parts), None), [MANY, MANY], []),
    "HeldOut": (HeldOut, [MANY, MANY, np.ones(FITS)], NO_POOL),
    "errors_of": (HeldOut(MANY, MANY, np.ones(FITS), None).errors_of, [PATHS], []),
    "Spectrum": (Spectrum, [MANY, RIDGE, np.ones(FITS)], NO_POOL),
    "rebase": (rebase, [SINGLE, np.ones(SIZE)], [0.0, 1.0]),
    "review": (review, [MANY, SOLUTIONS], [1e-16, True, True]),
    "subtract_polyval": (subtract_polyval, [np.ones((SIZE, FITS)), x, Y.copy()], []),
    "fitted_values": (fitted_values, [POINTS, MANY, SOLUTIONS, np.empty((FITS, ROWS))], NO_POOL),
    "response_norms": (
        response_norms,
        [POINTS, MANY, np.ones((FITS, 2, SIZE)), EACH, np.empty((FITS, ROWS))],
        NO_POOL,
    ),
    "leave_one_out": (
        lambda data, fits, vectors: leave_one_out(
            data, fits, SPECTRUM, vectors, Y.T.copy() ** 2, None
        ),
        [BATCH, EACH, np.ones((1, SIZE, SIZE))],
        [],
    ),
    "encode": (lambda out: encode(list("abca"), {}, out), [EACH.copy()], []),
}


def unsuitable(value):
    """Objects of the same type that are too small, or else laid out differently."""
    if isinstance(value, np.ndarray):
        yield value[:-1].copy()
        if value.ndim > 1:
            yield value[..., :-1].copy()
    elif isinstance(value, View):
        yield View(Y[:-1])
        yield View(x[:-1])
    elif isinstance(value, Data):
        yield Data([View(Y)], None if value is POINTS else View(Y), None, "raise")
        yield BATCH if value is POINTS else POINTS
        yield None
    elif isinstance(value, Summaries):
        yield SINGLE if value is MANY else MANY
        yield None
    elif isinstance(value, Solutions):
        yield value.take(EACH[:-1])
        yield Solutions(value.records[..., :-2].copy())
    elif isinstance(value, Model):
        yield LINEAR
        yield None
    elif isinstance(value, Regulariser):
        yield Regulariser(0, [1], False, False, True)
    else:
        yield value - 1


# Calls in which the other argument is still a valid one.
HARMLESS = {("solve_paths", 2, (FITS, 1)), ("subtract_polyval", 0, (SIZE - 1, FITS))}


@pytest.mark.parametrize("name", CALLS)
def test_an_argument_that_does_not_suit_the_others_is_refused(name):
    function, arguments, rest = CALLS[name]
    function(*arguments, *rest)
    for at, value in enumerate(arguments):
        for wrong in unsuitable(value):
            if (name, at, getattr(wrong, "shape", None)) not in HARMLESS:
                with pytest.raises((TypeError, ValueError)):
                    function(*arguments[:at], wrong, *arguments[at + 1 :], *rest)


def with_head(summaries, **fields):
    designs = summaries.designs.copy()
    for field, value in fields.items():
        designs[:, : HEAD.itemsize // 8].view(HEAD)[field] = value
    return Summaries(summaries.model, SIZE, designs, summaries.targets, summaries.design_of)


def read_only(array):
    array.flags.writeable = False
    return array


Z, OUT = np.ones((FITS, 2, SIZE)), np.empty((FITS, ROWS))
MISTAKES = {
    "times_of_32_bits": lambda: View(x.astype("i4"), None, 1),
    "no_variables": lambda: Data([], View(x), None, "raise"),
    "none_as_a_view": lambda: Data([None], View(x), None, "raise"),
    "bounds_past_the_rows": lambda: grouped(np.array([0, ROWS + 1]), None),
    "bounds_past_the_index": lambda: grouped(np.array([0, 5]), EACH),
    "bounds_descending": lambda: grouped(np.array([9, 2]), None),
    "index_past_the_rows": lambda: grouped(np.array([0, 1]), np.array([ROWS])),
    "index_negative": lambda: grouped(np.array([0, 1]), np.array([-1])),
    "index_of_32_bits": lambda: grouped(np.array([0, 4]), EACH.astype("i4")),
    "uneven_folds": lambda: Data(
        [View(x)], View(x), None, "omit", False, np.array([0, 1, 20]), None, True
    ),
    "degree": lambda: Model(1, 101),
    "terms": lambda: Model(1000, 50),
    "height": lambda: with_head(MANY, height=SIZE + 1, rank=SIZE + 1),
    "rank": lambda: with_head(MANY, rank=SIZE + 1),
    "form": lambda: with_head(MANY, form=4),
    "design": lambda: Summaries(MODEL, SIZE, MANY.designs, MANY.targets, EACH),
    "order": lambda: summarise_all(BATCH, MODEL, EACH + 1, None),
    "several_as_one": lambda: fit_single(BATCH, MODEL, None, 0, None),
    "other_terms": lambda: merge_all([MANY, PLANES], None),
    "higher_degree": lambda: lower_degree(MANY, Model(1, 5), None),
    "other_variables": lambda: lower_degree(PLANES, Model(1, 0), None),
    "alphas": lambda: SPECTRUM.gcv_scores(np.ones((FITS - 1, 2)), None),
    "no_spectrum": lambda: HeldOut(MANY, MANY, np.ones(FITS), None).errors_at(Z[0]),
    "responses": lambda: respond(MANY, RIDGE, np.ones(1), EACH + 1, None),
    "factors": lambda: standardised_factors(MANY, RIDGE, FITS, None),
    "user_factors": lambda: user_factors(MANY, EACH + 1),
    "variable_twice": lambda: with_variables_in(PLANES, np.array([1, 1]), None),
    "float32": lambda: solve_all(MANY, RIDGE, np.ones(FITS, "f4"), None),
    "strided": lambda: solve_all(MANY, RIDGE, np.ones(2 * FITS)[::2], None),
    "records": lambda: Solutions(np.ones((5, 2))),
    "z_of": lambda: response_norms(POINTS, MANY, Z, EACH + 1, OUT, None),
    "read_only": lambda: fitted_values(POINTS, MANY, SOLUTIONS, read_only(OUT.copy()), None),
    "keys": lambda: Keys(EACH.astype("U")),
    "new_label": lambda: sorted_after(EACH + 1),
    "larger_group": lambda: sorted_after(EACH.max()),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_a_value_out_of_range_or_of_another_dtype_is_refused(mistake):
    with pytest.raises(ValueError, match="compiled core needs|contiguous|read-only|labels changed"):
        mistake()
