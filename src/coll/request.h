/* A call that goes on after the function that started it has returned. */
#ifndef SHMCOLL_COLL_REQUEST_H
#define SHMCOLL_COLL_REQUEST_H

#include "coll/call.h"

struct shmcoll_request {
    shmcoll_call call;
    shmcoll_team *team;    /* which the request holds */
    shmcoll_request *next; /* in whichever one list has it */
    shmcoll_completion completion;
    /* One for the caller's handle, and two for each run whose completion has not returned. */
    shmcoll_word references;
    shmcoll_word running; /* from a start until just before its completion */
    bool persistent;
    shmcoll_collective collective; /* if persistent */
    shmcoll_block *blocks;         /* of a batch: each rank's going out, then each's coming in */
};

/* Lock-free. There is no pop of one entry, so no entry can leave and come back unnoticed. */
void shmcoll_requests_push(shmcoll_pointer *stack, shmcoll_request *request);
shmcoll_request *shmcoll_requests_take_all(shmcoll_pointer *stack);

/* For a run that is over: calls the completion, and lets go of the request. */
void shmcoll_request_complete(shmcoll_request *request);

/* Collective. The same ranks, with rings of their own. Ends like shmcoll_team_create. */
shmcoll_status shmcoll_team_dup(shmcoll_team *team, shmcoll_team **copy);

/* ---- The progress engine, in progress.c ---- */

/* By the team's user. The request is the engine's from here on. */
void shmcoll_progress_submit(shmcoll_request *request);

/* Runs no completion, so a blocking call can do it without being held up by one. */
void shmcoll_progress_poll(void);

/* Whether the team has no call pending, so that its user may use the channel. */
SHMCOLL_INLINE bool shmcoll_progress_idle(const shmcoll_team *team)
{
    /* Pairs with the subtraction in advance_queue. */
    return shmcoll_load_acquire(&team->queue.pending) == 0;
}

/* Waits until it has none. */
void shmcoll_progress_wait_for(shmcoll_team *team);

SHMCOLL_INLINE void shmcoll_progress_settle(shmcoll_team *team)
{
    if (SHMCOLL_RARELY(!shmcoll_progress_idle(team)))
        shmcoll_progress_wait_for(team);
}

#endif
