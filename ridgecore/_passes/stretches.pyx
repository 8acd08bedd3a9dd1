"""The sums of sliding windows, without subtraction.

Sums run backward from a pivot and forward from it, and a window is one of each. So nothing that has
left a window is ever in its sums. Long runs are kept one page at a time, which stays in the cache.
"""

from libc.string cimport memcpy, memset

from ridgecore._kernels.types cimport parts
from ridgecore._kernels.windows cimport PRODUCT_ROWS, Page
from ridgecore._numerics.workspace cimport should_stop, take_doubles


cdef enum:
    PAGE_VALUES = 8192  # An older page leaves most of the L2 cache to the rows.
    NEWER_ROWS = 2 * PRODUCT_ROWS  # A newer one is used at once, from the L1 cache.


cdef Stretch take_stretch(
    const WindowKernels* kernels, const Windows* windows, Workspace* space
) noexcept nogil:
    """With room for any windows of the staged rows."""
    cdef Py_ssize_t width = windows.width
    cdef Stretch stretch
    stretch.kernels = kernels
    stretch.windows = windows
    stretch.space = space
    stretch.page_rows = parts(parts(PAGE_VALUES, width), PRODUCT_ROWS) * PRODUCT_ROWS
    stretch.stacks.older.sums = take_doubles(space, (stretch.page_rows + 1) * width)
    stretch.stacks.newer.sums = take_doubles(space, (NEWER_ROWS + 1) * width)
    stretch.stacks.between = take_doubles(space, width)
    stretch.later = take_doubles(space, parts(windows.rows.rows, stretch.page_rows) * width)
    stretch.earlier = take_doubles(space, width)
    stretch.lost = take_doubles(space, width)
    return stretch


cdef inline void fill_older(Stretch* stretch, Py_ssize_t start) noexcept nogil:
    cdef Page* page = &stretch.stacks.older
    page.start = start
    page.stop = min(start + stretch.page_rows, stretch.pivot)
    stretch.kernels.sum_page(stretch.windows, stretch.plan, True, page)


cdef inline void fill_newer(Stretch* stretch, Py_ssize_t start) noexcept nogil:
    cdef Page* page = &stretch.stacks.newer
    page.start = start
    page.stop = min(start + NEWER_ROWS, stretch.stop)
    stretch.kernels.sum_page(stretch.windows, stretch.plan, False, page)


cdef inline void start_total(Stretch* stretch) noexcept nogil:
    memset(stretch.earlier, 0, 8 * stretch.windows.width)
    memset(stretch.lost, 0, 8 * stretch.windows.width)


cdef void add_to_total(Stretch* stretch, const double* sums) noexcept nogil:
    """By Kahan's method, so that errors do not grow with the number of pages."""
    cdef double part, total
    cdef Py_ssize_t i
    for i in range(stretch.windows.width):
        part = sums[i] + stretch.lost[i]
        total = stretch.earlier[i] + part
        stretch.lost[i] = part - (total - stretch.earlier[i])
        stretch.earlier[i] = total


cdef void sum_backward(Stretch* stretch, Py_ssize_t start) noexcept nogil:
    """From the pivot, leaving the first page as `older` and the sum of the others as `earlier`."""
    cdef Py_ssize_t width = stretch.windows.width, page
    start_total(stretch)
    for page in range((stretch.pivot - start - 1) // stretch.page_rows, 0, -1):
        memcpy(stretch.later + page * width, stretch.earlier, 8 * width)
        fill_older(stretch, start + page * stretch.page_rows)
        add_to_total(stretch, stretch.stacks.older.sums)
        if should_stop(stretch.space):
            break
    memcpy(stretch.later, stretch.earlier, 8 * width)
    fill_older(stretch, start)


cdef inline double greatest_move(const Windows* windows) noexcept nogil:
    """Of either end, as a share of a window. Chebyshev terms soon grow outside their range."""
    cdef double most = 0.5 if windows.statistics else 0.9  # A pilot needs a longer core.
    if windows.is_local and windows.size > 2:
        return min(most, 0.7, 6.5 / (windows.size - 1) ** 2)
    return most


cdef inline bint suits_pilot(const Windows* windows) noexcept nogil:
    """It moves the shift, which a penalty on the constant would see."""
    return windows.statistics and not (windows.strength and windows.strength[0])


cdef Py_ssize_t open_stretch(
    Stretch* stretch, const Py_ssize_t* starts, const Py_ssize_t* stops, Py_ssize_t most
) noexcept nogil:
    """Write the plan of the first windows, and sum their first pages. Returns their number."""
    cdef const Windows* windows = stretch.windows
    cdef Py_ssize_t start = starts[0], pivot = stops[0], count = 1
    cdef Py_ssize_t move = <Py_ssize_t>(greatest_move(windows) * (pivot - start - 1))
    if move < most and starts[move] - start <= move and stops[move] - pivot <= move:
        count += move  # As for any count of rows.
    while count < most and starts[count] - start <= move and stops[count] - pivot <= move:
        count += 1
    cdef Py_ssize_t core = starts[count - 1], length = stops[count // 2] - starts[count // 2]
    stretch.start = start
    stretch.pivot = pivot
    stretch.stop = stops[count - 1]
    cdef double reach = length / <double>(pivot - core)
    if not stretch.kernels.plan(windows, core, pivot, reach, stretch.plan):
        stretch.kernels.plan(windows, start, stretch.stop, 1, stretch.plan)
    if suits_pilot(windows) and pivot - core >= windows.size:
        sum_backward(stretch, core)
        add_to_total(stretch, stretch.stacks.older.sums)
        stretch.kernels.fit_pilot(windows, stretch.earlier, stretch.plan)
    sum_backward(stretch, start)
    memcpy(stretch.stacks.between, stretch.later, 8 * windows.width)
    start_total(stretch)
    fill_newer(stretch, pivot)
    return count


cdef void turn_pages(Stretch* stretch, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """To those on which the ends of a later window lie."""
    cdef Page* older = &stretch.stacks.older
    cdef Page* newer = &stretch.stacks.newer
    cdef Py_ssize_t width = stretch.windows.width, rows = stretch.page_rows, i
    if start > older.stop:
        fill_older(stretch, start - (start - stretch.start) % rows)
    while stop > newer.stop:
        if stop > newer.stop + NEWER_ROWS and should_stop(stretch.space):
            return
        add_to_total(stretch, newer.sums + NEWER_ROWS * width)
        fill_newer(stretch, newer.stop)
    cdef const double* later = stretch.later + (older.start - stretch.start) // rows * width
    for i in range(width):
        stretch.stacks.between[i] = later[i] + stretch.earlier[i]
