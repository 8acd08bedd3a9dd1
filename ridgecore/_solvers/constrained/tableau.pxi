# A least-squares problem as the directions in which its solution can still move.
#
# The rows of the tableau are linear forms of z. Its first columns are directions J, each with a
# deviation D such that JD²Jᵀ is the inverse of the normal matrix. The others are solutions. A row
# of R or of the penalty observes a form with some deviation, and a constraint with none. Either way
# one Householder reflection updates J, so nothing is squared. Deviations start infinite, in tiers:
# what nothing determines then gets the least norm.
#
# The including file defines `Real`, and
#     NOISE      the share of a form's and a direction's sizes under which an entry is rounding
#     MOST_LOSS  the cancellation that leaves the digits of a float64
#     TIER       the ratio of one tier of deviations to the next

from libc.string cimport memcpy

from ridgecore._numerics.double_double cimport to_double
from ridgecore._numerics.workspace cimport should_stop_if_large, take

cdef enum:
    NONE = -1


cdef struct Tableau:
    Py_ssize_t size  # The number of directions, and of the first rows, which are z.
    Py_ssize_t height
    Py_ssize_t solutions
    Real* entries  # By columns.
    Real* deviation  # By direction.
    Real* form_size  # By row: its largest coefficient.
    Real* gain  # A column of scratch.
    Real finite  # Deviations under this are, and their ratios over its reciprocal count.
    double noise  # NOISE, or more to allow for the rounding of R.
    double least_pivot  # As a share of the form's and the direction's sizes.


# What one form, with a deviation of its own, says about the directions from `first` to `stop`.
cdef struct Observation:
    Py_ssize_t row
    Py_ssize_t first
    Py_ssize_t stop
    Real own
    # The rest is filled by `find_gain`.
    Py_ssize_t pivot  # The direction that moves the form most; NONE if none does, or `own` is more.
    Real deviation  # Of the form: 0 if it is exact and cannot move.
    Real pivot_share  # The pivot's part of that,
    Real own_share  # and the part of its square that `own` has.


cdef inline Real* take_reals(Workspace* space, Py_ssize_t count) noexcept nogil:
    return <Real*>take(space, count, sizeof(Real))


cdef inline double rounded_off(Real value) noexcept nogil:
    return to_double(to_dd(value))


cdef inline Real largest_of(Real a, Real b) noexcept nogil:
    return size_of(a if larger(a, b) else b)


cdef inline Real* column_of(const Tableau* tableau, Py_ssize_t k) noexcept nogil:
    return tableau.entries + k * tableau.height


cdef inline bint is_open(const Tableau* tableau, Py_ssize_t k) noexcept nogil:
    return larger(tableau.deviation[k], tableau.finite)


cdef inline Real extent_of(const Tableau* tableau, Py_ssize_t k) noexcept nogil:
    """The largest entry of a column's z."""
    cdef Real extent = real(0)
    cdef Py_ssize_t i
    for i in range(tableau.size):
        extent = largest_of(column_of(tableau, k)[i], extent)
    return extent


