/* The collectives, with MPI's arguments. Each returns MPI_SUCCESS, an error code that the
 * communicator's handler has seen, or SHMCOLL_MPI_USE_HOST. */
#ifndef SHMCOLL_MPI_COLLECTIVES_H
#define SHMCOLL_MPI_COLLECTIVES_H

#include "mpi/comm.h"

int shmcoll_mpi_barrier(MPI_Comm handle);

int shmcoll_mpi_bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root,
                      MPI_Comm handle);

int shmcoll_mpi_reduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                       int root, MPI_Comm handle);

int shmcoll_mpi_allreduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype,
                          MPI_Op op, MPI_Comm handle);

#endif
