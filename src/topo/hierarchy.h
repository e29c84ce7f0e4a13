/* Ranks in nested groups: by cache, NUMA node and package. */
#ifndef SHMCOLL_TOPO_HIERARCHY_H
#define SHMCOLL_TOPO_HIERARCHY_H

#include <stdbool.h>

#include "topo/place.h"

typedef struct shmcoll_hierarchy shmcoll_hierarchy;

/* With NULL `places`, all ranks form one group in rank order. NULL if out of memory. */
shmcoll_hierarchy *shmcoll_hierarchy_create(const shmcoll_place *places, int32_t size);

void shmcoll_hierarchy_free(shmcoll_hierarchy *hierarchy);

/* The inside of a hierarchy, for the files that arrange ranks over it. */

/* A single rank, or two or more smaller groups sorted by their lowest ranks. Branches may differ
 * in depth: a rank bound to a whole package is a member of it beside the package's caches. */
typedef struct shmcoll_group {
    const struct shmcoll_group *outer; /* NULL for the group of all ranks */
    const struct shmcoll_group *members;
    int32_t member_count; /* 0 for a single rank */
    int32_t first;        /* its ranks are `size` entries of the hierarchy's order from here */
    int32_t size;
} shmcoll_group;

struct shmcoll_hierarchy {
    int32_t size;
    int32_t *order;              /* the ranks, with each group's together and its lowest first */
    const shmcoll_group **alone; /* by rank: the group of only that rank */
    shmcoll_group groups[];      /* the first has all ranks; one of size 0 ends the list */
};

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
