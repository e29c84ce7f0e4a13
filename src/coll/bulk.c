#include "coll/bulk.h"

#include <stdlib.h>
#include <sys/param.h>

#include "coll/team.h"

enum { LEADER = 0, LEAST_RING_BYTES = 16384, TEAMS_PER_LIMIT = 4 };

enum { CREATE, ANNOUNCE, AGREE };

/* One ring serves every operation, so it is as large as the largest that the settings ask for. */
static uint64_t ring_bytes_asked(const shmcoll_team *team)
{
    const int64_t bcast = shmcoll_team_setting(team, SHMCOLL_SETTING_BCAST_BUFFER);
    const int64_t reduce = shmcoll_team_setting(team, SHMCOLL_SETTING_REDUCE_BUFFER);
    return (uint64_t) MAX(bcast, reduce);
}

bool shmcoll_bulk_wanted(shmcoll_team *team, size_t bytes)
{
    shmcoll_bulk *bulk = &team->bulk;
    if (bulk->region.slabs ||
        bytes <= shmcoll_channel_most_bytes(&team->channel, SHMCOLL_IN_CELLS) ||
        ring_bytes_asked(team) <= sizeof(shmcoll_channel_slab))
        return false;
    bulk->requests++;
    return (bulk->requests & (bulk->requests - 1)) == 0;
}

/* What the team can take and still leave room for others: with its small region, no more than a
 * quarter of the limit, and no more than half of what is left. */
static uint64_t fair_ring_bytes(const shmcoll_team *team)
{
    const shmcoll_node_state node = shmcoll_node_query();
    const uint64_t held = team->region.segment.ticket.bytes, page = shmcoll_page_bytes();
    const uint64_t share = node.limit_bytes / TEAMS_PER_LIMIT;
    const uint64_t left = node.limit_bytes - MIN(node.used_bytes, node.limit_bytes);
    const uint64_t budget = MIN(share - MIN(held, share), left / 2);
    return (budget - MIN(page, budget)) / (uint64_t) team->size / page * page;
}

/* Leaves a ticket of no bytes if even the smallest ring is refused. */
static void create_region(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    const uint64_t fair = fair_ring_bytes(team);

    bulk->ticket = (shmcoll_ticket){0};
    if (fair < LEAST_RING_BYTES)
        return;
    uint64_t bytes = MIN(ring_bytes_asked(team), fair);
    while (shmcoll_region_create(&bulk->region, team->size, (size_t) bytes) != SHMCOLL_OK) {
        bytes /= 2;
        if (bytes < LEAST_RING_BYTES)
            return;
    }
    bulk->ticket = bulk->region.segment.ticket;
}

static bool join_region(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    if (shmcoll_region_join(&bulk->region, &bulk->ticket, team->rank) != SHMCOLL_OK)
        return false;
    bulk->scratch = shmcoll_scratch_create(bulk->region.slab_bytes / SHMCOLL_RING_SPANS);
    return bulk->scratch.source != NULL;
}

/* Every rank has got this far, so none still reads the small cells. */
static void conclude(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    if (bulk->failed || shmcoll_signature_spoilt(&team->channel.signature)) {
        shmcoll_region_leave(&bulk->region);
        free(bulk->scratch.source);
    } else {
        shmcoll_region_seal(&bulk->region);
        shmcoll_segment_map_ahead(&bulk->region.segment);
        shmcoll_ring_place(&team->channel.cells,
                           (shmcoll_spread){bulk->region.slabs, bulk->region.slab_bytes},
                           bulk->region.slab_bytes);
        free(team->scratch.source);
        team->scratch = bulk->scratch;
    }
    bulk->scratch = (shmcoll_scratch){0};
}

bool shmcoll_bulk_attempt(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;

    if (bulk->phase == CREATE) {
        if (team->rank == LEADER)
            create_region(team);
        bulk->phase = ANNOUNCE;
    }
    if (bulk->phase == ANNOUNCE) {
        if (!shmcoll_notice_spread(&bulk->notice, team, LEADER, &bulk->ticket, sizeof bulk->ticket))
            return false;
        if (bulk->ticket.bytes && !shmcoll_signature_spoilt(&team->channel.signature)) {
            bulk->failed = !join_region(team);
            bulk->phase = AGREE;
        }
    }
    if (bulk->phase == AGREE) {
        if (!shmcoll_notice_largest(&bulk->notice, team, &bulk->failed))
            return false;
        conclude(team);
    }
    bulk->phase = CREATE;
    return true;
}
