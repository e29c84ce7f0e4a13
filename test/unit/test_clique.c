#include "machines.h"

#include "topo/peers.h"

static const int32_t widths[] = {2, 3, 4, 8, 16, INT32_MAX};

/* The peers polled on the longest way up to a rank, which takes its children in list order, and on
 * the longest way down from it. */
typedef struct {
    int32_t up;
    int32_t down;
} poll_counts;

static poll_counts critical_polls(const shmcoll_links *views, int32_t rank)
{
    poll_counts polls = {0, 0};
    for (int32_t i = 0; i < views[rank].children.count; i++) {
        const poll_counts child = critical_polls(views, views[rank].children.rank[i]);
        polls.up = (child.up > polls.up ? child.up : polls.up) + 1;
        polls.down = child.down >= polls.down ? child.down + 1 : polls.down;
    }
    return polls;
}

/* ---- Forests ---- */

/* The subtrees of `leaders` must follow each other from `position`. Returns where they end. */
static int32_t check_runs(shmcoll_forest *const *forests, shmcoll_ranks leaders, int32_t position)
{
    for (int32_t i = 0; i < leaders.count; i++) {
        const shmcoll_forest *leader = forests[leaders.rank[i]];
        assert_int_equal(forests[0]->position[leaders.rank[i]], position);
        assert_int_equal(check_runs(forests, leader->links.children, position + 1),
                         position + leader->subtree_size);
        position += leader->subtree_size;
    }
    return position;
}

/* Checks what holds for any forest, and returns the peers polled on a barrier's critical path. */
static int32_t check_forest(const job *ranks, int32_t width, bool in_rank_order)
{
    shmcoll_forest *forests[MOST_RANKS] = {shmcoll_forest_create(ranks->hierarchy, width, 0)};
    const shmcoll_ranks clique = forests[0]->clique;
    shmcoll_links views[MOST_RANKS] = {forests[0]->links};
    for (int32_t rank = 1; rank < ranks->size; rank++) {
        forests[rank] = shmcoll_forest_create(ranks->hierarchy, width, rank);
        views[rank] = forests[rank]->links;
        assert_int_equal(forests[rank]->clique.count, clique.count);
        assert_memory_equal(forests[rank]->clique.rank, clique.rank, clique.count * sizeof rank);
        assert_int_equal(forests[rank]->flat, clique.count == ranks->size);
    }
    assert_in_range(clique.count, 1, width);
    assert_int_equal(count_reached(views, clique), ranks->size);
    assert_int_equal(check_runs(forests, clique, 0), ranks->size);

    int32_t longest = 0;
    for (int32_t i = 0, next = 0; i < clique.count; i++) {
        const poll_counts below = critical_polls(views, clique.rank[i]);
        const int32_t polls = below.up + (clique.count - 1) + below.down;
        longest = polls > longest ? polls : longest;
        if (in_rank_order) {
            int32_t lowest = 0;
            int32_t highest = 0;
            fold_in_order(views, clique.rank[i], &lowest, &highest);
            assert_int_equal(lowest, next);
            assert_int_equal(clique.rank[i], next);
            next = highest + 1;
        }
    }
    /* With the clique as one more level, the forest is a single tree. */
    for (int32_t i = 1; i < clique.count; i++)
        views[clique.rank[i]].parent = (shmcoll_ranks){clique.rank, 1};
    if (!in_rank_order)
        assert_entered_once(ranks, views, NULL);

    for (int32_t rank = 0; rank < MOST_RANKS; rank++)
        free(forests[rank]);
    return longest;
}

static void expect_forest(const char *machine, int32_t size, int32_t width, int32_t rank,
                          const char *clique, const char *parent, const char *children)
{
    const job ranks = start_job(machine, size, 0, false);
    shmcoll_forest *forest = shmcoll_forest_create(ranks.hierarchy, width, rank);
    assert_ranks(forest->clique, clique);
    assert_ranks(forest->links.parent, parent);
    assert_ranks(forest->links.children, children);
    assert_int_equal(forest->flat, forest->clique.count == size);
    free(forest);
    free(ranks.hierarchy);
}

static void forests_follow_the_groups_and_split_wide_ones_evenly(void **state)
{
    (void) state;
    expect_forest(EPYC, 1, 8, 0, "0", "", "");
    expect_forest(EPYC, 8, 8, 5, "0 1 2 3 4 5 6 7", "", "");
    expect_forest(NO_CACHES, 9, 8, 3, "0 3 6", "", "4 5");
    expect_forest(NO_CACHES, 16, 8, 7, "0 4 8 12", "4", "");
    expect_forest(NO_CACHES, 5, 2, 0, "0 3", "", "1 2");
    expect_forest(EPYC, 192, 8, 96, "0 96", "", "97 98 99 100 101 102 103 104 112 120 144 168");
    expect_forest(EPYC, 192, 8, 120, "0 96", "96", "121 122 123 124 125 126 127 128 136");
}

