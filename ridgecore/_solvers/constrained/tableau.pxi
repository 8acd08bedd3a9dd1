# A least-squares problem as the directions in which its solution can still move.
#
# The rows of the tableau are linear forms of z. Its first columns are directions J, each with a
# deviation D such that JD²Jᵀ is the inverse of the normal matrix. The others are solutions. A row
# of R or of the penalty observes a form with some deviation, and a constraint with none. Either way
# Givens rotations update J, so nothing is squared. Deviations start infinite, in tiers: what
# nothing determines then gets the least norm.
#
# The including file defines `Real`, and
#     NOISE      the share of a form's and a direction's sizes under which an entry is rounding
#     MOST_LOSS  the cancellation that leaves the digits of a float64
#     TIER       the ratio of one tier of deviations to the next

from libc.string cimport memcpy, memmove

from ridgecore._numerics.double_double cimport to_double
from ridgecore._numerics.workspace cimport should_stop_if_large, take

cdef enum:
    NONE = -1


# How far a direction's deviation moves a form. The direction NONE is the form's own deviation.
cdef struct Link:
    Py_ssize_t direction
    Real reach


cdef struct Tableau:
    Py_ssize_t size  # The number of directions, and of the first rows, which are z.
    Py_ssize_t height
    Py_ssize_t rows  # The first rows, which are kept up to date.
    Py_ssize_t solutions
    Real* entries  # By columns.
    Real* deviation  # By direction.
    Real* form_size  # By row: its largest coefficient.
    Real* gain  # The cheapest move for a unit of the form last seen.
    Link* links  # Scratch for each direction, and one more.
    Real finite  # Deviations under this are, and their ratios over its reciprocal count.
    double noise  # NOISE, or more to allow for the rounding of R.
    double open_noise  # Likewise, for a direction whose deviation is infinite.
    double least_pivot  # As a share of the form's and the direction's sizes.


# What one form, with a deviation of its own, says about the directions from `first` to `stop`.
cdef struct Observation:
    Py_ssize_t row
    Py_ssize_t first
    Py_ssize_t stop
    Real own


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
            if sizeof(Real) == sizeof(double) or sign_of(source[i]):
                target[i] = add(target[i], mul(source[i], factor))


cdef inline Real entry_of(Tableau* tableau, Py_ssize_t row, Py_ssize_t k) noexcept nogil:
    """Set to 0 if it is only rounding, which a large deviation would take for a link."""
    cdef Real* entry = column_of(tableau, k) + row
    if not sign_of(entry[0]):
        return entry[0]
    cdef Real noise = real(tableau.open_noise if is_open(tableau, k) else tableau.noise)
    if not larger(entry[0], mul(noise, mul(tableau.form_size[row], extent_of(tableau, k)))):
        entry[0] = real(0)
    return entry[0]


cdef Py_ssize_t list_links(Tableau* tableau, Observation seen) noexcept nogil:
    """Those that are not 0, the largest first. Returns their number."""
    cdef Link* links = tableau.links
    cdef Link new
    cdef Py_ssize_t count = sign_of(seen.own), i, k
    links[0] = Link(NONE, seen.own)
    for k in range(seen.first, seen.stop):
        if not sign_of(entry_of(tableau, seen.row, k)):
            continue
        new = Link(k, mul(tableau.deviation[k], column_of(tableau, k)[seen.row]))
        i = count
        while i and larger(new.reach, links[i - 1].reach):
            links[i] = links[i - 1]
            i -= 1
        links[i] = new
        count += 1
    return count


cdef inline void clear_column(Real* target, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] = real(0)


cdef Real variance_of(const Tableau* tableau, Py_ssize_t count) noexcept nogil:
    """Of the form whose links are listed."""
    cdef Real variance = real(0)
    cdef Py_ssize_t i
    for i in range(count):
        variance = add(variance, mul(tableau.links[i].reach, tableau.links[i].reach))
    return variance


cdef void pull(Tableau* tableau, Py_ssize_t count, Real force) noexcept nogil:
    """Move the solution as a force on that form does: by JD²d times it, with d the form's row."""
    cdef Link link
    cdef Py_ssize_t i
    for i in range(count):
        link = tableau.links[i]
        add_multiple(
            column_of(tableau, tableau.size),
            mul(mul(force, link.reach), tableau.deviation[link.direction]),
            column_of(tableau, link.direction), tableau.rows,
        )


