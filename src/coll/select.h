/* The table of algorithms, and the choice among them. Choices rest only on what all ranks share:
 * the operation, the bytes, the root, and the terms agreed at set-up. */
#ifndef SHMCOLL_COLL_SELECT_H
#define SHMCOLL_COLL_SELECT_H

#include "shmcoll.h"
#include "sync/channel.h"

typedef struct shmcoll_call shmcoll_call;

typedef enum {
    SHMCOLL_BARRIER,
    SHMCOLL_BCAST,
    SHMCOLL_REDUCE,
    SHMCOLL_ALLREDUCE,
    SHMCOLL_OPERATION_COUNT
} shmcoll_operation;

typedef struct {
    shmcoll_operation operation;
    const char *name;
    shmcoll_carrier carrier;
    /* Moves the call's current chunk; false if it must be called again. */
    bool (*move_chunk)(shmcoll_call *call);
    /* Whether `auto` takes it, given that no earlier row was taken. NULL for always. */
    bool (*suits)(const shmcoll_call *call);
    bool pipelined; /* one rank's chunk overlaps another's next, so short chunks can pay */
    bool reorders;  /* wrong for an operation that does not commute */
} shmcoll_algorithm;

enum { SHMCOLL_ALGORITHM_COUNT = 11 };

/* The first rows are the `lines` algorithms, in the order of shmcoll_operation. */
extern const shmcoll_algorithm shmcoll_algorithms[SHMCOLL_ALGORITHM_COUNT];

/* What the settings mean for each operation. */
typedef struct {
    /* A call of fewer bytes is one chunk of the `lines` algorithm. */
    size_t lines_below[SHMCOLL_OPERATION_COUNT];
    bool left_to_host[SHMCOLL_OPERATION_COUNT];
    const shmcoll_algorithm *forced[SHMCOLL_OPERATION_COUNT];
    size_t cell_bytes[SHMCOLL_OPERATION_COUNT];
} shmcoll_choices;

shmcoll_choices shmcoll_choices_for(const shmcoll_team *team);

const char *shmcoll_operation_name(shmcoll_operation operation);

/* A forced algorithm that cannot serve the call gives way to `auto`. */
const shmcoll_algorithm *shmcoll_select(const shmcoll_call *call);

/* For the call's algorithm: a multiple of the element, or 0 if none fits in a cell. */
size_t shmcoll_select_chunk_bytes(const shmcoll_call *call);

#endif
