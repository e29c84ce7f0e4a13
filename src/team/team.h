/* One rank's view of a team: the ranks of one communicator on one node, and their rings. */
#ifndef SHMCOLL_TEAM_TEAM_H
#define SHMCOLL_TEAM_TEAM_H

#include <stdlib.h>

#include "config/tuning.h"
#include "sys/region.h"
#include "team/agree.h"
#include "team/directory.h"
#include "team/watchdog.h"
#include "transport/step.h"

/* The rank that creates a team's regions, and whose settings hold for all. */
enum { SHMCOLL_LEADER = 0 };

/* What all ranks must see alike. The leader writes it into the region, and the others copy it. */
typedef struct {
    shmcoll_settings settings;
    uint32_t crowded;
    shmcoll_rules rules; /* from the tuning file */
} shmcoll_team_config;

/* The region's common area. */
typedef struct {
    shmcoll_team_config config;
    /* Ranks that have joined. Each adds itself, after it has raised `cutover`. */
    shmcoll_word joined;
    /* The last call that any rank leaves to the host; all may raise it. The last rank to join adds
     * the top bit, and from then on it never changes, so all ranks read the same number. */
    shmcoll_word cutover;
    /* Nonzero once a rank has given up on a call in which it offered its buffers; see coll/reach.c.
     */
    shmcoll_word withdrawn;
    /* 0, or the place in the ring of lines from which all ranks try for bulk cells; see bulk.c. */
    shmcoll_word bulk_wished_at;
    shmcoll_rank_status statuses[];
} shmcoll_team_header;

static inline size_t shmcoll_team_header_bytes(int32_t size)
{
    return sizeof(shmcoll_team_header) + (size_t) size * sizeof(shmcoll_rank_status);
}

/* A rank's private buffers, each as long as the longest span. One block, freed through `source`. */
typedef struct {
    char *source; /* a chunk of input, packed */
    char *sink;   /* a chunk of output before it is unpacked, or a partial result */
    char *spare;  /* for a reduction by the caller's function */
} shmcoll_scratch;

/* How far a control message has come. Starts zeroed, and can be used again when it is done. */
typedef struct {
    shmcoll_step step;
    int phase;
} shmcoll_control;

/* Bulk cells: a second, larger region that replaces the small cells when a long message comes. */
typedef struct {
    shmcoll_region region;
    uint64_t long_calls;    /* all calls so far that were too long for the small cells */
    shmcoll_status refusal; /* why the last attempt failed, if it did; the same on all ranks */
    uint64_t wanted_by;     /* those of them that have found no bulk cells */
    /* While it is being set up. */
    int phase;
    shmcoll_status objection;
    shmcoll_vote vote;
    shmcoll_control control;
} shmcoll_bulk;

/* What the settings and the tuning file mean for one operation. coll/select.c fills it in. */
typedef struct {
    size_t one_span_below; /* a shorter call is one span of `lines`, and may take the fast path */
    uint64_t calls[SHMCOLL_ALGORITHM_COUNT];
    size_t lines_suit_below;  /* where the built-in choice stops taking `lines` */
    size_t cell_bytes;        /* the longest span of cells that the settings allow */
    shmcoll_algorithm forced; /* by a setting; or SHMCOLL_ALGORITHM_COUNT */
    bool left_to_host;
    bool relays; /* gathers and scatters tell their lengths along a tree, and not directly */
    uint8_t first_rule, rule_count; /* among the team's rules */
} shmcoll_selection;

/* The ways to transfer a long message, in the order in which they are tried. */
typedef enum {
    SHMCOLL_DIRECTLY,
    SHMCOLL_BY_RING,
    SHMCOLL_BY_SHORT_LAPS,
    SHMCOLL_BY_STREAMING,
    SHMCOLL_WAY_COUNT
} shmcoll_way;

/* The timing of one operation at one length; see coll/transfer.c. */
typedef struct {
    uint32_t ns_per_mib[SHMCOLL_WAY_COUNT]; /* 0 if it has not been timed */
    uint32_t calls_left;                    /* in this way */
    bool trying;
    uint8_t way, best; /* each a shmcoll_way */
    uint8_t reach;     /* the slowest shmcoll_reach with which direct calls were timed */
    uint8_t rests;     /* in a row with that best way, up to a few */
} shmcoll_trial;

enum { SHMCOLL_TRIAL_LENGTHS = 13 };

enum { SHMCOLL_INPUT, SHMCOLL_OUTPUT, SHMCOLL_SIDES };

