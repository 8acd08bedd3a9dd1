"""Visit all rows, a block at a time, with the same bits for any number of threads.

Rows form stripes that depend on the shape alone, and their sums are folded in order.
"""

from libc.math cimport INFINITY
from libc.string cimport memset

from ridgecore._kernels.types cimport Fault, Rows
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.runner cimport Outcome, run_tasks, slots_for
from ridgecore._numerics.workspace cimport Workspace, should_stop, take, take_doubles, take_matrix
from ridgecore._passes.steps cimport stopped


cdef enum:
    MIN_STRIPES = 4  # Even when the sums are large.
    STRIPE_COST = 1 << 19  # Multiply-adds that are worth handing to a thread, about 50 µs.
    STRIPE_DOUBLES = 1 << 20  # The memory for all stripes' sums.
    POLL_COST = 1 << 26  # Between looks for Ctrl-C: a few milliseconds.
    RUN = 64  # Blocks that are summed apart first, so that rounding does not grow with the rows.


cdef struct Slot:
    Block block
    double* recent
    double* scratch


# What the gaps so far suggest for the next block, to spare it a second visit.
cdef enum Caution:
    NONE
    SCREEN  # The target, and the variables unless they can stay unread.
    SCREEN_ALL


cdef struct Tally:
    Py_ssize_t used
    double lightest
    int faults


cdef struct Stripes:
    const Sweep* sweep
    Py_ssize_t rows  # Per stripe.
    Matrix sums
    Slot* slots
    Tally* tallies
    bint refused  # Only ever set, to spare the other stripes their work.


cdef inline bint is_refused(const Rows* rows, int faults) noexcept nogil:
    return faults & Fault.FOUND_INVALID or (faults & Fault.FOUND_NAN and rows.refuse_nan)


cdef void note_faults(Job* job, int faults) noexcept nogil:
    job.faults |= faults
    if is_refused(job.rows, faults):
        job.outcome = Outcome.BAD_VALUE


cdef inline void fold_into(
    const Sweep* sweep, double* total, double* part, double* scratch
) noexcept nogil:
    cdef Py_ssize_t i
    if sweep.fold:
        sweep.fold(sweep, total, part, scratch)
    else:
        for i in range(sweep.width):
            total[i] += part[i]


