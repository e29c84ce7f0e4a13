/* Seeded random calls, blocking and not, one after another with no barrier between them. */
#ifndef SHMCOLL_TEST_SEQUENCE_H
#define SHMCOLL_TEST_SEQUENCE_H

#include "threads.h"
#include "trials.h"

typedef struct {
    int calls;
    size_t most_bytes;
    uint32_t seed; /* mixed with TEST_SEED and the number of ranks */
    /* If set, most calls are of this operation, and this algorithm must serve them. */
    const char *operation, *algorithm;
} sequence;

/* Collective. Checks each result, and that the team counted each call. */
void play_sequence(member *self, const sequence *script);

/* Runs a team whose ranks play the sequence, with its calls scaled by TEST_EFFORT. */
void run_sequence(team_plan plan, sequence script);

#endif