/* How this rank reaches another's buffers; see coll/reach.c. */
typedef struct {
    /* The blocks that the current call uses. `mapped` is NULL if the kernel must copy. */
    uint64_t address[SHMCOLL_SIDES];
    char *mapped[SHMCOLL_SIDES];
    shmcoll_arena_view view;
    bool probed, readable; /* through the kernel */
} shmcoll_peer_buffers;

/* The team's requests; see coll/progress.c. The "user" is the thread that starts its calls. */
typedef struct {
    /* Calls that are not over. The user adds and the poller subtracts. While there are any, the
     * channel and all else that a call uses belong to the poller, and otherwise to the user. */
    shmcoll_word pending;
    /* The poller's: the pending calls that it knows of, and its list of the teams that have any. */
    shmcoll_request *first, *last;
    shmcoll_team *next_busy;
    /* Free requests: the user's list, and a Treiber stack to which any thread returns them. */
    shmcoll_request *spare;
    shmcoll_pointer returned;
} shmcoll_queue;

/* What a rank has learnt of its peers' arrivals in one call; see arrival.c. */
typedef struct {
    uint32_t call;
    bool watched, scanned;
    int32_t next; /* the lower ranks have arrived */
    uint64_t latest;
} shmcoll_arrivals;

struct shmcoll_team {
    shmcoll_channel channel;
    int32_t rank, size;
    /* `size`, or 0 to keep all calls off the fast path. The fast path tests root < fast_path_roots,
     * which checks the root and this switch in one comparison. */
    uint32_t fast_path_roots;
    shmcoll_peers peers;
    const shmcoll_kernels *kernels;
    shmcoll_scratch
        scratch; /* for the small cells, except while a call has borrowed a larger one */
    shmcoll_bulk bulk;
    shmcoll_region region;
    shmcoll_listing listing;
    shmcoll_team_config config;
    shmcoll_watchdog watchdog;
    shmcoll_arrivals arrivals;
    /* Requests, boards and signals each add one. The last shmcoll_team_free frees the team. */
    shmcoll_word extra_references;
    /* Copied from the host. */
    char *cpus;
    void (*progress)(void *context);
    void *context;

    /* The rest belongs to src/coll. */
    shmcoll_queue queue;
    shmcoll_wait_policy wait;
    shmcoll_selection selection[SHMCOLL_OPERATION_COUNT];
    char **split_elements;           /* by rank for the input's blocks, then for the output's */
    shmcoll_block *shortened_blocks; /* the output, when peers send less than there is room for */
    bool accepts_shorter_bcasts, declines_long_calls, trusts_layouts;
    bool times_transfers, kernel_refuses; /* the same on all ranks */
    shmcoll_peer_buffers *peer_buffers;   /* by rank; NULL until a call is offered directly */
    uint64_t synchronised_at; /* the rings' position when all ranks last waited for each other */
    uint64_t gathered_at;     /* the lines' position when this rank last waited for all senders */
    struct shmcoll_check *check; /* NULL without SHMCOLL_CHECK */
    struct shmcoll_sparse *sparse;
    struct shmcoll_graph *graph; /* NULL until it is given neighbours; one block for free() */
    shmcoll_trial trials[SHMCOLL_OPERATION_COUNT][SHMCOLL_TRIAL_LENGTHS];
};

/* Make and free the fields that belong to src/coll; the only calls from this folder into that one.
 * Attaching returns false if out of memory. Detaching accepts zeroed fields. */
bool shmcoll_coll_attach(shmcoll_team *team);
void shmcoll_coll_detach(shmcoll_team *team);

/* ---- Set-up ---- */

/* Collective. Finds out whether the host's ranks outnumber their CPUs, and keeps nothing. */
shmcoll_status shmcoll_node_survey(const shmcoll_host *host, bool *crowded);

/* shmcoll_team_create, but with `crowded` the team counts as crowded whatever the ledger says. */
shmcoll_status shmcoll_team_set_up(const shmcoll_host *host, bool crowded, shmcoll_team **team);

/* For the leader, between shmcoll_setup_begin and the exchange of cards: overrides `crowded`. */
void shmcoll_setup_assume_crowded(shmcoll_team *leader, bool crowded);

/* The parts of a set-up that both kinds of team have. The first is NULL, and the last false, if out
 * of memory. The last needs the region, and without `cards` takes the ranks' places from it. */
shmcoll_team *shmcoll_team_allocate(const shmcoll_host *host);
void shmcoll_team_configure(shmcoll_team_config *config, int32_t size);
bool shmcoll_team_join_region(shmcoll_team *team, const shmcoll_host *host,
                              const shmcoll_card *cards);

