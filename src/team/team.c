/* Makes and frees a team. Each rank fills in a card; the leader's names the region. When a rank has
 * all the cards it joins the region. A rank that fails still takes part in the exchanges, so all
 * ranks reach the same result.
 *
 * A nonblocking set-up has no last exchange. The ranks agree through `cutover` instead on the first
 * call that the team serves; the host serves the earlier ones. */
#include <string.h>

#include "sys/cpus.h"
#include "sys/rendezvous.h"
#include "team/team.h"
#include "util/error.h"

/* The contents of shmcoll_card.opaque: what each rank tells the others at set-up. */
typedef struct {
    shmcoll_segment_id segment_id; /* the leader's only */
    shmcoll_place place;
    int32_t status;
} card;

_Static_assert(sizeof(card) <= sizeof(((shmcoll_card *) NULL)->opaque), "a card holds its fields");

#define CUTOVER_FIXED (UINT32_C(1) << 31)
#define CUTOVER_NEVER (CUTOVER_FIXED - 1) /* the number has overflowed: no call is admitted */

static shmcoll_team_header *header_of(const shmcoll_team *team)
{
    return team->region.common;
}

static card read_card(const shmcoll_card *from)
{
    card fields;
    memcpy(&fields, from->opaque, sizeof fields);
    return fields;
}

/* ---- The local work of a set-up ---- */

shmcoll_team *shmcoll_team_allocate(const shmcoll_host *host)
{
    shmcoll_team *team = aligned_alloc(_Alignof(shmcoll_team), sizeof *team);
    if (team)
        *team = (shmcoll_team){.rank = host->rank,
                               .size = host->size,
                               .fast_path_roots = (uint32_t) host->size,
                               .listing.generation = 1};
    return team;
}

void shmcoll_team_configure(shmcoll_team_config *config, int32_t size)
{
    const bool crowded = shmcoll_node_query().crowded || size > shmcoll_cpus_usable();
    *config = (shmcoll_team_config){shmcoll_settings_current(), crowded, shmcoll_tuning_for(size)};
}

shmcoll_status shmcoll_team_create_region(shmcoll_region *region, int ranks, size_t slab_bytes,
                                          size_t common_bytes)
{
    shmcoll_status status;
    do
        status = shmcoll_region_create(region, ranks, slab_bytes, common_bytes);
    while ((status == SHMCOLL_DECLINED_LIMIT || status == SHMCOLL_DECLINED_FULL) &&
           shmcoll_directory_make_room());
    return status;
}

static card fill_card(shmcoll_team *team, const shmcoll_host *host)
{
    const shmcoll_settings settings = shmcoll_settings_current();
    card mine = {.place = {SHMCOLL_NOWHERE, SHMCOLL_NOWHERE, SHMCOLL_NOWHERE},
                 .status = team ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM};

    if (settings.value[SHMCOLL_SETTING_TOPOLOGY])
        mine.place = shmcoll_place_locate(host->cpus);
    if (!team || team->rank != SHMCOLL_LEADER)
        return mine;
    mine.status =
        shmcoll_team_create_region(&team->region, team->size, sizeof(shmcoll_channel_slab),
                                   shmcoll_team_header_bytes(team->size));
    if (mine.status == SHMCOLL_OK) {
        shmcoll_team_configure(&header_of(team)->config, team->size);
        mine.segment_id = team->region.segment.segment_id;
        /* The cards may take long to come, and a program with many teams could run out of files. */
        shmcoll_segment_drop_descriptor(&team->region.segment);
    }
    return mine;
}

static bool plan_peers(shmcoll_team *team, const shmcoll_card *cards)
{
    shmcoll_place *places = calloc((size_t) team->size, sizeof *places);
    if (!places)
        return false;
    for (int32_t rank = 0; rank < team->size; rank++)
        places[rank] =
            cards ? read_card(&cards[rank]).place : header_of(team)->statuses[rank].place;
    const bool planned = shmcoll_peers_init(&team->peers, &team->config.settings,
                                            team->config.crowded, places, team->rank, team->size);
    free(places);
    return planned;
}

