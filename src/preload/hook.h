/* Has the host's progress engine call shmcoll_mpi_progress(), so that our requests advance in
 * whatever MPI call the program waits. MPI has no standard way to ask for that. */
#ifndef SHMCOLL_PRELOAD_HOOK_H
#define SHMCOLL_PRELOAD_HOOK_H

#include <stdbool.h>

#include "preload/bind.h"

/* Looks for the host's hook. Called once, before anything else. */
void shmcoll_hook_bind(shmcoll_host_lookup *lookup);

bool shmcoll_hook_exists(void);

/* The host keeps calling while anybody holds the hook. Returns an MPI error code, and holds
 * nothing unless that is MPI_SUCCESS. */
int shmcoll_hook_hold(void);
void shmcoll_hook_release(void);
bool shmcoll_hook_held(void);

#endif
