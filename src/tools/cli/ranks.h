/* What the MPI programs that the command launches have in common. Every function is collective. */
#ifndef SHMCOLL_TOOLS_CLI_RANKS_H
#define SHMCOLL_TOOLS_CLI_RANKS_H

#include "tools/cli/timing.h"

/* Starts MPI, and gives up unless there are several ranks, all on one node. */
void ranks_begin(const char *program, int *argc, char ***argv, int *own_rank, int *job_size);

/* Every rank calls this for the same reason. */
_Noreturn void ranks_give_up(const char *why);

/* Whether `mode` is "single", or is "auto" and every rank has a CPU. */
bool ranks_time_singly(const char *mode, const timing_library *host);

#endif
