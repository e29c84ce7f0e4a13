/* Where in the machine each rank is bound, and the nested groups that ranks form there. */
#ifndef SHMCOLL_TOPO_HIERARCHY_H
#define SHMCOLL_TOPO_HIERARCHY_H

#include "util/common.h"

/* ---- Places, in place.c ---- */

enum { SHMCOLL_NOWHERE = -1 };

/* Numbers that mean the same in every process of the node. SHMCOLL_NOWHERE where the binding
 * spans several objects of that kind, or the machine has none. */
typedef struct {
    int32_t package;
    int32_t numa;
    int32_t cache; /* the last-level cache */
} shmcoll_place;

typedef enum { SHMCOLL_PACKAGE, SHMCOLL_NUMA, SHMCOLL_CACHE, SHMCOLL_KINDS } shmcoll_kind;

static inline int32_t shmcoll_place_object(shmcoll_place place, shmcoll_kind kind)
{
    return kind == SHMCOLL_PACKAGE ? place.package
           : kind == SHMCOLL_NUMA  ? place.numa
                                   : place.cache;
}

/* `cpus` is a list such as "0-3,8", or NULL for the calling thread's binding. Thread-safe.
 * If anything fails the rank is nowhere, which costs only speed. */
shmcoll_place shmcoll_place_locate(const char *cpus);

/* ---- Groups by cache, NUMA node and package, in hierarchy.c ---- */

/* A single rank, or two or more smaller groups sorted by their lowest ranks. Branches may differ
 * in depth: a rank bound to a whole package is a member of it beside the package's caches. */
typedef struct shmcoll_group {
    const struct shmcoll_group *outer; /* NULL for the group of all ranks */
    const struct shmcoll_group *members;
    int32_t member_count; /* 0 for a single rank */
    int32_t first;        /* its ranks are `size` entries of the hierarchy's order from here */
    int32_t size;
} shmcoll_group;

typedef struct {
    int32_t size;
    bool shares_caches;          /* every rank is bound within a last-level cache */
    int32_t *order;              /* the ranks, with each group's together and its lowest first */
    const shmcoll_group **alone; /* by rank: the group of only that rank */
    shmcoll_group groups[];      /* the first has all ranks; one of size 0 ends the list */
} shmcoll_hierarchy;

/* With NULL `places`, one group in rank order. One block for free(), or NULL if out of memory. */
shmcoll_hierarchy *shmcoll_hierarchy_create(const shmcoll_place *places, int32_t size);

static inline bool shmcoll_group_holds(const shmcoll_group *group, int32_t position)
{
    return position >= group->first && position < group->first + group->size;
}

/* Where part `part` starts when `count` things are cut into `parts` runs of nearly equal length. */
static inline int32_t shmcoll_even_cut(int32_t count, int32_t parts, int32_t part)
{
    return (int32_t) (((int64_t) count * part + parts - 1) / parts);
}

#endif
