"""Tell whether uneven weights made the normal equations ill-conditioned, or the variables did.

If it was the weights, some combination of the terms is far larger at a light row than its weighted
root mean square. The second pass looks for such a row on its way.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._numerics.dense cimport column, dot, norm, part, solve_positive, solve_upper, vector
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._passes.steps cimport stopped
from ridgecore._summary.record cimport UNEVEN_ROOTS


cdef enum:
    PIECE = 256  # Rows that are evaluated at a time.

# Added to the unit diagonal of AᵀA, so that dependent terms do not drown the other weak directions.
cdef double PROBE_RIDGE = 1e-10
cdef double LEAST_PIVOT = 1e-13  # Likewise, for the unit columns of R.
cdef double SAMPLE_LIMIT = 1e4  # Times the rms: above a trend's under a decay to 1e-300.
cdef double GOLDEN_RATIO = 1.618033988749895


cdef inline double start_at(Py_ssize_t k) noexcept nogil:
    """Entries of order 1 with no pattern."""
    return (k * k * GOLDEN_RATIO) % 1 + 0.5


cdef void iterate_inversely(Job* job, Matrix sums, Probe* probe) noexcept nogil:
    """One step gives a z that the sums hardly determine."""
    cdef Py_ssize_t size = sums.rows, i, k
    cdef Matrix gram = take_matrix(job.space, size, size)
    cdef double* start = take_doubles(job.space, size)
    cdef double* rms = take_doubles(job.space, size)
    cdef double* z = probe.z
    cdef double weight = sums.data[0], square
    if stopped(job):
        return
    for k in range(size):
        rms[k] = max(sqrt(column(sums, k)[k]) / sqrt(weight), 1e-150)
        for i in range(k):
            column(gram, k)[i] = column(sums, k)[i] / (weight * rms[k]) / rms[i]
        column(gram, k)[k] = 1 + PROBE_RIDGE
        z[k] = start[k] = start_at(k)
    probe.is_exceeded = not solve_positive(gram, z, 0, job.space) > 0  # Sums of no use.
    square = dot(z, start, size) - PROBE_RIDGE * dot(z, z, size)
    probe.limit = UNEVEN_ROOTS * sqrt(max(square, DBL_EPSILON * dot(z, z, size)))
    probe.light = sqrt(weight / job.used) / UNEVEN_ROOTS
    for k in range(size):
        z[k] /= rms[k]


cdef Probe* find_probe(Job* job, Matrix sums) noexcept nogil:
    """From the sums of the first pass. NULL without memory."""
    cdef Probe* probe = <Probe*>take(job.space, 1, sizeof(Probe))
    cdef double* z = take_doubles(job.space, sums.rows)
    cdef Mark mark = job.space.top
    if stopped(job):
        return NULL
    probe[0] = Probe(z=z, light=0, limit=0, is_exceeded=False)
    iterate_inversely(job, sums, probe)
    job.space.top = mark
    return probe


cdef bint shows_light_rows(const Plan* plan, const Block* block, Matrix tile) noexcept nogil:
    """Whether this tile or an earlier one has, which makes the rest of the pass needless."""
    cdef Probe* probe = plan.probe
    cdef double values[PIECE]
    cdef const double* root
    cdef Py_ssize_t start, count, i
    if probe == NULL or not kernels().trough(block.root, block.padded) < probe.light:
        return rests_on_light_rows(plan)
    for start from 0 <= start < tile.rows by PIECE:
        count = min(<Py_ssize_t>PIECE, tile.rows - start)
        root = block.root + start
        kernels().combine(part(tile, start, count, 0, plan.size), probe.z, values)
        for i in range(count):
            if fabs(values[i]) > probe.limit * root[i] and root[i] < probe.light:
                probe.is_exceeded = True
    return probe.is_exceeded


cdef void probe_from_factor(Matrix r, Matrix scaled, Probe* probe) noexcept nogil:
    cdef Py_ssize_t size = r.rows, i, k
    cdef double* z = probe.z
    cdef double length
    for k in range(size):
        length = norm(column(r, k), k + 1) or 1
        for i in range(k + 1):
            column(scaled, k)[i] = column(r, k)[i] / length
        if fabs(column(scaled, k)[k]) < LEAST_PIVOT:
            column(scaled, k)[k] = LEAST_PIVOT
        z[k] = start_at(k)
    cdef double rms = norm(z, size)
    solve_upper(scaled, False, vector(z, size))
    probe.limit = SAMPLE_LIMIT * max(rms, LEAST_PIVOT * norm(z, size))
    for k in range(size):
        z[k] *= fabs(r.data[0]) / (norm(column(r, k), k + 1) or 1)


cdef void probe_sample(Job* job, const Plan* plan, Matrix r) noexcept nogil:
    """Look again, with a z from R. Nearly parallel variables can hide light rows from the sums."""
    cdef Mark mark = job.space.top
    cdef Matrix scaled = take_matrix(job.space, r.rows, r.rows)
    cdef Matrix tile = take_matrix(job.space, job.sample.padded, r.rows)
    if not stopped(job):
        probe_from_factor(r, scaled, plan.probe)
        job.kernels.fill_terms(&job.sample, &plan.basis, tile)
        shows_light_rows(plan, &job.sample, tile)
    job.space.top = mark
