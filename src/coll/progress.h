/* The progress engine, one for the process.
 *
 * A request that cannot end at once is pushed on a stack. One thread at a time is the poller: it
 * moves new requests to their teams' queues, advances the first of each queue, and puts those that
 * end on the ready queue. A thread that finds another polling does not wait for it. Any thread
 * takes requests from the ready queue, one by one, and runs their completions. */
#ifndef SHMCOLL_COLL_PROGRESS_H
#define SHMCOLL_COLL_PROGRESS_H

#include "coll/request.h"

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
