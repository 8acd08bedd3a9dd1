from ridgecore._kernels.residuals cimport Limits, Move, Rounding
from ridgecore._kernels.types cimport Block, Column, Matrix, Rows
from ridgecore._numerics.runner cimport Outcome
from ridgecore._passes.revisit cimport Fitted
from ridgecore._solvers.status cimport is_solved


# What a fit keeps of its last round. Python reads it as a row of `Scales`.
cdef struct Scale:
    double sigma
    double inside  # For Huber: the share of the rows that are within the limits.
    Rounding rounding


cdef struct Loss:
    Limits limits  # In units of sigma. Soft ones are Huber's.
    double* scattered  # If the rows have an index, room for a value at each position in it.
    Column* weight  # Room for that of the rows kept.
    Scale* scale


cdef enum:
    MOST_ROUNDS = 1000


cdef struct Rounds:
    Fitted* fit
    Loss loss
    Matrix values
    Py_ssize_t used
    int count  # The fits so far.
    Fitted previous  # For Huber: the basis and the solution of the fit before.
    Move move
    double least_move  # Plain,
    int stale  # and so many rounds ago.
    double least_y  # Magnitudes above 0.
    double least_root
    double stretch  # Of pulled-in residuals.
    Block block  # Room for the rows, if they are held. The buffer's weights are then roots.
    Py_ssize_t weighted  # Of held rows: how many of those are above 0.
    Column* columns  # Room for the variables and y,
    const double** held_columns  # and for where those are held.


cdef Outcome begin_rounds(Rounds* rounds, Fitted* fit, Loss loss) noexcept nogil
cdef double weigh(Rounds* rounds) noexcept nogil
cdef Rows weighted_rows(const Rounds* rounds) noexcept nogil
cdef void fit_weighted(Rounds* rounds) noexcept nogil
cdef void fit_pulled_in(Rounds* rounds, double stretch) noexcept nogil


cdef inline bint goes_on(const Rounds* rounds) noexcept nogil:
    return not rounds.fit.space.failed and is_solved(rounds.fit.solution.status)
