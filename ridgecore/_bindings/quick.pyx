"""Small fits of plain arrays, where checking the arguments in Python would outlast the fit."""

import numpy as np

from libc.math cimport INFINITY

from ridgecore._bindings.arrays cimport Data, View
from ridgecore._bindings.records cimport Model, Regulariser
from ridgecore._bindings.single cimport fit_into
from ridgecore._bindings.solutions cimport Solutions
from ridgecore._solvers.status cimport is_solved

from ridgecore._bindings.threads import BadValue


cdef enum:
    MOST_ROWS = 4096  # Little is lost if such a fit is declined after it has been made.
    MOST_COLUMNS = 16
    MOST_DEGREE = 20

cdef object ndarray = np.ndarray
cdef dict models = {}
cdef Regulariser ridge = Regulariser()
cdef Regulariser ridge_through_zero = Regulariser(constant=False)


cdef tuple attempt(x, y, weight, bint polynomial, degree, Regulariser regulariser, alpha):
    """The summaries and solutions. None unless all is plain and well, so errors have one source."""
    if not (
        type(x) is ndarray and type(y) is ndarray and (weight is None or type(weight) is ndarray)
        and type(degree) is int and (type(alpha) is float or type(alpha) is int)
    ):
        return None
    cdef View variables, target, weights
    cdef Py_ssize_t width, order, rows
    cdef double strength
    try:
        variables, target, order, strength = View(x), View(y), degree, alpha
        weights, rows = None if weight is None else View(weight), target.data.shape[0]
        width = variables.data.shape[1] if variables.data.ndim == 2 else 1
        if not (
            variables.data.ndim == 2 - polynomial and target.data.ndim == 1
            and 0 < variables.data.shape[0] == rows <= MOST_ROWS
            and (weights is None or weights.data.ndim == 1 and weights.data.shape[0] == rows)
            and 0 < width <= MOST_COLUMNS and 0 <= order <= (MOST_DEGREE if width <= 2 else 2)
            and 0 <= strength < INFINITY
        ):
            return None
        key = order * MOST_COLUMNS + width
        model = models.get(key) or models.setdefault(key, Model(width, order))
        found = fit_into(
            Data([variables], target, weights, "raise"), model, regulariser, strength, None
        )
    except (BadValue, OverflowError, TypeError, ValueError):
        return None
    return found if is_solved((<Solutions>found[1]).at(0).status) else None


def fit_quickly(
    x, y, bint polynomial, degree, alpha, tuple options=(True, None), tuple defaults=()
):
    """The options are fit_intercept, sample_weight, and those that must have their defaults."""
    cdef Py_ssize_t k
    for k in range(2, len(options)):
        if options[k] is not defaults[k]:
            return None
    if type(options[0]) is not bool:
        return None
    regulariser = ridge if options[0] else ridge_through_zero
    return attempt(x, y, options[1], polynomial, degree, regulariser, alpha)


def summarise_quickly(x, y, weight, bint polynomial, degree):
    found = attempt(x, y, weight, polynomial, degree, None, 0)
    return None if found is None else found[0]