static void check_forests(const job *ranks)
{
    for (size_t i = 0; i < LENGTH(widths); i++)
        check_forest(ranks, widths[i], false);
}

static void forests_reach_every_rank_and_enter_each_group_once(void **state)
{
    (void) state;
    for_each_job(check_forests);
}

static void forests_without_places_fold_in_rank_order(void **state)
{
    (void) state;
    for (int32_t size = 1; size <= MOST_RANKS; size += size < 70 ? 1 : 23) {
        const job ranks = {.size = size, .hierarchy = shmcoll_hierarchy_create(NULL, size)};
        for (size_t i = 0; i < LENGTH(widths); i++)
            check_forest(&ranks, widths[i], true);
        free(ranks.hierarchy);
    }
}

/* ---- Slice trees ---- */

typedef struct {
    int32_t slice_count;
    int32_t largest; /* clique */
    int32_t polls;   /* on the critical path of one chunk of an allreduce */
} trees_summary;

static void check_rank(shmcoll_slice_trees *const *all, int32_t rank)
{
    const shmcoll_slice_trees *mine = all[rank];
    const shmcoll_ranks clique = mine->clique;
    assert_int_equal(mine->slice_count, all[0]->slice_count);
    assert_in_range(clique.count, mine->slice_count, 2 * mine->slice_count - 1);
    assert_int_equal(clique.rank[mine->index], rank);
    for (int32_t index = 0; index < clique.count; index++) {
        const shmcoll_slice_trees *peer = all[clique.rank[index]];
        assert_int_equal(peer->clique.count, clique.count);
        assert_memory_equal(peer->clique.rank, clique.rank, clique.count * sizeof rank);
    }

    const int32_t links = mine->across.parent.count + mine->across.children.count;
    if (mine->index >= mine->slice_count)
        assert_int_equal(links, 0);
    if (mine->across.parent.count > 0)
        assert_int_equal(all[parent_of(&mine->across)]->index, mine->index);
    if (mine->slice_count > 2)
        assert_true(mine->across.children.count + 1 <= mine->slice_count);
    const int32_t slices_read = (clique.count - 1) + links + (mine->slice_count - 1);
    assert_true(slices_read <= 3 * mine->slice_count);
}

static void check_towards(shmcoll_slice_trees *const *all, int32_t size, int32_t cliques)
{
    shmcoll_links views[MOST_RANKS];
    for (int32_t root = 0; root < size; root++) {
        for (int32_t rank = 0; rank < size; rank++)
            views[rank] = *all[rank]->towards[root];
        const shmcoll_ranks tops = {all[root]->clique.rank, all[root]->slice_count};
        assert_int_equal(count_reached(views, tops), cliques * tops.count);
    }
}

/* `aligned` says that no clique has to straddle a boundary. */
static trees_summary check_slice_trees(const job *ranks, int32_t width, bool aligned)
{
    shmcoll_slice_trees *all[MOST_RANKS] = {shmcoll_slice_trees_create(ranks->hierarchy, width, 0)};
    shmcoll_links views[MOST_RANKS] = {all[0]->across};
    for (int32_t rank = 1; rank < ranks->size; rank++) {
        all[rank] = shmcoll_slice_trees_create(ranks->hierarchy, width, rank);
        views[rank] = all[rank]->across;
    }

    trees_summary summary = {.slice_count = all[0]->slice_count};
    int32_t cliques = 0;
    int32_t smallest = INT32_MAX;
    for (int32_t rank = 0; rank < ranks->size; rank++) {
        check_rank(all, rank);
        const int32_t count = all[rank]->clique.count;
        assert_int_equal(all[rank]->flat, count == ranks->size);
        cliques += all[rank]->index == 0;
        smallest = count < smallest ? count : smallest;
        summary.largest = count > summary.largest ? count : summary.largest;
    }
    assert_int_equal(summary.slice_count, smallest);
    check_towards(all, ranks->size, cliques);

    for (int32_t tree = 0; tree < summary.slice_count; tree++) {
        const shmcoll_ranks top = {&all[0]->clique.rank[tree], 1};
        assert_int_equal(count_reached(views, top), cliques);
        bool in_tree[MOST_RANKS] = {false};
        for (int32_t rank = 0; rank < ranks->size; rank++)
            in_tree[rank] = all[rank]->index == tree;
        if (aligned)
            assert_entered_once(ranks, views, in_tree);
    }
    const poll_counts across = critical_polls(views, 0);
    summary.polls = (summary.largest - 1) + across.up + across.down + (summary.slice_count - 1);
    for (int32_t rank = 0; rank < MOST_RANKS; rank++)
        free(all[rank]);
    return summary;
}

