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
    shmcoll_word holds;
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

/* Frees the requests that are kept for use again. */
void shmcoll_requests_destroy(shmcoll_queue *queue);

#endif
