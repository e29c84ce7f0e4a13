/* Requests: calls that go on after the function that started them has returned. */
#ifndef SHMCOLL_COLL_REQUEST_H
#define SHMCOLL_COLL_REQUEST_H

#include <fenv.h>

#include "coll/call.h"

struct shmcoll_request {
    shmcoll_call call;
    shmcoll_team *team;    /* of which the request has a reference */
    shmcoll_request *next; /* in whichever one list has it */
    shmcoll_completion completion;
    /* 1 for the caller's handle, plus 2 for each run whose completion has not returned. So the
     * value 1 always means a handle with no run. */
    shmcoll_word references;
    shmcoll_word running; /* from a start until just before its completion */
    femode_t mode; /* the starting thread's rounding and flushing to zero, if the call combines */
    bool persistent;
    shmcoll_collective collective; /* if persistent */
    shmcoll_block *blocks;         /* of a batch: each rank's going out, then each's coming in */
};

/* A Treiber stack. It is only ever emptied whole, so it has no ABA problem. */
void shmcoll_requests_push(shmcoll_pointer *stack, shmcoll_request *request);
shmcoll_request *shmcoll_requests_take_all(shmcoll_pointer *stack);

/* For a run that is over: calls the completion, and drops the run's reference. */
void shmcoll_request_complete(shmcoll_request *request);

/* Collective. The same ranks, with rings of their own. Ends like shmcoll_team_create. */
shmcoll_status shmcoll_team_dup(shmcoll_team *team, shmcoll_team **copy);

/* ---- The progress engine, in progress.c ---- */

/* Called by the thread that starts the team's calls. From here on the poller owns the request. */
void shmcoll_progress_submit(shmcoll_request *request);

/* Advances all pending calls, but runs no completion, which could hold up a blocking call. */
void shmcoll_progress_poll(void);

/* Whether the team has no call pending, so that its user may use the channel. */
SHMCOLL_INLINE bool shmcoll_progress_idle(const shmcoll_team *team)
{
    /* Pairs with the subtraction in advance_queue. */
    return shmcoll_load_acquire(&team->queue.pending) == 0;
}

void shmcoll_progress_until_idle(shmcoll_team *team);

#endif
