/* The operations that can be timed: those of coll/ops.def whose blocks are equally long, blocking
 * and nonblocking. This header needs no MPI, so the command can check names with it. */
#ifndef SHMCOLL_TOOLS_CLI_TIMED_H
#define SHMCOLL_TOOLS_CLI_TIMED_H

#include <string.h>

#include "config/operations.h"

/* A shmcoll_operation, plus TIMED_NONBLOCKING for its nonblocking form. */
typedef int timed_op;
enum { TIMED_NONBLOCKING = SHMCOLL_OPERATION_COUNT, TIMED_COUNT = 2 * TIMED_NONBLOCKING };

static inline shmcoll_operation timed_operation(timed_op op)
{
    return (shmcoll_operation) (op % TIMED_NONBLOCKING);
}

static inline bool timed_is_possible(timed_op op)
{
    return shmcoll_operations[timed_operation(op)].lengths == SHMCOLL_EVEN;
}

/* As in the library's report. */
static inline const char *timed_full_name(timed_op op)
{
    static const char *const nonblocking[] = {
#define OPERATION(NAME, name, ...) "i" #name,
#include "coll/ops.def"
    };
    return op < TIMED_NONBLOCKING ? shmcoll_operations[op].name : nonblocking[timed_operation(op)];
}

/* As bench and colltime spell it: their "reduce_scatter" is MPI_Reduce_scatter_block. */
static inline const char *timed_name(timed_op op)
{
    if (timed_operation(op) == SHMCOLL_REDUCE_SCATTER_BLOCK)
        op += SHMCOLL_REDUCE_SCATTER - SHMCOLL_REDUCE_SCATTER_BLOCK;
    return timed_full_name(op);
}

/* Takes either name. TIMED_COUNT if there is no such operation. */
static inline timed_op timed_find(const char *name)
{
    for (timed_op op = 0; op < TIMED_COUNT; op++)
        if (timed_is_possible(op) &&
            (strcmp(name, timed_name(op)) == 0 || strcmp(name, timed_full_name(op)) == 0))
            return op;
    return TIMED_COUNT;
}

#endif
