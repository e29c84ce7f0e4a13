/* From a communicator's handle to its state: shmcoll_front_comm_find() and _add(), and these. */
#ifndef SHMCOLL_MPI_PRELOAD_REGISTRY_H
#define SHMCOLL_MPI_PRELOAD_REGISTRY_H

#include "mpi/preload/host.h"

/* MPI_COMM_NULL_COPY_FN, which in Open MPI is a function of a library that we are not linked to. */
MPI_Comm_copy_attr_function shmcoll_registry_copy_nothing;

/* Frees a communicator with the host's MPI_Comm_free or MPI_Comm_disconnect. */
int shmcoll_registry_free(MPI_Comm *handle, int (*host_free)(MPI_Comm *));

/* Tells all peers that this process will call no further collective. */
void shmcoll_registry_leave_teams(void);

/* Gives back the requests and communicators that were taken from the host, which is finalizing. */
void shmcoll_registry_leave_host(void);

/* Retires the state of every communicator that is left, once the host has finalized. */
void shmcoll_registry_retire_all(void);

/* After that, if the host starts again: old handles will name new things. */
void shmcoll_registry_forget_all(void);

#endif
