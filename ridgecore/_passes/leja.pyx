"""Nodes for the careful route: Leja points of a sample and of the rows that it misrepresents."""

from libc.math cimport fabs, isfinite

from ridgecore._kernels.types cimport Block, Matrix
from ridgecore._numerics.blocks cimport pitch_for, tile_rows
from ridgecore._numerics.dense cimport column
from ridgecore._numerics.workspace cimport Mark
from ridgecore._passes.survey cimport sample_candidates
from ridgecore._passes.sweep cimport MAX_STRIPES, Sweep, run_stripes, stopped
from ridgecore._summary.basis cimport add_candidate, use_newton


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
    cdef Matrix tile = Matrix(scratch, block.padded, sweep.width // 3, pitch_for(sweep.block_rows))
    cdef Peak* peaks = <Peak*>sums
    cdef Py_ssize_t i, k
    cdef double value
    sweep.job.kernels.fill_terms(block, &sweep.job.summary.basis, tile)
    for k in range(tile.columns):
        value = sweep.job.kernels.peak(column(tile, k), tile.rows)
        if value > peaks[k].value:
            i = 0
            while fabs(column(tile, k)[i]) != value:
                i += 1
            peaks[k] = Peak(value, block.columns[0][i], scratch[i])
    return True


cdef Search choose_nodes(Job* job) noexcept nogil:
    """All rows must have been read once, so that it is known whether there are gaps."""
    cdef Py_ssize_t size = job.summary.basis.terms.size, i
    cdef Py_ssize_t rounds = 0 if job.resident else 2 * size + 8
    cdef Py_ssize_t spare = (rounds + MAX_STRIPES) * size + 2 * MAX_STRIPES if rounds else 0
    cdef Search search = Search(sample_candidates(job, 0, spare), 0, rounds)
    if stopped(job):
        return search
    # The ends of the stripes usually show the tails, but the weights of their rows are not known.
    cdef bint has_ends = job.ends.columns > 1 and job.rows.weight == NULL
    for i in range(2 * job.ends.columns if has_ends else 0):
        if isfinite(column(job.ends, i // 2)[i % 2]):
            add_candidate(&search.candidates, column(job.ends, i // 2)[i % 2], 1)
    if search.candidates.count:
        search.rank = use_newton(&job.summary.basis, search.candidates, job.space)
    if not has_ends:
        improve_nodes(job, &search)
    return search


cdef bint improve_nodes(Job* job, Search* search) noexcept nogil:
    """Look for rows at which a term is too large. Returns whether that changed the nodes."""
    if search.rounds_left == 0 or stopped(job):
        return False
    cdef Mark mark = job.space.top
    cdef Candidates* candidates = &search.candidates
    cdef Py_ssize_t terms = min(search.rank + 1, job.summary.basis.terms.size), i, k
    cdef Py_ssize_t known = candidates.count, found, rows = tile_rows(terms)
    cdef Sweep sweep = Sweep(
        job, visit_peaks, fold_peaks, NULL, 3 * terms, terms * pitch_for(rows), rows, 6 * terms,
        False,
    )
    cdef Matrix peaks = run_stripes(&sweep)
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
            if peak.value > (bound if k < search.rank else 0):
                add_candidate(candidates, peak.x, peak.root)
    job.space.top = mark
    search.rounds_left = search.rounds_left - 1 if candidates.count > known else 0
    if candidates.count == known:
        return False
    search.rank = use_newton(&job.summary.basis, candidates[0], job.space)
    # Only the finds that became nodes stay candidates.
    found = candidates.count
    for k in range(search.rank):
        for i in range(known, found):
            if candidates.x[i] == job.summary.basis.node[k]:
                candidates.x[i], candidates.x[known] = candidates.x[known], candidates.x[i]
                candidates.strength[i], candidates.strength[known] = (
                    candidates.strength[known], candidates.strength[i]
                )
                known += 1
                break
    candidates.count = known
    return True
