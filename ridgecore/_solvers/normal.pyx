"""The usual ridge solver: dposv on H = RᵀR + MᵀW²M, for c = Mz.

An intercept that is not free stays out of H, where it would ruin the condition for x far from 0.
With g the first row of M and slack = 1 / W[0]², it enters through a multiplier m:

    H z + g m = Rᵀd,    c[0] = g·z + shift = slack * m
"""

from libc.math cimport INFINITY, hypot
from libc.string cimport memchr

from ridgecore._kernels.types cimport Matrix, Update
from ridgecore._numerics.dense cimport (
    add_gram, add_scaled, cancels, clear, column, copy, dot, multiply_upper, norm, part,
    solve_positive, solve_upper, suits_product, trusted, vector,
)
from ridgecore._numerics.double_double cimport (
    DoubleDouble, add_product, dd, negated, over, plus, times, to_double,
)
from ridgecore._numerics.runner cimport run_tasks, slots_for
from ridgecore._numerics.workspace cimport (
    Mark, should_stop, should_stop_if_large, take, take_doubles, take_matrix,
)
from ridgecore._solvers.problem cimport GRADED_LIMIT, Tier, precise_misfit
from ridgecore._summary.basis cimport Change, apply_change, apply_transposed
from ridgecore._summary.record cimport Summary, tail


cdef enum:
    PANEL = 128  # Targets that are solved together, in the L2 cache.
    THREADED_TERMS = 1024  # Up to here panels go to our threads. Beyond, BLAS starts its own.


cdef struct System:
    const Problem* problem
    Py_ssize_t size
    bint is_constrained  # The intercept is not free.
    Matrix solutions
    Matrix upper  # The Cholesky factor of H.
    double* g
    double* response  # H⁻¹g
    double slack
    double stiffness  # g·H⁻¹g + slack
    double* step
    char* has_c  # By target.
    double* multipliers  # For a panel of targets,
    Matrix misfits  # as are these: Qᵀy - Rz.
    DoubleDouble* z
    DoubleDouble* work


cdef void add_penalty(
    const Problem* problem, Matrix h, double* scratch, Workspace* space
) noexcept nogil:
    cdef const Change* m = &problem.monomial
    cdef double* scaled = scratch + m.size
    cdef Py_ssize_t i, k, entry, row
    clear(vector(scratch, m.size))
    for k in range(m.size):
        if should_stop_if_large(space, m.size):
            return
        for entry in range(m.start[k], m.start[k + 1]):
            row = m.row[entry]
            scaled[entry] = 0
            if row and problem.tier[row] == Tier.PENALISED:
                scaled[entry] = to_double(times(problem.weight[row], m.value[entry]))
            scratch[row] = scaled[entry]
        for i in range(k + 1):
            for entry in range(m.start[i], m.start[i + 1]):
                column(h, k)[i] += scaled[entry] * scratch[m.row[entry]]
        for entry in range(m.start[k], m.start[k + 1]):
            scratch[m.row[entry]] = 0


cdef void apply_inverse(const System* system, Matrix b) noexcept nogil:
    solve_upper(system.upper, True, b)
    solve_upper(system.upper, False, b)


cdef void write_sides(const Summary* summary, Py_ssize_t first, Matrix out) noexcept nogil:
    """Rᵀd for the targets from this one on."""
    cdef Matrix r = summary.factor, d = part(summary.rotated, 0, r.rows, first, out.columns)
    cdef Py_ssize_t j, k
    if suits_product(r.columns, d.columns):
        multiply_upper(r, True, d, Update.ASSIGN, out)
        return
    for j in range(d.columns):
        for k in range(r.columns):
            column(out, j)[k] = dot(column(r, k), column(d, j), r.rows)


cdef void solve_panel(void* context, Py_ssize_t index, int slot) noexcept nogil:
    """The first target is in no panel: it was solved with the factor."""
    cdef const System* system = <const System*>context
    cdef Py_ssize_t first = 1 + index * PANEL
    cdef Py_ssize_t count = min(<Py_ssize_t>PANEL, system.solutions.columns - first)
    cdef Matrix z = part(system.solutions, 0, system.size, first, count)
    write_sides(system.problem.summary, first, z)
    apply_inverse(system, z)


