/* Making a team: each rank introduces itself on a card, sees all the cards, and joins. Whatever
 * fails on one rank, it still takes part in the exchanges, so all ranks reach one verdict. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/tuning.h"
#include "coll/team.h"
#include "shm/cpus.h"

enum { LEADER = 0, RANKS_ON_STACK = 256 };

/* What is opaque in a shmcoll_card. */
typedef struct {
    shmcoll_ticket ticket; /* the leader's only */
    shmcoll_place place;
    int32_t status;
} card;

_Static_assert(sizeof(card) <= sizeof(((shmcoll_card *) NULL)->opaque), "a card holds its fields");

/* The region's note. */
typedef struct {
    shmcoll_terms terms;
    /* Ranks that have joined. Each adds itself, after it has raised `gate`. */
    shmcoll_word joined;
    /* The last call that any rank does elsewhere; all may raise it. The last rank to join adds
     * GATE_OPEN, and from then on it never changes, so all ranks read one answer from it. */
    shmcoll_word gate;
    shmcoll_seat seats[];
} lobby;

#define GATE_OPEN (UINT32_C(1) << 31)
#define GATE_NEVER (GATE_OPEN - 1) /* stands for every number from there on */

static lobby *lobby_of(const shmcoll_team *team)
{
    return team->region.note;
}

static card read_card(const shmcoll_card *from)
{
    card fields;
    memcpy(&fields, from->opaque, sizeof fields);
    return fields;
}

static void write_card(shmcoll_card *to, card fields)
{
    *to = (shmcoll_card){0};
    memcpy(to->opaque, &fields, sizeof fields);
}

/* ---- The steps ---- */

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
    mine.status =
        shmcoll_region_create_with_note(&team->region, team->size, sizeof(shmcoll_channel_slab),
                                        sizeof(lobby) + (size_t) team->size * sizeof(shmcoll_seat));
    if (mine.status == SHMCOLL_OK) {
        lobby_of(team)->terms = (shmcoll_terms){settings, node_crowded(team->size),
                                                .rules = shmcoll_tuning_for(team->size)};
        mine.ticket = team->region.segment.ticket;
        /* The cards may take long to come, and descriptors are scarce. */
        shmcoll_segment_drop_descriptor(&team->region.segment);
    }
    return mine;
}

static bool plan_routes(shmcoll_team *team, const shmcoll_card *cards)
{
    shmcoll_place *places = calloc((size_t) team->size, sizeof *places);
    if (!places)
        return false;
    for (int32_t rank = 0; rank < team->size; rank++)
        places[rank] = read_card(&cards[rank]).place;
    const bool planned = shmcoll_routes_init(&team->routes, &team->terms.settings,
                                             team->terms.crowded, places, team->rank, team->size);
    free(places);
    return planned;
}

static shmcoll_status join(shmcoll_team *team, const shmcoll_host *host, const shmcoll_card *cards)
{
    const shmcoll_ticket ticket = read_card(&cards[LEADER]).ticket;
    const shmcoll_status status = shmcoll_region_join(&team->region, &ticket, team->rank);
    if (status != SHMCOLL_OK)
        return status;

    team->terms = lobby_of(team)->terms;
    const int64_t *value = team->terms.settings.value;
    if (!plan_routes(team, cards) ||
        !shmcoll_channel_init(&team->channel, team->rank, team->size,
                              (shmcoll_spread){team->region.slabs, team->region.slab_bytes},
                              (shmcoll_streaming) value[SHMCOLL_SETTING_STREAMING]))
        return SHMCOLL_DECLINED_SYSTEM;

    return shmcoll_team_equip(team, host) ? SHMCOLL_OK : SHMCOLL_DECLINED_SYSTEM;
}

/* The lowest rank's failure. */
static shmcoll_status verdict(const shmcoll_card *cards, int size)
{
    shmcoll_status status = SHMCOLL_OK;
    for (int rank = 0; rank < size && status == SHMCOLL_OK; rank++)
        status = (shmcoll_status) read_card(&cards[rank]).status;
    return status;
}

static shmcoll_status check_host(const shmcoll_host *host, shmcoll_team **team)
{
    if (!team)
        return SHMCOLL_REFUSE("the place for the new team is NULL");
    *team = NULL;
    if (!host)
        return SHMCOLL_REFUSE("a team needs a host with an exchange function");
    if (host->rank < 0 || host->rank >= host->size)
        return SHMCOLL_REFUSE("rank %d is not in a team of %d", host->rank, host->size);
    return SHMCOLL_OK;
}

/* ---- Without waiting ---- */

