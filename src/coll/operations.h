/* What each operation is: who gives, who takes, and who knows how long the blocks are. */
#ifndef SHMCOLL_COLL_OPERATIONS_H
#define SHMCOLL_COLL_OPERATIONS_H

#include "base/settings.h"
#include "shmcoll.h"

enum { SHMCOLL_OPERATION_COUNT = SHMCOLL_EXSCAN + 1 };

/* The ranks that have an input, or an output. */
typedef enum {
    SHMCOLL_NOBODY = 0,
    SHMCOLL_THE_ROOT = 1,
    SHMCOLL_THE_OTHERS = 2,
    SHMCOLL_EVERYBODY = SHMCOLL_THE_ROOT | SHMCOLL_THE_OTHERS
} shmcoll_party;

typedef struct {
    shmcoll_party party;
    bool per_rank; /* a block for each rank, and not just one */
} shmcoll_side;

/* All ranks must cut a call alike, so they have to know the length of its longest block. */
typedef enum {
    SHMCOLL_EVEN,     /* it is that of any block */
    SHMCOLL_ALL_KNOW, /* every rank is told every length */
    SHMCOLL_OWN_ONLY  /* a rank is told those of its own blocks, and asks its peers */
} shmcoll_lengths;

typedef struct {
    const char *name;
    shmcoll_setting algorithm_setting;
    shmcoll_side in, out;
    shmcoll_lengths lengths;
    bool rooted;
    bool combines;
} shmcoll_shape;

/* clang-format off */
#define ROW(operation, name, ...) \
    [SHMCOLL_##operation] = {name, SHMCOLL_SETTING_##operation##_ALGORITHM, __VA_ARGS__}
#define ONE(party) {SHMCOLL_##party, false}
#define EACH(party) {SHMCOLL_##party, true}

/* Here, so that code for one operation is compiled with its row folded in. */
static const shmcoll_shape shmcoll_shapes[SHMCOLL_OPERATION_COUNT] = {
    ROW(BARRIER,              "barrier",              ONE(NOBODY),     ONE(NOBODY),     .lengths = SHMCOLL_EVEN),
    ROW(BCAST,                "bcast",                ONE(THE_ROOT),   ONE(THE_OTHERS), .rooted = true),
    ROW(REDUCE,               "reduce",               ONE(EVERYBODY),  ONE(THE_ROOT),   .rooted = true, .combines = true),
    ROW(ALLREDUCE,            "allreduce",            ONE(EVERYBODY),  ONE(EVERYBODY),  .combines = true),
    ROW(ALLGATHER,            "allgather",            ONE(EVERYBODY),  EACH(EVERYBODY), .lengths = SHMCOLL_EVEN),
    ROW(ALLGATHERV,           "allgatherv",           ONE(EVERYBODY),  EACH(EVERYBODY), .lengths = SHMCOLL_ALL_KNOW),
    ROW(GATHER,               "gather",               ONE(EVERYBODY),  EACH(THE_ROOT),  .rooted = true),
    ROW(GATHERV,              "gatherv",              ONE(EVERYBODY),  EACH(THE_ROOT),  .lengths = SHMCOLL_OWN_ONLY, .rooted = true),
    ROW(SCATTER,              "scatter",              EACH(THE_ROOT),  ONE(EVERYBODY),  .rooted = true),
    ROW(SCATTERV,             "scatterv",             EACH(THE_ROOT),  ONE(EVERYBODY),  .lengths = SHMCOLL_OWN_ONLY, .rooted = true),
    ROW(ALLTOALL,             "alltoall",             EACH(EVERYBODY), EACH(EVERYBODY), .lengths = SHMCOLL_EVEN),
    ROW(ALLTOALLV,            "alltoallv",            EACH(EVERYBODY), EACH(EVERYBODY), .lengths = SHMCOLL_OWN_ONLY),
    ROW(ALLTOALLW,            "alltoallw",            EACH(EVERYBODY), EACH(EVERYBODY), .lengths = SHMCOLL_OWN_ONLY),
    ROW(REDUCE_SCATTER,       "reduce_scatter",       EACH(EVERYBODY), ONE(EVERYBODY),  .lengths = SHMCOLL_ALL_KNOW, .combines = true),
    ROW(REDUCE_SCATTER_BLOCK, "reduce_scatter_block", EACH(EVERYBODY), ONE(EVERYBODY),  .combines = true),
    ROW(SCAN,                 "scan",                 ONE(EVERYBODY),  ONE(EVERYBODY),  .combines = true),
    /* An operation that is not rooted has rank 0 for its root. */
    ROW(EXSCAN,               "exscan",               ONE(EVERYBODY),  ONE(THE_OTHERS), .combines = true),
};
#undef ROW
#undef ONE
#undef EACH
/* clang-format on */

/* Whether the ranks learn the call's length from the senders; see lengths.h. */
static inline bool shmcoll_shape_tells_lengths(const shmcoll_shape *shape)
{
    return shape->lengths == SHMCOLL_OWN_ONLY || (shape->rooted && !shape->combines);
}

static inline const char *shmcoll_operation_name(shmcoll_operation operation)
{
    return shmcoll_shapes[operation].name;
}

#endif
