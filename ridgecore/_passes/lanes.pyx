"""The first route of small fits: plan, accumulate, factor and solve with one in each lane.

A fit that needs any care is left for the general routes. Lanes never mix, so a fit's bits do not
depend on its neighbours.
"""

from libc.math cimport fabs
from libc.string cimport memset

from ridgecore._kernels.dispatch cimport pack_kernels
from ridgecore._kernels.packs cimport (
    PACK, PACK_FIELDS, PACK_TERMS, Pack, PackedAnswer, PackedSummary,
)
from ridgecore._kernels.types cimport Extent, Kind
from ridgecore._numerics.dense cimport trusted
from ridgecore._numerics.workspace cimport take
from ridgecore._passes.chebyshev cimport MOMENT_FLOOR, suits_chebyshev
from ridgecore._passes.packing cimport LANE_ROWS, Packing, open_packing, survey_fits
from ridgecore._passes.series cimport rows_in_fit
from ridgecore._solvers.lanes cimport (
    LaneSolver, map_solution, open_solver, solve_lanes, store_solutions,
)
from ridgecore._summary.packed cimport SummaryMap, map_summary
from ridgecore._summary.record cimport Summary, are_uneven
from ridgecore._summary.records cimport Records, summary_of
from ridgecore._summary.rounding cimport may_hold_rounding


cdef enum:
    TINY_ROWS = 128  # Their packs take 40 kB of the caller's stack.
    TINY_TERMS = 4

# Roundings in each variable's range from which no rule about them applies to a trusted fit. A
# deviation is at least 1/20 of the range, or 1/2000 with weights that are not uneven.
cdef double MANY_ROUNDINGS = 1e6
cdef double MANY_WEIGHTED_ROUNDINGS = 1e8
# A term under this share of the fit needs the refinement of `fit_one` to keep its digits.
cdef double LEAST_TERM = 2e-3


cdef struct Lanes:
    PackedSummary* summary
    SummaryMap* map
    LaneSolver* solver
    Packing packing
    const LaneWork* task
    int count  # In use.
    Py_ssize_t places[PACK]  # Of their fits, in the work's list.
    double unwanted[PACK_FIELDS]  # Takes the records of lanes that failed.


cdef bint suits_lanes(const Batch* batch, const Terms* terms) noexcept nogil:
    if batch.series * batch.groups < PACK or batch.rows.root_weight:
        return False
    if batch.bounds == NULL and batch.rows.count > LANE_ROWS:
        return False
    return terms.kind != Kind.SURFACE and 2 <= terms.size <= PACK_TERMS


cdef inline void summarise_fits(Packing* packing, PackedSummary* summary) noexcept nogil:
    cdef double floor = MOMENT_FLOOR if summary.terms.kind == Kind.POLYNOMIAL else 0
    survey_fits(packing, summary)
    pack_kernels().summarise(&packing.rows, floor, summary)


cdef inline bint is_trusted(
    const Packing* packing, const PackedSummary* summary, int lane
) noexcept nogil:
    if not (summary.is_ordinary[lane] and trusted(summary.rcond[lane])):
        return False
    if not packing.rows.is_weighted:
        return True
    return not are_uneven(summary.lightest[lane], summary.weight[lane], summary.count[lane])


cdef inline bint is_fine(
    const Packing* packing, const PackedSummary* summary, int lane
) noexcept nogil:
    """Whether the rounding of the variables is sure not to matter."""
    cdef double many = MANY_WEIGHTED_ROUNDINGS if packing.rows.is_weighted else MANY_ROUNDINGS
    return summary.roundings[lane] > many


cdef inline void store_summaries(Lanes* lanes, const bint* is_kept) noexcept nogil:
    cdef const Records* records = lanes.task.work.records
    cdef double* designs[PACK]
    cdef double* targets[PACK]
    cdef Summary summary
    cdef int lane
    for lane in range(PACK):
        summary = summary_of(records, lanes.packing.fits[lane], 1)
        designs[lane] = <double*>summary.head if is_kept[lane] else lanes.unwanted
        targets[lane] = summary.rotated.data if is_kept[lane] else lanes.unwanted
    pack_kernels().store_records(&lanes.map.design.fields, designs)
    pack_kernels().store_records(&lanes.map.target.fields, targets)


cdef void judge_rounding(Lanes* lanes, int lane, bint* is_kept, bint* is_plain) noexcept nogil:
    """By the rules of the general routes, from the record."""
    cdef Summary summary = summary_of(lanes.task.work.records, lanes.packing.fits[lane], 1)
    cdef Extent extent = Extent(low=summary.head.low, high=summary.head.high, total=0)
    is_kept[lane] = not summary.basis.chebyshev or suits_chebyshev(&summary.basis, extent)
    is_plain[lane] = is_kept[lane] and not may_hold_rounding(&summary)


