"""Find where the data lie, from a sample if possible, so that sums neither cancel nor overflow."""

from libc.math cimport isfinite, sqrt
from libc.stdint cimport int64_t

from ridgecore._kernels.limits cimport REFINED_ROWS
from ridgecore._kernels.types cimport Block, Level, Rows
from ridgecore._numerics.blocks cimport take_block, tile_rows
from ridgecore._numerics.dense cimport norm, reciprocal_power
from ridgecore._numerics.workspace cimport Mark, take, take_doubles
from ridgecore._passes.sweep cimport Sweep, note_faults, run_sweep, stopped
from ridgecore._summary.basis cimport add_candidate, use_powers, weighted_median


cdef enum:
    RESIDENT_VALUES = 16384  # Fit the L2 cache with their terms.
    RESIDENT_LIMIT = 2048
    RANGE_SAMPLE = 512  # Covers all but about 1% of a uniform range.
    CENTRE_SAMPLE = 64  # Enough to centre on.
    TARGET_SAMPLE = 16  # The first rows of each of many series.


cdef void read_sample(Job* job) noexcept nogil:
    cdef Rows sample = job.rows[0]
    cdef Py_ssize_t count = sample.count, size = job.summary.basis.terms.size, i
    cdef Py_ssize_t columns = size + sample.targets
    cdef int64_t* index
    cdef double jitter = 0, step
    job.resident = not sample.separate_targets and (sample.variables == 1 or count >= size) and (
        count <= REFINED_ROWS or (count <= RESIDENT_LIMIT and count * columns <= RESIDENT_VALUES)
    )
    job.refinable = job.resident and count <= REFINED_ROWS
    if sample.separate_targets:
        sample.count = min(count, <Py_ssize_t>TARGET_SAMPLE)
    elif not job.resident:
        sample.count = RANGE_SAMPLE if sample.variables == 1 else CENTRE_SAMPLE
        sample.count = min(sample.count, count, max(8, RESIDENT_VALUES * 4 // columns))
        index = <int64_t*>take(job.space, sample.count, 8)
        sample.index = index
        step = <double>count / max(sample.count, 1)
        for i in range(0 if job.space.failed else sample.count):
            # Golden-ratio jitter keeps a period in the data from hiding values. Both ends are in.
            index[i] = <int64_t>((i + jitter) * step) if i < sample.count - 1 else count - 1
            jitter += 0.6180339887498949 - (jitter > 0.3819660112501051)
            if job.rows.index:
                index[i] = job.rows.index[index[i]]
    job.sample = take_block(&sample, sample.count, job.space)
    if stopped(job):
        return
    job.kernels.read(&sample, 0, sample.count, &job.sample)
    if not job.sample.root:
        job.kernels.screen(&sample, &job.sample)
    if job.sample.used == job.sample.padded and not job.sample.weight:
        job.sample.root = NULL
    job.used = job.sample.used
    note_faults(job, job.sample.faults)


cdef void level_targets(Job* job, Survey survey, Py_ssize_t used) noexcept nogil:
    cdef double unweighting = reciprocal_power(sqrt(survey.weight / used)) if used else 1
    cdef double shift, origin
    cdef Extent extent
    cdef Py_ssize_t j
    job.surveyed = survey.complete
    for j in range(job.rows.targets):
        extent = survey.extents[job.rows.variables + j]
        origin = job.rows.columns[job.rows.variables + j].origin
        # The summary keeps the sum of the two, so that must be a float64 too.
        shift = (origin + centre_of(extent, survey.weight)) - origin
        job.levels[j] = Level(
            shift,
            min(reciprocal_power(reach_of(extent, shift) or shift) * unweighting, 2.0 ** 1000),
        )


cdef double sample_median(Job* job, Py_ssize_t variable) noexcept nogil:
    cdef Mark mark = job.space.top
    cdef Candidates rows = sample_candidates(job, variable, 0)
    cdef double median = 0 if job.space.failed else weighted_median(rows, rows.strength)
    job.space.top = mark
    return median


cdef Candidates sample_candidates(Job* job, Py_ssize_t variable, Py_ssize_t spare) noexcept nogil:
    """A variable's values in the sample's rows that count, with room for some more."""
    cdef const Block* sample = &job.sample
    cdef Py_ssize_t room = sample.used + spare, i
    cdef Candidates out = Candidates(
        take_doubles(job.space, room), take_doubles(job.space, room), 0
    )
    cdef double share = sqrt(<double>job.rows.count / sample.count)
    for i in range(0 if job.space.failed else sample.count):
        if sample.root == NULL or sample.root[i] > 0:
            add_candidate(
                &out, sample.columns[variable][i], share * sample.root[i] if sample.root else share
            )
    return out


cdef void centre_variables(Job* job, Survey survey) noexcept nogil:
    cdef Py_ssize_t v
    cdef double centre
    for v in range(job.rows.variables):
        centre = centre_of(survey.extents[v], survey.weight)
        # Around a mean that an outlier has moved, the powers of all other rows would be parallel.
        if job.summary.basis.terms.degree > 1 and job.sample.used:
            centre = sample_median(job, v)
        use_powers(&job.summary.basis, v, centre, reach_of(survey.extents[v], centre))


cdef Survey survey_sample(Job* job) noexcept nogil:
    """Also levels the targets."""
    cdef Py_ssize_t columns = job.rows.variables + job.rows.targets
    cdef Survey survey = Survey(0, <Extent*>take(job.space, columns, sizeof(Extent)), False)
    read_sample(job)
    survey.complete = job.resident
    if not stopped(job):
        survey.weight = job.kernels.survey(&job.sample, columns, survey.extents)
        level_targets(job, survey, job.sample.used)
    return survey


cdef void fold_extents(
    const Sweep* sweep, double* total, double* part, double* scratch
) noexcept nogil:
    """The sums are the weight and then the extents."""
    cdef Extent* ours = <Extent*>(total + 1)
    cdef Extent* theirs = <Extent*>(part + 1)
    cdef Py_ssize_t j
    for j in range(sweep.width // 3 if part[0] > 0 else 0):
        if total[0] > 0:
            theirs[j].low = min(theirs[j].low, ours[j].low)
            theirs[j].high = max(theirs[j].high, ours[j].high)
            theirs[j].total += ours[j].total
        ours[j] = theirs[j]
    total[0] += part[0]


cdef bint visit_extents(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef Extent* extents = <Extent*>(scratch + 1)
    cdef Py_ssize_t j
    scratch[0] = sweep.job.kernels.survey(block, sweep.width // 3, extents)
    for j in range(0 if block.root else sweep.width // 3):
        if not isfinite(extents[j].total):
            return False
    fold_extents(sweep, sums, scratch, NULL)
    return True


cdef Survey survey_all(Job* job) noexcept nogil:
    """Also levels the targets."""
    cdef Py_ssize_t columns = job.rows.variables + job.rows.targets, width = 1 + 3 * columns
    cdef Sweep sweep = Sweep(
        job, visit_extents, fold_extents, NULL, width, width,
        1024 if columns <= 4 else tile_rows(columns), 6 * columns, False,
    )
    cdef double* sums = run_sweep(&sweep)
    if sums == NULL:
        return Survey(0, NULL, True)
    cdef Survey survey = Survey(sums[0], <Extent*>(sums + 1), True)
    level_targets(job, survey, job.used)
    return survey


cdef bint level_served(
    const Job* job, Py_ssize_t target, double squares, const double* rotated
) noexcept nogil:
    """Whether a level from a sample suited all rows, given the levelled Σwy² and Qᵀy."""
    cdef Level level = job.levels[target]
    cdef double shift = level.shift * level.scale * job.summary.factor.data[0]
    cdef double mean = rotated[0] + shift, spread = squares - rotated[0] * rotated[0]
    if squares == 0:
        return norm(rotated, job.summary.factor.rows) == 0
    # A shift far above the rms of y rounds digits of y away.
    return 1e-200 < squares < 1e280 and shift * shift <= 4096 * (mean * mean + max(spread, 0.0))
