# The items with the highest scores, from a list that is too long to sort.


cdef struct Ranked:
    double score
    int item


cdef struct Ranking:
    Ranked* entries  # With room for twice the wanted number, or for all that are offered.
    Py_ssize_t wanted
    Py_ssize_t count
    Py_ssize_t offered
    double floor  # No lower score can be among the wanted.


cdef inline Ranking open_ranking(Ranked* entries, Py_ssize_t wanted) noexcept nogil:
    return Ranking(entries=entries, wanted=wanted, count=0, offered=0, floor=-INFINITY)


cdef int compare_ranked(const void* first, const void* second) noexcept nogil:
    cdef const Ranked* a = <const Ranked*>first
    cdef const Ranked* b = <const Ranked*>second
    return (a.score < b.score) - (a.score > b.score) or a.item - b.item


cdef void sort_ranking(Ranking* ranking) noexcept nogil:
    """Leave the wanted entries, best first."""
    qsort(ranking.entries, ranking.count, sizeof(Ranked), compare_ranked)
    if ranking.count > ranking.wanted:
        ranking.count = ranking.wanted
        ranking.floor = ranking.entries[ranking.wanted].score


cdef inline void offer(Ranking* ranking, int item, double score) noexcept nogil:
    ranking.offered += 1
    if score > ranking.floor:
        ranking.entries[ranking.count] = Ranked(score, item)
        ranking.count += 1
        if ranking.count >= 2 * ranking.wanted:
            sort_ranking(ranking)
