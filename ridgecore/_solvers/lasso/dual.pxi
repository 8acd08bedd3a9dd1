# An elastic net that keeps more terms than it has rows, by Newton's method on its residual.
#
# Each coefficient follows from r: z = soft_threshold(fᵀr, λ) / ridge. The r that also has
# r + Fz = d minimises a convex function that is quadratic while no term comes or goes. Its
# gradient is r + Fz - d and its Hessian H = I + Σ ffᵀ / ridge, over the terms that are kept.
# Since H ≥ I, the error of r is no longer than that gradient.

cdef enum:
    MOST_NEWTON_STEPS = 100
    MOST_HALVINGS = 60
    GATHERED_COLUMNS = 2048  # Are added to H at a time.

cdef double FLAT = 1e-3  # A step has not overshot if the slope is at most this share of its first.
# Updates leave Fᵀr with the rounding of the longest r, which a faint ridge magnifies in z.
cdef double STALE_SHARE = 1e-3
# The errors of r that pass: a tenth of those promised for the root of rss.
cdef double DUAL_ERROR_IN_TARGET = 1e-15
cdef double DUAL_ERROR_IN_RESIDUAL = 1e-11


cdef struct Dual:
    const Columns* columns
    double alpha
    bint is_one_sided
    const double* unit_bound
    const double* unit_ridge
    double* residual
    double* gradient  # Fᵀr
    double* z


cdef struct Newton:
    int* kept
    double* kept_z
    Py_ssize_t count
    double* defect  # d - Fz - r
    double* step
    double* change  # Fᵀ·step
    Matrix gathered
    Matrix hessian


cdef inline double z_at(const Dual* dual, Py_ssize_t k, double gradient) noexcept nogil:
    cdef double bound = dual.alpha * dual.unit_bound[k]
    cdef double excess = soft_threshold(gradient, bound, dual.is_one_sided)
    return excess / (dual.alpha * dual.unit_ridge[k]) if excess else 0


cdef double find_defect(const Dual* dual, Newton* newton) noexcept nogil:
    """Also z. Returns the defect's length."""
    cdef Py_ssize_t height = height_of(dual.columns), k
    newton.count = 0
    for k in range(dual.columns.body.columns):
        dual.z[k] = z_at(dual, k, dual.gradient[k])
        if dual.z[k]:
            newton.kept[newton.count] = k
            newton.kept_z[newton.count] = dual.z[k]
            newton.count += 1
    find_residual(dual.columns, newton.kept, newton.kept_z, newton.count, newton.defect)
    add_scaled(newton.defect, -1, dual.residual, height)
    return norm(newton.defect, height)


cdef void fill_hessian(const Dual* dual, const Newton* newton) noexcept nogil:
    cdef const Columns* columns = dual.columns
    cdef Matrix some = newton.gathered
    cdef Py_ssize_t first, i, j, k
    cdef double scale
    set_identity(newton.hessian)
    for first from 0 <= first < newton.count by GATHERED_COLUMNS:
        if should_stop(columns.space):
            return
        some.columns = min(<Py_ssize_t>GATHERED_COLUMNS, newton.count - first)
        for j in range(some.columns):
            k = newton.kept[first + j]
            scale = 1 / sqrt(dual.alpha * dual.unit_ridge[k])
            column(some, j)[0] = scale * columns.first[k]
            for i in range(columns.body.rows):
                column(some, j)[i + 1] = scale * column(columns.body, k)[i]
        add_outer(some, newton.hessian, columns.runner, columns.space)


cdef double step_length(const Dual* dual, const Newton* newton) noexcept nogil:
    """The first of 1, ½, ¼, ... at which the function has not yet turned upward."""
    cdef Py_ssize_t height = height_of(dual.columns), k
    cdef double descent = dot(newton.step, newton.defect, height)
    cdef double squares = dot(newton.step, newton.step, height), share = 1, slope, z
    for _ in range(MOST_HALVINGS):
        slope = share * squares - descent
        for k in range(dual.columns.body.columns):
            z = z_at(dual, k, dual.gradient[k] + share * newton.change[k])
            slope += newton.change[k] * (z - dual.z[k])
        if slope <= FLAT * descent or should_stop(dual.columns.space):
            break
        share /= 2
    return share


cdef double take_newton_step(const Dual* dual, const Newton* newton) noexcept nogil:
    """Leaves the factor of H, and returns its rcond."""
    cdef Py_ssize_t height = height_of(dual.columns)
    fill_hessian(dual, newton)
    memcpy(newton.step, newton.defect, 8 * height)
    cdef double rcond = solve_positive(newton.hessian, newton.step, 0, dual.columns.space)
    if not rcond > 0:
        return 0
    multiply_all(dual.columns, newton.step, newton.change, finds_lengths=False)
    cdef double share = step_length(dual, newton)
    add_scaled(dual.residual, share, newton.step, height)
    add_scaled(dual.gradient, share, newton.change, dual.columns.body.columns)
    return rcond


cdef double dual_trace(const Dual* dual, const Newton* newton) noexcept nogil:
    """The hat matrix is I - H⁻¹."""
    cdef Py_ssize_t height = height_of(dual.columns)
    fill_with(vector(newton.step, height), 1)
    return height - trace_of_inverse(
        newton.hessian, newton.step, newton.gathered, dual.columns.space
    )


cdef bint minimise_dual(const Dual* dual, Answer* answer) noexcept nogil:
    """Starts from the residual and its gradient. Fills the answer's rcond and trace."""
    cdef Workspace* space = dual.columns.space
    cdef Py_ssize_t height = height_of(dual.columns), size = dual.columns.body.columns
    cdef double target = dual.columns.target_length, misfit, allowed
    cdef double longest = norm(dual.residual, height)  # Since the gradient was made from it.
    cdef Newton newton = Newton(
        kept=<int*>take(space, size, sizeof(int)),
        kept_z=take_doubles(space, size),
        count=0,
        defect=take_doubles(space, height),
        step=take_doubles(space, height),
        change=take_doubles(space, size),
        gathered=take_matrix(space, height, min(size, <Py_ssize_t>GATHERED_COLUMNS)),
        hessian=take_matrix(space, height, height),
    )
    if space.failed:
        return False
    find_defect(dual, &newton)
    for _ in range(MOST_NEWTON_STEPS):
        answer.rcond = take_newton_step(dual, &newton)
        if space.failed or answer.rcond == 0:
            return False
        misfit = norm(dual.residual, height)
        longest = max(longest, misfit)
        if misfit < STALE_SHARE * longest:
            multiply_all(dual.columns, dual.residual, dual.gradient, finds_lengths=False)
            longest = misfit
        allowed = DUAL_ERROR_IN_TARGET * target + DUAL_ERROR_IN_RESIDUAL * misfit
        if find_defect(dual, &newton) <= min(allowed, MOST_ERROR * target):
            answer.trace = dual_trace(dual, &newton)
            return True
    return False
