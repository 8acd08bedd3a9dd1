"""Find where the data lie, from a sample if possible, so that sums neither cancel nor overflow."""

from libc.math cimport fabs, isfinite, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ridgecore._kernels.limits cimport REFINED_ROWS
from ridgecore._kernels.types cimport Block, Kind, Level, Terms
from ridgecore._numerics.blocks cimport take_block, tile_rows
from ridgecore._numerics.dense cimport reciprocal_power
from ridgecore._numerics.workspace cimport Mark, take, take_doubles
from ridgecore._passes.steps cimport stopped
from ridgecore._passes.sweep cimport Sweep, lightest_of, note_faults, open_sweep, run_sweep
from ridgecore._summary.basis cimport add_candidate, use_powers, weighted_median
from ridgecore._summary.record cimport are_uneven


cdef enum:
    RESIDENT_VALUES = 16384  # Fit the L2 cache with their terms.
    RESIDENT_LIMIT = 2048
    RANGE_SAMPLE = 512  # Covers all but about 1% of a uniform range.
    CENTRE_SAMPLE = 64  # Enough to centre on.
    TARGET_SAMPLE = 16  # The first rows of each of many series.

cdef double PINNED_SHARE = 1e-3  # Of a variable's radius: too little to spoil a centre.


cdef bint fits_in_sample(const Rows* rows, const Terms* terms) noexcept nogil:
    """Whether to read the rows just once, and keep them."""
    if rows.separate_targets or (terms.kind != Kind.POLYNOMIAL and rows.count < terms.size):
        return False
    if rows.count <= REFINED_ROWS:
        return True
    return rows.count <= RESIDENT_LIMIT and rows.count * (terms.size + 1) <= RESIDENT_VALUES


cdef void spread_sample(const Rows* rows, Rows* sample, Workspace* space) noexcept nogil:
    """Golden-ratio jitter keeps a period in the data from hiding values. Both ends are in."""
    cdef int64_t* index = <int64_t*>take(space, sample.count, 8)
    cdef double step = <double>rows.count / max(sample.count, 1), jitter = 0
    cdef Py_ssize_t i
    if space.failed:
        return
    for i in range(sample.count):
        index[i] = <int64_t>((i + jitter) * step) if i < sample.count - 1 else rows.count - 1
        jitter += 0.6180339887498949 - (jitter > 0.3819660112501051)
        if rows.index:
            index[i] = rows.index[index[i]]
    sample.index = index