static void expect_rank(const char *machine, int32_t size, int32_t rank, const char *clique,
                        const char *parent, const char *children)
{
    const job ranks = start_job(machine, size, 0, false);
    shmcoll_slice_trees *trees = shmcoll_slice_trees_create(ranks.hierarchy, 8, rank);
    assert_ranks(trees->clique, clique);
    assert_ranks(trees->across.parent, parent);
    assert_ranks(trees->across.children, children);
    free(trees);
    free(ranks.hierarchy);
}

static void cliques_are_the_innermost_groups(void **state)
{
    (void) state;
    expect_rank(EPYC, 1, 0, "0", "", "");
    expect_rank(EPYC, 2, 1, "0 1", "", "");
    expect_rank(NO_CACHES, 9, 6, "5 6 7 8", "1", "");
    expect_rank(NO_CACHES, 9, 4, "0 1 2 3 4", "", "");
    expect_rank(EPYC, 192, 2, "0 1 2 3 4 5 6 7", "", "10 18 98");
    expect_rank(XEON_CLUSTERS, 112, 57, "56 57 58 59 60 61 62", "1", "64 71 85");
}

static void expect_sizes(const char *machine, int32_t size, bool aligned, int32_t trees,
                         int32_t largest)
{
    for (uint32_t seed = 0; seed < (aligned ? 3 : 1); seed++) {
        const job ranks = start_job(machine, size, seed, false);
        const trees_summary summary = check_slice_trees(&ranks, 8, aligned);
        assert_int_equal(summary.slice_count, trees);
        assert_int_equal(summary.largest, largest);
        free(ranks.hierarchy);
    }
}

static void each_slice_tree_enters_each_group_once(void **state)
{
    (void) state;
    expect_sizes(EPYC, 192, true, 8, 8);
    expect_sizes(EPYC, 102, true, 6, 8);
    expect_sizes(EPYC_256, 256, true, 8, 8);
    expect_sizes(EPYC_SMALL_CACHES, 256, true, 4, 4);
    expect_sizes(XEON_CLUSTERS, 112, true, 7, 7);
    expect_sizes(NUMA_OVER_PACKAGES, 72, true, 6, 6);
    expect_sizes(TILES, 64, true, 2, 2);
    expect_sizes(NO_CACHES, 300, true, 7, 8);
}

static void strays_join_their_neighbours(void **state)
{
    (void) state;
    expect_sizes(EPYC, 9, false, 9, 9);
    expect_sizes(EPYC, 97, false, 8, 9);
    expect_sizes(EPYC, 100, false, 6, 8);
    expect_sizes(XEON_CLUSTERS, 58, false, 5, 7);
}

static void check_all_slice_trees(const job *ranks)
{
    for (size_t i = 0; i < LENGTH(widths); i++)
        assert_true(check_slice_trees(ranks, widths[i], false).slice_count >=
                    (ranks->size > 1 ? 2 : 1));
}

static void trees_hold_for_any_job(void **state)
{
    (void) state;
    for_each_job(check_all_slice_trees);
    for (int32_t size = 1; size <= 60; size++) {
        const job ranks = start_job(XEON_CLUSTERS, size, (uint32_t) size, size % 2 == 0);
        check_all_slice_trees(&ranks);
        free(ranks.hierarchy);
    }
}

static void critical_paths_grow_at_most_fourfold_from_8_ranks_to_256(void **state)
{
    (void) state;
    const char *const machines[] = {EPYC_256, "pack:2 [numa] l3:16 core:8 pu:1",
                                    "pack:2 l3:1 group:4 [numa] core:32 pu:1", "pu:256"};
    for (size_t i = 0; i < LENGTH(machines); i++) {
        const job few = start_job(machines[i], 8, 0, false);
        const job many = start_job(machines[i], 256, 1, false);
        assert_in_range(check_forest(&many, 8, false), 1, 4 * check_forest(&few, 8, false));
        assert_in_range(check_slice_trees(&many, 8, true).polls, 1,
                        4 * check_slice_trees(&few, 8, true).polls);
        free(few.hierarchy);
        free(many.hierarchy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forests_follow_the_groups_and_split_wide_ones_evenly),
        cmocka_unit_test(forests_reach_every_rank_and_enter_each_group_once),
        cmocka_unit_test(forests_without_places_fold_in_rank_order),
        cmocka_unit_test(cliques_are_the_innermost_groups),
        cmocka_unit_test(each_slice_tree_enters_each_group_once),
        cmocka_unit_test(strays_join_their_neighbours),
        cmocka_unit_test(trees_hold_for_any_job),
        cmocka_unit_test(critical_paths_grow_at_most_fourfold_from_8_ranks_to_256),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
