/* Places in an hwloc topology that the caller has loaded, for the tools and the tests. */
#ifndef SHMCOLL_TOPO_MACHINE_H
#define SHMCOLL_TOPO_MACHINE_H

#include <hwloc.h>
#include <stdio.h>

#include "topo/hierarchy.h"

/* Loads what places are made from and no more, for this machine or the one that HWLOC_SYNTHETIC or
 * HWLOC_XMLFILE describes. For hwloc_topology_destroy(); NULL on failure. */
hwloc_topology_t shmcoll_topology_load(void);

/* Makes shmcoll_place_locate() answer for `topology`, which stays the caller's. Not thread-safe. */
void shmcoll_place_assume(hwloc_topology_t topology);

/* As shmcoll_place_locate(). CPUs that are offline or not in `topology` are ignored. */
shmcoll_place shmcoll_place_in(hwloc_topology_t topology, const char *cpus);

/* ---- Ranks laid over a machine one per core, in hwloc's logical order ---- */

typedef struct {
    char list[16]; /* as for shmcoll_place_in() */
} shmcoll_cpu;

/* Where hwloc knows of no cores, each CPU counts as one. */
static inline int shmcoll_core_depth(hwloc_topology_t topology)
{
    return hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
}

static inline int32_t shmcoll_core_count(hwloc_topology_t topology)
{
    return (int32_t) hwloc_get_nbobjs_by_depth(topology, shmcoll_core_depth(topology));
}

/* The first CPU of the rank's core. Ranks past the last core start again at the first. */
static inline shmcoll_cpu shmcoll_cpu_of_rank(hwloc_topology_t topology, int32_t rank)
{
    const struct hwloc_obj *core = hwloc_get_obj_by_depth(
        topology, shmcoll_core_depth(topology), (unsigned) (rank % shmcoll_core_count(topology)));
    shmcoll_cpu cpu;
    snprintf(cpu.list, sizeof cpu.list, "%d", hwloc_bitmap_first(core->cpuset));
    return cpu;
}

static inline shmcoll_place shmcoll_place_of_rank(hwloc_topology_t topology, int32_t rank)
{
    return shmcoll_place_in(topology, shmcoll_cpu_of_rank(topology, rank).list);
}

#endif
