/* Whole teams on made-up machines, with ranks shuffled over the cores. */
#include "machines.h"
#include "sequence.h"
#include "team/team.h"

enum { LEVELS = 3 };

typedef struct {
    const char *description;
    int ranks;
    int cores[LEVELS]; /* in a package, a NUMA node and a cache */
} machine;

static const machine machines[] = {
    {EPYC_256, 256, {128, 32, 8}},
    {XEON_CLUSTERS, 61, {56, 14, 56}},
    {NUMA_OVER_PACKAGES, 53, {6, 24, 6}},
    {"pack:3 [numa] l3:2 core:3 pu:1", 16, {6, 6, 3}},
    {"pack:2 [numa] l3:1 core:2 pu:1", 3, {2, 2, 2}},
};

/* Every rank hangs from the root by edges that both ends know, and one edge enters each group. */
static void check_tree(const member *self, int root, const shmcoll_links *(*tree)(const member *) )
{
    const machine *on = self->plan->argument;
    const member *all = self->everyone;
    int order[MOST_RANKS] = {root}, reached = 1, crossings[LEVELS] = {0};

    REQUIRE(tree(&all[root])[root].parent.count == 0);
    for (int next = 0; next < reached; next++) {
        const member *parent = &all[order[next]];
        const shmcoll_ranks children = tree(parent)[root].children;
        for (int i = 0; i < children.count; i++) {
            const member *child = &all[children.rank[i]];
            REQUIRE(reached < self->size && parent_of(&tree(child)[root]) == parent->rank);
            order[reached++] = child->rank;
            for (int level = 0; level < LEVELS; level++)
                crossings[level] += parent->cpu / on->cores[level] != child->cpu / on->cores[level];
        }
    }
    REQUIRE(reached == self->size);
    for (int level = 0; level < LEVELS; level++)
        REQUIRE(crossings[level] == (self->size - 1) / on->cores[level]);
}

static const shmcoll_links *down(const member *of)
{
    return of->team->peers.down;
}

static const shmcoll_links *up(const member *of)
{
    return of->team->peers.nearest_first.up;
}

typedef struct {
    int32_t package;   /* of some rank that went into the value */
    int32_t crossings; /* how often values from two packages were combined */
} journey;

static int join_journeys(void *context, const void *left, void *right, size_t count)
{
    (void) context;
    const journey *from = left;
    journey *to = right;
    for (size_t i = 0; i < count; i++)
        to[i].crossings += from[i].crossings + (from[i].package != to[i].package);
    return 0;
}

/* The data itself shows that it took those edges. */
static void check_journey(member *self, int root)
{
    const machine *on = self->plan->argument;
    const shmcoll_reduction join = {.apply = join_journeys, .element_bytes = sizeof(journey)};
    journey value = {self->cpu / on->cores[0], 0};
    REQUIRE(shmcoll_reduce(self->team, &value, &value, 1, &join, NULL, root) == SHMCOLL_OK);
    REQUIRE(self->rank != root || value.crossings == (self->size - 1) / on->cores[0]);
}

static void check_trees_and_play(member *self)
{
    meet_all(self);
    check_tree(self, self->rank, down);
    check_tree(self, self->rank, up);
    meet_all(self);
    check_journey(self, self->size / 2);
    play_sequence(self, &(sequence){with_effort(15 + 1000 / self->size), 48 << 10,
                                    .seed = self->plan->shuffle});
}

static void each_boundary_is_crossed_once(void **state)
{
    (void) state;
    static const char *const settings[] = {
        "", "BCAST_TREE=knomial_1 BCAST_RADIX=2 REDUCE_TREE=knomial_2 REDUCE_RADIX=3",
        "BCAST_TREE=knomial_2 REDUCE_TREE=knomial_1 ALLREDUCE_ALGORITHM=sliced"};
    for (size_t i = 0; i < LENGTH(machines); i++)
        for (uint32_t j = 0; j < LENGTH(settings); j++)
            run_team(&(team_plan){capped_ranks(machines[i].ranks), check_trees_and_play,
                                  &machines[i], settings[j], machines[i].description,
                                  .shuffle = test_seed() + j, .roomy = true});
}

