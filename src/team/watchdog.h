/* What a rank does about a wait that does not end: it finds out whether a peer is gone for good
 * or is in another call, and with SHMCOLL_TIMEOUT it says whom it is waiting for. All of it happens
 * between rests. */
#ifndef SHMCOLL_TEAM_WATCHDOG_H
#define SHMCOLL_TEAM_WATCHDOG_H

#include "shmcoll.h"
#include "sys/process.h"
#include "transport/seqlock.h"
#include "transport/signature.h"
#include "transport/wait.h"

/* The words that say which call a rank began last. */
enum { SHMCOLL_CALL_NUMBER, SHMCOLL_CALL_OPERATION, SHMCOLL_CALL_ROOT, SHMCOLL_CALL_WORDS };

/* The words that say where a rank last waited for long: its drained counters, and its signature. */
enum { SHMCOLL_STALL_DRAINED, SHMCOLL_STALL_SIGNATURE, SHMCOLL_STALL_WORDS };

/* A rank's place on the team's board. Only that rank writes it. */
typedef struct {
    _Alignas(64) shmcoll_process process; /* written before set-up ends */
    shmcoll_word left; /* whoever sees 1 sees all that the rank did before it freed the team */
    shmcoll_word out_of_step; /* 1 once the rank has given up on the team; orders nothing */
    shmcoll_seqlock seqlock;
    shmcoll_word stall[SHMCOLL_STALL_WORDS]; /* on the seqlock */
    shmcoll_word call[SHMCOLL_CALL_WORDS];   /* with SHMCOLL_TIMEOUT only; on the seqlock */
} shmcoll_rank_status;

/* After set-up, it belongs to whoever may use the team's channel. */
typedef struct {
    shmcoll_rank_status *statuses; /* by rank; never changes */
    uint64_t timeout_ns;           /* never changes; 0 for no reports */
    uint32_t calls;                /* counted only for reports */
    /* The present wait. */
    uint64_t mark, since_ns, next_look_ns;
    bool reported;
    /* The peer to look at next. One that is gone stays here for good. */
    int32_t suspect;
    uint64_t gone_since_ns;
    int32_t overtaken_by; /* the awaited peer, if it was ahead at the last look; or -1 */
    bool lost;            /* no call can end any more */
    bool out_of_step;     /* and that is because the calls of the suspect are not this rank's */
    char name[128];
} shmcoll_watchdog;

/* During set-up, before the last exchange. */
void shmcoll_watchdog_begin(shmcoll_team *team, shmcoll_rank_status *statuses);

/* Shows the peers that this rank begins a call. Only if `timeout_ns` is set. */
void shmcoll_watchdog_announce(shmcoll_team *team, shmcoll_operation operation, int32_t root);

/* For a call that cannot go on for now. False if it never will. */
bool shmcoll_watchdog_look(shmcoll_team *team);

/* Fails this call and all later ones, since this rank and `peer` disagree on the rings' positions.
 */
void shmcoll_watchdog_lose_step(shmcoll_team *team, int32_t peer);

/* SHMCOLL_ERR_PEER or SHMCOLL_ERR_MISMATCH, with its cause, once the team is lost. */
shmcoll_status shmcoll_watchdog_failure(const shmcoll_team *team, shmcoll_operation operation);

/* SHMCOLL_ERR_MISMATCH, with its cause, for a call that ended with a poisoned signature. */
shmcoll_status shmcoll_mismatch_failure(const shmcoll_team *team, shmcoll_operation operation,
                                        const shmcoll_signature *signature);

/* One wait of any thread, outside the team's calls. Starts zeroed. */
typedef struct {
    shmcoll_wait wait;
    uint64_t next_look_ns;
} shmcoll_peer_wait;

/* Waits a moment for `peer`, or for nobody in particular if that is -1. False if the peer has died
 * or freed the team; what it did before is then visible. */
bool shmcoll_watchdog_await(const shmcoll_team *team, int32_t peer, shmcoll_peer_wait *peer_wait);

/* The line that SHMCOLL_TIMEOUT prints. */

/* Says which call this rank has waited in, and where the ranks that are not in it were last. */
void shmcoll_hang_report(const shmcoll_watchdog *watchdog, int32_t rank, int32_t size,
                         uint64_t seconds);

#endif