cdef inline void add_multiple(
    Real* target, Real factor, const Real* source, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    if sign_of(factor):
        for i in range(count):
            target[i] = add(target[i], mul(source[i], factor))


cdef inline Real entry_of(Tableau* tableau, Py_ssize_t row, Py_ssize_t k) noexcept nogil:
    """Set to 0 if it is only rounding, which a large deviation would take for a link."""
    cdef Real* entry = column_of(tableau, k) + row
    if not sign_of(entry[0]):
        return entry[0]
    cdef Real noise = real(tableau.noise)
    if not larger(entry[0], mul(noise, mul(tableau.form_size[row], extent_of(tableau, k)))):
        entry[0] = real(0)
    return entry[0]


cdef inline Observation observation_of(
    Py_ssize_t row, Py_ssize_t first, Py_ssize_t stop, Real own
) noexcept nogil:
    return Observation(
        row=row, first=first, stop=stop, own=own, pivot=NONE, deviation=real(0),
        pivot_share=real(0), own_share=real(0),
    )


cdef void find_gain(Tableau* tableau, Observation* seen) noexcept nogil:
    """The cheapest move for a unit of the form: JD²d / (own² + |Dd|²), with d the form's row."""
    cdef Real largest = seen.own, reach
    cdef Py_ssize_t i, k
    for k in range(seen.first, seen.stop):
        reach = mul(tableau.deviation[k], entry_of(tableau, seen.row, k))
        if larger(reach, largest):
            largest = size_of(reach)
            seen.pivot = k
    for i in range(tableau.height):
        tableau.gain[i] = real(0)
    if not sign_of(largest):
        return
    cdef Real unit = div(real(1), largest), own = mul(seen.own, unit), share
    cdef Real squares = mul(own, own)
    for k in range(seen.first, seen.stop):
        share = mul(mul(tableau.deviation[k], unit), column_of(tableau, k)[seen.row])
        if larger(mul(share, tableau.finite), real(1)):
            squares = add(squares, mul(share, share))
            share = mul(share, mul(tableau.deviation[k], unit))
            add_multiple(tableau.gain, share, column_of(tableau, k), tableau.height)
    cdef Real root = root_of(squares)
    seen.deviation = mul(largest, root)
    seen.pivot_share = div(real(1), root)
    share = mul(seen.pivot_share, seen.pivot_share)
    seen.own_share = mul(mul(own, own), share)
    for i in range(tableau.height):
        tableau.gain[i] = mul(tableau.gain[i], share)


cdef void reflect(Tableau* tableau, const Observation* seen) noexcept nogil:
    """Leave all that the form says to the pivot. If it is exact, the pivot becomes its gain.

    The form's own row is written without cancellation.
    """
    cdef Py_ssize_t height = tableau.height, row = seen.row, i, k
    cdef Real* mirror = tableau.gain + height
    cdef Real damping = div(real(1), add(real(1), seen.pivot_share)), rest = seen.own_share, entry
    cdef Real* pivot = column_of(tableau, max(seen.pivot, 0))
    memcpy(mirror, tableau.gain, height * sizeof(Real))
    if seen.pivot == NONE:
        rest = add(rest, seen.pivot_share)
    else:
        entry = div(pivot[row], mul(tableau.form_size[row], extent_of(tableau, seen.pivot)))
        tableau.least_pivot = min(tableau.least_pivot, rounded_off(size_of(entry)))
        add_multiple(mirror, div(seen.pivot_share, pivot[row]), pivot, height)
    for k in range(seen.first, seen.stop):
        if k != seen.pivot:
            entry = mul(column_of(tableau, k)[row], damping)
            add_multiple(column_of(tableau, k), neg(entry), mirror, height)
            column_of(tableau, k)[row] = mul(entry, rest)
    if seen.pivot == NONE:
        return
    tableau.deviation[seen.pivot] = seen.own if sign_of(seen.own) else seen.deviation
    for i in range(height):
        pivot[i] = mul(mirror[i], damping) if sign_of(seen.own) else tableau.gain[i]


cdef void pin(Tableau* tableau, const Observation* seen) noexcept nogil:
    """After `find_gain` for an exact form: of those directions, only the first still moves it."""
    cdef Real* first = column_of(tableau, seen.first)
    cdef Real* pivot = column_of(tableau, seen.pivot)
    cdef Py_ssize_t i
    reflect(tableau, seen)
    for i in range(tableau.height):
        first[i], pivot[i] = pivot[i], first[i]
    tableau.deviation[seen.pivot] = tableau.deviation[seen.first]
    tableau.deviation[seen.first] = seen.deviation


cdef void observe(Tableau* tableau, Observation seen) noexcept nogil:
    """Add (form / own)² to the objective."""
    cdef Real* solution
    cdef Real value
    cdef Py_ssize_t j
    find_gain(tableau, &seen)
    for j in range(tableau.solutions):
        solution = column_of(tableau, tableau.size + j)
        value = solution[seen.row]
        add_multiple(solution, neg(value), tableau.gain, tableau.height)
        solution[seen.row] = mul(value, seen.own_share)
    reflect(tableau, &seen)


cdef Py_ssize_t most_telling(
    const Tableau* tableau, const Observation* rows, Py_ssize_t count
) noexcept nogil:
    """The row that says most about the open directions, as in complete pivoting."""
    cdef Py_ssize_t best = 0, i, k
    cdef Real largest = real(0), reach
    for i in range(count):
        reach = real(0)
        for k in range(rows[i].first, rows[i].stop):
            if is_open(tableau, k):
                reach = largest_of(column_of(tableau, k)[rows[i].row], reach)
        if larger(mul(reach, rows[best].own), mul(largest, rows[i].own)):
            largest = reach
            best = i
    return best


cdef void observe_all(
    Tableau* tableau, Observation* rows, Py_ssize_t count, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t best
    while count and not should_stop_if_large(space, tableau.size):
        best = most_telling(tableau, rows, count)
        observe(tableau, rows[best])
        count -= 1
        rows[best] = rows[count]