/* Cliques of unequal size, and rings so short that blocks are cut. */
static void hierarchical_algorithms_are_right(void **state)
{
    (void) state;
    static const char *const choices[][3] = {
        {"ALLGATHER", "allgather", "relayed"}, {"ALLGATHERV", "allgatherv", "striped"},
        {"GATHER", "gather", "relayed"},       {"SCATTER", "scatter", "relayed"},
        {"ALLTOALL", "alltoall", "relayed"},   {"REDUCE_SCATTER", "reduce_scatter", "striped"},
        {"ALLREDUCE", "allreduce", "sliced"}};
    for (size_t i = 0; i < LENGTH(machines); i++) {
        for (uint32_t j = 0; j < LENGTH(choices); j++) {
            char settings[128];
            snprintf(settings, sizeof settings, "%s_ALGORITHM=%s %s", choices[j][0], choices[j][2],
                     (i + j) % 2 ? "BCAST_BUFFER=128K REDUCE_BUFFER=48K" : "");
            const int ranks = machines[i].ranks > 100 ? 77 : machines[i].ranks;
            run_sequence((team_plan){ranks, .settings = settings, machines[i].description,
                                     .shuffle = test_seed() + j, .roomy = true},
                         (sequence){10 + 500 / ranks,
                                    j + 1 < LENGTH(choices) ? 48 << 10 : 200 << 10, j,
                                    choices[j][1], choices[j][2]});
        }
    }
}

/* The operands repeat along the message, so the results must too. Those of a sum round differently
 * in each order, and those of a maximum are zeros, whose sign shows which was on the left. */
static void check_results_repeat(member *self, shmcoll_operation operation, shmcoll_op op,
                                 bool in_place)
{
    enum { PERIOD = 31, ELEMENTS = 48 << 10 };
    const bool scatters = operation == SHMCOLL_REDUCE_SCATTER_BLOCK;
    const size_t count = scatters ? ELEMENTS / (size_t) self->size : ELEMENTS;
    float *in = malloc(2 * sizeof *in * ELEMENTS);
    REQUIRE(in);
    float *out = in_place ? in : in + ELEMENTS;
    for (uint32_t i = 0; i < ELEMENTS; i++) {
        const int32_t bits = (int32_t) scramble((uint32_t) self->rank * PERIOD + i % PERIOD + 1);
        in[i] = (float) bits * (op == SHMCOLL_SUM ? 0.1F : 0.0F);
    }
    const shmcoll_collective call = {
        operation, .in = {in, count * sizeof *in}, .out = {out, count * sizeof *in},
        .reduction = &(shmcoll_reduction){.op = op, .type = SHMCOLL_FLOAT}};
    REQUIRE(shmcoll_run(self->team, &call) == SHMCOLL_OK);
    if (operation != SHMCOLL_REDUCE || self->rank == 0)
        REQUIRE(memcmp(out, out + PERIOD, (count - PERIOD) * sizeof *out) == 0);
    free(in);
}

static void check_all_results_repeat(member *self)
{
    static const shmcoll_operation operations[] = {SHMCOLL_ALLREDUCE, SHMCOLL_REDUCE,
                                                   SHMCOLL_REDUCE_SCATTER_BLOCK};
    for (size_t i = 0; i < 4 * LENGTH(operations); i++)
        check_results_repeat(self, operations[i / 4], i % 2 ? SHMCOLL_MAX : SHMCOLL_SUM, i & 2);
    REQUIRE(calls_of(self->team, "allreduce", self->plan->argument) == 4);
}

/* Where chunks and slices end depends on the memory that the node could spare. */
static void bits_do_not_depend_on_the_place_in_a_message(void **state)
{
    (void) state;
    static const char *const algorithms[] = {"sliced", "direct"};
    for (size_t i = 0; i <= LENGTH(machines); i++) {
        const machine on = i < LENGTH(machines) ? machines[i] : (machine){"core:6 pu:1", 6, {0}};
        for (size_t j = 0; j < LENGTH(algorithms); j++) {
            char settings[64];
            snprintf(settings, sizeof settings, "ALLREDUCE_ALGORITHM=%s", algorithms[j]);
            run_team(&(team_plan){capped_ranks(MIN(on.ranks, 40)), check_all_results_repeat,
                                  algorithms[j], settings, on.description, .shuffle = test_seed(),
                                  .roomy = true});
        }
    }
}

static void has_these_parents(member *self)
{
    const int *parents = self->plan->argument;
    REQUIRE(parent_of(&down(self)[5]) == parents[self->rank]);
    play_sequence(self, &(sequence){20, 4096, .seed = 0});
}

int main(void)
{
    static const char two_packages[] = "pack:2 [numa] l3:2 core:2 pu:1";
    static const int nested[] = {5, 0, 0, 2, 5, NO_PARENT, 5, 6};
    static const int plain[] = {5, 5, 5, 5, 5, NO_PARENT, 5, 5};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_boundary_is_crossed_once),
        cmocka_unit_test(hierarchical_algorithms_are_right),
        cmocka_unit_test(bits_do_not_depend_on_the_place_in_a_message),
        TEAM_TEST(8, has_these_parents, nested, "BCAST_RADIX=8", two_packages),
        TEAM_TEST(8, has_these_parents, plain, "BCAST_RADIX=8 TOPOLOGY=0", two_packages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
