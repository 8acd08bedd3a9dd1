"""Least squares of full rank: back substitution in Rz = Qᵀy."""

from ridgecore._numerics.dense cimport column, copy, solve_upper, vector
from ridgecore._numerics.double_double cimport DoubleDouble, dd, plus, to_double
from ridgecore._numerics.workspace cimport take, take_doubles
from ridgecore._solvers.penalty cimport weigh_terms
from ridgecore._solvers.problem cimport precise_misfit
from ridgecore._summary.basis cimport apply_change
from ridgecore._summary.record cimport Summary, tail


cdef bint refine(Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Correct the z of a single target from residuals in extra precision, and find its c."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t size = answer.z.rows, k
    cdef DoubleDouble* z = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    cdef DoubleDouble* misfit = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    cdef double* step = take_doubles(space, size)
    if not weigh_terms(problem, space):
        return False
    for k in range(size):
        z[k] = dd(answer.z.data[k])
    precise_misfit(summary, 0, z, misfit)
    for k in range(size):
        step[k] = to_double(misfit[k])
    solve_upper(summary.factor, False, vector(step, size))
    for k in range(size):
        z[k] = plus(z[k], dd(step[k]))
    z[0] = plus(z[0], dd(tail(summary, 0).shift))
    for k in range(size):
        answer.z.data[k] = to_double(z[k])
    apply_change(&problem.monomial, z, answer.c)
    return True


cdef bint solve_triangular(Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Returns False only if memory runs out."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t j
    copy(summary.rotated, answer.z)
    solve_upper(summary.factor, False, answer.z)
    answer.rcond = summary.head.rcond
    for j in range(answer.z.columns):
        answer.misfit[j] = 0
    if summary.rotated_low:
        return refine(problem, answer, space)
    for j in range(answer.z.columns):
        column(answer.z, j)[0] += tail(summary, j).shift
    answer.has_only_z = True
    return True
