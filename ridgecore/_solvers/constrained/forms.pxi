# The tableau of a problem. Its rows are z, then spare ones for the values and slopes of the curve
# that are constrained, then c, then Rz - Qᵀy.

from libc.math cimport fabs, isnan

from ridgecore._kernels.types cimport Basis, Kind, Matrix, Terms
from ridgecore._numerics.dense cimport column, reciprocal_power
from ridgecore._numerics.workspace cimport take_doubles
from ridgecore._solvers.problem cimport Constraints, Tier, side_of
from ridgecore._summary.basis cimport Change, raised, stem_of, triangle_start
from ridgecore._summary.rank cimport length_of, rank_threshold
from ridgecore._summary.record cimport Form, Summary

include "../../_summary/recurrence.pxi"
include "tableau.pxi"

cdef double POINT_ROUNDING = 10  # Over the root mean square of the rows' rounding.


# sign · form ≥ sign · bound, or with a sign of 0, form = bound.
cdef struct Condition:
    Py_ssize_t row
    int sign
    Real bound
    Real multiplier


cdef struct Solving:
    const Problem* problem
    const Constraints* constraints
    Workspace* space
    Tableau tableau  # Its first directions belong to the active conditions, in their order.
    Tableau start  # Before any inequality, with a solution for each target.
    Real* forms  # The tableau's first directions, which are the coefficients of its rows.
    Py_ssize_t c_row  # The first of c,
    Py_ssize_t fit_row  # and of Rz - Qᵀy.
    Status status  # UNFINISHED if these numbers are too short, INVALID for a contradiction.
    Py_ssize_t equalities
    Py_ssize_t fixed  # Active conditions that are never let go: those, and perhaps more.
    Py_ssize_t active
    Py_ssize_t rank  # The directions that the data determine, after the equalities.
    double condition  # Of those, as their pivots show it.
    Condition* conditions
    Real* shares  # By active condition: its share in a new form.
    Real* terms  # Scratch for two values of each.
    Observation* pending  # Scratch for each term, or each row of R.
    double* unit  # By term: what the tableau's z counts in, so that R's columns are alike.
    double* z  # Scratch.
    Real scale  # Of z, for the present target.
    long steps_left


cdef inline bint is_running(Solving* solving) noexcept nogil:
    if should_stop_if_large(solving.space, solving.tableau.size):
        return False
    return solving.status == Status.OK


cdef inline Real* solution_of(const Solving* solving) noexcept nogil:
    return column_of(&solving.tableau, solving.tableau.size)


cdef Tableau take_tableau(
    Py_ssize_t size, Py_ssize_t height, Py_ssize_t solutions, Workspace* space
) noexcept nogil:
    return Tableau(
        size=size, height=height, rows=height, solutions=1,
        entries=take_reals(space, height * (size + solutions)),
        deviation=take_reals(space, size), form_size=take_reals(space, height),
        gain=take_reals(space, height), links=<Link*>take(space, size + 1, sizeof(Link)),
        finite=root_of(from_dd(TIER)), noise=NOISE, open_noise=NOISE, least_pivot=1,
    )


cdef void fill_tableau(Solving* solving, const Real* monomial) noexcept nogil:
    """With nothing observed yet: each working term is a direction, and z is 0."""
    cdef const Summary* summary = solving.problem.summary
    cdef const Change* change = &solving.problem.monomial
    cdef Tableau* tableau = &solving.tableau
    cdef Py_ssize_t size = tableau.size, i, k, entry
    cdef Real tier = from_dd(TIER), unit
    cdef Real* direction
    clear_column(tableau.entries, tableau.height * (size + 1))
    clear_column(tableau.form_size, tableau.height)
    for k in range(size):
        solving.unit[k] = 1
        if summary.basis.terms.kind != Kind.POLYNOMIAL:
            solving.unit[k] = reciprocal_power(length_of(summary, k) / summary.factor.data[0])
        unit = real(solving.unit[k])
        direction = column_of(tableau, k)
        direction[k] = real(1)
        for entry in range(change.start[k], change.start[k + 1]):
            direction[solving.c_row + change.row[entry]] = mul(monomial[entry], unit)
        for i in range(summary.factor.rows):
            direction[solving.fit_row + i] = mul(real(column(summary.factor, k)[i]), unit)
        for i in range(tableau.height):
            tableau.form_size[i] = largest_of(direction[i], tableau.form_size[i])
        tableau.deviation[k] = mul(tier, mul(tier, tier))
    memcpy(solving.forms, tableau.entries, size * tableau.height * sizeof(Real))


cdef Solving* open_solving(const Problem* problem, Workspace* space) noexcept nogil:
    """The problem must be weighed. NULL if the workspace fails."""
    cdef const Constraints* constraints = problem.penalty.constraints
    cdef Py_ssize_t size = problem.monomial.size, rows = problem.summary.factor.rows
    cdef Py_ssize_t spare = constraints.points.columns + size * (constraints.ranges.columns > 0)
    cdef Py_ssize_t c_row = size + min(spare, size + 1), height = c_row + size + rows
    cdef Real* monomial = take_reals(space, problem.monomial.start[size])
    cdef Solving* solving = <Solving*>take(space, 1, sizeof(Solving))
    if space.failed:
        return NULL
    solving[0] = Solving(
        problem=problem, constraints=constraints, space=space,
        tableau=take_tableau(size, height, max(problem.summary.rotated.columns, 1), space),
        start=take_tableau(size, height, 1, space),
        forms=take_reals(space, size * height), c_row=c_row, fit_row=c_row + size,
        status=Status.OK, equalities=0, fixed=0, active=0, rank=0, condition=1,
        conditions=<Condition*>take(space, size, sizeof(Condition)),
        shares=take_reals(space, size), terms=take_reals(space, 2 * size),
        pending=<Observation*>take(space, max(size, rows), sizeof(Observation)),
        unit=take_doubles(space, size), z=take_doubles(space, size), scale=real(0),
        steps_left=0,
    )
    if space.failed:
        return NULL
    fill_values(&problem.monomial, monomial)
    fill_tableau(solving, monomial)
    return solving


