# The solver for penalties whose rows differ by any number of orders of magnitude.
#
# Once the tableau K is of order one, the residuals of its forms, with right-hand sides b, are
#
#     others = (I + KKᵀ)⁻¹(K b[unknowns] - b[others]),    unknowns = -Kᵀ others
#
# and each coefficient is read from the value of its own penalty form, without cancellation.

from libc.math cimport INFINITY, fabs

from ridgecore._kernels.types cimport Basis, Kind, Matrix
from ridgecore._summary.basis cimport Change, change_of_basis, triangle_start
from ridgecore._numerics.dense cimport binary_exponent, clear, column, norm, solve_positive
from ridgecore._solvers.problem cimport FARTHEST_MOVE, TIER_GAP, Tier, side_of
from ridgecore._summary.record cimport UNKNOWN_RANK, Summary
from ridgecore._numerics.double_double cimport to_double, over
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix

include "../../_summary/recurrence.pxi"
include "tableau.pxi"


cdef struct Graded:
    Tableau tableau
    const Summary* summary
    Real* system  # The LDLᵀ factors of I + KKᵀ.
    Real* value  # Of each form.
    Real* scratch  # After `find_values`, the values of the unknowns.


cdef inline double rounded_off(Real value) noexcept nogil:
    return to_double(to_dd(value))


cdef double factor_system(Graded* solver, Workspace* space) noexcept nogil:
    """Returns the rcond. Doubles would do for the fit, but they cannot tell the tiers apart."""
    cdef const Tableau* tableau = &solver.tableau
    cdef Py_ssize_t height = tableau.height, i, j
    cdef Matrix rounded = take_matrix(space, height, height + 1)
    cdef Real* scratch = solver.scratch
    cdef Real* lower
    if space.failed:
        return 0
    clear(rounded)
    for i in range(height):
        lower = solver.system + i * height
        for j in range(i + 1):
            scratch[j] = add(
                real(i == j), inner_product(row_of(tableau, i), row_of(tableau, j), tableau.size)
            )
            column(rounded, i)[j] = rounded_off(scratch[j])
            scratch[j] = sub(scratch[j], inner_product(scratch, solver.system + j * height, j))
            if j < i:
                lower[j] = mul(scratch[j], solver.system[j * height + j])
        lower[i] = div(real(1), scratch[i])
    return solve_positive(rounded, column(rounded, height), 0, space)


cdef double find_values(Graded* solver, Py_ssize_t target, double* misfit) noexcept nogil:
    """Returns the norm of the data's residuals, for which `misfit` is room."""
    cdef const Tableau* tableau = &solver.tableau
    cdef Py_ssize_t height = tableau.height, size = tableau.size, i, j, k
    cdef Real* unknowns = solver.scratch
    cdef Real* others = unknowns + size
    cdef Real* value = solver.value
    cdef Real pull
    for i in range(height + size):
        value[i] = from_dd(side_of(solver.summary, target, i)) if i < height else real(0)
    for k in range(size):
        unknowns[k] = value[tableau.unknown[k]]
    for i in range(height):
        others[i] = sub(inner_product(unknowns, row_of(tableau, i), size), value[tableau.other[i]])
        others[i] = sub(others[i], inner_product(solver.system + i * height, others, i))
    for i in range(height - 1, -1, -1):
        others[i] = mul(others[i], solver.system[i * height + i])
        for j in range(i + 1, height):
            others[i] = sub(others[i], mul(solver.system[j * height + i], others[j]))
    for k in range(size):
        pull = real(0)
        for i in range(height):
            pull = add(pull, mul(row_of(tableau, i)[k], others[i]))
        value[tableau.unknown[k]] = unknowns[k] = sub(unknowns[k], pull)
        if tableau.unknown[k] < height:
            misfit[tableau.unknown[k]] = rounded_off(pull)
    for i in range(height):
        value[tableau.other[i]] = others[i]
        if tableau.other[i] < height:  # Adding b to the residual could cancel.
            misfit[tableau.other[i]] = rounded_off(others[i])
            value[tableau.other[i]] = inner_product(unknowns, row_of(tableau, i), size)
    return norm(misfit, height)


