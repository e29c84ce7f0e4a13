/* A real team for a machine that need not be this one, with all its ranks in the calling thread.
 * Its calls run the engine's own code under the meter, and move no data. */
#ifndef SHMCOLL_TOOLS_SIM_SIMULATION_H
#define SHMCOLL_TOOLS_SIM_SIMULATION_H

#include "coll/call.h"
#include "tools/sim/meter.h"
#include "topo/machine.h"

/* The arrays are by rank. */
typedef struct {
    int32_t size;
    shmcoll_team **teams;
    shmcoll_place *places;
    shmcoll_call *calls;      /* the last ones, which tell the algorithm and the chunks */
    shmcoll_kernels *kernels; /* with the meter's loop */
} shmcoll_simulation;

/* Places the ranks as topo/cores.h does, and uses this process's settings. Fails or declines like
 * shmcoll_team_create, and then holds nothing. */
shmcoll_status shmcoll_simulation_open(shmcoll_simulation *simulation, hwloc_topology_t topology,
                                       int32_t size);

/* Counts one call in which every block has `bytes`. Adding bulk cells is not counted. */
shmcoll_status shmcoll_simulate(shmcoll_simulation *simulation, shmcoll_operation operation,
                                size_t bytes, int32_t root, shmcoll_counts *counts);

/* The shared memory that the team holds. */
uint64_t shmcoll_simulation_bytes(const shmcoll_simulation *simulation);

void shmcoll_simulation_close(shmcoll_simulation *simulation);

#endif
