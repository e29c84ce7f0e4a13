/* Bulk cells: a larger ring of cells, in a second region. The ranks vote on it in control messages,
 * so the host is not called and a nonblocking call can do it. In the pool, another team may take
 * the cells of one that is idle. */
#include "team/team.h"

enum { TEAMS_PER_LIMIT = 4 };

enum { CREATE, VOTE_ON_CREATION, VOTE_ON_JOINING };

/* The figures of the vote on cells in the pool. */
enum { FIRST_PAGE, PAGES };

/* One ring serves every operation, so it is as large as the largest that the settings ask for. */
static uint64_t ring_bytes_asked(const shmcoll_team *team)
{
    const int64_t *value = team->config.settings.value;
    return (uint64_t) MAX(value[SHMCOLL_SETTING_BCAST_BUFFER],
                          value[SHMCOLL_SETTING_REDUCE_BUFFER]);
}

static bool could_gain(const shmcoll_team *team)
{
    return !team->bulk.region.slabs && team->size > 1 &&
           ring_bytes_asked(team) > sizeof(shmcoll_channel_slab);
}

/* ---- A wish of one rank ----
 *
 * Its peers may have left the call, so it names a place one lap of the ring of lines ahead. A rank
 * that begins a call there must first see the wisher drain the span of the wish, and so sees the
 * wish. The first wish stands until the attempt has been made. */

static shmcoll_word *wish_of(const shmcoll_team *team)
{
    return &((shmcoll_team_header *) team->region.common)->bulk_wished_at;
}

void shmcoll_bulk_wish(shmcoll_team *team, const shmcoll_span *lines)
{
    /* Published by this rank's drain of that span. The lowest bit tells it from no wish. */
    if (could_gain(team) && !team->bulk.refusal && !shmcoll_load_relaxed(wish_of(team)))
        shmcoll_compare_and_swap(wish_of(team), 0, (uint32_t) (lines->start + SHMCOLL_LINES) | 1);
}

bool shmcoll_bulk_ask_if_due(shmcoll_team *team, bool *due)
{
    shmcoll_ring *lines = &team->channel.lines;
    if (!shmcoll_lines_claim(lines, &(shmcoll_span){.end = lines->position + 1}))
        return false;
    const uint32_t wished_at = shmcoll_load_relaxed(wish_of(team));
    *due = wished_at && (int32_t) ((uint32_t) lines->position - wished_at) >= 0;
    return true;
}

/* ---- Getting the cells ---- */

bool shmcoll_bulk_wanted(shmcoll_team *team, size_t bytes)
{
    shmcoll_bulk *bulk = &team->bulk;
    if (bytes <= SHMCOLL_SMALL_SPAN_BYTES)
        return false;
    bulk->long_calls++;
    if (!could_gain(team))
        return false;
    /* After a refusal, try again each time the number of such calls has doubled. */
    bulk->wanted_by++;
    return powerof2(bulk->wanted_by);
}

shmcoll_status shmcoll_bulk_refusal(const shmcoll_team *team, size_t bytes)
{
    /* A host moves this much with one or two hand-overs, where the small cells take eight. */
    enum { LONG_BYTES = 8 * SHMCOLL_SMALL_SPAN_BYTES };
    return team->declines_long_calls && bytes > LONG_BYTES ? team->bulk.refusal : SHMCOLL_OK;
}

static uint64_t ring_bytes_within(uint64_t budget, int32_t ranks)
{
    const uint64_t page = shmcoll_page_bytes();
    return (budget - MIN(page, budget)) / (uint64_t) ranks / page * page;
}

uint64_t shmcoll_bulk_half_of_rest(int32_t ranks)
{
    const shmcoll_node_state node = shmcoll_node_query();
    return ring_bytes_within((node.limit_bytes - MIN(node.used_bytes, node.limit_bytes)) / 2,
                             ranks);
}

/* With its first region, a team takes no more than a quarter of the limit. A region of its own is
 * halved until it is granted. */
static shmcoll_status create_region(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    const uint64_t share = shmcoll_node_query().limit_bytes / TEAMS_PER_LIMIT;
    const uint64_t fair =
        ring_bytes_within(share - MIN(team->region.segment.segment_id.bytes, share), team->size);
    uint64_t bytes = MIN(MAX(ring_bytes_asked(team), SHMCOLL_LEAST_BULK_BYTES), fair);
    shmcoll_status status = SHMCOLL_DECLINED_LIMIT;
    if (team->listing.directory && bytes >= SHMCOLL_LEAST_BULK_BYTES) {
        shmcoll_extent extent = {0};
        status = shmcoll_directory_take_bulk(team, bytes, &extent);
        bulk->vote.figure[FIRST_PAGE] = extent.first;
        bulk->vote.figure[PAGES] = extent.count;
        return status;
    }
    while (bytes > shmcoll_bulk_half_of_rest(team->size) && shmcoll_directory_make_room())
        continue;
    for (bytes = MIN(bytes, shmcoll_bulk_half_of_rest(team->size));
         status != SHMCOLL_OK && bytes >= SHMCOLL_LEAST_BULK_BYTES; bytes /= 2)
        status = shmcoll_team_create_region(&bulk->region, team->size, (size_t) bytes, 0);
    bulk->vote.segment_id = bulk->region.segment.segment_id;
    return status;
}

