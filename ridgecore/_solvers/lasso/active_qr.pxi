# A thin QR factorisation F = QT of the active columns, updated as columns come and go.
# With a ridge term, each active column has one more row of its own, in a slot under the data.

cdef enum:
    NONE = -1  # In place of a term, a place or a slot.
    MOST_ACTIVE = 8192  # Of an elastic net with more terms than rows; Q is then half a gigabyte.


# A "term" indexes all the columns, and a "place" the active ones.
cdef struct ActiveSet:
    Py_ssize_t height  # Of the data.
    Py_ssize_t rows  # With the slots that have been used.
    Py_ssize_t count
    Py_ssize_t capacity
    Py_ssize_t stride
    Real* q  # By columns of `stride`.
    Real* t  # Upper triangular, by columns of `capacity`.
    int* term  # By place.
    int* slot  # By place; NONE for a column without a ridge.
    char* slot_taken
    Real* scratch  # Of `capacity` numbers.
    const Real* length  # By term: that of its data.
    const Real* ridge  # By term: the entry in its slot.
    bint newest_is_spanned  # The data of the last column are a combination of the others'.


cdef inline Real* q_of(const ActiveSet* active, Py_ssize_t j) noexcept nogil:
    return active.q + j * active.stride


cdef inline Real* t_of(const ActiveSet* active, Py_ssize_t j) noexcept nogil:
    return active.t + j * active.capacity


cdef inline Real* take_reals(Workspace* space, Py_ssize_t count) noexcept nogil:
    return <Real*>take(space, count, sizeof(Real))


