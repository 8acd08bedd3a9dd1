"""Nodes for Newton terms: Leja points of a sample and of the rows that it misrepresents."""

from libc.math cimport fabs, isfinite

from ridgecore._kernels.types cimport Block, Matrix
from ridgecore._numerics.blocks cimport tile_rows
from ridgecore._numerics.dense cimport column
from ridgecore._numerics.workspace cimport Mark
from ridgecore._passes.steps cimport NodeSearch, stopped
from ridgecore._passes.survey cimport sample_candidates
from ridgecore._passes.sweep cimport MAX_STRIPES, Sweep, open_sweep, run_stripes
from ridgecore._passes.tiles cimport tile_pitch, view_tile
from ridgecore._summary.basis cimport Candidates, add_candidate, use_newton


cdef enum:
    TERM_BOUND = 8  # Terms are scaled to between 1 and 2 on the candidates.


cdef struct Peak:
    double value
    double x
    double root


cdef void fold_peaks(
    const Sweep* sweep, double* total, double* part, double* scratch
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(sweep.width // 3):
        if (<Peak*>part)[k].value > (<Peak*>total)[k].value:
            (<Peak*>total)[k] = (<Peak*>part)[k]


cdef bint visit_peaks(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef Matrix tile = view_tile(sweep, block, scratch, sweep.width // 3)
    cdef Peak* peaks = <Peak*>sums
    cdef Py_ssize_t i, k
    cdef double value
    sweep.job.kernels.fill_terms(block, &sweep.plan.basis, tile)
    for k in range(tile.columns):
        value = sweep.job.kernels.peak(column(tile, k), tile.rows)
        if value > peaks[k].value:
            i = 0
            while fabs(column(tile, k)[i]) != value:
                i += 1
            peaks[k] = Peak(value, block.columns[0][i], scratch[i])
    return True


cdef Matrix find_peaks(Job* job, const Plan* plan, Py_ssize_t terms) noexcept nogil:
    """For each stripe, a column with the `Peak` of each term."""
    cdef Sweep sweep = open_sweep(job, plan, visit_peaks)
    sweep.fold = fold_peaks
    sweep.width = 3 * terms
    sweep.block_rows = tile_rows(terms)
    sweep.scratch = terms * tile_pitch(&sweep)
    sweep.row_cost = 6 * terms
    return run_stripes(&sweep)


cdef void keep_nodes(const Plan* plan, Candidates* candidates, Py_ssize_t known) noexcept nogil:
    """Of the candidates after those known, drop the ones that did not become nodes."""
    cdef Py_ssize_t i, k
    for k in range(plan.size):
        for i in range(known, candidates.count):
            if candidates.x[i] == plan.basis.node[k]:
                candidates.x[i], candidates.x[known] = candidates.x[known], candidates.x[i]
                candidates.strength[i], candidates.strength[known] = (
                    candidates.strength[known], candidates.strength[i]
                )
                known += 1
                break
    candidates.count = known


cdef bint add_peaks(Job* job, Plan* plan) noexcept nogil:
    """Look once for rows at which a term is too large. Returns whether that changed the nodes."""
    if plan.nodes.rounds_left == 0 or stopped(job):
        return False
    cdef Mark mark = job.space.top
    cdef Candidates* candidates = &plan.nodes.candidates
    cdef Py_ssize_t terms = min(plan.size + 1, plan.basis.terms.size), i, k
    cdef Py_ssize_t known = candidates.count
    cdef Matrix peaks = find_peaks(job, plan, terms)
    cdef double bound = 0
    cdef Peak peak
    if stopped(job):
        return False
    for i in range(known):
        bound = max(bound, TERM_BOUND * candidates.strength[i])
    for i in range(peaks.columns):
        for k in range(terms):
            peak = (<Peak*>column(peaks, i))[k]
            # A term that vanishes on the candidates must vanish everywhere.
            if peak.value > (bound if k < plan.size else 0):
                add_candidate(candidates, peak.x, peak.root)
    job.space.top = mark
    if candidates.count == known:
        plan.nodes.rounds_left = 0
        return False
    plan.nodes.rounds_left -= 1
    plan.size = use_newton(&plan.basis, candidates[0], job.space)
    keep_nodes(plan, candidates, known)
    return True


cdef bint improve_nodes(Job* job, Plan* plan) noexcept nogil:
    """Until no row stands out. Returns whether that changed the nodes."""
    cdef bint changed = False
    while add_peaks(job, plan):
        changed = True
    return changed


cdef void add_ends(Candidates* candidates, Matrix ends) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(ends.columns):
        for i in range(ends.rows):
            if isfinite(column(ends, j)[i]):
                add_candidate(candidates, column(ends, j)[i], 1)


cdef void choose_nodes(Job* job, Plan* plan, Matrix ends) noexcept nogil:
    """Set the plan's basis and size. An earlier pass must have shown whether there are gaps."""
    cdef Py_ssize_t size = plan.basis.terms.size
    cdef Py_ssize_t rounds = 0 if job.resident else 2 * size + 8
    cdef Py_ssize_t spare = (rounds + MAX_STRIPES) * size + 2 * MAX_STRIPES if rounds else 0
    plan.nodes = NodeSearch(sample_candidates(job, 0, spare), rounds)
    plan.size = 0
    if stopped(job):
        return
    # The ends of the stripes usually show the tails, but the weights of their rows are not known.
    cdef bint has_ends = ends.columns > 1 and job.rows.weight == NULL
    if has_ends:
        add_ends(&plan.nodes.candidates, ends)
    if plan.nodes.candidates.count:
        plan.size = use_newton(&plan.basis, plan.nodes.candidates, job.space)
    if not has_ends:
        add_peaks(job, plan)