cdef void read_sample(Job* job, const Terms* terms) noexcept nogil:
    cdef Rows sample = job.rows[0]
    cdef Py_ssize_t wanted = RANGE_SAMPLE if sample.variables == 1 else CENTRE_SAMPLE
    job.resident = fits_in_sample(job.rows, terms)
    if sample.separate_targets:
        sample.count = min(sample.count, <Py_ssize_t>TARGET_SAMPLE)
    elif not job.resident:
        sample.count = min(sample.count, wanted, max(8, RESIDENT_VALUES * 4 // (terms.size + 1)))
        spread_sample(job.rows, &sample, job.space)
    job.sample = take_block(&sample, sample.count, job.space)
    if stopped(job):
        return
    job.kernels.read(&sample, 0, sample.count, &job.sample)
    if not job.sample.root:
        job.kernels.screen(&sample, &job.sample)
    if job.sample.used == job.sample.padded and not job.sample.weight:
        job.sample.root = NULL
    job.used = job.sample.used
    job.lightest = lightest_of(job, &job.sample)
    note_faults(job, job.sample.faults)


cdef void level_targets(Job* job, Plan* plan, Survey survey, Py_ssize_t used) noexcept nogil:
    cdef double unweighting = reciprocal_power(sqrt(survey.weight / used)) if used else 1
    cdef double origin, shift, scale
    cdef Extent extent
    cdef Py_ssize_t j
    for j in range(job.rows.targets):
        extent = survey.extents[job.rows.variables + j]
        origin = job.rows.columns[job.rows.variables + j].origin
        # The summary keeps the sum of the two, so that must be a float64 too.
        shift = (origin + centre_of(extent, survey.weight)) - origin
        scale = reciprocal_power(radius_of(extent, shift) or shift) * unweighting
        plan.levels[j] = Level(shift, min(scale, 2.0 ** 1000))


cdef Candidates sample_candidates(Job* job, Py_ssize_t variable, Py_ssize_t spare) noexcept nogil:
    """A variable's values in the sample's rows that count, with room for some more."""
    cdef const Block* sample = &job.sample
    cdef Py_ssize_t room = sample.used + spare, i
    cdef Candidates out = Candidates(
        take_doubles(job.space, room), take_doubles(job.space, room), 0
    )
    cdef double share = sqrt(<double>job.rows.count / sample.count), root
    if job.space.failed:
        return out
    for i in range(sample.count):
        root = sample.root[i] if sample.root else 1
        if root > 0:
            add_candidate(&out, sample.columns[variable][i], share * root)
    return out


cdef double sample_median(Job* job, Py_ssize_t variable) noexcept nogil:
    cdef Mark mark = job.space.top
    cdef Candidates rows = sample_candidates(job, variable, 0)
    cdef double median = 0 if job.space.failed else weighted_median(rows, rows.strength)
    job.space.top = mark
    return median


cdef inline Py_ssize_t heaviest_width(const Rows* rows) noexcept nogil:
    return 1 + rows.variables if rows.weight and rows.variables > 1 else 0


cdef void note_heaviest(const Job* job, const Block* block, double* heaviest) noexcept nogil:
    cdef Py_ssize_t i = 0, v
    if heaviest_width(job.rows) == 0:
        return
    heaviest[0] = job.kernels.peak(block.root, block.padded)
    if heaviest[0] == 0:
        return
    while block.root[i] != heaviest[0]:
        i += 1
    for v in range(job.rows.variables):
        heaviest[1 + v] = block.columns[v][i]


cdef bint is_pinned(Survey survey, Py_ssize_t variable) noexcept nogil:
    """Whether the heaviest row lies at about the mean. Heavy rows may then share its value.

    A centre exactly there keeps them out of the term, where one just beside it would not.
    """
    cdef double mean = centre_of(survey.extents[variable], survey.weight)
    cdef double radius = radius_of(survey.extents[variable], mean)
    return fabs(survey.heaviest[1 + variable] - mean) < PINNED_SHARE * radius


cdef void centre_variables(Job* job, Basis* basis, Survey survey) noexcept nogil:
    cdef Py_ssize_t v
    cdef double centre
    cdef bint is_uneven = are_uneven(job.lightest, survey.weight, job.used)
    for v in range(job.rows.variables):
        centre = centre_of(survey.extents[v], survey.weight)
        # Around a mean that an outlier has moved, the powers of all other rows would be parallel.
        if basis.terms.degree > 1 and job.sample.used:
            centre = sample_median(job, v)
        if is_uneven and is_pinned(survey, v):
            centre = survey.heaviest[1 + v]
        use_powers(basis, v, centre, radius_of(survey.extents[v], centre))


cdef Survey survey_sample(Job* job, Plan* plan) noexcept nogil:
    """Also levels the plan's targets."""
    cdef Py_ssize_t columns = job.rows.variables + job.rows.targets
    cdef Survey survey = Survey(
        weight=0,
        extents=<Extent*>take(job.space, columns, sizeof(Extent)),
        heaviest=take_doubles(job.space, heaviest_width(job.rows)),
    )
    read_sample(job, plan.basis.terms)
    plan.surveyed = job.resident
    if not stopped(job):
        survey.weight = job.kernels.survey(&job.sample, columns, survey.extents)
        note_heaviest(job, &job.sample, survey.heaviest)
        level_targets(job, plan, survey, job.sample.used)
    return survey


cdef void fold_extents(
    const Sweep* sweep, double* total, double* part, double* scratch
) noexcept nogil:
    """The sums are the weight, the extents and the heaviest row."""
    cdef Extent* ours = <Extent*>(total + 1)
    cdef Extent* theirs = <Extent*>(part + 1)
    cdef Py_ssize_t columns = sweep.job.rows.variables + sweep.job.rows.targets, j
    cdef Py_ssize_t heaviest = 1 + 3 * columns
    if not part[0] > 0:
        return
    if heaviest < sweep.width and part[heaviest] > total[heaviest]:
        memcpy(total + heaviest, part + heaviest, 8 * (sweep.width - heaviest))
    for j in range(columns):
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
    cdef Py_ssize_t columns = sweep.job.rows.variables + sweep.job.rows.targets, j
    scratch[0] = sweep.job.kernels.survey(block, columns, extents)
    note_heaviest(sweep.job, block, <double*>(extents + columns))
    for j in range(columns):
        if block.root == NULL and not isfinite(extents[j].total):
            return False
    fold_extents(sweep, sums, scratch, NULL)
    return True


cdef Survey survey_all(Job* job, Plan* plan) noexcept nogil:
    """Also levels the plan's targets. Valid unless the job has stopped."""
    cdef Py_ssize_t columns = job.rows.variables + job.rows.targets
    cdef Sweep sweep = open_sweep(job, plan, visit_extents)
    sweep.fold = fold_extents
    sweep.width = sweep.scratch = 1 + 3 * columns + heaviest_width(job.rows)
    sweep.block_rows = 1024 if columns <= 4 else tile_rows(columns)
    sweep.row_cost = 6 * columns
    cdef double* sums = run_sweep(&sweep)
    plan.surveyed = True
    if sums == NULL:
        return Survey(weight=0, extents=NULL, heaviest=NULL)
    cdef Survey survey = Survey(
        weight=sums[0], extents=<Extent*>(sums + 1), heaviest=sums + 1 + 3 * columns
    )
    level_targets(job, plan, survey, job.used)
    return survey