shmcoll_status shmcoll_setup_begin(const shmcoll_host *host, shmcoll_team **team,
                                   shmcoll_card *mine)
{
    const shmcoll_status status = check_host(host, team);
    if (status != SHMCOLL_OK)
        return status;
    if (!mine)
        return SHMCOLL_REFUSE("the place for the card is NULL");
    *team = allocate_team(host);
    write_card(mine, introduce(*team, host));
    return verdict(mine, 1);
}

void shmcoll_setup_assume_crowded(shmcoll_team *leader, bool crowded)
{
    lobby_of(leader)->terms.crowded = crowded;
}

/* Makes sure that `call` is not admitted, unless the gate is open. Returns the gate. The swap and
 * the acquire pair with those of other ranks, so whoever finds it open sees all that joined. */
static uint32_t raise_gate(shmcoll_word *gate, uint64_t call)
{
    const uint32_t wanted = call < GATE_NEVER ? (uint32_t) call : GATE_NEVER;
    uint32_t seen;
    do
        seen = shmcoll_load_acquire(gate);
    while (seen < wanted && !shmcoll_compare_and_swap(gate, seen, wanted));
    return seen;
}

shmcoll_status shmcoll_setup_join(shmcoll_team *team, const shmcoll_host *host,
                                  const shmcoll_card *all, uint64_t last_elsewhere)
{
    if (!host || !all)
        return SHMCOLL_REFUSE("joining needs the host and the cards");
    shmcoll_status status = verdict(all, host->size);
    if (status != SHMCOLL_OK)
        return status;
    if (!team || team->size != host->size || team->scratch.source)
        return SHMCOLL_REFUSE("only a team that shmcoll_setup_begin has just made can be joined");
    if ((status = join(team, host, all)) != SHMCOLL_OK)
        return status;

    lobby *shared = lobby_of(team);
    shmcoll_watch_begin(team, shared->seats);
    raise_gate(&shared->gate, last_elsewhere);
    /* Pairs with itself: the last rank sees what all others did before they came. */
    if (shmcoll_fetch_add(&shared->joined, 1) == (uint32_t) team->size - 1) {
        shmcoll_segment_remove_name(&team->region.segment);
        shmcoll_fetch_add(&shared->gate, INT32_MIN); /* sets GATE_OPEN; pairs with raise_gate */
    }
    return SHMCOLL_OK;
}

bool shmcoll_setup_admit(shmcoll_team *team, uint64_t call)
{
    if (!team || !team->scratch.source)
        return false;
    const uint32_t gate = raise_gate(&lobby_of(team)->gate, call);
    if (!(gate & GATE_OPEN))
        return false;
    const uint32_t last_elsewhere = gate - GATE_OPEN;
    return last_elsewhere != GATE_NEVER && call > last_elsewhere;
}

/* ---- In one call ---- */

static shmcoll_status agree(const shmcoll_host *host, const shmcoll_card *mine, shmcoll_card *cards)
{
    if (host->exchange(host->context, mine, cards, sizeof *mine))
        return shmcoll_fail(SHMCOLL_ERR_CALLBACK, "the host's exchange failed during set-up");
    return verdict(cards, host->size);
}

static shmcoll_status set_up(const shmcoll_host *host, bool crowded, shmcoll_team **team,
                             shmcoll_card *cards)
{
    shmcoll_card mine;
    if (shmcoll_setup_begin(host, team, &mine) == SHMCOLL_OK && *team && host->rank == LEADER &&
        crowded)
        shmcoll_setup_assume_crowded(*team, true);
    shmcoll_status status = agree(host, &mine, cards);
    if (status != SHMCOLL_OK)
        return status;
    write_card(&mine, (card){.status = shmcoll_setup_join(*team, host, cards, 0)});
    return agree(host, &mine, cards);
}

shmcoll_status shmcoll_team_create(const shmcoll_host *host, shmcoll_team **team)
{
    return shmcoll_team_set_up(host, false, team);
}

shmcoll_status shmcoll_team_set_up(const shmcoll_host *host, bool crowded, shmcoll_team **team)
{
    shmcoll_status status = check_host(host, team);
    if (status != SHMCOLL_OK)
        return status;
    if (!host->exchange)
        return SHMCOLL_REFUSE("a team needs a host with an exchange function");

    /* Without room for the cards a rank could not even tell its peers that it has failed. */
    shmcoll_card few[RANKS_ON_STACK];
    shmcoll_card *cards =
        host->size <= RANKS_ON_STACK ? few : calloc((size_t) host->size, sizeof *cards);
    if (!cards)
        return shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory to set up %d ranks", host->size);

    status = set_up(host, crowded, team, cards);
    if (cards != few)
        free(cards);
    if (status != SHMCOLL_OK) {
        shmcoll_team_free(*team);
        *team = NULL;
    }
    return status;
}