cdef bint is_too_far(const Solving* solving) noexcept nogil:
    """Whether some term at a point dwarfs its values on the data by more than `Real` can lose."""
    cdef Py_ssize_t k
    for k in range(solving.tableau.size):
        if not fabs(rounded_off(solving.terms[k])) * solving.unit[k] <= MOST_LOSS:
            return True
    return False


cdef void find_terms(Solving* solving, const Real* x, Py_ssize_t order) noexcept nogil:
    """A derivative of each working term, by that of the recurrence. x counts from the origin."""
    cdef const Basis* basis = &solving.problem.summary.basis
    cdef const Terms* terms = basis.terms
    cdef Real* new = solving.terms
    cdef Real* old = new + terms.size
    cdef Py_ssize_t m, k, at
    cdef Real value
    for m in range(order + 1):
        memcpy(old, new, terms.size * sizeof(Real))
        new[0] = real(m == 0)
        for k in range(1, terms.size):
            at = terms.variable[k] * (terms.degree + 1) + terms.power[k] - 1
            value = mul(sub(x[terms.variable[k]], real(basis.node[at])), new[terms.parent[k]])
            if m:
                value = add(value, mul(real(m), old[k - 1]))
            new[k] = mul(real(basis.scale[at]), value)
            if basis.chebyshev and k > 1:
                new[k] = sub(new[k], new[k - 2])
        if m == 0 and is_too_far(solving):
            solving.status = Status.UNFINISHED
    if terms.kind != Kind.POLYNOMIAL:
        for k in range(terms.size):
            new[k] = mul(real(solving.unit[k]), new[k])


cdef Py_ssize_t write_form(Solving* solving) noexcept nogil:
    """Put the form whose coefficients are `terms` in a spare row, and return that."""
    cdef Tableau* tableau = &solving.tableau
    cdef Py_ssize_t row = tableau.size, j = 0, i, k
    cdef Real* entries
    while j < solving.active:
        j += 1
        if solving.conditions[j - 1].row == row:
            row += 1
            j = 0
    tableau.form_size[row] = real(0)
    for i in range(tableau.size):
        tableau.form_size[row] = largest_of(solving.terms[i], tableau.form_size[row])
    for k in range(tableau.size + 1):
        entries = column_of(tableau, k)
        entries[row] = real(0)
        for i in range(tableau.size):
            entries[row] = add(entries[row], mul(entries[i], solving.terms[i]))
    return row


cdef Py_ssize_t count_determined(const Solving* solving) noexcept nogil:
    cdef Py_ssize_t count = 0, k
    for k in range(solving.active, solving.tableau.size):
        count += not is_open(&solving.tableau, k)
    return count


cdef void allow_for_rounding(Solving* solving) noexcept nogil:
    """Dependent terms of several variables are so only to the rounding of R."""
    cdef const Summary* summary = solving.problem.summary
    cdef Py_ssize_t size = solving.tableau.size, i
    cdef Real* form_size = solving.tableau.form_size + solving.fit_row
    if summary.basis.terms.kind == Kind.POLYNOMIAL or summary.head.rank == size:
        return
    solving.tableau.open_noise = rank_threshold(summary)
    if solving.constraints.points.columns:  # They keep the rounding that the rows have lost.
        solving.tableau.open_noise += POINT_ROUNDING * summary.head.rounding
    for i in range(summary.factor.rows):
        if summary.head.form == Form.STIFF:
            form_size[i] = real(summary.row_size[i])
        else:
            form_size[i] = real(fabs(summary.factor.data[0]))


cdef void observe_data(Solving* solving) noexcept nogil:
    """Each target starts from the solution of the equalities."""
    cdef const Summary* summary = solving.problem.summary
    cdef Tableau* tableau = &solving.tableau
    cdef Py_ssize_t size = tableau.size, first = solving.fit_row, i, j
    cdef Real* solution
    tableau.solutions = summary.rotated.columns
    for j in range(tableau.solutions - 1, -1, -1):
        solution = column_of(tableau, size + j)
        for i in range(tableau.height):
            solution[i] = solution_of(solving)[i]
        for i in range(summary.factor.rows):
            solution[first + i] = sub(solution[first + i], from_dd(side_of(summary, j, i)))
    for i in range(summary.factor.rows):
        solving.pending[i] = Observation(first + i, solving.active, size, real(1))
    observe_all(tableau, solving.pending, summary.factor.rows, solving.space)
    solving.rank = count_determined(solving)


cdef void observe_penalty(Solving* solving) noexcept nogil:
    """Tier by tier. Those that vanish matter only while some direction is open."""
    cdef const Problem* problem = solving.problem
    cdef Py_ssize_t size = solving.tableau.size, count, row, k
    cdef Real faintness = real(1), own
    cdef int tier
    for tier in range(<int>Tier.PENALISED, <int>Tier.FREE, -1):
        count = 0
        for k in range(size):
            if <int>problem.tier[k] == tier:
                own = div(faintness, from_dd(problem.weight[k]))
                row = solving.c_row + k
                solving.pending[count] = Observation(row, solving.active, size, own)
                count += 1
        observe_all(&solving.tableau, solving.pending, count, solving.space)
        if solving.active + count_determined(solving) == size:
            return
        faintness = mul(faintness, from_dd(TIER))