cdef inline void visit_block(
    const Sweep* sweep, Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef const Job* job = sweep.job
    if sweep.visit(sweep, block, sums, scratch):
        return
    if block.unread:
        job.kernels.read(job.rows, block.start, block.count, block)
    if not block.root:
        job.kernels.screen(job.rows, block)
    sweep.visit(sweep, block, sums, scratch)


cdef inline Py_ssize_t most_unread(const Sweep* sweep, Caution caution) noexcept nogil:
    if not sweep.lazy or caution == Caution.SCREEN_ALL:
        return 0
    return sweep.job.rows.variables + (caution == Caution.NONE)


cdef inline void read_and_visit(
    const Sweep* sweep, Slot* slot, Py_ssize_t start, Py_ssize_t count, Caution* caution,
    double* sums,
) noexcept nogil:
    cdef const Job* job = sweep.job
    cdef Block* block = &slot.block
    job.kernels.read_lazily(job.rows, start, count, most_unread(sweep, caution[0]), block)
    if caution[0] != Caution.NONE and not block.root:
        job.kernels.screen(job.rows, block)
    visit_block(sweep, block, sums, slot.scratch)
    if block.used == count:
        caution[0] = Caution.SCREEN if job.gaps else Caution.NONE
    elif caution[0] == Caution.NONE or block.unread:
        caution[0] = Caution.SCREEN
    else:
        caution[0] = Caution.SCREEN_ALL


cdef inline bint is_interrupted(const Job* job, int slot) noexcept nogil:
    """A job without a runner, such as one window of many, has its workspace to itself."""
    return job.runner.interrupted(job.runner, slot) if job.runner else should_stop(job.space)


cdef void sweep_stripe(void* context, Py_ssize_t index, int slot_index) noexcept nogil:
    cdef Stripes* stripes = <Stripes*>context
    cdef const Sweep* sweep = stripes.sweep
    cdef const Job* job = sweep.job
    cdef Slot slot = stripes.slots[slot_index]
    cdef Py_ssize_t start = index * stripes.rows, stop = min(start + stripes.rows, job.rows.count)
    cdef Py_ssize_t blocks = 0
    cdef Py_ssize_t poll_blocks = 1 + POLL_COST // (sweep.block_rows * sweep.row_cost + 1)
    cdef double* total = stripes.sums.data + (0 if sweep.serial else index * stripes.sums.stride)
    cdef double* sums = total
    cdef Tally tally = Tally(used=0, lightest=INFINITY, faults=0)
    cdef Caution caution = Caution.SCREEN if job.gaps else Caution.NONE
    if index == 0 or not sweep.serial:
        memset(total, 0, 8 * sweep.width)
    while start < stop and not stripes.refused:
        if blocks % RUN == 0 and blocks and slot.recent:
            sums = slot.recent
            memset(sums, 0, 8 * sweep.width)
        read_and_visit(sweep, &slot, start, min(sweep.block_rows, stop - start), &caution, sums)
        tally.used += slot.block.used
        tally.lightest = min(tally.lightest, lightest_of(job, &slot.block))
        tally.faults |= slot.block.faults
        if is_refused(job.rows, tally.faults):
            stripes.refused = True
        start += slot.block.count
        blocks += 1
        if blocks % poll_blocks == 0 and is_interrupted(job, slot_index):
            stripes.refused = True
        if sums != total and (blocks % RUN == 0 or start == stop):
            fold_into(sweep, total, sums, slot.scratch)
    stripes.tallies[index] = tally


cdef Matrix visit_sample(Sweep* sweep) noexcept nogil:
    cdef Workspace* space = sweep.job.space
    cdef Matrix sums = take_matrix(space, sweep.width, 1)
    cdef double* scratch = take_doubles(space, sweep.scratch)
    if not stopped(sweep.job):
        memset(sums.data, 0, 8 * sweep.width)
        visit_block(sweep, &sweep.job.sample, sums.data, scratch)
    return sums


cdef Py_ssize_t stripe_rows(const Sweep* sweep, Py_ssize_t stride) noexcept nogil:
    """Whole blocks. `stride` is the room for the sums of one stripe."""
    cdef Py_ssize_t count = sweep.job.rows.count
    cdef Py_ssize_t blocks = (count + sweep.block_rows - 1) // sweep.block_rows
    cdef Py_ssize_t parts = <Py_ssize_t>min(<double>count * sweep.row_cost / STRIPE_COST, blocks)
    if not sweep.serial:
        parts = min(parts, max(<Py_ssize_t>MIN_STRIPES, STRIPE_DOUBLES // max(stride, 1)))
    parts = max(1, min(parts, <Py_ssize_t>MAX_STRIPES))
    if parts > 2:
        parts -= parts % 2  # So that pairs of cores finish together.
    return max(1, (blocks + parts - 1) // parts) * sweep.block_rows


cdef Slot* take_slots(const Stripes* stripes, int count, Workspace* space) noexcept nogil:
    cdef const Sweep* sweep = stripes.sweep
    cdef Slot* slots = <Slot*>take(space, count, sizeof(Slot))
    cdef int i
    if space.failed:
        return NULL
    for i in range(count):
        slots[i].block = take_block(sweep.job.rows, sweep.block_rows, space)
        slots[i].scratch = take_doubles(space, sweep.scratch)
        slots[i].recent = NULL
        if stripes.rows > RUN * sweep.block_rows and not sweep.serial:
            slots[i].recent = take_doubles(space, sweep.width)
    return slots


cdef Matrix run_stripes(Sweep* sweep) noexcept nogil:
    """Returns a column of sums per stripe, valid unless the job has stopped."""
    cdef Job* job = sweep.job
    if job.resident:
        return visit_sample(sweep)
    cdef Py_ssize_t stride = (sweep.width + 7) // 8 * 8, i
    cdef Stripes stripes
    stripes.sweep = sweep
    stripes.refused = False
    stripes.rows = stripe_rows(sweep, stride)
    cdef Py_ssize_t parts = max(1, (job.rows.count + stripes.rows - 1) // stripes.rows)
    cdef int slots = 1 if sweep.serial else slots_for(job.runner, parts)
    stripes.sums = take_matrix(job.space, stride, 1 if sweep.serial else parts)
    stripes.sums.rows = sweep.width
    stripes.tallies = <Tally*>take(job.space, parts, sizeof(Tally))
    stripes.slots = take_slots(&stripes, slots, job.space)
    if stopped(job):
        return stripes.sums
    if not run_tasks(job.runner, sweep_stripe, &stripes, parts, slots):
        job.outcome = Outcome.INTERRUPTED
        return stripes.sums
    job.used = 0
    job.lightest = INFINITY
    for i in range(parts):
        job.used += stripes.tallies[i].used
        job.lightest = min(job.lightest, stripes.tallies[i].lightest)
        note_faults(job, stripes.tallies[i].faults)
    job.gaps = job.used < job.rows.count
    return stripes.sums


cdef double* run_sweep(Sweep* sweep) noexcept nogil:
    """Returns the sums over all rows, or NULL if the job has stopped."""
    return fold_stripes(sweep, run_stripes(sweep))


cdef double* fold_stripes(Sweep* sweep, Matrix sums) noexcept nogil:
    cdef double* scratch = take_doubles(sweep.job.space, sweep.scratch if sums.columns > 1 else 0)
    cdef Py_ssize_t i
    if stopped(sweep.job):
        return NULL
    for i in range(1, sums.columns):
        fold_into(sweep, sums.data, sums.data + i * sums.stride, scratch)
    return sums.data
