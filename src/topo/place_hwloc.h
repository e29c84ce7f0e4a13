/* Places in a topology that the caller has loaded. */
#ifndef SHMCOLL_TOPO_PLACE_HWLOC_H
#define SHMCOLL_TOPO_PLACE_HWLOC_H

#include <hwloc.h>

#include "topo/place.h"

/* Loads what places are made from and no more, for this machine or the one that HWLOC_SYNTHETIC or
 * HWLOC_XMLFILE describes. For hwloc_topology_destroy(); NULL on failure. */
hwloc_topology_t shmcoll_topology_load(void);

/* Makes shmcoll_place_locate() answer for `topology`, which stays the caller's. Not thread-safe. */
void shmcoll_place_assume(hwloc_topology_t topology);

/* As shmcoll_place_locate(). CPUs that are offline or not in `topology` are ignored. */
shmcoll_place shmcoll_place_in(hwloc_topology_t topology, const char *cpus);

#endif
