/* Has the host's progress engine call shmcoll_mpi_progress(), so that our requests complete in
 * whatever MPI call the program waits. MPI has no standard way to ask for that. Only for a host
 * that has a hook. */
#ifndef SHMCOLL_MPI_PRELOAD_HOOK_H
#define SHMCOLL_MPI_PRELOAD_HOOK_H

#include <stdbool.h>

/* The host keeps calling while anybody holds the hook. Returns an MPI error code, and holds
 * nothing unless that is MPI_SUCCESS. */
int shmcoll_hook_hold(void);
void shmcoll_hook_release(void);
bool shmcoll_hook_held(void);

#endif