static shmcoll_status join_region(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    shmcoll_status status = SHMCOLL_OK;
    if (team->listing.directory) {
        const shmcoll_pool *pool = &team->listing.directory->pool;
        bulk->region.slabs = shmcoll_pool_at(pool, (uint32_t) bulk->vote.figure[FIRST_PAGE]);
        bulk->region.slab_bytes =
            (size_t) bulk->vote.figure[PAGES] / (size_t) team->size * pool->page_bytes;
    } else {
        status = shmcoll_region_join(&bulk->region, &bulk->vote.segment_id, team->rank);
    }
    if (status != SHMCOLL_OK)
        return status;
    /* From now on the process has one, so a call that finds none idle need only wait. */
    const shmcoll_scratch scratch =
        shmcoll_scratch_borrow(bulk->region.slab_bytes / SHMCOLL_RING_SPANS);
    if (scratch.source)
        shmcoll_scratch_return(scratch);
    return scratch.source ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
}

/* Every rank has voted, so none still reads the small cells. */
static void switch_cells(shmcoll_team *team)
{
    shmcoll_bulk *bulk = &team->bulk;
    const shmcoll_region *region = &bulk->region;
    SHMCOLL_ASSERT(region->slab_bytes > SHMCOLL_SMALL_CELLS_BYTES);
    shmcoll_segment_seal(&bulk->region.segment);
    /* In a large team a rank reads few of its peers' pages, and mapping all would take long. */
    enum { MOST_MAPPED_AHEAD = 16 << 20 };
    if ((size_t) team->size * region->slab_bytes <= MOST_MAPPED_AHEAD)
        shmcoll_pages_map_ahead(region->slabs, (size_t) team->size * region->slab_bytes);
    shmcoll_ring_place(&team->channel.cells, (shmcoll_strided){region->slabs, region->slab_bytes},
                       region->slab_bytes);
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
        SHMCOLL_ASSERT(!bulk->region.slabs);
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
    bulk->refusal = (shmcoll_status) MAX(outcome, SHMCOLL_OK);
    /* Nobody reads it again before the team has been idle. */
    if (team->rank == SHMCOLL_LEADER)
        shmcoll_store_relaxed(wish_of(team), 0);
    if (outcome == SHMCOLL_OK) {
        switch_cells(team);
    } else {
        if (team->listing.directory && team->rank == SHMCOLL_LEADER && outcome > 0)
            shmcoll_directory_return_bulk(team);
        shmcoll_region_leave(&bulk->region);
    }
    bulk->phase = CREATE;
    return true;
}

/* ---- Taking the cells of an idle team ----
 *
 * Each rank has a word that says whether it is in a call, and if not, its epoch. A team is idle if
 * all ranks are between calls at one epoch: then every span has been read, and every rank has made
 * the same choices. The taker locks each word in turn. If one is not idle it unlocks them all, and
 * otherwise it marks them all revoked. A rank changes only its own word, which is in its own cache,
 * so a call pays for no transfer. */

enum { IDLE, IN_CALL, LOCKED, REVOKED, STATE_BITS = 2, STATE_MASK = (1 << STATE_BITS) - 1 };

bool shmcoll_bulk_pin(shmcoll_team *team)
{
    shmcoll_word *word = &team->watchdog.statuses[team->rank].bulk_use;
    const uint32_t seen = shmcoll_load_relaxed(word);
    SHMCOLL_ASSERT(seen != IN_CALL);
    /* The swap pairs with the taker's stores. */
    if (seen == LOCKED || !shmcoll_compare_and_swap(word, seen, IN_CALL))
        return false;
    if (seen == REVOKED) {
        const shmcoll_strided small = {team->region.slabs +
                                           offsetof(shmcoll_channel_slab, small_cells),
                                       team->region.slab_bytes};
        shmcoll_ring_place(&team->channel.cells, small, SHMCOLL_SMALL_CELLS_BYTES);
        team->bulk.region = (shmcoll_region){0};
        team->bulk.wanted_by = 0;
    }
    return true;
}

void shmcoll_bulk_unpin(shmcoll_team *team)
{
    /* Pairs with the taker's swap, which then sees all of this rank's accesses to the cells. */
    shmcoll_store_release(&team->watchdog.statuses[team->rank].bulk_use,
                          (uint32_t) shmcoll_bulk_epoch(team) << STATE_BITS | IDLE);
}

bool shmcoll_bulk_revoke(shmcoll_rank_status *statuses, int32_t size)
{
    const uint32_t idle = shmcoll_load_relaxed(&statuses[0].bulk_use);
    int32_t locked = 0;
    while ((idle & STATE_MASK) == IDLE && locked < size &&
           shmcoll_compare_and_swap(&statuses[locked].bulk_use, idle, LOCKED))
        locked++;
    /* Pairs with the swap in shmcoll_bulk_pin. */
    for (int32_t rank = 0; rank < locked; rank++)
        shmcoll_store_release(&statuses[rank].bulk_use, locked == size ? REVOKED : idle);
    return locked == size;
}