cdef bint solve_penalised(System* system, Answer* answer, Workspace* space) noexcept nogil:
    cdef const Summary* summary = system.problem.summary
    cdef Py_ssize_t size = system.size, j
    cdef Py_ssize_t panels = (answer.z.columns + PANEL - 2) // PANEL
    cdef int slots = slots_for(system.problem.runner, panels) if size <= THREADED_TERMS else 1
    cdef double* scratch = take_doubles(space, size + system.problem.monomial.start[size])
    system.upper = take_matrix(space, size, size)
    if space.failed:
        return False
    clear(system.upper)
    add_gram(summary.factor, system.upper, space)
    add_penalty(system.problem, system.upper, scratch, space)
    write_sides(summary, 0, part(answer.z, 0, size, 0, 1))
    answer.rcond = solve_positive(system.upper, answer.z.data, 0, space)
    if not trusted(answer.rcond):
        return False
    system.solutions = answer.z
    if slots > 1:
        run_tasks(system.problem.runner, solve_panel, system, panels, slots)
        return not should_stop(space)
    for j in range(panels):
        if should_stop_if_large(space, size):
            return False
        solve_panel(system, j, 0)
    return True


cdef bint constrain_intercept(System* system) noexcept nogil:
    cdef const Problem* problem = system.problem
    cdef Py_ssize_t k
    for k in range(system.size):
        system.g[k] = to_double(problem.monomial.value[problem.monomial.start[k]])
        system.response[k] = system.g[k]
    apply_inverse(system, vector(system.response, system.size))
    if problem.tier[0] == Tier.PENALISED:
        system.slack = to_double(over(dd(1), times(problem.weight[0], problem.weight[0])))
    system.stiffness = dot(system.g, system.response, system.size) + system.slack
    return 1e-140 < system.stiffness < 1e140


cdef double enforce_intercept(const System* system, double* z, double excess) noexcept nogil:
    """Correct a solution with a free intercept, and return the multiplier."""
    if not system.is_constrained:
        return 0
    cdef double multiplier = (dot(system.g, z, system.size) + excess) / system.stiffness
    add_scaled(z, -multiplier, system.response, system.size)
    return multiplier


cdef void write_misfits(const System* system, Py_ssize_t first, Matrix z) noexcept nogil:
    """For the targets from this one on."""
    cdef Matrix r = system.problem.summary.factor
    cdef Matrix out = part(system.misfits, 0, r.rows, 0, z.columns)
    cdef Py_ssize_t j, k
    copy(part(system.problem.summary.rotated, 0, r.rows, first, z.columns), out)
    if suits_product(r.columns, z.columns):
        multiply_upper(r, False, z, Update.SUBTRACT, out)
        return
    for j in range(z.columns):
        for k in range(system.size):
            add_scaled(column(out, j), -column(z, j)[k], column(r, k), min(k + 1, r.rows))


cdef double refine(const System* system, Py_ssize_t target, double* multiplier) noexcept nogil:
    """Take one step from residuals in extra precision, and return the misfit."""
    cdef const Problem* problem = system.problem
    cdef Matrix r = problem.summary.factor
    cdef Py_ssize_t size = system.size, i, k
    cdef DoubleDouble* misfit = system.work
    cdef DoubleDouble* c = misfit + size
    cdef DoubleDouble* pull = c + size
    precise_misfit(problem.summary, target, system.z, misfit)
    apply_change(&problem.monomial, system.z, c)
    cdef double excess = to_double(plus(c[0], dd(tail(problem.summary, target).shift)))
    excess -= system.slack * multiplier[0]
    c[0] = dd(-multiplier[0])
    for k in range(1, size):
        c[k] = negated(times(c[k], times(problem.weight[k], problem.weight[k])))
        if problem.tier[k] != Tier.PENALISED:
            c[k] = dd(0)
    apply_transposed(&problem.monomial, c, pull)
    for k in range(size):
        for i in range(min(k + 1, r.rows)):
            pull[k] = add_product(pull[k], dd(column(r, k)[i]), misfit[i])
        system.step[k] = to_double(pull[k])
    apply_inverse(system, vector(system.step, size))
    multiplier[0] += enforce_intercept(system, system.step, excess)
    for k in range(size):
        system.z[k] = plus(system.z[k], dd(system.step[k]))
    precise_misfit(problem.summary, target, system.z, misfit)
    for i in range(r.rows):
        system.step[i] = to_double(misfit[i])
    return norm(system.step, r.rows)


cdef bint needs_refinement(const System* system, Py_ssize_t target, double misfit) noexcept nogil:
    cdef const Summary* summary = system.problem.summary
    cdef bint is_delicate
    if system.problem.is_probe:  # It has a target for each term, and no rss to get right.
        is_delicate = system.is_constrained or summary.head.rank != system.size
        return is_delicate and system.size <= GRADED_LIMIT
    if system.is_constrained or summary.rotated_low:
        return True
    cdef double residual = hypot(misfit, tail(summary, target).residual)
    cdef double ratio = residual / norm(column(summary.rotated, target), summary.factor.rows)
    return cancels(ratio * ratio, 1)


