/* A real team for a machine that need not be this one, with all its ranks in the calling thread.
 * Its calls run the engine's own code under the meter, and move no data. */
#ifndef SHMCOLL_COUNT_REHEARSAL_H
#define SHMCOLL_COUNT_REHEARSAL_H

#include "coll/call.h"
#include "count/meter.h"
#include "topo/place_hwloc.h"

/* The arrays are by rank. */
typedef struct {
    int32_t size;
    shmcoll_team **teams;
    shmcoll_place *places;
    shmcoll_call *calls;      /* the last ones, which tell the algorithm and the chunks */
    shmcoll_kernels *kernels; /* with the meter's loop */
} shmcoll_rehearsal;

/* Places the ranks as topo/cores.h does, and uses this process's settings. Fails or declines like
 * shmcoll_team_create, and then holds nothing. */
shmcoll_status shmcoll_rehearsal_open(shmcoll_rehearsal *rehearsal, hwloc_topology_t topology,
                                      int32_t size);

/* Counts one call in which every block has `bytes`. Adding bulk cells is not counted. */
shmcoll_status shmcoll_rehearse(shmcoll_rehearsal *rehearsal, shmcoll_operation operation,
                                size_t bytes, int32_t root, shmcoll_counts *counts);

/* The shared memory that the team holds. */
uint64_t shmcoll_rehearsal_bytes(const shmcoll_rehearsal *rehearsal);

void shmcoll_rehearsal_close(shmcoll_rehearsal *rehearsal);

#endif
