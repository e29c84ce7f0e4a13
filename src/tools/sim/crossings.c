/* Counts the traffic across the machine's boundaries. Ranks that share a last-level cache fetch a
 * line from a distant peer once between them, so each such group remembers what it has fetched. */
#include <stdlib.h>

#include "tools/sim/simulation.h"

enum {
    UNSHARED = -1,
    MOST_GROUPS = 64,    /* of one kind; the ranks of any further ones count each for itself */
    MOST_RANGES = 1 << 9 /* of one peer, which is more than a ring has spans under way */
};

typedef struct {
    uint64_t from, to;
} range;

/* Sorted, and apart from each other. */
typedef struct {
    range *ranges;
    uint32_t count, capacity;
} fetched;

static struct {
    const shmcoll_place *places;
    size_t size;
    /* By kind and rank. A cache that spans several objects of the kind is a group in each. */
    int32_t *groups;
    fetched *sets; /* by peer, kind and group */
    shmcoll_traffic traffic[SHMCOLL_KINDS];
    bool out_of_memory;
} crossings;

static void number_groups(shmcoll_kind kind, int32_t *groups)
{
    const shmcoll_place *places = crossings.places;
    int32_t count = 0;
    for (size_t rank = 0; rank < crossings.size; rank++) {
        size_t first = 0;
        while (places[first].cache != places[rank].cache ||
               shmcoll_place_object(places[first], kind) !=
                   shmcoll_place_object(places[rank], kind))
            first++;
        groups[rank] = places[rank].cache == SHMCOLL_NOWHERE ? UNSHARED
                       : first < rank                        ? groups[first]
                       : count < MOST_GROUPS                 ? count++
                                                             : UNSHARED;
    }
}

bool shmcoll_crossings_start(const shmcoll_place *places, int32_t size)
{
    crossings.places = places;
    crossings.size = (size_t) size;
    crossings.groups = calloc(SHMCOLL_KINDS * crossings.size, sizeof *crossings.groups);
    crossings.sets = calloc(crossings.size * SHMCOLL_KINDS * MOST_GROUPS, sizeof *crossings.sets);
    for (shmcoll_kind kind = 0; crossings.groups && kind < SHMCOLL_KINDS; kind++)
        number_groups(kind, &crossings.groups[kind * crossings.size]);
    return crossings.groups && crossings.sets;
}

bool shmcoll_crossings_stop(shmcoll_traffic *traffic)
{
    for (size_t i = 0; crossings.sets && i < crossings.size * SHMCOLL_KINDS * MOST_GROUPS; i++)
        free(crossings.sets[i].ranges);
    free(crossings.sets);
    free(crossings.groups);
    memcpy(traffic, crossings.traffic, sizeof crossings.traffic);
    const bool whole = !crossings.out_of_memory;
    memset(&crossings, 0, sizeof crossings);
    return whole;
}

static bool crosses(shmcoll_kind kind, int32_t peer, int32_t reader)
{
    return shmcoll_place_object(crossings.places[peer], kind) !=
           shmcoll_place_object(crossings.places[reader], kind);
}

static int32_t group_of(shmcoll_kind kind, int32_t rank)
{
    return crossings.groups[kind * crossings.size + (size_t) rank];
}

void shmcoll_crossings_add_flag(int32_t peer, int32_t reader, shmcoll_flag_readers *readers)
{
    for (shmcoll_kind kind = 0; kind < SHMCOLL_KINDS; kind++) {
        const int32_t group = group_of(kind, reader);
        const uint64_t bit = group == UNSHARED ? 0 : UINT64_C(1) << group;
        crossings.traffic[kind].lines +=
            crosses(kind, peer, reader) && !(readers->groups[kind] & bit);
        readers->groups[kind] |= bit;
    }
}

/* ---- Data ---- */

static range lines_of(range bytes)
{
    return (range){bytes.from / SHMCOLL_LINE_BYTES, howmany(bytes.to, SHMCOLL_LINE_BYTES)};
}

static uint64_t overlap(range one, range other)
{
    const uint64_t from = MAX(one.from, other.from), to = MIN(one.to, other.to);
    return to > from ? to - from : 0;
}

/* What the set lacks of the range. */
static shmcoll_traffic missing(const fetched *set, range wanted)
{
    range lines = lines_of(wanted);
    shmcoll_traffic traffic = {wanted.to - wanted.from, lines.to - lines.from};
    for (uint32_t i = set ? set->count : 0; i > 0 && lines_of(set->ranges[i - 1]).to > lines.from;
         i--) {
        const range had = set->ranges[i - 1];
        traffic.bytes -= overlap(had, wanted);
        traffic.lines -= overlap(lines_of(had), lines);
        lines.to = MIN(lines.to, lines_of(had).from);
    }
    return traffic;
}

/* A full set forgets its older half. */
static bool make_room(fetched *set)
{
    if (set->count == MOST_RANGES) {
        set->count /= 2;
        memmove(set->ranges, set->ranges + set->count, set->count * sizeof *set->ranges);
    }
    if (set->count < set->capacity)
        return true;
    const uint32_t capacity = MAX(2 * set->capacity, 4);
    range *ranges = realloc(set->ranges, capacity * sizeof *ranges);
    if (ranges)
        *set = (fetched){ranges, set->count, capacity};
    crossings.out_of_memory |= !ranges;
    return ranges != NULL;
}

static void remember(fetched *set, range added)
{
    if (!make_room(set))
        return;
    uint32_t end = set->count;
    while (end > 0 && set->ranges[end - 1].from > added.to)
        end--;
    uint32_t first = end;
    for (; first > 0 && set->ranges[first - 1].to >= added.from; first--)
        added = (range){MIN(added.from, set->ranges[first - 1].from),
                        MAX(added.to, set->ranges[first - 1].to)};
    memmove(&set->ranges[first + 1], &set->ranges[end], (set->count - end) * sizeof added);
    set->ranges[first] = added;
    set->count = set->count - (end - first) + 1;
}

static fetched *sets_of(int32_t peer)
{
    return &crossings.sets[(size_t) peer * SHMCOLL_KINDS * MOST_GROUPS];
}

void shmcoll_crossings_add_data(int32_t peer, int32_t reader, shmcoll_access access)
{
    const range wanted = {access.key, access.key + access.bytes};
    for (shmcoll_kind kind = 0; kind < SHMCOLL_KINDS; kind++) {
        if (!crosses(kind, peer, reader))
            continue;
        const int32_t group = group_of(kind, reader);
        fetched *set = group == UNSHARED || !access.is_shared
                           ? NULL
                           : &sets_of(peer)[kind * MOST_GROUPS + (uint32_t) group];
        const shmcoll_traffic added = missing(set, wanted);
        crossings.traffic[kind].bytes += added.bytes;
        crossings.traffic[kind].lines += access.in_flags ? 0 : added.lines;
        if (set)
            remember(set, wanted);
    }
}