cdef Real rotate(Tableau* tableau, Observation seen, Py_ssize_t count, Real* rest) noexcept nogil:
    """Gather the listed links in the gain, and return the form's deviation.

    Beginning with the largest keeps directions of very different deviation apart. The form's row
    is written without cancellation, from `rest`: the part of a unit that its own deviation takes.
    """
    cdef Py_ssize_t rows = tableau.rows, pivot = tableau.links[0].direction, i, k
    cdef Real* gain = tableau.gain
    cdef Real* direction
    cdef Real unit = div(real(1), size_of(tableau.links[0].reach)), entry, tangent, cosine, squared
    rest[0] = real(pivot == NONE)
    clear_column(gain, rows)
    if pivot != NONE:
        direction = column_of(tableau, pivot)
        entry = mul(tableau.form_size[seen.row], extent_of(tableau, pivot))
        entry = size_of(div(direction[seen.row], entry))
        tableau.least_pivot = min(tableau.least_pivot, rounded_off(entry))
        add_multiple(gain, div(real(1), direction[seen.row]), direction, rows)
    for i in range(1, count):
        k = tableau.links[i].direction
        tangent = mul(tableau.links[i].reach, unit)
        squared = cosine = real(1)
        if larger(mul(tangent, tableau.finite), real(1)):
            squared = div(real(1), add(real(1), mul(tangent, tangent)))
            cosine = root_of(squared)
        else:
            tangent = real(0)
        if k == NONE:  # It takes the place of the pivot.
            memcpy(column_of(tableau, pivot), gain, rows * sizeof(Real))
            tableau.deviation[pivot] = mul(seen.own, cosine)
            clear_column(gain, rows)
            add_multiple(gain, squared, column_of(tableau, pivot), rows)
            entry = mul(seen.own, unit)
            rest[0] = mul(mul(entry, entry), squared)
        else:
            direction = column_of(tableau, k)
            entry = direction[seen.row]
            add_multiple(direction, neg(entry), gain, rows)
            direction[seen.row] = mul(entry, rest[0])
            entry = mul(mul(tangent, squared), mul(tableau.deviation[k], unit))
            add_multiple(gain, entry, direction, rows)
            tableau.deviation[k] = mul(tableau.deviation[k], cosine)
            rest[0] = mul(rest[0], squared)
        unit = mul(unit, cosine)
    return div(real(1), unit)


cdef void pin(Tableau* tableau, Observation seen, Py_ssize_t count) noexcept nogil:
    """For an exact form whose links are listed: only the first direction still moves it."""
    cdef Py_ssize_t pivot = tableau.links[0].direction, size = tableau.rows * sizeof(Real)
    cdef Real rest, deviation = rotate(tableau, seen, count, &rest)
    memmove(column_of(tableau, pivot), column_of(tableau, seen.first), size)
    memcpy(column_of(tableau, seen.first), tableau.gain, size)
    tableau.deviation[pivot] = tableau.deviation[seen.first]
    tableau.deviation[seen.first] = deviation


cdef void observe(Tableau* tableau, Observation seen) noexcept nogil:
    """Add (form / own)² to the objective."""
    cdef Real* solution
    cdef Real value, rest
    cdef Py_ssize_t j
    rotate(tableau, seen, list_links(tableau, seen), &rest)
    for j in range(tableau.solutions):
        solution = column_of(tableau, tableau.size + j)
        value = solution[seen.row]
        add_multiple(solution, neg(value), tableau.gain, tableau.rows)
        solution[seen.row] = mul(value, rest)


cdef Py_ssize_t most_telling(
    const Tableau* tableau, const Observation* rows, Py_ssize_t count
) noexcept nogil:
    """The row that says most about the open directions, as in complete pivoting.

    All rows have the same directions. The gain serves as scratch.
    """
    cdef Py_ssize_t best = 0, i, k
    cdef Real* reach = tableau.gain
    cdef const Real* direction
    clear_column(reach, count)
    for k in range(rows[0].first, rows[0].stop):
        if is_open(tableau, k):
            direction = column_of(tableau, k)
            for i in range(count):
                reach[i] = largest_of(direction[rows[i].row], reach[i])
    for i in range(1, count):
        if larger(mul(reach[i], rows[best].own), mul(reach[best], rows[i].own)):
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
