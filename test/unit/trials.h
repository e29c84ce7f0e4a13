/* One collective call with made-up arguments and a known result. */
#ifndef SHMCOLL_TEST_TRIALS_H
#define SHMCOLL_TEST_TRIALS_H

#include "blocks.h"
#include "folds.h"

enum { OPERATIONS = SHMCOLL_NEIGHBOR_ALLTOALLW + 1 };

/* As in the tallies. */
const char *operation_name(shmcoll_operation operation);

shmcoll_operation operation_named(const char *name);

typedef struct {
    member *self;
    shmcoll_collective collective;

    /* The same on all ranks. */
    uint32_t key;
    fold fold;
    size_t grain;          /* divides the length of every block */
    size_t usual, longest; /* grains in a block, and in an uneven operation's odd one out */
    bool symmetric;        /* two ranks send each other equally much */
    bool inexact;          /* a receiver may have more room than it needs, or less */

    /* Each rank's own. */
    uint32_t dice;
    bool in_place, gaps;
    shmcoll_status expected;
    blocks in, out; /* in place, only one is open */
} trial;

/* All ranks give the same arguments; all else follows from `key`. The trial must stay where it is.
 */
void trial_prepare(trial *call, member *self, shmcoll_operation operation, uint32_t key, int root,
                   size_t most_bytes);

/* Makes the blocking call, in its short form or its general one. */
shmcoll_status trial_run(trial *call);

void trial_check_and_close(trial *call, shmcoll_status status);

/* All three. */
void trial_play(member *self, shmcoll_operation operation, uint32_t key, int root,
                size_t most_bytes);

/* Whether an algorithm that was asked for by name may leave this call to another. */
bool trial_may_refuse(const trial *call, const char *algorithm);

#endif
