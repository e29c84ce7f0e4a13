/* Times collectives on MPI_COMM_WORLD, which must lie on one node; the neighbourhood
 * collectives on a ring of its ranks. bench, tune and maint/compare
 * all measure with this. It links nothing of the library, and the synchronisation around a timed
 * call uses no MPI collective. Every function is collective. */
#ifndef SHMCOLL_TOOLS_CLI_TIMING_H
#define SHMCOLL_TOOLS_CLI_TIMING_H

#include <mpi.h>

#include "tools/cli/timed.h"

/* One call, on doubles and with MPI_SUM. */
typedef struct {
    timed_op op;
    double *in, *out; /* the same buffer in a bcast */
    int count;        /* in one block */
    int root;         /* 0 for an operation without one */
    /* For the v and w forms, whose blocks are equally long too. By rank or by neighbour. */
    int *counts, *displacements, *offsets;
    MPI_Aint *addresses;
    MPI_Datatype *types;
} timing_call;

/* Whose collectives are timed. */
typedef struct timing_side {
    void (*run)(const struct timing_side *side, const timing_call *call);
    /* What the `run` of timing_linked calls. */
    __typeof__(MPI_Wait) *Wait;
    __typeof__(MPI_Alloc_mem) *Alloc_mem;
    __typeof__(MPI_Free_mem) *Free_mem;
#define OPERATION(NAME, name, Name, ...) \
    __typeof__(MPI_##Name) *(Name);      \
    __typeof__(MPI_I##name) *I##name;
#include "coll/ops.def"
} timing_side;

/* The functions that any program gets: a preloaded library's, or else the MPI's. */
extern const timing_side timing_linked;

typedef struct {
    timed_mode mode;
    bool alloc_mem; /* buffers come from the side's MPI_Alloc_mem */
    int root;       /* -1 for one that rotates */
    size_t offset;  /* bytes by which the buffers are moved off their page boundary */
} timing_method;

typedef struct {
    double call_ns;
    /* The time for one cache line to pass between ranks 0 and 1, taken just before; 0 with other
     * than two ranks. It is the floor for any collective, and it changes when a hypervisor moves
     * the cores. */
    double hop_ns;
} timing_result;

void timing_begin(timing_method method);

/* `bytes` is the length of one block. Aborts the job on a wrong result. */
timing_result timing_measure(const timing_side *side, timed_op op, size_t bytes);

void timing_end(void);

/* ---- For the programs that the command launches ---- */

/* Starts MPI, and gives up unless there are several ranks, all on one node. */
void timing_job_init(const char *program, int *argc, char ***argv, int *own_rank, int *job_size);

/* Settles `mode` if it is "auto", prints "job RANKS MODE MPI'S NAME" and calls timing_begin. Its
 * one collective goes to `host`, so that it does not show in the library's report. */
void timing_job_begin(const char *mode, bool alloc_mem, const timing_side *host);

/* Like timed_find, but gives up if there is no such operation. */
timed_op timing_job_operation(const char *name);

/* Every rank must call this, for the same reason. */
_Noreturn void timing_job_give_up(const char *why);

#endif
