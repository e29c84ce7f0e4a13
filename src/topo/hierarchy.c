/* Nests ranks into groups by their places. No kind of object is assumed to contain another: a cache
 * may cover several NUMA nodes, and a NUMA node several packages. Of two objects that hold a rank,
 * the one with more ranks is the outer. */
#include "topo/hierarchy.h"

#include <stdlib.h>

/* The groups that hold a rank, outermost first and each named by its lowest rank. Unused entries,
 * which the last always is, name the rank itself. */
typedef struct {
    int32_t group[SHMCOLL_KINDS + 1];
    int32_t size[SHMCOLL_KINDS]; /* of each group; 0 if unused */
} path;

typedef struct {
    int32_t object;
    int32_t rank;
} located_rank;

static int compare_numbers(int32_t left, int32_t right)
{
    return (left > right) - (left < right);
}

static int compare_located(const void *left, const void *right)
{
    const located_rank *one = left;
    const located_rank *other = right;
    return one->object != other->object ? compare_numbers(one->object, other->object)
                                        : compare_numbers(one->rank, other->rank);
}

/* The first depth at which two paths differ, or the last depth. */
static int fork_of(const path *one, const path *other)
{
    int depth = 0;
    while (depth < SHMCOLL_KINDS && one->group[depth] == other->group[depth])
        depth++;
    return depth;
}

static int compare_paths(const void *left, const void *right)
{
    const path *one = left;
    const path *other = right;
    const int depth = fork_of(one, other);
    return compare_numbers(one->group[depth], other->group[depth]);
}

static void insert_group(path *into, int32_t lowest, int32_t size)
{
    int depth = SHMCOLL_KINDS - 1;
    for (; depth > 0 && into->size[depth - 1] < size; depth--) {
        into->group[depth] = into->group[depth - 1];
        into->size[depth] = into->size[depth - 1];
    }
    into->group[depth] = lowest;
    into->size[depth] = size;
}

/* Adds the objects of one kind to the paths of the ranks in them. */
static void add_objects(path *paths, located_rank *located, int32_t size)
{
    qsort(located, (size_t) size, sizeof *located, compare_located);
    for (int32_t first = 0, end = 0; first < size; first = end) {
        while (end < size && located[end].object == located[first].object)
            end++;
        if (located[first].object == SHMCOLL_NOWHERE)
            continue;
        for (int32_t i = first; i < end; i++)
            insert_group(&paths[located[i].rank], located[first].rank, end - first);
    }
}

/* Every rank's path, sorted. NULL if out of memory. */
static path *trace_paths(const shmcoll_place *places, int32_t size)
{
    path *paths = calloc((size_t) size, sizeof *paths);
    located_rank *located = calloc((size_t) size, sizeof *located);
    if (paths == NULL || located == NULL) {
        free(paths);
        free(located);
        return NULL;
    }
    for (int32_t rank = 0; rank < size; rank++)
        for (int depth = 0; depth <= SHMCOLL_KINDS; depth++)
            paths[rank].group[depth] = rank;
    for (shmcoll_kind kind = 0; places != NULL && kind < SHMCOLL_KINDS; kind++) {
        for (int32_t rank = 0; rank < size; rank++)
            located[rank] = (located_rank){shmcoll_place_object(places[rank], kind), rank};
        add_objects(paths, located, size);
    }
    free(located);
    qsort(paths, (size_t) size, sizeof *paths, compare_paths);
    return paths;
}

/* Splits a group where its paths first fork, so an object that separates no ranks adds no level. */
static void find_members(shmcoll_group *group, const path *paths, shmcoll_group *members)
{
    const int32_t end = group->first + group->size;
    const int depth = fork_of(&paths[group->first], &paths[end - 1]);
    group->members = members;
    for (int32_t at = group->first; at < end; at++) {
        if (at == group->first || paths[at].group[depth] != paths[at - 1].group[depth])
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
            const int32_t rank = paths[group->first].group[SHMCOLL_KINDS];
            hierarchy->order[group->first] = rank;
            hierarchy->alone[rank] = group;
        }
    }
}

shmcoll_hierarchy *shmcoll_hierarchy_create(const shmcoll_place *places, int32_t size)
{
    /* The groups, then `alone`, then `order`. */
    const size_t ranks = (size_t) size, most_groups = 2 * ranks;
    path *paths = trace_paths(places, size);
    if (paths == NULL)
        return NULL;
    shmcoll_hierarchy *hierarchy =
        calloc(1, sizeof *hierarchy + most_groups * sizeof(shmcoll_group) +
                      ranks * (sizeof(const shmcoll_group *) + sizeof(int32_t)));
    if (hierarchy != NULL) {
        hierarchy->size = size;
        hierarchy->alone = (const shmcoll_group **) &hierarchy->groups[most_groups];
        hierarchy->order = (int32_t *) &hierarchy->alone[ranks];
        nest_groups(hierarchy, paths);
        hierarchy->shares_caches = places != NULL;
        for (int32_t rank = 0; places != NULL && rank < size; rank++)
            hierarchy->shares_caches &= places[rank].cache != SHMCOLL_NOWHERE;
    }
    free(paths);
    return hierarchy;
}
