/* The names of operations that bench, tune and explain take: those of coll/ops.def, blocking and
 * nonblocking, and the ways to time them. This header needs no MPI. */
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

/* As in the library's report. */
static inline const char *timed_name(timed_op op)
{
    static const char *const nonblocking[] = {
#define OPERATION(NAME, name, ...) "i" #name,
#include "coll/ops.def"
    };
    return op < TIMED_NONBLOCKING ? shmcoll_operations[op].name : nonblocking[timed_operation(op)];
}

/* TIMED_COUNT if there is no such operation. */
static inline timed_op timed_find(const char *name)
{
    timed_op op = 0;
    while (op < TIMED_COUNT && strcmp(name, timed_name(op)) != 0)
        op++;
    return op;
}

typedef enum {
    /* Every rank enters one call at the same instant with freshly written buffers. The figure is
     * the median time until the last rank returns. Needs one core per rank. */
    TIMED_SINGLE,
    TIMED_STREAM, /* back-to-back calls; the figure is the mean time per call */
    TIMED_CYCLE,  /* the same, and includes writing the input and reading the output */
    TIMED_MODES
} timed_mode;

static inline const char *timed_mode_name(timed_mode mode)
{
    return (const char *const[]){"single", "stream", "cycle"}[mode];
}

/* TIMED_MODES if there is no such mode. */
static inline timed_mode timed_mode_find(const char *name)
{
    timed_mode mode = 0;
    while (mode < TIMED_MODES && strcmp(name, timed_mode_name(mode)) != 0)
        mode++;
    return mode;
}

#endif
