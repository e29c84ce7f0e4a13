/* SHMCOLL_REPRODUCIBLE without shared memory: the host only moves bytes, and each rank folds them
 * in rank order with the engine's loops, so the bits are those that a team would have given. */
#ifndef SHMCOLL_MPI_FOLD_H
#define SHMCOLL_MPI_FOLD_H

#include "mpi/comm.h"

/* For a valid blocking reduction that is not empty. Returns an MPI error code, which has been
 * raised. */
int shmcoll_mpi_fold(const shmcoll_mpi_comm *comm, const shmcoll_collective *reduction,
                     size_t element_bytes);

#endif
