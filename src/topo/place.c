/* Finds the package, NUMA node and last-level cache that a set of CPUs lies in, with hwloc. */
#include "topo/machine.h"

#include <pthread.h>

#include <hwloc/linux.h>

static const shmcoll_place nowhere = {SHMCOLL_NOWHERE, SHMCOLL_NOWHERE, SHMCOLL_NOWHERE};

/* Written under `machine_once` unless assumed, then only read. NULL if hwloc failed. */
static hwloc_topology_t machine;
static pthread_once_t machine_once = PTHREAD_ONCE_INIT;

/* A refused request leaves hwloc's default, which is slower to load but gives the same places. */
static void limit_discovery(hwloc_topology_t topology)
{
    /* The whole machine is the one view that processes in different cgroups have in common. */
#if HWLOC_API_VERSION >= 0x20100
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
    /* This back end visits every CPU by binding the caller to it, and adds nothing to sysfs. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
#else
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM;
#endif
    hwloc_topology_set_flags(topology, flags);
#if HWLOC_API_VERSION >= 0x20800
    /* Set in a second call, which fails harmlessly if the library is older than its header. */
    flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
             HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
    hwloc_topology_set_flags(topology, flags);
#endif
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_icache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L1CACHE, HWLOC_TYPE_FILTER_KEEP_NONE);
}

hwloc_topology_t shmcoll_topology_load(void)
{
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
    limit_discovery(topology);
    if (hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        return NULL;
    }
    return topology;
}

/* Unlike hwloc's logical indices, an object's first CPU does not depend on what else is visible. */
static int32_t first_cpu(const struct hwloc_obj *object)
{
    return hwloc_bitmap_first(object->complete_cpuset);
}

static shmcoll_place place_of(hwloc_topology_t topology, hwloc_const_cpuset_t binding)
{
    shmcoll_place place = nowhere;
    hwloc_obj_t cpu =
        hwloc_get_next_obj_covering_cpuset_by_type(topology, binding, HWLOC_OBJ_PU, NULL);
    if (cpu == NULL)
        return place;
    const struct hwloc_obj *core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    if (core == NULL)
        core = cpu;

    bool memory_seen = false;
    for (const struct hwloc_obj *object = cpu; object != NULL; object = object->parent) {
        /* Only the nearest memory counts, and DDR and HBM side by side count as one node. */
        const struct hwloc_obj *memory = memory_seen ? NULL : object->memory_first_child;
        memory_seen = memory_seen || memory != NULL;
        if (!hwloc_bitmap_isincluded(binding, object->cpuset))
            continue;
        if (memory != NULL)
            place.numa = hwloc_bitmap_first(memory->nodeset);
        if (object->type == HWLOC_OBJ_PACKAGE)
            place.package = first_cpu(object);
        if (hwloc_obj_type_is_dcache(object->type) &&
            !hwloc_bitmap_isincluded(object->cpuset, core->cpuset))
            place.cache = first_cpu(object);
    }
    return place;
}

shmcoll_place shmcoll_place_in(hwloc_topology_t topology, const char *cpus)
{
    hwloc_cpuset_t binding = hwloc_bitmap_alloc();
    if (binding == NULL)
        return nowhere;
    /* hwloc_get_cpubind() would call every thread unbound in a synthetic or XML topology. */
    const int status = cpus != NULL ? hwloc_bitmap_list_sscanf(binding, cpus)
                                    : hwloc_linux_get_tid_cpubind(topology, 0, binding);
    shmcoll_place place = nowhere;
    if (status == 0 &&
        hwloc_bitmap_and(binding, binding, hwloc_topology_get_topology_cpuset(topology)) == 0)
        place = place_of(topology, binding);
    hwloc_bitmap_free(binding);
    return place;
}

static void load_machine(void)
{
    if (machine == NULL)
        machine = shmcoll_topology_load();
}

void shmcoll_place_assume(hwloc_topology_t topology)
{
    machine = topology;
}

shmcoll_place shmcoll_place_locate(const char *cpus)
{
    if (pthread_once(&machine_once, load_machine) != 0 || machine == NULL)
        return nowhere;
    return shmcoll_place_in(machine, cpus);
}
