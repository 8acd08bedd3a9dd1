# A thin QR factorisation of the lasso's active columns, updated as columns come and go.
# With a ridge term, each active column has one more row of its own, in a slot under the data.

cdef struct Active:
    Py_ssize_t height  # Of the data.
    Py_ssize_t rows  # With the slots that have been used.
    Py_ssize_t count
    Py_ssize_t capacity
    Py_ssize_t stride
    Real* q
    Real* t  # Upper triangular, by columns of `capacity`.
    int* term
    int* slot
    char* taken  # By slot.
    Real* shares
    Real* length  # Of each term's data.
    Real* ridge  # By term.
    bint spanned  # Whether the data of the newest column are a combination of the others'.


cdef inline Real* q_of(const Active* active, Py_ssize_t j) noexcept nogil:
    return active.q + j * active.stride


cdef inline Real* t_of(const Active* active, Py_ssize_t j) noexcept nogil:
    return active.t + j * active.capacity


cdef inline void set_zero(Real* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = real(0)


cdef Real orthogonalise(const Active* active, Real* values, Real* shares) noexcept nogil:
    """Add the part of `values` that Q spans to `shares`, and return the length of the rest.

    Repeating while the length collapses keeps rows of very different size accurate.
    """
    cdef Real before, after = length(values, active.rows)
    cdef Py_ssize_t j
    for _ in range(MOST_PASSES if active.count else 0):
        before = after
        inner_products(active.q, active.rows, active.count, active.stride, values, active.shares)
        for j in range(active.count):
            shares[j] = add(shares[j], active.shares[j])
            active.shares[j] = neg(active.shares[j])
        add_combination(active.q, active.rows, active.count, active.stride, active.shares, values)
        after = length(values, active.rows)
        if not larger(before, add(after, after)):
            return after
    return real(0) if active.count else after


cdef void restate_as_combination(Active* active, Real noise) noexcept nogil:
    """Make the column being appended an exact combination of those that it really involves.

    A faint ridge would let the rounding that is left fit the residual, and a stray link of 1e-16
    would trade the column against a far shorter one.
    """
    cdef Py_ssize_t count = active.count, i, j
    cdef Real* q = q_of(active, count)
    cdef Real* t = t_of(active, count)
    cdef Real link
    back_substitute(active, count, t)
    set_zero(q, active.rows)
    for j in range(count):
        link = t[j] if larger(mul(t[j], active.length[active.term[j]]), noise) else real(0)
        t[j] = real(0)
        for i in range(j + 1 if sign_of(link) else 0):
            t[i] = add(t[i], mul(link, t_of(active, j)[i]))
        if active.slot[j] >= 0:
            q[active.height + active.slot[j]] = neg(mul(link, active.ridge[active.term[j]]))


cdef bint append(Active* active, int term, const Real* column) noexcept nogil:
    """Returns whether the column is independent of those before it, as any with a ridge is."""
    cdef Py_ssize_t count = active.count, slot = 0, i
    cdef Real* q = q_of(active, count)
    cdef Real* t = t_of(active, count)
    cdef Real size = active.length[term], ridge = active.ridge[term], rest
    cdef Real noise = mul(size if sign_of(size) else real(1), dependence_level())
    cdef Py_ssize_t dimension = active.height
    active.slot[count] = -1
    if sign_of(ridge):
        while active.taken[slot]:
            slot += 1
        active.slot[count], active.taken[slot] = slot, True
        if active.height + slot == active.rows:
            active.rows += 1
            for i in range(count):
                q_of(active, i)[active.rows - 1] = real(0)
    for i in range(active.rows):
        q[i] = column[i] if i < active.height else real(0)
    if sign_of(ridge):
        q[active.height + slot] = ridge
    set_zero(t, count)
    rest = orthogonalise(active, q, t)
    for i in range(count + 1):
        dimension += active.slot[i] >= 0
    cdef bint independent = count < dimension and sign_of(size) and larger(rest, noise)
    active.spanned = not (independent and larger(length(q, active.height), noise))
    if active.spanned:
        restate_as_combination(active, noise)
        if sign_of(ridge):
            q[active.height + slot] = ridge
        rest = orthogonalise(active, q, t) if dimension > active.height else real(0)
    t[count] = rest if sign_of(rest) else noise
    if sign_of(rest):
        divide_all(q, active.rows, rest)
    else:
        set_zero(q, active.rows)
    active.term[count] = term
    active.count += 1
    return independent or sign_of(ridge)


cdef inline void rotate(Real* a, Real* b, Real cosine, Real sine) noexcept nogil:
    a[0], b[0] = add(mul(cosine, a[0]), mul(sine, b[0])), sub(mul(cosine, b[0]), mul(sine, a[0]))


cdef void remove(Active* active, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t j, i
    cdef Real size, cosine, sine
    cdef Real* t
    if active.slot[place] >= 0:
        active.taken[active.slot[place]] = False
    active.count -= 1
    for j in range(place, active.count):
        active.term[j], active.slot[j] = active.term[j + 1], active.slot[j + 1]
        for i in range(j + 2):
            t_of(active, j)[i] = t_of(active, j + 1)[i]
    for j in range(place, active.count):
        t = t_of(active, j) + j
        size = length(t, 2)
        cosine, sine = div(t[0], size), div(t[1], size)
        for i in range(j, active.count):
            rotate(t_of(active, i) + j, t_of(active, i) + j + 1, cosine, sine)
        for i in range(active.rows):
            rotate(q_of(active, j) + i, q_of(active, j + 1) + i, cosine, sine)


cdef void back_substitute(const Active* active, Py_ssize_t count, Real* values) noexcept nogil:
    cdef Py_ssize_t j, i
    cdef const Real* t
    cdef Real value
    for j in range(count - 1, -1, -1):
        t = t_of(active, j)
        value = values[j] = div(values[j], t[j])
        for i in range(j):
            values[i] = sub(values[i], mul(t[i], value))


cdef void forward_substitute(const Active* active, Real* values) noexcept nogil:
    cdef Py_ssize_t j, i
    cdef const Real* t
    for j in range(active.count):
        t = t_of(active, j)
        for i in range(j):
            values[j] = sub(values[j], mul(t[i], values[i]))
        values[j] = div(values[j], t[j])


cdef void solve_augmented(const Active* active, Real* r, Real* pull, Real* c) noexcept nogil:
    """Solve r + Fc = a and Fᵀr = b, where F = QT, `r` holds a on entry and `pull` holds b.

    pull = T⁻ᵀb,    c = T⁻¹(Qᵀa - pull),    r = (I - QQᵀ) a + Q pull
    """
    cdef Py_ssize_t j
    set_zero(c, active.count)
    orthogonalise(active, r, c)
    forward_substitute(active, pull)
    add_combination(active.q, active.rows, active.count, active.stride, pull, r)
    for j in range(active.count):
        c[j] = sub(c[j], pull[j])
    back_substitute(active, active.count, c)
