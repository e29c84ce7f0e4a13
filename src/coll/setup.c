/* Making a team: three local steps with an exchange through the host between each two. Whatever
 * fails on one rank, it still takes part in the exchanges, so all ranks reach one verdict. */
#include <stdlib.h>

#include "base/error.h"
#include "coll/team.h"
#include "shm/cpus.h"

enum { LEADER = 0, RANKS_ON_STACK = 256 };

_Static_assert(sizeof(shmcoll_terms) <= SHMCOLL_REGION_NOTE_BYTES, "the terms fit in the note");

/* What each rank tells the others first. */
typedef struct {
    shmcoll_ticket ticket; /* the leader's only */
    shmcoll_place place;
    int32_t status;
} card;

static bool node_crowded(int32_t size)
{
    return shmcoll_node_query().crowded || size > shmcoll_cpus_usable();
}

static shmcoll_team *allocate_team(const shmcoll_host *host)
{
    shmcoll_team *team = aligned_alloc(_Alignof(shmcoll_team), sizeof *team);
    if (team)
        *team = (shmcoll_team){.rank = host->rank, .size = host->size};
    return team;
}

static card introduce(shmcoll_team *team, const shmcoll_host *host)
{
    const shmcoll_settings settings = shmcoll_settings_current();
    card mine = {.place = {SHMCOLL_NOWHERE, SHMCOLL_NOWHERE, SHMCOLL_NOWHERE},
                 .status = team ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM};

    if (settings.value[SHMCOLL_SETTING_TOPOLOGY])
        mine.place = shmcoll_place_locate(host->cpus);
    if (!team || team->rank != LEADER)
        return mine;
    mine.status = shmcoll_region_create(&team->region, team->size, sizeof(shmcoll_channel_slab));
    if (mine.status == SHMCOLL_OK) {
        *(shmcoll_terms *) team->region.note = (shmcoll_terms){settings, node_crowded(team->size)};
        mine.ticket = team->region.segment.ticket;
    }
    return mine;
}

static bool plan_routes(shmcoll_team *team, const card *cards)
{
    shmcoll_place *places = calloc((size_t) team->size, sizeof *places);
    if (!places)
        return false;
    for (int32_t rank = 0; rank < team->size; rank++)
        places[rank] = cards[rank].place;
    const bool planned =
        shmcoll_routes_init(&team->routes, &team->terms.settings, places, team->rank, team->size);
    free(places);
    return planned;
}

static shmcoll_status join(shmcoll_team *team, const shmcoll_host *host, const card *cards)
{
    const shmcoll_status status =
        shmcoll_region_join(&team->region, &cards[LEADER].ticket, team->rank);
    if (status != SHMCOLL_OK)
        return status;

    team->terms = *(const shmcoll_terms *) team->region.note;
    const int64_t *value = team->terms.settings.value;
    if (!plan_routes(team, cards) ||
        !shmcoll_channel_init(&team->channel, team->rank, team->size,
                              (shmcoll_spread){team->region.slabs, team->region.slab_bytes},
                              (shmcoll_streaming) value[SHMCOLL_SETTING_STREAMING]))
        return SHMCOLL_DECLINED_SYSTEM;

    return shmcoll_team_equip(team, host) ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
}

/* Shows `mine` to all; the verdict is the lowest rank's failure. */
static shmcoll_status agree(const shmcoll_host *host, const card *mine, card *cards)
{
    if (host->exchange(host->context, mine, cards, sizeof *mine))
        return shmcoll_fail(SHMCOLL_ERR_CALLBACK, "the host's exchange failed during set-up");
    for (int rank = 0; rank < host->size; rank++)
        if (cards[rank].status != SHMCOLL_OK)
            return (shmcoll_status) cards[rank].status;
    return SHMCOLL_OK;
}

static shmcoll_status set_up(shmcoll_team *team, const shmcoll_host *host, card *cards)
{
    card mine = introduce(team, host);
    shmcoll_status status = agree(host, &mine, cards);
    if (status != SHMCOLL_OK || !team)
        return status;
    mine.status = join(team, host, cards);
    status = agree(host, &mine, cards);
    shmcoll_region_seal(&team->region);
    return status;
}

shmcoll_status shmcoll_team_create(const shmcoll_host *host, shmcoll_team **team)
{
    if (!team)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "the place for the new team is NULL");
    *team = NULL;
    if (!host || !host->exchange)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "a team needs a host with an exchange function");
    if (host->rank < 0 || host->rank >= host->size)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "rank %d is not in a team of %d", host->rank,
                            host->size);

    /* Without room for the cards a rank could not even tell its peers that it has failed. */
    card few[RANKS_ON_STACK];
    card *cards = host->size <= RANKS_ON_STACK ? few : calloc((size_t) host->size, sizeof *cards);
    if (!cards)
        return shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory to set up %d ranks", host->size);

    shmcoll_team *made = allocate_team(host);
    const shmcoll_status status = set_up(made, host, cards);
    if (cards != few)
        free(cards);
    if (status == SHMCOLL_OK)
        *team = made;
    else
        shmcoll_team_free(made);
    return status;
}