bool shmcoll_team_join_region(shmcoll_team *team, const shmcoll_host *host,
                              const shmcoll_card *cards)
{
    team->config = header_of(team)->config;

    const int64_t *value = team->config.settings.value;
    if (!plan_peers(team, cards) ||
        !shmcoll_channel_init(&team->channel, team->rank, team->size,
                              (shmcoll_strided){team->region.slabs, team->region.slab_bytes}))
        return false;

    team->kernels = shmcoll_kernels_select((shmcoll_isa) value[SHMCOLL_SETTING_CPU]);
    team->progress = host->progress;
    team->context = host->context;
    team->cpus = host->cpus ? strdup(host->cpus) : NULL;
    team->scratch = shmcoll_scratch_create(SHMCOLL_SMALL_SPAN_BYTES);
    return (team->cpus || !host->cpus) && team->scratch.source && shmcoll_coll_attach(team);
}

/* The lowest rank's failure. */
static shmcoll_status first_failure(const shmcoll_card *cards, int size)
{
    shmcoll_status status = SHMCOLL_OK;
    for (int rank = 0; rank < size && status == SHMCOLL_OK; rank++)
        status = (shmcoll_status) read_card(&cards[rank]).status;
    return status;
}

static shmcoll_status clear_handle(shmcoll_team **team)
{
    if (!team)
        return SHMCOLL_REFUSE("the place for the new team is NULL");
    *team = NULL;
    return SHMCOLL_OK;
}

/* ---- Nonblocking set-up ---- */

shmcoll_status shmcoll_setup_begin(const shmcoll_host *host, shmcoll_team **team,
                                   shmcoll_card *mine)
{
    shmcoll_status status;
    if ((status = clear_handle(team)) || (status = shmcoll_host_check(host)))
        return status;
    if (!mine)
        return SHMCOLL_REFUSE("the place for the card is NULL");
    *team = shmcoll_team_allocate(host);
    const card fields = fill_card(*team, host);
    *mine = (shmcoll_card){0};
    memcpy(mine->opaque, &fields, sizeof fields);
    return (shmcoll_status) fields.status;
}

void shmcoll_setup_assume_crowded(shmcoll_team *leader, bool crowded)
{
    header_of(leader)->config.crowded = crowded;
}

/* Raises the cutover to `call` unless it is fixed, and returns the value from before. The swap and
 * the acquire pair with other ranks' updates, so whoever finds it fixed sees all ranks' joins. */
static uint32_t postpone_cutover(shmcoll_word *cutover, uint64_t call)
{
    const uint32_t wanted = call < CUTOVER_NEVER ? (uint32_t) call : CUTOVER_NEVER;
    uint32_t seen;
    do
        seen = shmcoll_load_acquire(cutover);
    while (seen < wanted && !shmcoll_compare_and_swap(cutover, seen, wanted));
    return seen;
}

shmcoll_status shmcoll_setup_join(shmcoll_team *team, const shmcoll_host *host,
                                  const shmcoll_card *all, uint64_t last_elsewhere)
{
    if (!host || !all)
        return SHMCOLL_REFUSE("joining needs the host and the cards");
    shmcoll_status status = first_failure(all, host->size);
    if (status != SHMCOLL_OK)
        return status;
    if (!team || team->size != host->size || team->scratch.source)
        return SHMCOLL_REFUSE("only a team that shmcoll_setup_begin has just made can be joined");
    const shmcoll_segment_id segment_id = read_card(&all[SHMCOLL_LEADER]).segment_id;
    if ((status = shmcoll_region_join(&team->region, &segment_id, team->rank)) != SHMCOLL_OK)
        return status;
    if (!shmcoll_team_join_region(team, host, all))
        return SHMCOLL_DECLINED_SYSTEM;

    shmcoll_team_header *shared = header_of(team);
    shmcoll_watchdog_begin(team);
    postpone_cutover(&shared->cutover, last_elsewhere);
    /* Pairs with the other ranks' additions: the last rank sees all that they did before. */
    if (shmcoll_fetch_add(&shared->joined, 1) == (uint32_t) team->size - 1) {
        SHMCOLL_ASSERT(!(shmcoll_load_relaxed(&shared->cutover) & CUTOVER_FIXED));
        shmcoll_segment_remove_name(&team->region.segment);
        /* Sets CUTOVER_FIXED. Pairs with the acquire in postpone_cutover. */
        shmcoll_fetch_add(&shared->cutover, INT32_MIN);
    }
    return SHMCOLL_OK;
}

