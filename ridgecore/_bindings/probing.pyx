"""The terms of surfaces at points of their own, by listed fit, point and term.

Points and centres count from each variable's first node, so that a far one rounds none of them.
"""

import numpy as np

from ridgecore._bindings.buffers cimport doubles, first_matrix
from ridgecore._bindings.loop cimport Turn, fits_of, for_each_fit
from ridgecore._bindings.records cimport Summaries
from ridgecore._kernels.types cimport Basis, Matrix
from ridgecore._numerics.dense cimport nth_matrix
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Workspace, take_doubles
from ridgecore._summary.basis cimport evaluate_products
from ridgecore._summary.merge cimport restate
from ridgecore._summary.record cimport Summary, node_count


# Each is that of the first fit, and the others follow.
cdef struct Probing:
    const double* points
    Matrix values
    const double* centres
    const double* units
    Matrix factor


cdef Basis from_first_nodes(const Basis* basis, Workspace* space) noexcept nogil:
    """A copy with nodes and scales of its own. Valid unless the workspace has failed."""
    cdef Py_ssize_t count = node_count(basis.terms), step = basis.terms.degree + 1, e
    cdef Basis out = basis[0]
    out.node = take_doubles(space, count)
    out.scale = take_doubles(space, count)
    if space.failed:
        return out
    for e in range(count):
        out.node[e] = basis.node[e] - basis.node[e - e % step]
        out.scale[e] = basis.scale[e]
    return out


cdef Outcome evaluate_points(const Turn* turn, const Basis* basis) noexcept nogil:
    cdef const Probing* task = <const Probing*>turn.context
    cdef Py_ssize_t count = task.values.columns * basis.terms.variables
    cdef const double* points = task.points + turn.item * count
    if not turn.space.failed:
        evaluate_products(basis, points, nth_matrix(task.values, turn.item), turn.space)
    return Outcome.NO_MEMORY if turn.space.failed else Outcome.DONE


cdef Outcome terms_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef Basis basis = from_first_nodes(&summary.basis, turn.space)
    return evaluate_points(turn, &basis)


cdef Outcome powers_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Probing* task = <const Probing*>turn.context
    cdef Py_ssize_t first = turn.item * summary.basis.terms.variables, e
    cdef Py_ssize_t step = summary.basis.terms.degree + 1
    cdef Summary moved = summary[0]
    moved.basis = from_first_nodes(&summary.basis, turn.space)
    cdef Basis powers = from_first_nodes(&summary.basis, turn.space)
    if turn.space.failed:
        return Outcome.NO_MEMORY
    for e in range(node_count(powers.terms)):
        powers.node[e] = task.centres[first + e // step]
        powers.scale[e] = 1 / task.units[first + e // step]
    restate(&moved, &powers, nth_matrix(task.factor, turn.item), turn.space)
    return evaluate_points(turn, &powers)


cdef Probing probing(Summaries summaries, points, values) except *:
    cdef Probing task
    task.points = doubles(points, len(values) * values.shape[1] * summaries.model.variables)
    task.values = first_matrix(values)
    return task


def terms_at(Summaries summaries not None, listed, points, pool):
    """The working terms."""
    values = np.zeros((len(listed), points.shape[1], summaries.model.size))
    cdef Probing task = probing(summaries, points, values)
    for_each_fit(terms_step, &task, fits_of(summaries, listed, 1), pool)
    return values


def powers_at(Summaries summaries not None, listed, centres, units, points, pool):
    """Products of (x - centre) / unit instead, and R in those terms."""
    values = np.zeros((len(listed), points.shape[1], summaries.model.size))
    factors = np.zeros((len(listed), summaries.model.size, summaries.stride))
    cdef Probing task = probing(summaries, points, values)
    task.centres = doubles(centres, len(listed) * summaries.model.variables)
    task.units = doubles(units, len(listed) * summaries.model.variables)
    task.factor = first_matrix(factors)
    for_each_fit(powers_step, &task, fits_of(summaries, listed, 1), pool)
    return values, factors.transpose(0, 2, 1)
