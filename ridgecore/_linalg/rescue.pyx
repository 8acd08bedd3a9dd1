"""Hand a polynomial's problem to `decimals`. This is the only solver that takes the GIL."""

from ridgecore._linalg.dense cimport column
from ridgecore._linalg.problem cimport Tier, side_of
from ridgecore._linalg.summary cimport Summary
from ridgecore._linalg.wide cimport Wide, rescaled, wide

cdef extern from "Python.h":
    void PyErr_SetInterrupt()


cdef tuple unpacked(Wide value):
    return value.high, value.low, value.scale


cdef bint exchange_with_python(const Problem* problem, Answer* answer) except -1:
    from ridgecore._linalg import decimals  # Rarely needed.

    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t size = summary.factor.columns, rows = summary.factor.rows, i, j, k
    solutions = decimals.solve(decimals.Polynomial(
        [summary.basis.node[k] for k in range(size)],
        [summary.basis.scale[k] for k in range(size)],
        summary.basis.chebyshev,
        [[column(summary.factor, k)[i] for i in range(rows)] for k in range(size)],
        [[unpacked(side_of(summary, j, i)) for i in range(rows)] for j in range(answer.z.columns)],
        [unpacked(problem.weight[k] if problem.tier[k] else wide(0)) for k in range(size)],
        [<int>(problem.tier[k] or Tier.PENALISED) - <int>Tier.PENALISED for k in range(size)],
    ))
    for j in range(answer.z.columns if solutions else 0):
        z, c, misfit = solutions[j]
        answer.misfit[j] = misfit
        for k in range(size):
            column(answer.z, j)[k], answer.c[j * size + k] = z[k], rescaled(c[k][0], 0, c[k][2])
    return solutions is not None


cdef bint solve_in_decimals(const Problem* problem, Answer* answer) noexcept nogil:
    """Replace z, c and the misfits. Returns False if it could not."""
    with gil:
        try:
            return exchange_with_python(problem, answer)
        except KeyboardInterrupt:
            PyErr_SetInterrupt()  # Raised again once Python has control.
        except (ArithmeticError, MemoryError):
            pass
    return False