/* shmcoll_region_create, for which the pool gives up what it does not need. */
shmcoll_status shmcoll_team_create_region(shmcoll_region *region, int ranks, size_t slab_bytes,
                                          size_t common_bytes);

/* The end of a team's last reference in this rank: in the pool, and for good. */
void shmcoll_pooled_free(shmcoll_team *team);
void shmcoll_team_destroy(shmcoll_team *team);

/* All NULL if out of memory. */
static inline shmcoll_scratch shmcoll_scratch_create(size_t span_bytes)
{
    char *block = aligned_alloc(SHMCOLL_LINE_BYTES, 3 * span_bytes);
    return block ? (shmcoll_scratch){block, block + span_bytes, block + 2 * span_bytes}
                 : (shmcoll_scratch){0};
}

/* Any thread may call these. The first is all NULL if none is idle and there is no memory. */
shmcoll_scratch shmcoll_scratch_borrow(size_t span_bytes);
void shmcoll_scratch_return(shmcoll_scratch scratch);

/* Whether a call whose spans have `bytes` should first try for bulk cells. It counts the calls, so
 * all ranks must ask in the same ones. */
bool shmcoll_bulk_wanted(shmcoll_team *team, size_t bytes);

/* Collective. Returns false until it is done, like a step. If it fails, the small cells stay. */
bool shmcoll_bulk_set_up(shmcoll_team *team);

/* For calls in which no rank knows what the others send, on a team without bulk cells. A rank may
 * wish for them while it is in a span of lines that every rank writes for all. Each such call
 * begins by asking whether the wish is due, until that returns true; all then get the same `due`.
 */
void shmcoll_bulk_wish(shmcoll_team *team, const shmcoll_span *lines);
bool shmcoll_bulk_ask_if_due(shmcoll_team *team, bool *due);

enum { SHMCOLL_LEAST_BULK_BYTES = 16384 }; /* for one rank */

/* The longest ring for each of `ranks` that leaves half of the limit's rest to other teams. */
uint64_t shmcoll_bulk_half_of_rest(int32_t ranks);

/* Why a call of `bytes` should not run, if the team has been refused bulk cells; else SHMCOLL_OK.
 */
shmcoll_status shmcoll_bulk_refusal(const shmcoll_team *team, size_t bytes);

/* Equal on two ranks that are between the same two uses of cells. */
static inline uint64_t shmcoll_bulk_epoch(const shmcoll_team *team)
{
    return team->channel.cells.position + team->bulk.long_calls;
}

/* Around each call of a team in the pool that may use cells. The first is tried until it is true.
 */
bool shmcoll_bulk_pin(shmcoll_team *team);
void shmcoll_bulk_unpin(shmcoll_team *team);

/* For any rank of the node, under the directory's lock. Succeeds if the team is idle, and the team
 * then never touches its bulk cells again. */
bool shmcoll_bulk_revoke(shmcoll_rank_status *statuses, int32_t size);

/* ---- Control messages, in control.c. Like steps, they return false until they are done ---- */

/* The root's `value` goes down the tree of `links` to all ranks. */
bool shmcoll_control_bcast(shmcoll_control *control, shmcoll_team *team, const shmcoll_links *links,
                           void *value, size_t bytes);

/* Each of the `count` words becomes the largest that any rank has. */
bool shmcoll_control_max(shmcoll_control *control, shmcoll_team *team, uint64_t *words,
                         size_t count);

/* ---- For calls ---- */

void shmcoll_arrivals_scan(shmcoll_team *team);

/* shmcoll_wait_once, for the thread that is in a blocking call. */
SHMCOLL_INLINE bool shmcoll_team_backs_off(shmcoll_team *team, shmcoll_wait *wait)
{
    if (!shmcoll_wait_once(&team->wait, wait))
        return false;
    if (team->arrivals.watched)
        shmcoll_arrivals_scan(team);
    return true;
}

/* Between two attempts at a blocking call. False if the call can never end. */
SHMCOLL_INLINE bool shmcoll_team_wait(shmcoll_team *team, shmcoll_wait *wait)
{
    return !shmcoll_team_backs_off(team, wait) || shmcoll_watchdog_check(team);
}

/* The list of that one rank, which is empty if the team has no such rank. */
static inline shmcoll_ranks shmcoll_one_rank(const shmcoll_team *team, int64_t rank)
{
    const bool exists = rank >= 0 && rank < team->size;
    return (shmcoll_ranks){team->peers.ascending + (exists ? rank : 0), exists};
}

#endif