bool shmcoll_setup_admit(shmcoll_team *team, uint64_t call)
{
    if (!team || !team->scratch.source)
        return false;
    const uint32_t cutover = postpone_cutover(&header_of(team)->cutover, call);
    if (!(cutover & CUTOVER_FIXED))
        return false;
    const uint32_t last_elsewhere = cutover - CUTOVER_FIXED;
    return last_elsewhere != CUTOVER_NEVER && call > last_elsewhere;
}

/* ---- Blocking set-up ---- */

static shmcoll_status set_up(shmcoll_exchanges *exchanges, bool crowded, shmcoll_team **team)
{
    const shmcoll_host *host = exchanges->host;
    shmcoll_card mine;
    if (shmcoll_setup_begin(host, team, &mine) == SHMCOLL_OK && *team &&
        host->rank == SHMCOLL_LEADER && crowded)
        shmcoll_setup_assume_crowded(*team, true);
    const shmcoll_status status = shmcoll_exchanges_run(exchanges, &mine, sizeof mine);
    if (status != SHMCOLL_OK)
        return status;
    return shmcoll_exchanges_agree(exchanges, shmcoll_setup_join(*team, host, exchanges->all, 0),
                                   &(shmcoll_vote){0});
}

shmcoll_status shmcoll_team_create(const shmcoll_host *host, shmcoll_team **team)
{
    return shmcoll_team_set_up(host, false, team);
}

shmcoll_status shmcoll_team_set_up(const shmcoll_host *host, bool crowded, shmcoll_team **team)
{
    shmcoll_exchanges exchanges;
    shmcoll_status status;
    if ((status = clear_handle(team)) || (status = shmcoll_exchanges_begin(&exchanges, host)))
        return status;
    status = set_up(&exchanges, crowded, team);
    shmcoll_exchanges_end(&exchanges);
    if (status != SHMCOLL_OK) {
        shmcoll_team_free(*team);
        *team = NULL;
    }
    return status;
}

/* ---- Set-up without a host, for which a rendezvous stands in ---- */

shmcoll_status shmcoll_team_join(const char *name, int rank, int size, double seconds,
                                 shmcoll_team **team)
{
    shmcoll_status status = clear_handle(team);
    if (status != SHMCOLL_OK)
        return status;
    if (!name || !shmcoll_label_valid(name))
        return SHMCOLL_REFUSE(
            "a team's name must be 1 to %d letters, digits, dots, hyphens or underscores",
            SHMCOLL_LABEL_MOST_BYTES);
    if (rank < 0 || rank >= size)
        return SHMCOLL_REFUSE("rank %d is not in a team of %d", rank, size);
    if (!(seconds > 0))
        return SHMCOLL_REFUSE("the time limit must be above 0, not %g", seconds);

    const double for_ever = 1e9;
    const uint64_t deadline_ns =
        seconds < for_ever ? shmcoll_now_ns() + (uint64_t) (seconds * 1e9) : UINT64_MAX;
    shmcoll_rendezvous rendezvous;
    bool crowded;
    if (!(status = shmcoll_rendezvous_enter(&rendezvous, name, rank, size, deadline_ns)) &&
        !(status = shmcoll_node_survey(&rendezvous.host, &crowded)) &&
        !(status = shmcoll_team_set_up(&rendezvous.host, crowded, team)) && *team) {
        (*team)->context = NULL;
        shmcoll_team_rename(*team, name);
    }
    return shmcoll_rendezvous_leave(&rendezvous, status);
}

/* ---- The end ---- */

void shmcoll_team_free(shmcoll_team *team)
{
    /* Pairs with the other threads' subtractions: the last one sees all that they did before. */
    if (!team || shmcoll_fetch_add(&team->extra_references, -1) != 0)
        return;
    shmcoll_team_leave(team);
    if (team->listing.directory && !shmcoll_region_inherited(&team->region))
        shmcoll_pooled_free(team);
    else
        shmcoll_team_destroy(team);
}

void shmcoll_team_destroy(shmcoll_team *team)
{
    shmcoll_coll_detach(team);
    shmcoll_region_leave(&team->bulk.region);
    shmcoll_region_leave(&team->region);
    shmcoll_channel_destroy(&team->channel);
    shmcoll_peers_destroy(&team->peers);
    free(team->scratch.source);
    free(team->cpus);
    free(team);
}
