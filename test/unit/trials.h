/* One collective call with made-up arguments and a known result. */
#ifndef SHMCOLL_TEST_TRIALS_H
#define SHMCOLL_TEST_TRIALS_H

#include "buffers.h"
#include "folds.h"

typedef struct trial trial;

typedef struct {
    const char *name; /* as in the tallies */
    bool reduces;
    /* Opens the buffers, loads the input, and leaves in each `packed` what it must hold after. */
    void (*prepare)(trial *call);
    shmcoll_status (*run)(trial *call);
} operation;

extern const operation operations[];
extern const size_t operation_count;

const operation *operation_named(const char *name);

struct trial {
    member *self;
    const operation *operation;

    /* The same on all ranks. */
    uint32_t key;
    int root;
    size_t count; /* of the fold's elements, or else of bytes */
    fold fold;

    /* Each rank's own. */
    uint32_t dice;
    bool in_place;
    buffer in, out; /* in place, only `out` is open */
};

/* All ranks give the same arguments. The trial must stay where it is. */
void trial_prepare(trial *call, member *self, const operation *what, uint32_t key, int root,
                   size_t most_bytes);

void trial_check_and_close(trial *call, shmcoll_status status);

/* Whether an algorithm that was asked for by name may leave this call to another. */
bool trial_may_refuse(const trial *call, const char *algorithm);

#endif
