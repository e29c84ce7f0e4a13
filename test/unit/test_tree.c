#include "machines.h"

#include "topo/peers.h"

static const int32_t radices[] = {1, 2, 3, 8, INT32_MAX};

/* Every rank's links for every root. */
typedef struct {
    int32_t size;
    shmcoll_links *of_rank[MOST_RANKS];
    shmcoll_links views[MOST_RANKS]; /* for the root last looked from */
} forest;

/* Ordered trees if `hierarchy` is NULL. */
static forest grow(const shmcoll_hierarchy *hierarchy, int32_t size, shmcoll_tree_shape shape,
                   int32_t radix)
{
    forest trees = {.size = size};
    for (int32_t rank = 0; rank < size; rank++) {
        trees.of_rank[rank] = hierarchy != NULL
                                  ? shmcoll_trees_create(hierarchy, shape, radix, rank)
                                  : shmcoll_trees_create_ordered(size, radix, rank);
        assert_non_null(trees.of_rank[rank]);
    }
    return trees;
}

static void look_from(forest *trees, int32_t root)
{
    for (int32_t rank = 0; rank < trees->size; rank++)
        trees->views[rank] = trees->of_rank[rank][root];
    assert_int_equal(count_reached(trees->views, (shmcoll_ranks){&root, 1}), trees->size);
}

static void fell(forest *trees)
{
    for (int32_t rank = 0; rank < trees->size; rank++)
        free(trees->of_rank[rank]);
}

/* `parents` lists each rank's, with -1 for the root. Frees the trees. */
static void assert_parents(forest trees, int32_t root, const char *parents)
{
    look_from(&trees, root);
    int32_t found[MOST_RANKS] = {0};
    for (int32_t rank = 0; rank < trees.size; rank++)
        found[rank] = parent_of(&trees.views[rank]);
    assert_ranks((shmcoll_ranks){found, trees.size}, parents);
    fell(&trees);
}

static void expect(const shmcoll_place *places, int32_t size, shmcoll_tree_shape shape,
                   int32_t radix, int32_t root, const char *parents)
{
    shmcoll_hierarchy *hierarchy = shmcoll_hierarchy_create(places, size);
    assert_parents(grow(hierarchy, size, shape, radix), root, parents);
    free(hierarchy);
}

static void plain_trees_have_the_edges_of_their_names(void **state)
{
    (void) state;
    expect(NULL, 8, SHMCOLL_KARY, 2, 0, "-1 0 0 1 1 2 2 3");
    expect(NULL, 8, SHMCOLL_KARY, 3, 5, "5 6 6 6 7 -1 5 5");
    expect(NULL, 5, SHMCOLL_KARY, 1, 2, "4 0 -1 2 3");
    expect(NULL, 8, SHMCOLL_KNOMIAL_1, 2, 0, "-1 0 1 2 1 0 5 0");
    expect(NULL, 6, SHMCOLL_KNOMIAL_1, 1, 0, "-1 0 1 2 1 0");
    expect(NULL, 9, SHMCOLL_KNOMIAL_1, 3, 1, "1 -1 1 2 2 1 5 5 1");
    expect(NULL, 8, SHMCOLL_KNOMIAL_2, 2, 0, "-1 0 0 2 0 4 4 6");
    expect(NULL, 6, SHMCOLL_KNOMIAL_2, 1, 0, "-1 0 0 2 0 4");
    expect(NULL, 10, SHMCOLL_KNOMIAL_2, 3, 1, "1 -1 1 1 1 4 4 1 7 7");
    for (shmcoll_tree_shape shape = SHMCOLL_KARY; shape <= SHMCOLL_KNOMIAL_2; shape++)
        expect(NULL, 4, shape, INT32_MAX, 3, "3 3 3 -1");
}

static void groups_nest_whichever_kind_is_outside(void **state)
{
    (void) state;
    enum { CACHES_INSIDE, CACHES_OUTSIDE, PACKAGES_INSIDE, MACHINES };
    shmcoll_place machines[MACHINES][8];
    for (int32_t rank = 0; rank < 8; rank++) {
        machines[CACHES_INSIDE][rank] = (shmcoll_place){rank % 2, rank % 2, rank % 4};
        machines[CACHES_OUTSIDE][rank] = (shmcoll_place){rank % 2, rank % 4, rank % 2};
        machines[PACKAGES_INSIDE][rank] = (shmcoll_place){rank % 4, rank % 2, SHMCOLL_NOWHERE};
    }
    for (int i = 0; i < MACHINES; i++) {
        expect(machines[i], 8, SHMCOLL_KARY, 4, 0, "-1 0 0 1 0 1 2 3");
        expect(machines[i], 8, SHMCOLL_KARY, 4, 7, "7 7 0 7 0 1 2 -1");
    }

    shmcoll_hierarchy *hierarchy = shmcoll_hierarchy_create(machines[CACHES_INSIDE], 8);
    shmcoll_links *links = shmcoll_trees_create(hierarchy, SHMCOLL_KARY, 4, 7);
    assert_ranks(links[7].children, "3 1 0");
    free(links);
    free(hierarchy);
}