cdef bint finish(const System* system, Py_ssize_t target, Answer* answer) noexcept nogil:
    """Find the z and misfit of a target of the present panel, and its c unless z suffices."""
    cdef Py_ssize_t size = system.size, k
    cdef double* z = column(answer.z, target)
    cdef DoubleDouble* c = answer.c + target * size
    cdef double shift = tail(system.problem.summary, target).shift
    cdef double multiplier = system.multipliers[target % PANEL]
    cdef double misfit = norm(column(system.misfits, target % PANEL), system.misfits.rows)
    cdef bint precise = needs_refinement(system, target, misfit)
    for k in range(size):
        system.z[k] = dd(z[k])
    if precise:
        misfit = refine(system, target, &multiplier)
    system.z[0] = plus(system.z[0], dd(shift))
    for k in range(size):
        z[k] = to_double(system.z[k])
    system.has_c[target] = precise or system.is_constrained
    if system.has_c[target]:
        apply_change(&system.problem.monomial, system.z, c)
    if system.is_constrained:
        c[0] = dd(system.slack * multiplier)
    answer.misfit[target] = misfit
    return misfit < INFINITY


cdef bint finish_panel(
    const System* system, Py_ssize_t first, Answer* answer, Workspace* space
) noexcept nogil:
    """From the solutions with a free intercept."""
    cdef Py_ssize_t count = min(<Py_ssize_t>PANEL, answer.z.columns - first), j
    cdef Matrix z = part(answer.z, 0, system.size, first, count)
    cdef double shift
    for j in range(count):
        shift = tail(system.problem.summary, first + j).shift
        system.multipliers[j] = enforce_intercept(system, column(z, j), shift)
    write_misfits(system, first, z)
    for j in range(first, first + count):
        if should_stop_if_large(space, system.size) or not finish(system, j, answer):
            return False
    return True


cdef void complete_coefficients(const System* system, Answer* answer) noexcept nogil:
    """Those of many targets are left to the writer, which is quicker, if none needed care."""
    cdef Py_ssize_t size = system.size, count = answer.z.columns, j, k
    if suits_product(size, count) and not memchr(system.has_c, True, count):
        answer.has_only_z = True
        return
    for j in range(count):
        if not system.has_c[j]:
            for k in range(size):
                system.z[k] = dd(column(answer.z, j)[k])
            apply_change(&system.problem.monomial, system.z, answer.c + j * size)


cdef bint penalises_a_term(const Problem* problem) noexcept nogil:
    """Other than the constant."""
    cdef Py_ssize_t k
    for k in range(1, problem.monomial.size):
        if problem.tier[k] == Tier.PENALISED:
            return True
    return False


cdef bint solve_system(System* system, Answer* answer, Workspace* space) noexcept nogil:
    cdef const Summary* summary = system.problem.summary
    cdef Py_ssize_t j
    if penalises_a_term(system.problem):
        if not solve_penalised(system, answer, space):
            return False
    elif summary.head.rank == system.size:  # H = RᵀR is factored already.
        system.upper = summary.factor
        answer.rcond = summary.head.rcond
        copy(summary.rotated, answer.z)
        solve_upper(system.upper, False, answer.z)
    else:
        return False
    if system.is_constrained and not constrain_intercept(system):
        return False
    for j from 0 <= j < answer.z.columns by PANEL:
        if not finish_panel(system, j, answer, space):
            return False
    complete_coefficients(system, answer)
    return True


cdef bint solve_normal(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil:
    """Returns False if these equations cannot be trusted. R must be triangular."""
    cdef Mark mark = space.top
    cdef Py_ssize_t size = problem.monomial.size
    cdef Py_ssize_t panel = min(<Py_ssize_t>PANEL, answer.z.columns)
    cdef System system
    system.problem = problem
    system.size = size
    system.is_constrained = problem.tier[0] >= Tier.PENALISED
    system.slack = 0
    system.g = take_doubles(space, size)
    system.response = take_doubles(space, size)
    system.step = take_doubles(space, size)
    system.has_c = <char*>take(space, answer.z.columns, 1)
    system.multipliers = take_doubles(space, panel)
    system.misfits = take_matrix(space, problem.summary.factor.rows, panel)
    system.z = <DoubleDouble*>take(space, size, sizeof(DoubleDouble))
    system.work = <DoubleDouble*>take(space, 3 * size, sizeof(DoubleDouble))
    cdef bint solved = not space.failed and solve_system(&system, answer, space)
    space.top = mark
    return solved
