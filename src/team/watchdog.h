/* The watchdog ends waits that can never succeed: because a peer has died, has freed the team, or
 * is in another call. With SHMCOLL_TIMEOUT it also reports long waits. It runs only after a wait
 * has backed off, so it costs a short wait nothing. */
#ifndef SHMCOLL_TEAM_WATCHDOG_H
#define SHMCOLL_TEAM_WATCHDOG_H

#include "shmcoll.h"
#include "sys/arena.h"
#include "topo/hierarchy.h"
#include "transport/seqlock.h"
#include "transport/signature.h"
#include "transport/wait.h"

/* The words that say which call a rank began last. */
enum { SHMCOLL_CALL_NUMBER, SHMCOLL_CALL_OPERATION, SHMCOLL_CALL_ROOT, SHMCOLL_CALL_WORDS };

/* The words that say where a rank last waited for long: the lines that it had drained, and its
 * signature. They may be of any age, so the count has all 64 bits. */
enum { SHMCOLL_STALL_LOW, SHMCOLL_STALL_HIGH, SHMCOLL_STALL_SIGNATURE, SHMCOLL_STALL_WORDS };

/* A rank's entry in the common area of the team's region. Only that rank changes it. */
typedef struct {
    /* Written before set-up ends; in the pool, by the rank that makes the region. */
    _Alignas(64) shmcoll_process process;
    shmcoll_place place; /* in the pool only, like the next */
    int32_t node_rank;
    shmcoll_word bulk_use; /* see bulk.c, where other ranks write it too */
    /* The team's generation once the rank has freed it. Whoever sees that sees all that it did. */
    shmcoll_word left;
    shmcoll_word out_of_step; /* 1 once the rank has given up on the team; orders nothing */
    shmcoll_seqlock seqlock;
    shmcoll_word stall[SHMCOLL_STALL_WORDS]; /* under the seqlock */
    shmcoll_word call[SHMCOLL_CALL_WORDS];   /* with SHMCOLL_TIMEOUT only; under the seqlock */
    shmcoll_word copying;                    /* 1 while the rank may be using its peers' buffers */
    shmcoll_word arrived_in, arrived_at[2];  /* a call's number and time; see arrival.c */
    /* Each is written once, before the first offer that needs it; see coll/reach.c. */
    uint64_t process_address; /* of `process`, in the rank's own mapping */
    shmcoll_arena_id arena;
} shmcoll_rank_status;

/* After set-up, it belongs to whoever may use the team's channel. */
typedef struct {
    shmcoll_rank_status *statuses; /* by rank; never changes */
    uint64_t timeout_ns;           /* never changes; 0 for no reports */
    uint32_t calls;                /* counted only for reports */
    /* The present wait. `wait_id` sums the rings' positions, so it changes with each new wait. */
    uint64_t wait_id, since_ns, next_check_ns;
    bool reported;
    /* The peer last checked for death, round-robin. One that is gone stays here for good. */
    int32_t suspect;
    uint64_t gone_since_ns;
    int32_t overtaken_by; /* the awaited peer, if it was ahead at the last check; or -1 */
    bool lost;            /* no call can end any more */
    bool out_of_step;     /* lost because the suspect's calls do not match this rank's */
    char name[128];
} shmcoll_watchdog;

/* During set-up, before the last exchange. */
void shmcoll_watchdog_begin(shmcoll_team *team);

/* Publishes the call that this rank begins, for hang reports. Only if `timeout_ns` is set. */
void shmcoll_watchdog_announce(shmcoll_team *team, shmcoll_operation operation, int32_t root);

/* For a step that goes on for long: what has been waiting so far is over. */
static inline void shmcoll_watchdog_note_progress(shmcoll_watchdog *watchdog)
{
    watchdog->wait_id = UINT64_MAX;
}

/* Called while a call waits. Returns false if it can never end. */
bool shmcoll_watchdog_check(shmcoll_team *team);

/* Fails this call and all later ones: this rank and `peer` disagree on the rings' positions. */
void shmcoll_watchdog_set_out_of_step(shmcoll_team *team, int32_t peer);

/* SHMCOLL_ERR_PEER or SHMCOLL_ERR_MISMATCH, with its cause, once the team is lost. */
shmcoll_status shmcoll_watchdog_failure(const shmcoll_team *team, shmcoll_operation operation);

/* SHMCOLL_ERR_MISMATCH, with its cause, for a call that ended with a poisoned signature. */
shmcoll_status shmcoll_mismatch_failure(const shmcoll_team *team, shmcoll_operation operation,
                                        const shmcoll_signature *signature);

/* One wait of any thread, outside the team's calls. Starts zeroed. */
typedef struct {
    shmcoll_wait wait;
    uint64_t next_check_ns;
} shmcoll_peer_wait;

/* Waits a moment for `peer`, or for nobody in particular if that is -1. False if the peer has died
 * or freed the team; what it did before is then visible. */
bool shmcoll_watchdog_await(const shmcoll_team *team, int32_t peer, shmcoll_peer_wait *peer_wait);

/* Prints which call this rank waits in, and where the ranks that are not in it were last. */
void shmcoll_hang_report(const shmcoll_watchdog *watchdog, int32_t rank, int32_t size,
                         uint64_t seconds);

#endif
