"""The careful route of a window: a single fit of its rows."""

from libc.math cimport INFINITY, NAN, isfinite, isinf, sqrt
from libc.string cimport memcpy

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport PADDING, Block, Column, Matrix, Rows
from ridgecore._numerics.blocks cimport take_block
from ridgecore._numerics.dense cimport column, norm
from ridgecore._numerics.workspace cimport Mark, take, take_doubles, take_matrix
from ridgecore._passes.cores cimport merge_with_core, take_summary
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.rolling cimport rows_between
from ridgecore._passes.summarise cimport spare_others, summarise
from ridgecore._solvers.problem cimport Penalty
from ridgecore._solvers.solution cimport Solution, solution_width
from ridgecore._solvers.solve cimport find_response, solve
from ridgecore._solvers.status cimport Status, is_solved
from ridgecore._solvers.writer cimport is_representable
from ridgecore._summary.record cimport Summary, has_rows
from ridgecore._summary.rounding cimport may_hold_rounding, remove_rounding


cdef void clear_results(const Rolling* call, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t count = call.terms.size - call.results.first_term, k
    for k in range(place * count, (place + 1) * count):
        call.results.coef[k] = NAN
        if call.results.stderr:
            call.results.stderr[k] = NAN
    call.results.fitted[place] = NAN
    if call.results.stderr:
        call.results.rss[place] = call.results.r2[place] = NAN


cdef Block read_own_row(
    const Rolling* call, Window window, const Summary* summary, Column* columns, Workspace* space
) noexcept nogil:
    """Its variables alone, from the summary's origins."""
    cdef Rows row = rows_between(call.batch, window.series, window.row, window.row + 1, columns)
    row.targets = 0
    row.weight = NULL
    read_from_origins(&summary.basis, columns)
    cdef Block block = take_block(&row, 1, space)
    if not space.failed:
        kernels().read(&row, 0, 1, &block)
    return block


cdef double value_at(
    const Block* row, const Summary* summary, const double* z, Workspace* space
) noexcept nogil:
    cdef Matrix tile = take_matrix(space, PADDING, summary.factor.columns)
    cdef double values[PADDING]
    if space.failed or row.used == 0:
        return NAN
    kernels().fill_terms(row, &summary.basis, tile)
    kernels().combine(tile, z, values)
    return values[0] if isfinite(values[0]) else NAN


cdef void write_statistics(
    const Rolling* call, Py_ssize_t place, const Summary* summary, const Penalty* penalty,
    const Solution* solution, Workspace* space,
) noexcept nogil:
    cdef Py_ssize_t size = call.terms.size, height = summary.factor.rows, j, k
    cdef Py_ssize_t first = call.results.first_term
    cdef Matrix z = take_matrix(space, size, height), c = take_matrix(space, size, height)
    cdef double* shares = take_doubles(space, height)
    if space.failed:
        return
    cdef double dof = find_response(summary, penalty, z, c, space), error
    if space.failed:
        return
    for k in range(first, size):
        for j in range(height):
            shares[j] = column(c, j)[k]
        error = solution.residual / sqrt(dof) * norm(shares, height) if dof > 0 else NAN
        call.results.stderr[place * (size - first) + k - first] = NAN if isinf(error) else error
    call.results.rss[place] = solution.residual * solution.residual
    if 0 < solution.total < INFINITY:
        call.results.r2[place] = 1 - (solution.residual / solution.total) ** 2


cdef Outcome solve_window(
    const Rolling* call, Window window, Summary* summary, Column* columns, Workspace* space
) noexcept nogil:
    cdef Py_ssize_t size = call.terms.size, count = size - call.results.first_term
    cdef double* record = take_doubles(space, solution_width(call.terms))
    cdef const Solution* solution = <Solution*>record
    cdef Block row = read_own_row(call, window, summary, columns, space)
    if space.failed:
        return Outcome.NO_MEMORY
    if call.is_local:  # The rule for rank has seen the true x. From here on it counts from the row.
        summary.basis.origin[0] = -row.columns[0][0]
    cdef Penalty penalty = call.penalty
    penalty.alpha = call.alphas[window.series]
    solve(summary, &penalty, record, NULL, space)
    if space.failed:
        return Outcome.NO_MEMORY
    call.status[window.place] = solution.status
    if is_solved(solution.status) and not is_representable(solution):
        call.status[window.place] = Status.OUT_OF_RANGE
    if not is_solved(<Status>call.status[window.place]):
        return Outcome.DONE
    cdef const double* z = record + sizeof(Solution) // 8
    memcpy(call.results.coef + window.place * count, z + 2 * size - count, 8 * count)
    cdef double fitted = z[size] if call.is_local else value_at(&row, summary, z, space)
    call.results.fitted[window.place] = fitted
    if call.results.stderr:
        write_statistics(call, window.place, summary, &penalty, solution, space)
    return Outcome.DONE


cdef Outcome fit_window(
    const Rolling* call, Window window, Core* core, Workspace* space
) noexcept nogil:
    cdef Mark mark = space.top
    cdef Column* columns = <Column*>take(space, call.terms.variables + 2, sizeof(Column))
    cdef Summary summary = take_summary(call.terms, window.stop - window.start, space)
    if space.failed:
        return Outcome.NO_MEMORY
    clear_results(call, window.place)
    cdef Rows rows = rows_between(call.batch, window.series, window.start, window.stop, columns)
    cdef Outcome outcome = Outcome.DONE
    cdef bint is_merged = merge_with_core(core, window.start, window.stop, &summary, space)
    if not is_merged:
        outcome = spare_others(summarise(&rows, &summary, True, NULL, space), &summary)
    if outcome == Outcome.DONE and may_hold_rounding(&summary):
        remove_rounding(&summary, space)
    if outcome == Outcome.DONE and not has_rows(&summary):
        call.status[window.place] = Status.OUT_OF_RANGE
    elif outcome == Outcome.DONE:
        outcome = solve_window(call, window, &summary, columns, space)
    space.top = mark
    if space.failed:
        return Outcome.NO_MEMORY
    if is_merged and not is_solved(<Status>call.status[window.place]):
        return fit_window(call, window, NULL, space)
    return outcome
