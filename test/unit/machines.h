/* Made-up machines with ranks placed on them, and checks of trees over those ranks. */
#ifndef SHMCOLL_TEST_MACHINES_H
#define SHMCOLL_TEST_MACHINES_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "topo/hierarchy.h"
#include "topo/machine.h"
#include "topo/peers.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

#define EPYC "pack:2 [numa] l3:12 core:8 pu:1"
#define EPYC_256 "pack:2 group:4 [numa] l3:4 core:8 pu:1"
#define EPYC_SMALL_CACHES "pack:2 [numa] l3:32 core:4 pu:1"
#define XEON_CLUSTERS "pack:2 l3:1 group:4 [numa] core:14 pu:1"
#define NUMA_OVER_PACKAGES "group:3 [numa] pack:4 l3:1 core:6 pu:1"
#define TILES "pack:1 group:4 [numa] [numa] l2:8 core:2 pu:1"
#define NO_CACHES "pack:4 [numa] core:75 pu:1"

enum { MOST_RANKS = 300, NO_PARENT = -1 };

typedef struct {
    int32_t size;
    shmcoll_place places[MOST_RANKS];
    shmcoll_hierarchy *hierarchy;
} job;

static inline uint32_t random_below(uint32_t *state, uint32_t bound)
{
    *state = *state * 1664525U + 1013904223U;
    return (*state >> 8) % bound;
}

static inline hwloc_topology_t load_synthetic(const char *machine)
{
    assert_int_equal(setenv("HWLOC_SYNTHETIC", machine, 1), 0);
    hwloc_topology_t topology = shmcoll_topology_load();
    assert_non_null(topology);
    assert_false(hwloc_topology_is_thissystem(topology));
    return topology;
}

/* Ranks on the first `size` cores, shuffled unless `seed` is 0. If `loose`, some ranks are bound
 * to a run of cores of any length instead. */
static inline job start_job(const char *machine, int32_t size, uint32_t seed, bool loose)
{
    job started = {.size = size};
    hwloc_topology_t topology = load_synthetic(machine);
    for (int32_t core = 0; core < size; core++) {
        const bool wide = loose && random_below(&seed, 3) == 0;
        const uint32_t more = wide ? random_below(&seed, 2U << random_below(&seed, 8)) : 0;
        char cpus[32];
        snprintf(cpus, sizeof cpus, "%d-%d", core, core + (int32_t) more);
        const int32_t rank = seed != 0 ? (int32_t) random_below(&seed, (uint32_t) core + 1) : core;
        started.places[core] = started.places[rank];
        started.places[rank] = shmcoll_place_in(topology, cpus);
    }
    hwloc_topology_destroy(topology);
    started.hierarchy = shmcoll_hierarchy_create(started.places, size);
    assert_non_null(started.hierarchy);
    return started;
}

/* Runs `check` on each machine: full and part full, in order, shuffled and loosely bound. */
static inline void for_each_job(void (*check)(const job *))
{
    static const struct {
        const char *machine;
        int32_t size;
    } jobs[] = {{EPYC, 192},
                {EPYC, 97},
                {EPYC_256, 256},
                {XEON_CLUSTERS, 112},
                {XEON_CLUSTERS, 61},
                {TILES, 64},
                {NUMA_OVER_PACKAGES, 72},
                {NO_CACHES, 300},
                {EPYC_SMALL_CACHES, 9},
                {TILES, 3},
                {EPYC, 2},
                {EPYC, 1}};
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        for (uint32_t seed = 0; seed < 3; seed++) {
            const job each = start_job(jobs[i].machine, jobs[i].size, seed, seed == 2);
            check(&each);
            free(each.hierarchy);
        }
    }
}

/* `expected` is a list such as "1 2 4". */
static inline void assert_ranks(shmcoll_ranks ranks, const char *expected)
{
    char text[256] = "";
    for (int i = 0, length = 0; i < ranks.count && length < (int) sizeof text; i++)
        length += snprintf(text + length, sizeof text - (size_t) length, "%s%d", i > 0 ? " " : "",
                           ranks.rank[i]);
    assert_string_equal(text, expected);
}

static inline int32_t parent_of(const shmcoll_links *links)
{
    return links->parent.count > 0 ? links->parent.rank[0] : NO_PARENT;
}

/* Walks down from `rank` through `views`, which has each rank's links, and checks that every child
 * agrees on its parent. Counts the visits to each rank. */
static inline void walk_down(const shmcoll_links *views, int32_t rank, int32_t *visits)
{
    assert_int_equal(++visits[rank], 1);
    for (int32_t i = 0; i < views[rank].children.count; i++) {
        const int32_t child = views[rank].children.rank[i];
        assert_int_equal(views[child].parent.count, 1);
        assert_int_equal(parent_of(&views[child]), rank);
        walk_down(views, child, visits);
    }
}

/* Returns how many ranks the trees under `tops` reach, each of them once. */
static inline int32_t count_reached(const shmcoll_links *views, shmcoll_ranks tops)
{
    int32_t visits[MOST_RANKS] = {0};
    for (int32_t i = 0; i < tops.count; i++) {
        assert_int_equal(views[tops.rank[i]].parent.count, 0);
        walk_down(views, tops.rank[i], visits);
    }
    int32_t reached = 0;
    for (int32_t rank = 0; rank < MOST_RANKS; rank++)
        reached += visits[rank];
    return reached;
}

/* Folding each child in turn must extend an unbroken run of ranks. Returns that run's ends. */
static inline void fold_in_order(const shmcoll_links *views, int32_t rank, int32_t *lowest,
                                 int32_t *highest)
{
    *lowest = *highest = rank;
    for (int32_t i = 0; i < views[rank].children.count; i++) {
        const int32_t child = views[rank].children.rank[i];
        int32_t low = 0;
        int32_t high = 0;
        fold_in_order(views, child, &low, &high);
        if (child < rank) {
            assert_int_equal(high + 1, *lowest);
            *lowest = low;
        } else {
            assert_int_equal(low - 1, *highest);
            *highest = high;
        }
    }
}

/* Of the ranks in `part` (all if NULL), each package, NUMA node and cache has just one whose parent
 * is not in it. */
static inline void assert_entered_once(const job *ranks, const shmcoll_links *views,
                                       const bool *part)
{
    int32_t entries[3][MOST_RANKS] = {{0}};
    for (int32_t rank = 0; rank < ranks->size; rank++) {
        if (part != NULL && !part[rank])
            continue;
        const int32_t parent = parent_of(&views[rank]);
        const shmcoll_place to = ranks->places[rank];
        const shmcoll_place from =
            parent != NO_PARENT
                ? ranks->places[parent]
                : (shmcoll_place){SHMCOLL_NOWHERE, SHMCOLL_NOWHERE, SHMCOLL_NOWHERE};
        const int32_t edges[3][2] = {
            {from.package, to.package}, {from.numa, to.numa}, {from.cache, to.cache}};
        for (int kind = 0; kind < 3; kind++)
            if (edges[kind][1] != SHMCOLL_NOWHERE && edges[kind][0] != edges[kind][1])
                assert_int_equal(++entries[kind][edges[kind][1]], 1);
    }
}

#endif