static void levels_that_group_nothing_leave_a_plain_tree(void **state)
{
    (void) state;
    shmcoll_place alone[6];
    shmcoll_place unbound[6];
    for (int32_t rank = 0; rank < 6; rank++) {
        alone[rank] = (shmcoll_place){7, 6 - rank, rank * 5 % 6};
        unbound[rank] = (shmcoll_place){SHMCOLL_NOWHERE, SHMCOLL_NOWHERE, SHMCOLL_NOWHERE};
    }
    expect(alone, 6, SHMCOLL_KARY, 2, 0, "-1 0 0 1 1 2");
    expect(unbound, 6, SHMCOLL_KARY, 2, 0, "-1 0 0 1 1 2");
}

static void a_loosely_bound_rank_joins_the_smallest_group_that_holds_it(void **state)
{
    (void) state;
    const shmcoll_place places[] = {{-1, -1, -1}, {0, 0, 0}, {1, 1, 2}, {0, 0, 0},
                                    {0, 0, -1},   {1, 1, 2}, {0, 0, 1}, {0, 0, 1}};
    expect(places, 8, SHMCOLL_KARY, 8, 0, "-1 0 0 1 1 2 1 6");
    expect(places, 8, SHMCOLL_KARY, 8, 4, "4 4 4 1 -1 2 4 6");
}

static void places_that_do_not_nest_still_give_a_tree(void **state)
{
    (void) state;
    enum { SIZE = 40 };
    for (uint32_t seed = 1, round = 0; round < 50; round++) {
        shmcoll_place places[SIZE];
        for (int32_t rank = 0; rank < SIZE; rank++) {
            places[rank].package = (int32_t) random_below(&seed, 3) - 1;
            places[rank].numa = (int32_t) random_below(&seed, 4) - 1;
            places[rank].cache = (int32_t) random_below(&seed, 9) - 1;
        }
        shmcoll_hierarchy *hierarchy = shmcoll_hierarchy_create(places, SIZE);
        forest trees = grow(hierarchy, SIZE, SHMCOLL_KNOMIAL_1, 3);
        for (int32_t root = 0; root < SIZE; root++)
            look_from(&trees, root);
        fell(&trees);
        free(hierarchy);
    }
}

static void check_every_tree(const job *ranks)
{
    for (shmcoll_tree_shape shape = SHMCOLL_KARY; shape <= SHMCOLL_KNOMIAL_2; shape++) {
        for (size_t i = 0; i < LENGTH(radices); i++) {
            forest trees = grow(ranks->hierarchy, ranks->size, shape, radices[i]);
            for (int32_t root = 0; root < ranks->size; root++) {
                look_from(&trees, root);
                assert_entered_once(ranks, trees.views, NULL);
            }
            fell(&trees);
        }
    }
}

static void every_root_enters_each_group_once(void **state)
{
    (void) state;
    for_each_job(check_every_tree);
}

static void ordered_trees_fold_in_rank_order(void **state)
{
    (void) state;
    assert_parents(grow(NULL, 7, SHMCOLL_KARY, 2), 3, "3 0 3 -1 3 4 4");
    assert_parents(grow(NULL, 7, SHMCOLL_KARY, 3), 4, "4 0 0 4 -1 4 4");
    for (int32_t size = 1; size <= MOST_RANKS; size += size < 28 ? 1 : 68) {
        for (size_t i = 0; i < LENGTH(radices); i++) {
            forest trees = grow(NULL, size, SHMCOLL_KARY, radices[i]);
            for (int32_t root = 0; root < size; root++) {
                look_from(&trees, root);
                int32_t lowest = 0;
                int32_t highest = 0;
                fold_in_order(trees.views, root, &lowest, &highest);
                assert_int_equal(lowest, 0);
                assert_int_equal(highest, size - 1);
            }
            fell(&trees);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_trees_have_the_edges_of_their_names),
        cmocka_unit_test(groups_nest_whichever_kind_is_outside),
        cmocka_unit_test(levels_that_group_nothing_leave_a_plain_tree),
        cmocka_unit_test(a_loosely_bound_rank_joins_the_smallest_group_that_holds_it),
        cmocka_unit_test(places_that_do_not_nest_still_give_a_tree),
        cmocka_unit_test(every_root_enters_each_group_once),
        cmocka_unit_test(ordered_trees_fold_in_rank_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
