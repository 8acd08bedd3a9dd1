"""How the coefficients of each fit of a batch move with the independent errors in its Qᵀy."""

import numpy as np

from libc.math cimport NAN, hypot, sqrt
from libc.stdint cimport int64_t

from ridgecore._bindings.buffers cimport address, first_matrix, require
from ridgecore._bindings.loop cimport Fits, Turn, fits_of
from ridgecore._bindings.records cimport Regulariser, Summaries
from ridgecore._bindings.solving cimport LaneSteps, for_each_solution, penalty_at, strengths_of
from ridgecore._kernels.packs cimport PACK_TERMS
from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.dense cimport clear, column, nth_matrix
from ridgecore._numerics.lapack cimport gemm
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport take_matrix
from ridgecore._solvers.lanes cimport LaneSolver, Strengths, write_response
from ridgecore._solvers.problem cimport Penalty
from ridgecore._solvers.solve cimport find_response
from ridgecore._summary.record cimport Summary, has_rows


cdef struct Responses:
    Strengths strengths
    const int64_t* fits
    Matrix z  # Those of the first fit; the others follow.
    Matrix c
    double* lengths  # NULL, or room for those of the rows of each c. Then z and c are only shapes.
    double* dof
    bint many_fits  # Of the batch: how many designs it has must not change their bits.


cdef inline double row_norm(Matrix a, Py_ssize_t i) noexcept nogil:
    cdef double squares = 0, length = 0
    cdef Py_ssize_t j
    for j in range(a.columns):
        squares += column(a, j)[i] * column(a, j)[i]
    if not (squares < 1e-280 or squares > 1e280):
        return sqrt(squares)
    for j in range(a.columns):
        length = hypot(length, column(a, j)[i])
    return length


cdef inline void write_lengths(Matrix c, double* lengths, Py_ssize_t item) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(c.rows):
        lengths[item * c.rows + k] = row_norm(c, k)


cdef Outcome response_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Responses* task = <const Responses*>turn.context
    cdef Penalty penalty = penalty_at(&task.strengths, task.fits[turn.item])
    cdef Matrix z, c
    if task.lengths:
        z = take_matrix(turn.space, task.z.rows, task.z.columns)
        c = take_matrix(turn.space, task.z.rows, task.z.columns)
        if turn.space.failed:
            return Outcome.NO_MEMORY
        clear(z)
        clear(c)
    else:
        z, c = nth_matrix(task.z, turn.item), nth_matrix(task.c, turn.item)
    turn.space.many_fits = task.many_fits
    task.dof[turn.item] = NAN
    if has_rows(summary):
        task.dof[turn.item] = find_response(summary, &penalty, z, c, turn.space)
    if task.lengths:
        write_lengths(c, task.lengths, turn.item)
    return Outcome.DONE


cdef void write_responses(
    const Turn* turn, LaneSolver* solver, const Py_ssize_t* fits, int count
) noexcept nogil:
    cdef const Responses* task = <const Responses*>turn.context
    cdef double room[2][PACK_TERMS * PACK_TERMS]
    cdef Matrix z = task.z, c = task.c
    cdef Py_ssize_t item
    z.data, c.data = room[0], room[1]
    for item in range(turn.item, turn.item + count):
        if not solver.is_solved[item - turn.item]:
            continue
        if task.lengths == NULL:
            z, c = nth_matrix(task.z, item), nth_matrix(task.c, item)
        task.dof[item] = write_response(solver, item - turn.item, z, c)
        if task.lengths:
            write_lengths(c, task.lengths, item)


cdef object fill(
    Responses task, Summaries summaries, Regulariser regulariser, alphas, listed, pool
):
    """For a task that has its results' room. Returns the dof."""
    cdef Fits fits = fits_of(summaries, listed, 1)
    dof = np.empty(len(listed))
    task.strengths = strengths_of(summaries, regulariser, alphas)
    task.fits = fits.listed
    task.dof = <double*>address(dof)
    task.many_fits = len(summaries) > 1
    cdef LaneSteps steps = LaneSteps(
        fits=fits, strengths=&task.strengths, context=&task, wants_response=True,
        write=write_responses, step=response_step,
    )
    for_each_solution(steps, summaries, pool)
    return dof


def respond(
    Summaries summaries not None, Regulariser regulariser not None, alphas, listed not None, pool
):
    """For each listed fit: how z and c respond to each entry of Qᵀy, and the dof."""
    z = np.zeros((len(listed), summaries.stride, summaries.model.size))
    c = np.zeros(z.shape)
    cdef Responses task
    task.z, task.c, task.lengths = first_matrix(z), first_matrix(c), NULL
    return z, c, fill(task, summaries, regulariser, alphas, listed, pool)


def response_lengths(
    Summaries summaries not None, Regulariser regulariser not None, alphas, listed not None, pool
):
    """The `term_lengths` of c and the dof from `respond`, without the memory for all responses."""
    cdef Py_ssize_t size = summaries.model.size
    lengths = np.empty((len(listed), size))
    cdef Responses task
    task.z = task.c = Matrix(data=NULL, rows=size, columns=summaries.stride, stride=size)
    task.lengths = <double*>address(lengths)
    return lengths, fill(task, summaries, regulariser, alphas, listed, pool)


def term_lengths(c):
    """The norm of each term's response to all entries of Qᵀy, with no overflow on the way."""
    c = np.ascontiguousarray(c, float)
    lengths = np.empty((len(c), c.shape[2]))
    cdef Matrix first = first_matrix(c)
    cdef double* out = <double*>address(lengths)
    cdef Py_ssize_t count = len(c), fit
    with nogil:
        for fit in range(count):
            write_lengths(nth_matrix(first, fit), out, fit)
    return lengths


def stacked_product(a, b):
    """`a @ b`. NumPy's BLAS has threads of its own, which would compete with those of SciPy's."""
    if len(a) != 1 or not (a.size and b.size):
        return a @ b
    require(len(b) == 1 and a.shape[2] == b.shape[1], "matrices that can be multiplied")
    a, b = np.ascontiguousarray(a, float), np.ascontiguousarray(b, float)
    out = np.zeros((1, a.shape[1], b.shape[2]))
    cdef Matrix left = first_matrix(b), right = first_matrix(a), product = first_matrix(out)
    with nogil:
        gemm(left, False, right, product)
    return out
