"""Fits that resist outliers: which rounds each loss takes, and when it has settled."""

from libc.math cimport INFINITY, NAN, erf, sqrt
from libc.string cimport memset

from ridgecore._numerics.workspace cimport take
from ridgecore._passes.revisit cimport size_of_terms
from ridgecore._passes.rounds cimport (
    MOST_ROUNDS, Rounds, Scale, begin_rounds, fit_pulled_in, fit_weighted, goes_on, weigh,
    weighted_rows,
)


cdef enum:
    STALE_ROUNDS = 8  # Moves that are tiny, and have not shrunk for this long, are rounding.
    STRETCHED_ROWS = 100  # For each term. With fewer, those within the limits are no fair sample.

cdef double SETTLED = 1e-9  # Of sigma.
cdef double FEWEST_INSIDE = 0.25  # Of the rows, for their share to set the length of a step.
cdef double ACCURACY = 1e-10  # Of fitted values, as a share of the size of their terms.


cdef bint has_settled(Rounds* rounds) noexcept nogil:
    """To be asked once after each round."""
    cdef const Scale* scale = rounds.loss.scale
    if not goes_on(rounds) or rounds.move.weighted <= SETTLED * scale.sigma:
        return True
    rounds.stale = 0 if rounds.move.plain < rounds.least_move else rounds.stale + 1
    rounds.least_move = min(rounds.least_move, rounds.move.plain)
    cdef double noise = ACCURACY * size_of_terms(rounds.fit) + 4 * scale.rounding.absolute
    return rounds.stale >= STALE_ROUNDS and rounds.move.plain <= noise


cdef bint settle_quickly(Rounds* rounds) noexcept nogil:
    """Newton's steps, if the rows inside lie like all rows. False once they gain too little."""
    cdef Scale* scale = rounds.loss.scale
    cdef double last_move = INFINITY
    scale.inside = erf(rounds.loss.limits.upper / sqrt(2))
    while 2 * rounds.move.weighted < last_move and scale.inside > FEWEST_INSIDE:
        last_move = rounds.move.weighted
        fit_pulled_in(rounds, 1 / scale.inside)
        if has_settled(rounds):
            return True
    return False


cdef void settle(Rounds* rounds) noexcept nogil:
    cdef bint may_hurry = rounds.used >= STRETCHED_ROWS * rounds.fit.summary.factor.columns
    while goes_on(rounds):
        weigh(rounds)
        fit_weighted(rounds)
        if has_settled(rounds):
            return
        if may_hurry and rounds.move.weighted < rounds.loss.scale.sigma:
            if settle_quickly(rounds):
                return
            may_hurry = False


cdef void run_huber(Rounds* rounds) noexcept nogil:
    """The last fit has the user's weights, which the statistics need.

    It moves only under a standardised penalty, which goes by those weights too.
    """
    rounds.least_move = INFINITY
    settle(rounds)
    while goes_on(rounds):
        fit_pulled_in(rounds, 1)
        if has_settled(rounds):
            return


cdef void drop_rows(Rounds* rounds, const unsigned char* dropped) noexcept nogil:
    """The buffer gets the full weights of all other rows."""
    cdef Py_ssize_t i
    for i in range(rounds.values.rows):
        rounds.values.data[i] = NAN if dropped[i // 8] >> i % 8 & 1 else 0
    weigh(rounds)


cdef void keep_common_rows(Rounds* rounds, int length) noexcept nogil:
    """Go round a cycle of this many sets once more, from the one in the buffer."""
    cdef Py_ssize_t count = rounds.values.rows, i
    cdef unsigned char* dropped = <unsigned char*>take(rounds.fit.space, count // 8, 1)
    cdef int step
    if rounds.fit.space.failed:
        return
    memset(dropped, 0, count // 8)
    for step in range(length):
        if step:
            fit_weighted(rounds)
            weigh(rounds)
        for i in range(count):
            dropped[i // 8] |= (rounds.values.data[i] == 0) << i % 8
    drop_rows(rounds, dropped)
    fit_weighted(rounds)
    drop_rows(rounds, dropped)


cdef void run_clip(Rounds* rounds) noexcept nogil:
    """Leaves the weights of the last fit in the buffer."""
    cdef double signatures[MOST_ROUNDS + 1]  # Of the rows that each fit left out.
    cdef int first
    signatures[0] = 0
    while goes_on(rounds):
        signatures[rounds.count] = weigh(rounds)
        for first in range(rounds.count):
            if signatures[first] == signatures[rounds.count]:
                if rounds.count - first > 1:
                    keep_common_rows(rounds, rounds.count - first)
                return
        fit_weighted(rounds)


cdef Outcome fit_with_loss(Fitted* fit, Loss loss) noexcept nogil:
    """After clipping, the fit's rows are those kept, and rest on what it took of the workspace."""
    cdef Rounds rounds
    cdef Outcome outcome = begin_rounds(&rounds, fit, loss)
    if loss.limits.is_soft:
        run_huber(&rounds)
    else:
        run_clip(&rounds)
    if not goes_on(&rounds):
        loss.scale.sigma = NAN
    elif not loss.limits.is_soft:
        fit.rows = weighted_rows(&rounds)
    fit.held = NULL
    return Outcome.NO_MEMORY if fit.space.failed else outcome