cdef void write_solution(Graded* solver, DoubleDouble* c, double* z) noexcept nogil:
    """Past R's triangle z comes from the tableau. The rest is what then gives the fit."""
    cdef const Tableau* tableau = &solver.tableau
    cdef Matrix r = solver.summary.factor
    cdef Real* fit = solver.value
    cdef Real share
    cdef double distance = 0
    cdef Py_ssize_t i, k, term
    for k in range(r.columns):
        c[k] = to_dd(mul(solver.value[r.rows + k], tableau.unweighting[k]))
    for i in range(r.rows):
        z[i] = rounded_off(fit[i])
    cdef double reach = FARTHEST_MOVE * norm(z, r.rows)
    for i in range(r.rows, r.columns):
        term = tableau.other[i] - r.rows - r.columns
        z[term] = rounded_off(inner_product(solver.scratch, row_of(tableau, i), r.columns))
        if tableau.dependent:
            distance += fabs(z[term]) * norm(column(r, term), r.rows)
    for k in range(r.columns - 1 if tableau.dependent else r.rows - 1, -1, -1):
        term = term_at(tableau, k)
        if k < r.rows:
            share = div(fit[k], real(column(r, term)[k]))
        else:
            share = real(z[term] if distance <= reach else 0)
        z[term] = rounded_off(share)
        for i in range(min(k, r.rows)):
            fit[i] = sub(fit[i], mul(real(column(r, term)[i]), share))


cdef bint keeps_free_terms(
    const Problem* problem, const Tableau* tableau, bint dual
) noexcept nogil:
    """Rows of the lower tiers are too small to show in K, but their terms need digits too."""
    cdef Py_ssize_t i, k, term
    cdef Real entry
    for i in range(tableau.height):
        term = tableau.other[i] - tableau.height
        for k in range(tableau.size if term >= 0 and problem.tier[term] < Tier.VANISHING else 0):
            entry = row_of(tableau, i)[k]
            if (dual or sign_of(entry)) and blur_of(tableau, i)[k] > bits_of(entry) + MOST_BLUR:
                return False
    return True


cdef void note_rank(const Problem* problem, const Tableau* tableau, Answer* answer) noexcept nogil:
    cdef Py_ssize_t height = tableau.height, met = 0, i, k, term
    for k in range(tableau.size):
        term = tableau.unknown[k] - height
        met += term < 0
        if term >= 0 and problem.tier[term] < Tier.PENALISED:
            answer.undetermined[term] = True
            for i in range(height):
                if sign_of(row_of(tableau, i)[k]):
                    answer.undetermined[tableau.other[i] - height] = True
    if answer.rank == UNKNOWN_RANK:
        answer.rank = met if problem.tier[0] == Tier.FORBIDDEN else height
        for k in range(tableau.size if met < height else 0):
            if problem.tier[0] == Tier.FORBIDDEN and problem.tier[k] == Tier.PENALISED:
                answer.rank = UNKNOWN_RANK


cdef bint solve_graded(
    const Problem* problem, const Dependent* dependent, bint dual, Answer* answer, Workspace* space
) noexcept nogil:
    """Returns False if too much has cancelled.

    R must be a triangle beside zeros or, in the dual form, have its other columns described.
    """
    cdef Mark mark = space.top
    cdef Py_ssize_t height = problem.summary.factor.rows, size = problem.monomial.size, j
    cdef Py_ssize_t rows = size if dual else height + size
    cdef Tableau tableau = Tableau(
        height, size, rows, rows, dependent,
        <Real*>take(space, rows * size, sizeof(Real)),
        take_doubles(space, rows * size),
        <int*>take(space, size, sizeof(int)),
        <int*>take(space, rows, sizeof(int)),
        <Real*>take(space, size, sizeof(Real)),
    )
    cdef Graded solver = Graded(
        tableau, problem.summary,
        <Real*>take(space, height * height, sizeof(Real)),
        <Real*>take(space, height + size, sizeof(Real)),
        <Real*>take(space, height + size, sizeof(Real)),
    )
    if not space.failed:
        fill(problem, dual, &solver.tableau, space)
    cdef bint solved = not space.failed and choose_unknowns(&solver.tableau, answer.z.data)
    if solved and problem.summary.basis.terms.kind == Kind.POLYNOMIAL and (dual or not TRUST_ZEROS):
        solved = keeps_free_terms(problem, &solver.tableau, dual)
    if solved:
        answer.rcond = factor_system(&solver, space)
        note_rank(problem, &solver.tableau, answer)
    for j in range(answer.z.columns if solved and not space.failed else 0):
        answer.misfit[j] = find_values(&solver, j, column(answer.z, j))
        write_solution(&solver, answer.c + j * size, column(answer.z, j))
    space.top = mark
    return solved
