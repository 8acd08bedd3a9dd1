"""The dual form of ridge for targets on one design, each at its own alpha, from their spectrum.

With F = RD = U S Vᵀ, u = U (S² + alpha)⁻¹ p gives z = D²Rᵀu, and a misfit of alpha·u.
"""

from libc.math cimport INFINITY, NAN

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Kind, Matrix, Update
from ridgecore._numerics.dense cimport clear, column, long_dot, norm, part, trusted
from ridgecore._numerics.double_double cimport DoubleDouble, to_double
from ridgecore._numerics.workspace cimport take, take_doubles, take_matrix
from ridgecore._solvers.penalty cimport pose_unit
from ridgecore._solvers.problem cimport Answer, Problem, Tier, is_moderate
from ridgecore._solvers.scores cimport over_stiffness
from ridgecore._solvers.solution cimport Solution, Solver, solution_width
from ridgecore._solvers.status cimport Status
from ridgecore._solvers.writer cimport write_failures, write_solutions
from ridgecore._summary.record cimport Form, has_rows, has_uneven_weights, tail


cdef bint find_scales(const Problem* problem, double* scale) noexcept nogil:
    """The diagonal of D. Returns False unless all but the intercept have a moderate penalty."""
    cdef const Summary* summary = problem.summary
    cdef Py_ssize_t k
    if summary.basis.terms.kind != Kind.LINEAR or not problem.has_moderate_terms:
        return False
    if summary.head.form == Form.STIFF or has_uneven_weights(summary):
        return False
    if problem.tier[0] != Tier.FREE or summary.head.rounding:
        return False
    scale[0] = 0
    for k in range(1, summary.factor.columns):
        scale[k] = 1 / (summary.basis.scale[2 * k - 2] * to_double(problem.weight[k]))
        if problem.tier[k] != Tier.PENALISED or not is_moderate(scale[k]):
            return False
    return True


cdef double rcond_at(const Components* y, Py_ssize_t height, double alpha) noexcept nogil:
    """Of S² + alpha. It is 0 for dependent rows of R, and for magnitudes that need care."""
    cdef double least = INFINITY, greatest = 0
    cdef Py_ssize_t k
    for k in range(1, height):
        least = min(least, y.s[k])
        greatest = max(greatest, y.s[k])
    if is_moderate(least) and is_moderate(greatest) and is_moderate(alpha) and is_moderate(y.unit):
        return (least * least + alpha) / (greatest * greatest + alpha)
    return 0


cdef void solve_by_spectrum(
    const Summary* summary, const Penalty* penalty, const Components* y, const double* alphas,
    double* records, Workspace* space,
) noexcept nogil:
    """Write a record for each target, which is UNFINISHED if it needs another solver."""
    cdef Summary single = summary[0]
    cdef Matrix r = summary.factor
    cdef Py_ssize_t count = summary.rotated.columns, size = r.columns, j, k
    cdef Py_ssize_t width = solution_width(summary.basis.terms)
    write_failures(summary, Status.UNFINISHED, records)
    if not has_rows(summary):
        return
    cdef Problem problem = pose_unit(&single, penalty, space)
    cdef Matrix shrunk = take_matrix(space, r.rows, count), u = take_matrix(space, r.rows, count)
    cdef Matrix pulls = take_matrix(space, size, count)
    cdef double* scale = take_doubles(space, size)
    cdef double* first_row = take_doubles(space, size)
    cdef double* z
    cdef double misfit
    cdef Answer answer = Answer(
        z=Matrix(data=NULL, rows=size, columns=1, stride=width),
        c=<DoubleDouble*>take(space, size, sizeof(DoubleDouble)),
        has_only_z=True, misfit=&misfit, undetermined=<char*>take(space, size, 1),
        rank=summary.head.rank, rcond=0, trace=NAN, drift=0, used_long_numbers=False,
    )
    if space.failed or not find_scales(&problem, scale):
        return
    for k in range(size):
        first_row[k] = column(r, k)[0]
        answer.undetermined[k] = False
    for j in range(count):
        for k in range(r.rows):
            column(shrunk, j)[k] = over_stiffness(y[j].p[k], y.s[k], alphas[j])
    kernels().multiply(y.u, False, shrunk, Update.ASSIGN, u)
    clear(part(u, 0, 1, 0, count))  # The intercept meets the first row.
    kernels().multiply(r, True, u, Update.ASSIGN, pulls)
    for j in range(count):
        answer.rcond = rcond_at(y + j, r.rows, alphas[j])
        if not trusted(answer.rcond) or space.failed:
            continue
        single.rotated = part(summary.rotated, 0, r.rows, j, 1)
        z = answer.z.data = records + j * width + sizeof(Solution) // 8
        for k in range(size):
            z[k] = column(pulls, j)[k] * scale[k] * scale[k] * y[j].unit
        z[0] = (single.rotated.data[0] - long_dot(first_row, z, size)) / first_row[0]
        z[0] += tail(summary, j).shift
        misfit = alphas[j] * norm(column(shrunk, j), r.rows) * y[j].unit
        answer.has_only_z = True
        write_solutions(&problem, &answer, Solver.DUAL, records + j * width, space)
