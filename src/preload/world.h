/* What the processes of MPI_COMM_WORLD settle in MPI_Init, and what follows from it for other
 * communicators. A program on MPI Sessions settles nothing. */
#ifndef SHMCOLL_PRELOAD_WORLD_H
#define SHMCOLL_PRELOAD_WORLD_H

#include "mpi/front.h"

/* Collective over MPI_COMM_WORLD: agrees on the settings and attaches to the node. Returns an MPI
 * error code. */
int shmcoll_world_join(void);

/* Local. Frees what joining took from the host. */
void shmcoll_world_leave(void);

/* The number of the call that sets the intracommunicator up. Local, yet the same on its ranks. */
int64_t shmcoll_world_warm_up(MPI_Comm handle);

#endif
