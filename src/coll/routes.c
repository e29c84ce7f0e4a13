#include "coll/routes.h"

#include <stdlib.h>

#include "topo/tree.h"

static shmcoll_hierarchy *machine_for(const int64_t *value, const shmcoll_place *places,
                                      int32_t size)
{
    return shmcoll_hierarchy_create(value[SHMCOLL_SETTING_TOPOLOGY] ? places : NULL, size);
}

static shmcoll_links *trees_down(const int64_t *value, const shmcoll_hierarchy *machine,
                                 int32_t rank)
{
    return shmcoll_trees_create(machine, (shmcoll_tree_shape) value[SHMCOLL_SETTING_BCAST_TREE],
                                (int32_t) value[SHMCOLL_SETTING_BCAST_RADIX], rank);
}

shmcoll_links *shmcoll_routes_down(const shmcoll_settings *settings, const shmcoll_place *places,
                                   int32_t rank, int32_t size)
{
    shmcoll_hierarchy *machine = machine_for(settings->value, places, size);
    shmcoll_links *down = machine ? trees_down(settings->value, machine, rank) : NULL;
    shmcoll_hierarchy_free(machine);
    return down;
}

/* A narrow tree shares out the arithmetic, but where ranks take turns on the cores each of its
 * levels costs a round of the scheduler. */
static int32_t radix_up(const int64_t *value, bool crowded)
{
    const int32_t chosen = (int32_t) value[SHMCOLL_SETTING_REDUCE_RADIX];
    return chosen ? chosen : crowded ? 16 : 4;
}

bool shmcoll_routes_init(shmcoll_routes *routes, const shmcoll_settings *settings, bool crowded,
                         const shmcoll_place *places, int32_t rank, int32_t size)
{
    const int64_t *value = settings->value;
    const int32_t up_radix = radix_up(value, crowded);
    shmcoll_hierarchy *machine = machine_for(value, places, size);
    shmcoll_hierarchy *plain = shmcoll_hierarchy_create(NULL, size);

    *routes = (shmcoll_routes){.turns = shmcoll_turns_create(size, rank),
                               .ascending = calloc((size_t) size, sizeof(int32_t))};
    for (int32_t i = 0; routes->ascending && i < size; i++)
        routes->ascending[i] = i;
    if (machine && plain) {
        routes->down = trees_down(value, machine, rank);
        routes->nearest_first.up = shmcoll_trees_create(
            machine, (shmcoll_tree_shape) value[SHMCOLL_SETTING_REDUCE_TREE], up_radix, rank);
        routes->nearest_first.crown = shmcoll_crown_create(machine, SHMCOLL_CIRCLE_WIDTH, rank);
        routes->rank_order.up = shmcoll_trees_create_ordered(size, up_radix, rank);
        routes->rank_order.crown = shmcoll_crown_create(plain, SHMCOLL_CIRCLE_WIDTH, rank);
        routes->lanes = shmcoll_lanes_create(machine, SHMCOLL_CIRCLE_WIDTH, rank);
    }
    shmcoll_hierarchy_free(machine);
    shmcoll_hierarchy_free(plain);
    return routes->down && routes->nearest_first.up && routes->nearest_first.crown &&
           routes->rank_order.up && routes->rank_order.crown && routes->lanes && routes->turns &&
           routes->ascending;
}

void shmcoll_routes_destroy(shmcoll_routes *routes)
{
    free(routes->down);
    free(routes->nearest_first.up);
    free(routes->nearest_first.crown);
    free(routes->rank_order.up);
    free(routes->rank_order.crown);
    free(routes->lanes);
    free(routes->turns);
    free(routes->ascending);
}
