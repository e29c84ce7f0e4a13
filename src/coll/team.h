/* What a rank knows about its team. */
#ifndef SHMCOLL_COLL_TEAM_H
#define SHMCOLL_COLL_TEAM_H

#include "base/settings.h"
#include "coll/bulk.h"
#include "coll/check.h"
#include "coll/routes.h"
#include "coll/select.h"
#include "coll/watch.h"
#include "kernel/reduce.h"
#include "shm/region.h"
#include "sync/channel.h"
#include "sync/wait.h"

/* What all ranks must see alike. The leader leaves it in the region's note. */
typedef struct {
    shmcoll_settings settings;
    uint32_t crowded;
    shmcoll_rules rules; /* from the tuning file */
} shmcoll_terms;

/* The team's requests. Its user is the one thread at a time that starts calls on it. */
typedef struct {
    /* Calls that are not over. The user adds and the poller takes away. While there are any, the
     * channel and all else that a call uses are the poller's; otherwise they are the user's. */
    shmcoll_word pending;
    /* The poller's alone: the pending calls that it has heard of, and its list of such teams. */
    shmcoll_request *first, *last;
    shmcoll_team *next_busy;
    /* Requests to use again: the user's list, and a stack on which any thread returns one. */
    shmcoll_request *spare;
    shmcoll_pointer returned;
} shmcoll_queue;

struct shmcoll_team {
    shmcoll_channel channel;
    int32_t rank, size;
    shmcoll_queue queue;
    shmcoll_routes routes;
    size_t one_span_below[SHMCOLL_OPERATION_COUNT]; /* shorter messages are one span of lines */
    /* The same, for those that may bypass shmcoll_call. 0 after a detour. */
    size_t straight_below[SHMCOLL_OPERATION_COUNT];
    shmcoll_choices choices;
    const shmcoll_kernels *kernels;
    shmcoll_wait_policy wait;
    shmcoll_scratch scratch;
    char **split_elements;           /* for the input's blocks, then for the output's */
    shmcoll_block *shortened_blocks; /* the output, when peers send less than there is room for */
    bool accepts_shorter_bcasts;
    uint64_t met_at; /* the position at which all ranks last caught up with each other */
    uint64_t calls[SHMCOLL_OPERATION_COUNT][SHMCOLL_MOST_ALGORITHMS];
    shmcoll_bulk bulk;
    shmcoll_region region;
    shmcoll_terms terms;
    shmcoll_watch watch;
    shmcoll_check *check; /* NULL without SHMCOLL_CHECK */
    /* The host's. */
    char *cpus;
    void (*progress)(void *context);
    void *context;
    /* Those who hold the team besides the first. The last to call shmcoll_team_free frees it. */
    shmcoll_word other_holders;
};

/* Derives the choice of algorithms from the terms. */
void shmcoll_team_choose(shmcoll_team *team);

/* The last step of set-up, for a team that has its terms, routes and channel. False if out of
 * memory. */
bool shmcoll_team_equip(shmcoll_team *team, const shmcoll_host *host);

/* shmcoll_team_create, for a caller that may know better than the node that it is crowded. */
shmcoll_status shmcoll_team_set_up(const shmcoll_host *host, bool crowded, shmcoll_team **team);

/* Overrules the node. For the leader, between shmcoll_setup_begin and the exchange of cards. */
void shmcoll_setup_assume_crowded(shmcoll_team *leader, bool crowded);

/* From now on every collective of this rank becomes a shmcoll_call. Peers cannot tell. */
void shmcoll_team_detour(shmcoll_team *team);

/* Between two attempts at a blocking call. False if the call can never end. */
SHMCOLL_INLINE bool shmcoll_team_wait(shmcoll_team *team, shmcoll_wait *wait)
{
    return !shmcoll_wait_once(&team->wait, wait) || shmcoll_watch_look(team);
}

/* The list of that one rank, which is empty if the team has no such rank. */
static inline shmcoll_ranks shmcoll_team_only(const shmcoll_team *team, int64_t rank)
{
    const bool exists = rank >= 0 && rank < team->size;
    return (shmcoll_ranks){team->routes.ascending + (exists ? rank : 0), exists};
}

static inline int64_t shmcoll_team_setting(const shmcoll_team *team, shmcoll_setting setting)
{
    return team->terms.settings.value[setting];
}

#endif
