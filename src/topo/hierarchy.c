/* No kind of object is assumed to contain another: a cache may span NUMA nodes, and a NUMA node
 * packages. Of two objects that hold a rank, the one with more ranks is the outer. */
#include "topo/hierarchy.h"

#include <stdlib.h>

enum { KINDS = SHMCOLL_KINDS };

/* The groups that hold a rank, outermost first and each named by its lowest rank. Steps that are
 * left over, which the last always is, name the rank itself. */
typedef struct {
    int32_t step[KINDS + 1];
    int32_t size[KINDS]; /* of each step's group; 0 if left over */
} path;

typedef struct {
    int32_t object;
    int32_t rank;
} tenant;

static int compare_numbers(int32_t left, int32_t right)
{
    return (left > right) - (left < right);
}

static int compare_tenants(const void *left, const void *right)
{
    const tenant *one = left;
    const tenant *other = right;
    return one->object != other->object ? compare_numbers(one->object, other->object)
                                        : compare_numbers(one->rank, other->rank);
}

/* The first step in which two paths differ, or the last step. */
static int fork_of(const path *one, const path *other)
{
    int depth = 0;
    while (depth < KINDS && one->step[depth] == other->step[depth])
        depth++;
    return depth;
}

static int compare_paths(const void *left, const void *right)
{
    const path *one = left;
    const path *other = right;
    const int depth = fork_of(one, other);
    return compare_numbers(one->step[depth], other->step[depth]);
}

static void insert_step(path *into, int32_t lowest, int32_t size)
{
    int depth = KINDS - 1;
    for (; depth > 0 && into->size[depth - 1] < size; depth--) {
        into->step[depth] = into->step[depth - 1];
        into->size[depth] = into->size[depth - 1];
    }
    into->step[depth] = lowest;
    into->size[depth] = size;
}

/* Adds the objects of one kind to the paths of the ranks in them. */
static void add_objects(path *paths, tenant *tenants, int32_t size)
{
    qsort(tenants, (size_t) size, sizeof *tenants, compare_tenants);
    for (int32_t first = 0, end = 0; first < size; first = end) {
        while (end < size && tenants[end].object == tenants[first].object)
            end++;
        if (tenants[first].object == SHMCOLL_NOWHERE)
            continue;
        for (int32_t i = first; i < end; i++)
            insert_step(&paths[tenants[i].rank], tenants[first].rank, end - first);
    }
}

/* Every rank's path, sorted. NULL if out of memory. */
static path *trace_paths(const shmcoll_place *places, int32_t size)
{
    path *paths = calloc((size_t) size, sizeof *paths);
    tenant *tenants = calloc((size_t) size, sizeof *tenants);
    if (paths == NULL || tenants == NULL) {
        free(paths);
        free(tenants);
        return NULL;
    }
    for (int32_t rank = 0; rank < size; rank++)
        for (int depth = 0; depth <= KINDS; depth++)
            paths[rank].step[depth] = rank;
    for (shmcoll_kind kind = 0; places != NULL && kind < SHMCOLL_KINDS; kind++) {
        for (int32_t rank = 0; rank < size; rank++)
            tenants[rank] = (tenant){shmcoll_place_object(places[rank], kind), rank};
        add_objects(paths, tenants, size);
    }
    free(tenants);
    qsort(paths, (size_t) size, sizeof *paths, compare_paths);
    return paths;
}

/* Splits a group where its paths first fork, so that a step which separates nothing is no level. */
static void find_members(shmcoll_group *group, const path *paths, shmcoll_group *members)
{
    const int32_t end = group->first + group->size;
    const int depth = fork_of(&paths[group->first], &paths[end - 1]);
    group->members = members;
    for (int32_t at = group->first; at < end; at++) {
        if (at == group->first || paths[at].step[depth] != paths[at - 1].step[depth])
            members[group->member_count++] = (shmcoll_group){.outer = group, .first = at};
        members[group->member_count - 1].size++;
    }
}

static void nest_groups(shmcoll_hierarchy *hierarchy, const path *paths)
{
    hierarchy->groups[0].size = hierarchy->size;
    shmcoll_group *unused = &hierarchy->groups[1];
    for (shmcoll_group *group = hierarchy->groups; group < unused; group++) {
        if (group->size > 1) {
            find_members(group, paths, unused);
            unused += group->member_count;
        } else {
            const int32_t rank = paths[group->first].step[KINDS];
            hierarchy->order[group->first] = rank;
            hierarchy->alone[rank] = group;
        }
    }
}

shmcoll_hierarchy *shmcoll_hierarchy_create(const shmcoll_place *places, int32_t size)
{
    const size_t most_groups = 2 * (size_t) size;
    shmcoll_hierarchy *hierarchy =
        calloc(1, sizeof *hierarchy + most_groups * sizeof(shmcoll_group));
    if (hierarchy == NULL)
        return NULL;
    hierarchy->size = size;
    hierarchy->order = calloc((size_t) size, sizeof(int32_t));
    hierarchy->alone = calloc((size_t) size, sizeof(const shmcoll_group *));
    path *paths = trace_paths(places, size);
    if (hierarchy->order != NULL && hierarchy->alone != NULL && paths != NULL) {
        nest_groups(hierarchy, paths);
    } else {
        shmcoll_hierarchy_free(hierarchy);
        hierarchy = NULL;
    }
    free(paths);
    return hierarchy;
}

void shmcoll_hierarchy_free(shmcoll_hierarchy *hierarchy)
{
    if (hierarchy == NULL)
        return;
    free(hierarchy->order);
    free(hierarchy->alone);
    free(hierarchy);
}