cdef void fit_lanes(Lanes* lanes) noexcept nogil:
    cdef const LaneWork* task = lanes.task
    cdef Packing* packing = &lanes.packing
    cdef bint is_kept[PACK]
    cdef bint is_plain[PACK]
    cdef int lane
    for lane in range(lanes.count, PACK):
        packing.fits[lane] = packing.fits[0]
    summarise_fits(packing, lanes.summary)
    for lane in range(PACK):
        is_kept[lane] = is_plain[lane] = is_trusted(packing, lanes.summary, lane)
    store_summaries(lanes, is_kept)
    for lane in range(lanes.count):
        if is_kept[lane] and not is_fine(packing, lanes.summary, lane):
            judge_rounding(lanes, lane, is_kept, is_plain)
        task.work.settled[lanes.places[lane]] = is_kept[lane]
    if task.strengths:
        solve_lanes(lanes.solver, packing.fits, is_plain)
        store_solutions(lanes.solver, packing.fits, task.solutions)
        for lane in range(lanes.count):
            task.solved[lanes.places[lane]] = lanes.solver.is_solved[lane]
    lanes.count = 0


cdef Outcome fit_in_lanes(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil:
    """Of a `LaneWork`."""
    cdef Lanes lanes
    lanes.task = <const LaneWork*>context
    cdef const Work* work = &lanes.task.work
    cdef Py_ssize_t columns = work.batch.rows.variables + 2, place
    lanes.count = 0
    lanes.summary = <PackedSummary*>take(space, 1, sizeof(PackedSummary))
    lanes.map = <SummaryMap*>take(space, 1, sizeof(SummaryMap))
    lanes.solver = <LaneSolver*>take(space, 1, sizeof(LaneSolver))
    lanes.packing.rows.values = <Pack*>take(space, LANE_ROWS * columns, sizeof(Pack))
    if space.failed:
        return Outcome.NO_MEMORY
    lanes.summary.terms = work.records.terms
    open_packing(&lanes.packing, work.batch, lanes.summary)
    map_summary(lanes.map, lanes.summary)
    if lanes.task.strengths:
        open_solver(lanes.solver, lanes.summary, lanes.task.strengths)
        map_solution(lanes.solver)
    for place in range(start, stop):
        if rows_in_fit(work.batch, work.fits[place]) <= LANE_ROWS:
            lanes.places[lanes.count] = place
            lanes.packing.fits[lanes.count] = work.fits[place]
            lanes.count += 1
        if lanes.count == PACK or (lanes.count and place == stop - 1):
            fit_lanes(&lanes)
    return Outcome.DONE


cdef inline bint has_all_digits(
    const PackedAnswer* answer, const PackedSummary* summary
) noexcept nogil:
    cdef double size = fabs(summary.shift[0]) + answer.total[0], term, least = size
    cdef Py_ssize_t k
    for k in range(summary.terms.size):
        term = fabs(answer.c[k][0]) * answer.reach[k][0]
        size, least = max(size, term), min(least, term)
    return least > LEAST_TERM * size


cdef bint fit_tiny(
    const Rows* rows, Py_ssize_t degree, const Strengths* strengths, double* coef, double* rss
) noexcept nogil:
    """One polynomial or linear fit, with no record and no allocation. False leaves it undone."""
    cdef Terms terms
    cdef Batch batch
    cdef Packing packing
    cdef PackedSummary summary
    cdef LaneSolver solver
    cdef Pack values[TINY_ROWS * (TINY_TERMS + 1)]
    cdef Py_ssize_t k
    terms.variables, terms.size = rows.variables, rows.variables * degree + 1
    terms.kind = Kind.POLYNOMIAL if rows.variables == 1 else Kind.LINEAR
    if not (2 <= terms.size <= TINY_TERMS and rows.count <= TINY_ROWS):
        return False
    batch.rows, batch.series, batch.groups = rows[0], 1, 1
    batch.bounds, batch.dealt = NULL, False
    batch.x.ndim = batch.y.ndim = batch.weight.ndim = 0
    batch.y.first = rows.columns[rows.variables]
    if rows.weight:
        batch.weight.first = rows.weight[0]
    summary.terms = &terms
    open_packing(&packing, &batch, &summary)
    open_solver(&solver, &summary, strengths)
    memset(packing.fits, 0, sizeof(packing.fits))
    packing.rows.values = values
    packing.rows.lanes = solver.problem.lanes = 1
    summarise_fits(&packing, &summary)
    cdef bint is_plain = is_trusted(&packing, &summary, 0) and is_fine(&packing, &summary, 0)
    solve_lanes(&solver, packing.fits, &is_plain)
    if not (solver.is_solved[0] and has_all_digits(&solver.answer, &summary)):
        return False
    for k in range(terms.size):
        coef[k] = solver.answer.c[k][0]
    rss[0] = solver.answer.residual[0] * solver.answer.residual[0]
    return True
