#include "coll/operations.h"

/* clang-format off */
#define ROW(operation, name, ...) \
    [SHMCOLL_##operation] = {name, SHMCOLL_SETTING_##operation##_ALGORITHM, __VA_ARGS__}
#define ONE(party) {SHMCOLL_##party, false}
#define EACH(party) {SHMCOLL_##party, true}

const shmcoll_shape shmcoll_shapes[] = {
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
/* clang-format on */
