/* Packed copies of a request's blocks that have holes. Only the host can pack a derived type, and
 * the progress thread may not call it, so that is done when the request starts and when it ends. */
#ifndef SHMCOLL_MPI_STAGING_H
#define SHMCOLL_MPI_STAGING_H

#include "mpi/plan.h"

typedef struct shmcoll_mpi_staging shmcoll_mpi_staging;

static inline bool shmcoll_mpi_may_have_holes(const shmcoll_collective *call)
{
    return call->in.layout || call->out.layout || call->in.each || call->out.each;
}

/* Points the plan's blocks at the copies. `staging` is NULL if it needs none, and is freed with
 * free(). False if out of memory. */
bool shmcoll_mpi_staging_create(shmcoll_mpi_plan *plan, shmcoll_mpi_staging **staging);

/* Before and after each run. They fail with SHMCOLL_ERR_CALLBACK. */
shmcoll_status shmcoll_mpi_staging_pack(const shmcoll_mpi_staging *staging);
shmcoll_status shmcoll_mpi_staging_unpack(const shmcoll_mpi_staging *staging);

#endif
