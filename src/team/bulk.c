/* Sets up a team's bulk cells: a larger ring of cells, in a second region. The ranks vote in
 * control messages, so the host is not called and a nonblocking call can do it. */
#include "team/team.h"

enum { LEAST_RING_BYTES = 16384, TEAMS_PER_LIMIT = 4 };

enum { CREATE, VOTE_ON_CREATION, VOTE_ON_JOINING };

/* One ring serves every operation, so it is as large as the largest that the settings ask for. */
static uint64_t ring_bytes_asked(const shmcoll_team *team)
{
    const int64_t *value = team->config.settings.value;
    return (uint64_t) MAX(value[SHMCOLL_SETTING_BCAST_BUFFER],
                          value[SHMCOLL_SETTING_REDUCE_BUFFER]);
}

bool shmcoll_bulk_wanted(shmcoll_team *team, size_t bytes)
{
    shmcoll_bulk *bulk = &team->bulk;
    if (bulk->region.slabs ||
        bytes <= shmcoll_channel_most_bytes(&team->channel, SHMCOLL_IN_CELLS) ||
        ring_bytes_asked(team) <= sizeof(shmcoll_channel_slab))
        return false;
    /* After a refusal, try again each time the number of such calls has doubled. */
    bulk->wanted_by++;
    return powerof2(bulk->wanted_by);
}

/* What the team can take and still leave room for others: with its first region, no more than a
 * quarter of the limit, and no more than half of what is left. */
static uint64_t fair_ring_bytes(const shmcoll_team *team)
{
    const shmcoll_node_state node = shmcoll_node_query();
    const uint64_t held = team->region.segment.segment_id.bytes, page = shmcoll_page_bytes();
    const uint64_t share = node.limit_bytes / TEAMS_PER_LIMIT;
    const uint64_t left = node.limit_bytes - MIN(node.used_bytes, node.limit_bytes);
    const uint64_t budget = MIN(share - MIN(held, share), left / 2);
    return (budget - MIN(page, budget)) / (uint64_t) team->size / page * page;
}

/* Halves the rings until the region is granted. */
static shmcoll_status create_region(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    const uint64_t fair = fair_ring_bytes(team);
    if (fair < LEAST_RING_BYTES)
        return SHMCOLL_DECLINED_LIMIT;
    uint64_t bytes = MIN(ring_bytes_asked(team), fair);
    shmcoll_status status;
    while ((status = shmcoll_region_create(&bulk->region, team->size, (size_t) bytes, 0)) &&
           bytes / 2 >= LEAST_RING_BYTES)
        bytes /= 2;
    bulk->vote.segment_id = bulk->region.segment.segment_id;
    return status;
}

static shmcoll_status join_region(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    const shmcoll_status status =
        shmcoll_region_join(&bulk->region, &bulk->vote.segment_id, team->rank);
    if (status != SHMCOLL_OK)
        return status;
    bulk->scratch = shmcoll_scratch_create(bulk->region.slab_bytes / SHMCOLL_RING_SPANS);
    return bulk->scratch.source ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
}

/* Every rank has voted, so none still reads the small cells. */
static void switch_cells(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    SHMCOLL_ASSERT(bulk->region.slab_bytes > SHMCOLL_SMALL_CELLS_BYTES && bulk->scratch.source);
    shmcoll_segment_seal(&bulk->region.segment);
    shmcoll_segment_map_ahead(&bulk->region.segment);
    shmcoll_ring_place(&team->channel.cells,
                       (shmcoll_strided){bulk->region.slabs, bulk->region.slab_bytes},
                       bulk->region.slab_bytes);
    free(team->scratch.source);
    team->scratch = bulk->scratch;
}

static shmcoll_status allreduce_in_lines(void *context, shmcoll_vote *vote)
{
    shmcoll_team *team = context;
    if (!shmcoll_control_max(&team->bulk.control, team, vote->word, SHMCOLL_VOTE_WORDS))
        return SHMCOLL_PENDING;
    /* A peer that is in another call has sent its data in place of a vote. */
    return shmcoll_signature_poisoned(&team->channel.signature) ? SHMCOLL_ERR_MISMATCH : SHMCOLL_OK;
}

bool shmcoll_bulk_set_up(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    if (bulk->phase == CREATE) {
        SHMCOLL_ASSERT(!bulk->region.slabs && !bulk->scratch.source);
        bulk->vote = (shmcoll_vote){0};
        bulk->objection = team->rank == SHMCOLL_LEADER ? create_region(team) : SHMCOLL_OK;
        bulk->phase = VOTE_ON_CREATION;
    }
    int outcome;
    while ((outcome = shmcoll_agree(team->rank, bulk->objection, &bulk->vote, allreduce_in_lines,
                                    team)) == SHMCOLL_OK &&
           bulk->phase == VOTE_ON_CREATION) {
        bulk->objection = join_region(team);
        bulk->phase = VOTE_ON_JOINING;
    }
    if (outcome == SHMCOLL_PENDING)
        return false;
    if (outcome == SHMCOLL_OK) {
        switch_cells(team);
    } else {
        shmcoll_region_leave(&bulk->region);
        free(bulk->scratch.source);
    }
    bulk->scratch = (shmcoll_scratch){0};
    bulk->phase = CREATE;
    return true;
}
