/* What the processes of MPI_COMM_WORLD settle in MPI_Init, and what follows from it for other
 * communicators. A program on MPI Sessions settles nothing. */
#ifndef SHMCOLL_MPI_PRELOAD_WORLD_H
#define SHMCOLL_MPI_PRELOAD_WORLD_H

#include "mpi/preload/host.h"

/* Collective over MPI_COMM_WORLD: agrees on the settings and attaches to the node. Returns an MPI
 * error code. */
int shmcoll_world_join(void);

/* Local. Frees what joining took from the host. */
void shmcoll_world_leave(void);

/* For a program on MPI Sessions: the group of the job's processes, until this is called with NULL.
 */
void shmcoll_world_name(const MPI_Group *all);

/* These are local, yet give the same answer on all ranks of an intracommunicator: whether they were
 * all launched together, and if so the number of the call that sets it up. */
bool shmcoll_world_contains(MPI_Comm handle);
int64_t shmcoll_world_warm_up(void);

/* ---- For setting up ---- */

/* `handle` must outlive the host's exchanges. */
shmcoll_host shmcoll_world_host(const MPI_Comm *handle);

/* Collective. The ranks keep their order. */
int shmcoll_world_split_by_node(MPI_Comm handle, MPI_Comm *node);

/* Between these two the communicator returns its errors, and so do those made from it. The host may
 * have no communicator left, which must not end the job. */
MPI_Errhandler shmcoll_world_silence(MPI_Comm handle);
void shmcoll_world_restore(MPI_Comm handle, MPI_Errhandler handler);

#endif
