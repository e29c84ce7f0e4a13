/* Builds all of a rank's peer lists from the team's settings. */
#include "topo/peers.h"

#include <stdlib.h>

/* Two ranks below `rounds` are paired in the round that is their sum modulo `rounds`. If there is
 * one more rank, it takes whoever that would pair with itself. */
static int32_t round_of(int32_t rounds, int32_t a, int32_t b)
{
    return (int32_t) (((int64_t) (a < rounds ? a : b) + (b < rounds ? b : a)) % rounds);
}

static shmcoll_schedule *create_schedule(int32_t size, int32_t rank)
{
    const int32_t count = size > 1 && size % 2 == 0 ? size - 1 : size;
    shmcoll_schedule *schedule = calloc(1, sizeof *schedule + 2 * (size_t) size * sizeof(int32_t));
    if (!schedule)
        return NULL;

    int32_t *partner = (int32_t *) (schedule + 1), *with = partner + size;
    for (int32_t peer = 0; peer < size; peer++) {
        if (peer == rank && count < size)
            continue;
        with[peer] = round_of(count, rank, peer);
        partner[with[peer]] = peer;
    }
    *schedule = (shmcoll_schedule){count, partner, with};
    return schedule;
}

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

shmcoll_links *shmcoll_peers_down(const shmcoll_settings *settings, const shmcoll_place *places,
                                  int32_t rank, int32_t size)
{
    shmcoll_hierarchy *machine = machine_for(settings->value, places, size);
    shmcoll_links *down = machine ? trees_down(settings->value, machine, rank) : NULL;
    free(machine);
    return down;
}

/* A narrow tree spreads the arithmetic over more ranks. But on a crowded node each of its levels
 * costs a pass of the scheduler, so the default is wider there. */
static int32_t radix_up(const int64_t *value, bool crowded)
{
    const int32_t chosen = (int32_t) value[SHMCOLL_SETTING_REDUCE_RADIX];
    return chosen ? chosen : crowded ? 16 : 4;
}

bool shmcoll_peers_init(shmcoll_peers *peers, const shmcoll_settings *settings, bool crowded,
                        const shmcoll_place *places, int32_t rank, int32_t size)
{
    const int64_t *value = settings->value;
    const int32_t up_radix = radix_up(value, crowded);
    shmcoll_hierarchy *machine = machine_for(value, places, size);
    shmcoll_hierarchy *plain = shmcoll_hierarchy_create(NULL, size);

    *peers = (shmcoll_peers){.schedule = create_schedule(size, rank),
                             .ascending = calloc((size_t) size, sizeof(int32_t))};
    for (int32_t i = 0; peers->ascending && i < size; i++)
        peers->ascending[i] = i;
    if (machine && plain) {
        peers->down = trees_down(value, machine, rank);
        peers->nearest_first.up = shmcoll_trees_create(
            machine, (shmcoll_tree_shape) value[SHMCOLL_SETTING_REDUCE_TREE], up_radix, rank);
        peers->nearest_first.forest = shmcoll_forest_create(machine, SHMCOLL_CLIQUE_WIDTH, rank);
        peers->rank_order.up = shmcoll_trees_create_ordered(size, up_radix, rank);
        peers->rank_order.forest = shmcoll_forest_create(plain, SHMCOLL_CLIQUE_WIDTH, rank);
        peers->subtrees = shmcoll_subtrees_create(machine, SHMCOLL_CLIQUE_WIDTH, rank);
        peers->slice_trees = shmcoll_slice_trees_create(machine, SHMCOLL_CLIQUE_WIDTH, rank);
    }
    free(machine);
    free(plain);
    return peers->down && peers->nearest_first.up && peers->nearest_first.forest &&
           peers->rank_order.up && peers->rank_order.forest && peers->slice_trees &&
           peers->subtrees && peers->schedule && peers->ascending;
}

void shmcoll_peers_destroy(shmcoll_peers *peers)
{
    free(peers->down);
    free(peers->nearest_first.up);
    free(peers->nearest_first.forest);
    free(peers->rank_order.up);
    free(peers->rank_order.forest);
    free(peers->subtrees);
    free(peers->slice_trees);
    free(peers->schedule);
    free(peers->ascending);
}