cdef inline void set_zero(Real* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = real(0)


cdef inline void copy_reals(const Real* source, Real* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = source[i]


cdef inline void pad_with_slots(
    const ActiveSet* active, const Real* data, Real* out
) noexcept nogil:
    copy_reals(data, out, active.height)
    set_zero(out + active.height, active.rows - active.height)


cdef ActiveSet take_active_set(
    Py_ssize_t height, Py_ssize_t size, bint has_ridge, Workspace* space
) noexcept nogil:
    """An empty set, with a spare place for trying a column. It still needs `length` and `ridge`."""
    cdef Py_ssize_t most = max(height, <Py_ssize_t>MOST_ACTIVE) if has_ridge else height
    cdef Py_ssize_t capacity = min(size, most) + 1
    cdef Py_ssize_t stride = height + capacity if has_ridge else height
    cdef ActiveSet active = ActiveSet(
        height=height,
        rows=height,
        count=0,
        capacity=capacity,
        stride=stride,
        q=take_reals(space, stride * capacity),
        t=take_reals(space, capacity * capacity),
        term=<int*>take(space, capacity, sizeof(int)),
        slot=<int*>take(space, capacity, sizeof(int)),
        slot_taken=<char*>take(space, capacity, 1),
        scratch=take_reals(space, capacity),
        length=NULL,
        ridge=NULL,
        newest_is_spanned=False,
    )
    if not space.failed:
        memset(active.slot_taken, 0, capacity)
    return active


cdef inline void clear_active_set(ActiveSet* active) noexcept nogil:
    """`term` keeps its entries until others take their places."""
    memset(active.slot_taken, 0, active.rows - active.height)
    active.count = 0
    active.rows = active.height


cdef bint is_active(const ActiveSet* active, Py_ssize_t term) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(active.count):
        if active.term[j] == term:
            return True
    return False


cdef Real gram_schmidt(const ActiveSet* active, Real* values, Real* projection) noexcept nogil:
    """Add Qᵀv to `projection`, leave (I - QQᵀ) v in `values`, and return its length.

    Repeating while the length collapses keeps rows of very different size accurate. A length that
    never stops collapsing counts as 0.
    """
    cdef Real before, after = length(values, active.rows)
    cdef Real* step = active.scratch
    cdef Py_ssize_t j
    if active.count == 0:
        return after
    for _ in range(MOST_PASSES):
        before = after
        inner_products(active.q, active.rows, active.count, active.stride, values, step)
        for j in range(active.count):
            projection[j] = add(projection[j], step[j])
            step[j] = neg(step[j])
        add_combination(active.q, active.rows, active.count, active.stride, step, values)
        after = length(values, active.rows)
        if not larger(before, add(after, after)):
            return after
    return real(0)


cdef void find_links(const ActiveSet* active, Py_ssize_t place, Real noise) noexcept nogil:
    """Turn a dependent column of T into the combination of the columns before it that equals it.

    A stray link of 1e-16 would trade the column against a far shorter one, so those become 0.
    """
    cdef Real* links = t_of(active, place)
    cdef Py_ssize_t j
    back_substitute(active, place, links)
    for j in range(place):
        if not larger(mul(links[j], active.length[active.term[j]]), noise):
            links[j] = real(0)


cdef void restate_as_combination(ActiveSet* active, Real noise) noexcept nogil:
    """Make the data of the column being appended an exact combination of the others'.

    A faint ridge would otherwise let the rounding that is left fit the residual.
    """
    cdef Real* q = q_of(active, active.count)
    cdef Real* t = t_of(active, active.count)
    cdef Real link
    cdef Py_ssize_t i, j
    find_links(active, active.count, noise)
    set_zero(q, active.rows)
    for j in range(active.count):
        link = t[j]
        t[j] = real(0)
        if not sign_of(link):
            continue
        for i in range(j + 1):
            t[i] = add(t[i], mul(link, t_of(active, j)[i]))
        if active.slot[j] != NONE:
            q[active.height + active.slot[j]] = neg(mul(link, active.ridge[active.term[j]]))


cdef int claim_slot(ActiveSet* active) noexcept nogil:
    """The first free slot. One that was never used adds a row of zeros to Q."""
    cdef int slot = 0
    cdef Py_ssize_t j
    while active.slot_taken[slot]:
        slot += 1
    active.slot_taken[slot] = True
    if active.height + slot == active.rows:
        for j in range(active.count):
            q_of(active, j)[active.rows] = real(0)
        active.rows += 1
    return slot


cdef bint append_column(ActiveSet* active, int term, const Real* data) noexcept nogil:
    """Returns whether the column is independent of those before it, as any with a ridge is."""
    cdef Py_ssize_t place = active.count, slots = 0, j
    cdef Real* q = q_of(active, place)
    cdef Real* t = t_of(active, place)
    cdef bint has_data = sign_of(active.length[term]) != 0
    cdef bint has_ridge = sign_of(active.ridge[term]) != 0
    cdef Real noise = noise_in(active.length[term] if has_data else real(1))
    active.term[place] = term
    active.slot[place] = claim_slot(active) if has_ridge else NONE
    for j in range(place + 1):
        slots += active.slot[j] != NONE

    pad_with_slots(active, data, q)
    if has_ridge:
        q[active.height + active.slot[place]] = active.ridge[term]
    set_zero(t, place)
    cdef Real rest = gram_schmidt(active, q, t)
    cdef bint independent = has_data and place < active.height + slots and larger(rest, noise)

    active.newest_is_spanned = not (independent and larger(length(q, active.height), noise))
    if active.newest_is_spanned:
        restate_as_combination(active, noise)
        if has_ridge:
            q[active.height + active.slot[place]] = active.ridge[term]
        rest = gram_schmidt(active, q, t) if slots else real(0)

    if sign_of(rest):
        t[place] = rest
        divide_all(q, active.rows, rest)
    else:
        t[place] = noise  # Keeps T invertible.
        set_zero(q, active.rows)
    active.count += 1
    return independent or has_ridge


cdef inline void apply_givens(Real* a, Real* b, Real cosine, Real sine) noexcept nogil:
    cdef Real first = add(mul(cosine, a[0]), mul(sine, b[0]))
    b[0] = sub(mul(cosine, b[0]), mul(sine, a[0]))
    a[0] = first


cdef void remove_column(ActiveSet* active, Py_ssize_t place) noexcept nogil:
    """Closing the gap leaves T upper Hessenberg, and Givens rotations make it triangular again."""
    cdef Py_ssize_t j, i
    cdef Real size, cosine, sine
    cdef Real* diagonal
    if active.slot[place] != NONE:
        active.slot_taken[active.slot[place]] = False
    active.count -= 1
    for j in range(place, active.count):
        active.term[j] = active.term[j + 1]
        active.slot[j] = active.slot[j + 1]
        copy_reals(t_of(active, j + 1), t_of(active, j), j + 2)
    for j in range(place, active.count):
        diagonal = t_of(active, j) + j
        size = length(diagonal, 2)
        cosine = div(diagonal[0], size)
        sine = div(diagonal[1], size)
        for i in range(j, active.count):
            apply_givens(t_of(active, i) + j, t_of(active, i) + j + 1, cosine, sine)
        for i in range(active.rows):
            apply_givens(q_of(active, j) + i, q_of(active, j + 1) + i, cosine, sine)


cdef inline void remove_newest(ActiveSet* active) noexcept nogil:
    remove_column(active, active.count - 1)


cdef void back_substitute(const ActiveSet* active, Py_ssize_t count, Real* values) noexcept nogil:
    """Multiply by the inverse of T's first `count` rows and columns."""
    cdef Py_ssize_t j, i
    cdef const Real* t
    cdef Real value
    for j in range(count - 1, -1, -1):
        t = t_of(active, j)
        value = div(values[j], t[j])
        values[j] = value
        for i in range(j):
            values[i] = sub(values[i], mul(t[i], value))


cdef void forward_substitute(const ActiveSet* active, Real* values) noexcept nogil:
    """Multiply by T⁻ᵀ."""
    cdef Py_ssize_t j, i
    cdef const Real* t
    for j in range(active.count):
        t = t_of(active, j)
        for i in range(j):
            values[j] = sub(values[j], mul(t[i], values[i]))
        values[j] = div(values[j], t[j])


cdef void solve_augmented(const ActiveSet* active, Real* r, Real* pull, Real* c) noexcept nogil:
    """Solve r + Fc = a and Fᵀr = b, where `r` holds a on entry and `pull` holds b.

    pull = T⁻ᵀb,    c = T⁻¹(Qᵀa - pull),    r = (I - QQᵀ) a + Q pull
    """
    cdef Py_ssize_t j
    set_zero(c, active.count)
    gram_schmidt(active, r, c)
    forward_substitute(active, pull)
    add_combination(active.q, active.rows, active.count, active.stride, pull, r)
    for j in range(active.count):
        c[j] = sub(c[j], pull[j])
    back_substitute(active, active.count, c)
