"""The fourth step for each fit of a batch: solutions and paths.

Each call is a struct for its arguments, a step for one summary, and a function for Python.
"""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport NAN, fabs
from libc.stdint cimport int64_t
from libc.string cimport memset

from ridgecore._bindings.buffers cimport address, doubles, indices, require
from ridgecore._bindings.loop cimport (
    Fits, Turn, fits_of, for_each, for_each_fit, grain_for_fresh,
)
from ridgecore._bindings.records cimport Regulariser, Summaries
from ridgecore._bindings.solutions cimport Solutions, new_solutions
from ridgecore._kernels.dispatch cimport pack_kernels
from ridgecore._kernels.packs cimport PACK, PackedSummary
from ridgecore._numerics.dense cimport suits_product
from ridgecore._numerics.double_double cimport times, to_double
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Mark, Workspace, take
from ridgecore._solvers.lanes cimport (
    LaneSolver, is_plain, map_solution, open_solver, solve_lanes, store_solutions, suits_solver,
)
from ridgecore._solvers.penalty cimport pose_unit
from ridgecore._solvers.problem cimport Penalty, Problem, Tier
from ridgecore._solvers.solution cimport solution_width
from ridgecore._solvers.solve cimport solve, solve_path
from ridgecore._solvers.status cimport Status
from ridgecore._solvers.writer cimport write_failures
from ridgecore._summary.packed cimport SummaryMap, map_summary
from ridgecore._summary.record cimport Form, Summary, tail
from ridgecore._summary.records cimport Records, summary_of


cdef enum:
    RUN = 256  # Fits that are solved at once when they share a design and an alpha.
    RUN_PER_TERM = 8  # Each run factors its system anew, which this many hide.

# A y beyond this can overflow in a solver, which would take its whole run to another method.
cdef double HUGE_TARGET = 1e60


cdef Strengths strengths_of(Summaries summaries, Regulariser regulariser, alphas) except *:
    """`alphas` is an array of one value, or of one per fit."""
    cdef bint own = alphas.size != 1
    cdef const double* values = doubles(alphas, len(summaries) if own else 1)
    cdef Penalty penalty = regulariser.penalty_of(summaries.model)[0]
    penalty.alpha = alphas.max(initial=0) if own else values[0]
    return Strengths(penalty, values, own)


cdef inline Py_ssize_t run_of_alpha(
    const Strengths* strengths, Py_ssize_t fit, Py_ssize_t most
) noexcept nogil:
    """How many fits from this one on share its alpha."""
    cdef Py_ssize_t count = 1 if strengths.step else most
    while count < most and strengths.alphas[fit + count] == strengths.alphas[fit]:
        count += 1
    return count


cdef inline Py_ssize_t fit_at(const int64_t* listed, Py_ssize_t item) noexcept nogil:
    return listed[item] if listed else item


cdef inline void solve_records(
    const Records* records, const Py_ssize_t* fits, const SummaryMap* map, LaneSolver* solver
) noexcept nogil:
    cdef const char* designs[PACK]
    cdef const char* targets[PACK]
    cdef bint has_summary[PACK]
    cdef Summary summary
    cdef int lane
    for lane in range(PACK):
        summary = summary_of(records, fits[lane], 1)
        designs[lane], targets[lane] = <char*>summary.head, <char*>summary.rotated.data
        has_summary[lane] = is_plain(&summary)
    pack_kernels().load_records(designs, &map.design.fields)
    if not solver.problem.wants_response:
        pack_kernels().load_records(targets, &map.target.fields)
    solve_lanes(solver, fits, has_summary)


