# The solver for penalties whose rows differ by any number of orders of magnitude.
#
# Once the tableau K is of order one, the residuals of its forms, with right-hand sides b, are
#
#     others = (I + KKᵀ)⁻¹(K b[unknowns] - b[others]),    unknowns = -Kᵀ others
#
# and each coefficient is read from the value of its own penalty form, without cancellation.

from libc.math cimport fabs, hypot

from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.dense cimport clear, norm, solve_positive
from ridgecore._numerics.workspace cimport Mark, take_matrix
from ridgecore._solvers.problem cimport Truncation, side_of
from ridgecore._summary.basis cimport change_of_basis
from ridgecore._summary.far cimport has_far_nodes
from ridgecore._summary.record cimport UNKNOWN_RANK, Summary

include "weighted.pxi"
include "tableau.pxi"


cdef enum:
    MOST_ROW_ERROR = -36  # log2 of a sixth of the promised accuracy.


cdef struct Graded:
    Tableau tableau
    const Summary* summary
    double farthest_move
    Real* system  # The LDLᵀ factors of I + KKᵀ.
    Real* value  # Of each form.
    Real* scratch  # After `find_values`, the values of the unknowns.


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
        if should_stop_if_large(space, tableau.size):
            return 0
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
    cdef double reach = solver.farthest_move * norm(z, r.rows)
    for i in range(r.rows, r.columns):
        term = tableau.other[i] - r.rows - r.columns
        z[term] = rounded_off(inner_product(solver.scratch, row_of(tableau, i), r.columns))
        if tableau.truncation:
            distance += fabs(z[term]) * norm(column(r, term), r.rows)
    cdef Py_ssize_t nonzero_columns = r.columns if tableau.truncation else r.rows
    for k in range(nonzero_columns - 1, -1, -1):
        term = term_at(tableau, k)
        if k < r.rows:
            share = div(fit[k], real(column(r, term)[k]))
        else:
            share = real(z[term] if distance <= reach else 0)
        z[term] = rounded_off(share)
        for i in range(min(k, r.rows)):
            fit[i] = sub(fit[i], mul(real(column(r, term)[i]), share))


cdef bint keeps_free_terms(
    const Problem* problem, const Tableau* tableau, Start start
) noexcept nogil:
    """Rows of the lower tiers are too small to show in K, but a polynomial needs their digits."""
    cdef Py_ssize_t i, k, term
    cdef Real entry
    if problem.summary.basis.terms.kind != Kind.POLYNOMIAL:
        return True
    if TRUST_ZEROS and start == Start.PRIMAL:
        return True
    for i in range(tableau.height):
        term = tableau.other[i] - tableau.height
        if term < 0 or problem.tier[term] >= Tier.VANISHING:
            continue
        for k in range(tableau.size):
            entry = row_of(tableau, i)[k]
            if start == Start.PRIMAL and not sign_of(entry):
                continue
            if errors_of(tableau, i)[k] > bits_of(entry) + MOST_LOG2_ERROR:
                return False
    return True


cdef bint keeps_coefficients(const Problem* problem, const Tableau* tableau) noexcept nogil:
    """A coefficient is how its penalty's form follows the data's, however small that is in K."""
    cdef Py_ssize_t i, k
    cdef double largest, error
    if TRUST_ZEROS or problem.truncation or problem.farthest_move == INFINITY:
        return True
    for i in range(tableau.height):
        if tableau.other[i] < tableau.height:
            continue
        largest = error = -INFINITY
        for k in range(tableau.size):
            if tableau.unknown[k] < tableau.height:
                largest = max(largest, bits_of(row_of(tableau, i)[k]))
                error = max(error, errors_of(tableau, i)[k])
        if error > largest + MOST_ROW_ERROR:
            return False
    return True


cdef void mark_undetermined(
    const Problem* problem, const Tableau* tableau, Answer* answer
) noexcept nogil:
    """Those are the unpenalised terms among the unknowns, and all that move with them."""
    cdef Py_ssize_t height = tableau.height, i, k, term
    for k in range(tableau.size):
        term = tableau.unknown[k] - height
        if term < 0 or problem.tier[term] >= Tier.PENALISED:
            continue
        answer.undetermined[term] = True
        for i in range(height):
            if sign_of(row_of(tableau, i)[k]):
                answer.undetermined[tableau.other[i] - height] = True


cdef Py_ssize_t truncated_rank(const Problem* problem, const Tableau* tableau) noexcept nogil:
    """R was cut to its rank, but a model without the constant may meet one row fewer."""
    cdef Py_ssize_t rows_met = 0, k
    for k in range(tableau.size):
        rows_met += tableau.unknown[k] < tableau.height
    if problem.tier[0] != Tier.FORBIDDEN or rows_met == tableau.height:
        return tableau.height
    for k in range(tableau.size):
        if problem.tier[k] == Tier.PENALISED:  # Then the penalty may be why a row is not met.
            return UNKNOWN_RANK
    return rows_met


cdef bint solve_from(
    const Problem* problem, Start start, Answer* answer, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t height = problem.summary.factor.rows, size = problem.monomial.size, j
    cdef Graded solver = Graded(
        tableau=make_tableau(problem, start, space),
        summary=problem.summary,
        farthest_move=problem.farthest_move,
        system=<Real*>take(space, height * height, sizeof(Real)),
        value=<Real*>take(space, height + size, sizeof(Real)),
        scratch=<Real*>take(space, height + size, sizeof(Real)),
    )
    if space.failed or not choose_unknowns(&solver.tableau, answer.z.data, space):
        return False
    if not keeps_free_terms(problem, &solver.tableau, start):
        return False
    if not keeps_coefficients(problem, &solver.tableau):
        return False
    answer.rcond = factor_system(&solver, space)
    if space.failed:
        return False
    mark_undetermined(problem, &solver.tableau, answer)
    if answer.rank == UNKNOWN_RANK:
        answer.rank = truncated_rank(problem, &solver.tableau)
    for j in range(answer.z.columns):
        if should_stop_if_large(space, size):
            return False
        answer.misfit[j] = find_values(&solver, j, column(answer.z, j))
        if problem.truncation:
            answer.misfit[j] = hypot(answer.misfit[j], problem.truncation.misfit[j])
        write_solution(&solver, answer.c + j * size, column(answer.z, j))
    return True


cdef bint attempt(
    const Problem* problem, Start start, Answer* answer, Workspace* space
) noexcept nogil:
    if should_stop(space):
        return False
    cdef Mark mark = space.top
    cdef bint solved = solve_from(problem, start, answer, space)
    space.top = mark
    return solved


cdef bint needs_long_numbers(const Problem* problem) noexcept nogil:
    """Beside a far value, terms may stand in for the constant by under double-double's rounding."""
    return problem.tier[0] == Tier.FORBIDDEN and has_far_nodes(&problem.summary.basis)


cdef bint solve_graded(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Try the quicker form first. Returns False if too much has cancelled.

    R must be a triangle beside zeros, or be described by the problem's truncation.
    """
    cdef Matrix r = problem.summary.factor
    if problem.truncation and not TRUST_ZEROS and needs_long_numbers(problem):
        return False
    if problem.truncation:
        return attempt(problem, Start.DUAL, answer, space)
    if r.rows < r.columns:
        return (
            attempt(problem, Start.DUAL, answer, space)
            or attempt(problem, Start.PRIMAL, answer, space)
        )
    if attempt(problem, Start.PRIMAL, answer, space):
        return True
    return TRY_BOTH_FORMS and attempt(problem, Start.DUAL, answer, space)
