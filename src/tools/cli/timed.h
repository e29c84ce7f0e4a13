/* The operations that can be timed. It needs no MPI, so the command can check a name. */
#ifndef SHMCOLL_TOOLS_CLI_TIMED_H
#define SHMCOLL_TOOLS_CLI_TIMED_H

#include <string.h>

typedef enum {
    TIMED_BARRIER,
    TIMED_BCAST,
    TIMED_REDUCE,
    TIMED_ALLREDUCE,
    TIMED_ALLGATHER,
    TIMED_ALLTOALL,
    TIMED_GATHER,
    TIMED_SCATTER,
    TIMED_REDUCE_SCATTER,
    TIMED_IBCAST,
    TIMED_IALLREDUCE,
    TIMED_COUNT
} timed_op;

static inline const char *timed_name(timed_op op)
{
    static const char *const names[TIMED_COUNT] = {
        "barrier", "bcast",   "reduce",         "allreduce", "allgather", "alltoall",
        "gather",  "scatter", "reduce_scatter", "ibcast",    "iallreduce"};
    return op < TIMED_COUNT ? names[op] : "unknown";
}

/* TIMED_COUNT if there is none. */
static inline timed_op timed_find(const char *name)
{
    timed_op op = 0;
    while (op < TIMED_COUNT && strcmp(name, timed_name(op)) != 0)
        op++;
    return op;
}

#endif