cdef Outcome take_lane_steps(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    cdef const LaneSteps* steps = <const LaneSteps*>context
    cdef Turn turn = Turn(context=steps.context, item=start, runner=runner, space=space)
    cdef PackedSummary* packed = <PackedSummary*>take(space, 1, sizeof(PackedSummary))
    cdef SummaryMap* map = <SummaryMap*>take(space, 1, sizeof(SummaryMap))
    cdef LaneSolver* solver = <LaneSolver*>take(space, 1, sizeof(LaneSolver))
    cdef Mark mark = space.top
    cdef Py_ssize_t fits[PACK]
    cdef Py_ssize_t first
    cdef Summary summary
    cdef int count, lane
    if space.failed:
        return Outcome.NO_MEMORY
    memset(packed, 0, sizeof(PackedSummary))
    packed.terms = steps.fits.records.terms
    map_summary(map, packed)
    open_solver(solver, packed, steps.strengths)
    map_solution(solver)
    solver.problem.wants_response = steps.wants_response
    for first from start <= first < stop by PACK:
        count = min(<Py_ssize_t>PACK, stop - first)
        for lane in range(PACK):
            fits[lane] = fit_at(steps.fits.listed, first + min(lane, count - 1))
        solve_records(steps.fits.records, fits, map, solver)
        turn.item = first
        steps.write(&turn, solver, fits, count)
        for lane in range(count):
            if solver.is_solved[lane]:
                continue
            turn.item = first + lane
            summary = summary_of(steps.fits.records, fits[lane], 1)
            steps.step(&turn, &summary)
            space.top = mark
            if space.failed:
                return Outcome.NO_MEMORY
    return Outcome.DONE


cdef int for_each_solution(LaneSteps steps, Summaries summaries, pool) except -1:
    """In lanes, if there are enough fits and they come one at a time."""
    cdef bint is_batch = len(summaries) >= PACK and steps.fits.items.grain == 1
    if not (is_batch and suits_solver(&summaries.model.terms, &steps.strengths.penalty)):
        return for_each_fit(steps.step, steps.context, steps.fits, pool)
    steps.fits.items.grain = PACK * grain_for_fresh(steps.fits.items.count // PACK, PACK * 128)
    steps.fits.items.cost /= PACK
    return for_each(take_lane_steps, &steps, steps.fits.items, pool)


cdef struct Solving:
    Strengths strengths
    const int64_t* listed
    double* records


cdef Outcome solve_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Solving* task = <const Solving*>turn.context
    cdef Py_ssize_t fit = fit_at(task.listed, turn.item), end = fit + summary.rotated.columns, count
    cdef Py_ssize_t width = solution_width(summary.basis.terms)
    cdef Penalty penalty
    turn.space.many_fits |= task.listed != NULL
    while fit < end and not turn.space.failed:
        penalty = penalty_at(&task.strengths, fit)
        count = run_of_alpha(&task.strengths, fit, end - fit)
        summary.rotated.columns = count
        solve(summary, &penalty, task.records + fit * width, turn.runner, turn.space)
        summary.rotated.data += count * summary.rotated.stride
        fit += count
    return Outcome.DONE


cdef void write_solutions(
    const Turn* turn, LaneSolver* solver, const Py_ssize_t* fits, int count
) noexcept nogil:
    store_solutions(solver, fits, (<const Solving*>turn.context).records)


cdef int solve_into(
    Solutions solutions, Summaries summaries, Strengths strengths, Fits fits, pool
) except -1:
    cdef Solving task = Solving(strengths, fits.listed, solutions.first)
    cdef LaneSteps steps = LaneSteps(
        fits=fits, strengths=&task.strengths, context=&task, wants_response=False,
        write=write_solutions, step=solve_step,
    )
    return for_each_solution(steps, summaries, pool)


cdef Solutions solve_fits(Summaries summaries, Regulariser regulariser, alphas, bint in_runs, pool):
    cdef Solutions solutions = new_solutions((len(summaries),), summaries.model.size)
    cdef Fits fits = fits_of(summaries, None, 1)
    if in_runs and 2 * len(summaries.designs) < len(summaries):
        fits.items.grain = max(<Py_ssize_t>RUN, RUN_PER_TERM * summaries.stride)
        fits.items.cost = 2000 + 20.0 * summaries.model.size * summaries.stride
    solve_into(solutions, summaries, strengths_of(summaries, regulariser, alphas), fits, pool)
    return solutions


cdef inline bint is_huge(const Summary* summary) noexcept nogil:
    cdef double size = fabs(tail(summary, 0).shift) + tail(summary, 0).residual
    cdef Py_ssize_t i
    for i in range(summary.rotated.rows):
        size += fabs(summary.rotated.data[i])
    return size > HUGE_TARGET or summary.head.form == Form.OVERFLOWED


cdef list huge_fits(Summaries summaries):
    cdef list found = []
    cdef Summary summary
    cdef Py_ssize_t fit
    for fit in range(len(summaries)):
        summary = summary_of(&summaries.records, fit, 1)
        if is_huge(&summary):
            found.append(fit)
    return found


cdef Summaries with_zeros_for(Summaries summaries, list fits):
    """As if these fits had a y of zeros on the most common design."""
    targets = summaries.targets.copy()
    targets[fits] = 0
    design_of = summaries.design_of.copy()
    design_of[fits] = np.bincount(np.delete(design_of, fits), minlength=1).argmax()
    changed = Summaries(summaries.model, summaries.stride, summaries.designs, targets, design_of)
    return changed.take(np.arange(len(changed)))


cdef Solutions solve_in_runs(Summaries summaries, Regulariser regulariser, alphas, pool):
    """Huge fits are solved apart. Zeros hold their places, on which the others' bits depend."""
    cdef list huge = huge_fits(summaries)
    if not huge:
        return solve_fits(summaries, regulariser, alphas, True, pool)
    solutions = solve_fits(with_zeros_for(summaries, huge), regulariser, alphas, True, pool)
    alphas = alphas if alphas.size == 1 else alphas[huge]
    apart = solve_fits(summaries.take(huge), regulariser, alphas, False, pool)
    solutions.records[huge] = apart.records
    return solutions


def solve_all(Summaries summaries not None, Regulariser regulariser not None, alphas, pool):
    """Large fits that share a design and an alpha are brought together, to share a factor."""
    if summaries.design_of is None:
        return solve_fits(summaries, regulariser, alphas, False, pool)
    cdef bint is_large = suits_product(summaries.model.size, len(summaries))
    if alphas.size == 1 and (len(summaries.designs) == 1 or not is_large):
        return solve_in_runs(summaries, regulariser, alphas, pool)
    if not is_large:
        return solve_fits(summaries, regulariser, alphas, False, pool)
    alphas = np.broadcast_to(alphas, len(summaries))
    order = np.lexsort((alphas, summaries.design_of))
    solutions = solve_in_runs(summaries.take(order), regulariser, alphas[order], pool)
    solutions.records[order] = solutions.records.copy()
    return solutions


def mark_unfinished(Summaries summaries not None, Solutions solutions not None, listed):
    """Take back the solutions of fits for which a search could choose nothing."""
    require(solutions.count == len(summaries), "a solution for each fit")
    require(solutions.size == summaries.model.size, "a coefficient for each term")
    cdef const int64_t* fits = indices(listed, len(listed), len(summaries))
    cdef Summary summary
    cdef Py_ssize_t i
    for i in range(len(listed)):
        summary = summary_of(&summaries.records, fits[i], 1)
        write_failures(&summary, Status.UNFINISHED, solutions.first + fits[i] * solutions.width)


cdef struct Paths:
    const Penalty* penalty
    const double* alphas
    Py_ssize_t count  # Of each fit's alphas.
    double* records
    double* ceilings


cdef Outcome path_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Paths* task = <const Paths*>turn.context
    cdef Py_ssize_t first = turn.item * task.count
    cdef double* records = task.records + first * solution_width(summary.basis.terms)
    task.ceilings[turn.item] = solve_path(
        summary, task.penalty, task.alphas + first, task.count, records, turn.runner, turn.space
    )
    return Outcome.DONE


def solve_paths(Summaries summaries not None, Regulariser regulariser not None, alphas, pool):
    """Solutions for a row of ascending alphas per fit, and each lasso's ceiling."""
    alphas = np.ascontiguousarray(alphas, float)
    ceilings = np.empty(len(summaries))
    cdef Py_ssize_t count = alphas.shape[1]
    cdef Solutions solutions = new_solutions(alphas.shape, summaries.model.size)
    cdef Paths task = Paths(
        penalty=regulariser.penalty_of(summaries.model),
        alphas=doubles(alphas, len(summaries) * count),
        count=count,
        records=solutions.first,
        ceilings=<double*>address(ceilings),
    )
    for_each_fit(path_step, &task, fits_of(summaries, None, 1 + count), pool)
    return solutions, ceilings


cdef struct Standardising:
    const Penalty* penalty
    double* factors


cdef Outcome standardise_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Standardising* task = <const Standardising*>turn.context
    cdef Problem problem = pose_unit(summary, task.penalty, turn.space)
    cdef Py_ssize_t k
    cdef double square
    if turn.space.failed:
        return Outcome.NO_MEMORY
    for k in range(1, summary.factor.columns):
        if problem.tier[k] == Tier.PENALISED:
            square = to_double(times(problem.weight[k], problem.weight[k]))
            task.factors[k - 1] = square if square >= DBL_MIN else NAN
    return Outcome.DONE


def standardised_factors(Summaries summaries not None, Regulariser regulariser not None, fit, pool):
    """The factors that give one fit's ridge penalty without `standardize`.

    They are not finite where float64 cannot hold them.
    """
    listed = np.array([fit], np.int64)
    out = np.zeros(summaries.model.size - 1)
    cdef const Penalty* penalty = regulariser.penalty_of(summaries.model)
    cdef Standardising task = Standardising(penalty, <double*>address(out))
    for_each_fit(standardise_step, &task, fits_of(summaries, listed, 1), pool)
    return out
