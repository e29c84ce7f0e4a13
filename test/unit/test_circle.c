#include "machines.h"

#include "topo/circle.h"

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

/* ---- Crowns ---- */

/* The subtrees of `leaders` must follow each other from `position`. Returns where they end. */
static int32_t check_runs(shmcoll_crown *const *crowns, shmcoll_ranks leaders, int32_t position)
{
    for (int32_t i = 0; i < leaders.count; i++) {
        const shmcoll_crown *leader = crowns[leaders.rank[i]];
        assert_int_equal(crowns[0]->position[leaders.rank[i]], position);
        assert_int_equal(check_runs(crowns, leader->links.children, position + 1),
                         position + leader->reach);
        position += leader->reach;
    }
    return position;
}

/* Checks what holds for any crown, and returns the peers polled on a barrier's critical path. */
static int32_t check_crown(const job *ranks, int32_t width, bool in_rank_order)
{
    shmcoll_crown *crowns[MOST_RANKS] = {shmcoll_crown_create(ranks->hierarchy, width, 0)};
    const shmcoll_ranks circle = crowns[0]->circle;
    shmcoll_links views[MOST_RANKS] = {crowns[0]->links};
    for (int32_t rank = 1; rank < ranks->size; rank++) {
        crowns[rank] = shmcoll_crown_create(ranks->hierarchy, width, rank);
        views[rank] = crowns[rank]->links;
        assert_int_equal(crowns[rank]->circle.count, circle.count);
        assert_memory_equal(crowns[rank]->circle.rank, circle.rank, circle.count * sizeof rank);
        assert_int_equal(crowns[rank]->flat, circle.count == ranks->size);
    }
    assert_in_range(circle.count, 1, width);
    assert_int_equal(count_reached(views, circle), ranks->size);
    assert_int_equal(check_runs(crowns, circle, 0), ranks->size);

    int32_t longest = 0;
    for (int32_t i = 0, next = 0; i < circle.count; i++) {
        const poll_counts below = critical_polls(views, circle.rank[i]);
        const int32_t polls = below.up + (circle.count - 1) + below.down;
        longest = polls > longest ? polls : longest;
        if (in_rank_order) {
            int32_t lowest = 0;
            int32_t highest = 0;
            fold_in_order(views, circle.rank[i], &lowest, &highest);
            assert_int_equal(lowest, next);
            assert_int_equal(circle.rank[i], next);
            next = highest + 1;
        }
    }
    /* With the circle as one more level, the crown is a single tree. */
    for (int32_t i = 1; i < circle.count; i++)
        views[circle.rank[i]].parent = (shmcoll_ranks){circle.rank, 1};
    if (!in_rank_order)
        assert_entered_once(ranks, views, NULL);

    for (int32_t rank = 0; rank < MOST_RANKS; rank++)
        free(crowns[rank]);
    return longest;
}

static void expect_crown(const char *machine, int32_t size, int32_t width, int32_t rank,
                         const char *circle, const char *parent, const char *children)
{
    const job ranks = start_job(machine, size, 0, false);
    shmcoll_crown *crown = shmcoll_crown_create(ranks.hierarchy, width, rank);
    assert_ranks(crown->circle, circle);
    assert_ranks(crown->links.parent, parent);
    assert_ranks(crown->links.children, children);
    assert_int_equal(crown->flat, crown->circle.count == size);
    free(crown);
    shmcoll_hierarchy_free(ranks.hierarchy);
}

static void crowns_follow_the_groups_and_split_wide_ones_evenly(void **state)
{
    (void) state;
    expect_crown(EPYC, 1, 8, 0, "0", "", "");
    expect_crown(EPYC, 8, 8, 5, "0 1 2 3 4 5 6 7", "", "");
    expect_crown(NO_CACHES, 9, 8, 3, "0 3 6", "", "4 5");
    expect_crown(NO_CACHES, 16, 8, 7, "0 4 8 12", "4", "");
    expect_crown(NO_CACHES, 5, 2, 0, "0 3", "", "1 2");
    expect_crown(EPYC, 192, 8, 96, "0 96", "", "97 98 99 100 101 102 103 104 112 120 144 168");
    expect_crown(EPYC, 192, 8, 120, "0 96", "96", "121 122 123 124 125 126 127 128 136");
}

static void check_crowns(const job *ranks)
{
    for (size_t i = 0; i < LENGTH(widths); i++)
        check_crown(ranks, widths[i], false);
}

static void crowns_reach_every_rank_and_enter_each_group_once(void **state)
{
    (void) state;
    for_each_job(check_crowns);
}

static void crowns_without_places_fold_in_rank_order(void **state)
{
    (void) state;
    for (int32_t size = 1; size <= MOST_RANKS; size += size < 70 ? 1 : 23) {
        const job ranks = {.size = size, .hierarchy = shmcoll_hierarchy_create(NULL, size)};
        for (size_t i = 0; i < LENGTH(widths); i++)
            check_crown(&ranks, widths[i], true);
        shmcoll_hierarchy_free(ranks.hierarchy);
    }
}

/* ---- Lanes ---- */

typedef struct {
    int32_t lanes;
    int32_t largest; /* circle */
    int32_t polls;   /* on the critical path of one chunk of an allreduce */
} lanes_summary;

static void check_seat(shmcoll_lanes *const *all, int32_t rank)
{
    const shmcoll_lanes *mine = all[rank];
    const shmcoll_ranks circle = mine->circle;
    assert_int_equal(mine->lanes, all[0]->lanes);
    assert_in_range(circle.count, mine->lanes, 2 * mine->lanes - 1);
    assert_int_equal(circle.rank[mine->seat], rank);
    for (int32_t seat = 0; seat < circle.count; seat++) {
        const shmcoll_lanes *peer = all[circle.rank[seat]];
        assert_int_equal(peer->circle.count, circle.count);
        assert_memory_equal(peer->circle.rank, circle.rank, circle.count * sizeof rank);
    }

    const int32_t links = mine->across.parent.count + mine->across.children.count;
    if (mine->seat >= mine->lanes)
        assert_int_equal(links, 0);
    if (mine->across.parent.count > 0)
        assert_int_equal(all[parent_of(&mine->across)]->seat, mine->seat);
    if (mine->lanes > 2)
        assert_true(mine->across.children.count + 1 <= mine->lanes);
    const int32_t slices_read = (circle.count - 1) + links + (mine->lanes - 1);
    assert_true(slices_read <= 3 * mine->lanes);
}

static void check_towards(shmcoll_lanes *const *all, int32_t size, int32_t circles)
{
    shmcoll_links views[MOST_RANKS];
    for (int32_t root = 0; root < size; root++) {
        for (int32_t rank = 0; rank < size; rank++)
            views[rank] = *all[rank]->towards[root];
        const shmcoll_ranks tops = {all[root]->circle.rank, all[root]->lanes};
        assert_int_equal(count_reached(views, tops), circles * tops.count);
    }
}

/* `aligned` says that no circle has to straddle a boundary. */
static lanes_summary check_lanes(const job *ranks, int32_t width, bool aligned)
{
    shmcoll_lanes *all[MOST_RANKS] = {shmcoll_lanes_create(ranks->hierarchy, width, 0)};
    shmcoll_links views[MOST_RANKS] = {all[0]->across};
    for (int32_t rank = 1; rank < ranks->size; rank++) {
        all[rank] = shmcoll_lanes_create(ranks->hierarchy, width, rank);
        views[rank] = all[rank]->across;
    }

    lanes_summary summary = {.lanes = all[0]->lanes};
    int32_t circles = 0;
    int32_t smallest = INT32_MAX;
    for (int32_t rank = 0; rank < ranks->size; rank++) {
        check_seat(all, rank);
        const int32_t count = all[rank]->circle.count;
        assert_int_equal(all[rank]->flat, count == ranks->size);
        circles += all[rank]->seat == 0;
        smallest = count < smallest ? count : smallest;
        summary.largest = count > summary.largest ? count : summary.largest;
    }
    assert_int_equal(summary.lanes, smallest);
    check_towards(all, ranks->size, circles);

    for (int32_t lane = 0; lane < summary.lanes; lane++) {
        const shmcoll_ranks top = {&all[0]->circle.rank[lane], 1};
        assert_int_equal(count_reached(views, top), circles);
        bool in_lane[MOST_RANKS] = {false};
        for (int32_t rank = 0; rank < ranks->size; rank++)
            in_lane[rank] = all[rank]->seat == lane;
        if (aligned)
            assert_entered_once(ranks, views, in_lane);
    }
    const poll_counts across = critical_polls(views, 0);
    summary.polls = (summary.largest - 1) + across.up + across.down + (summary.lanes - 1);
    for (int32_t rank = 0; rank < MOST_RANKS; rank++)
        free(all[rank]);
    return summary;
}

static void expect_seat(const char *machine, int32_t size, int32_t rank, const char *circle,
                        const char *parent, const char *children)
{
    const job ranks = start_job(machine, size, 0, false);
    shmcoll_lanes *lanes = shmcoll_lanes_create(ranks.hierarchy, 8, rank);
    assert_ranks(lanes->circle, circle);
    assert_ranks(lanes->across.parent, parent);
    assert_ranks(lanes->across.children, children);
    free(lanes);
    shmcoll_hierarchy_free(ranks.hierarchy);
}

static void circles_are_the_innermost_groups(void **state)
{
    (void) state;
    expect_seat(EPYC, 1, 0, "0", "", "");
    expect_seat(EPYC, 2, 1, "0 1", "", "");
    expect_seat(NO_CACHES, 9, 6, "5 6 7 8", "1", "");
    expect_seat(NO_CACHES, 9, 4, "0 1 2 3 4", "", "");
    expect_seat(EPYC, 192, 2, "0 1 2 3 4 5 6 7", "", "10 18 98");
    expect_seat(XEON_CLUSTERS, 112, 57, "56 57 58 59 60 61 62", "1", "64 71 85");
}

static void expect_sizes(const char *machine, int32_t size, bool aligned, int32_t lanes,
                         int32_t largest)
{
    for (uint32_t seed = 0; seed < (aligned ? 3 : 1); seed++) {
        const job ranks = start_job(machine, size, seed, false);
        const lanes_summary summary = check_lanes(&ranks, 8, aligned);
        assert_int_equal(summary.lanes, lanes);
        assert_int_equal(summary.largest, largest);
        shmcoll_hierarchy_free(ranks.hierarchy);
    }
}

static void each_lane_enters_each_group_once(void **state)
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

static void check_all_lanes(const job *ranks)
{
    for (size_t i = 0; i < LENGTH(widths); i++)
        assert_true(check_lanes(ranks, widths[i], false).lanes >= (ranks->size > 1 ? 2 : 1));
}

static void lanes_hold_for_any_job(void **state)
{
    (void) state;
    for_each_job(check_all_lanes);
    for (int32_t size = 1; size <= 60; size++) {
        const job ranks = start_job(XEON_CLUSTERS, size, (uint32_t) size, size % 2 == 0);
        check_all_lanes(&ranks);
        shmcoll_hierarchy_free(ranks.hierarchy);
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
        assert_in_range(check_crown(&many, 8, false), 1, 4 * check_crown(&few, 8, false));
        assert_in_range(check_lanes(&many, 8, true).polls, 1, 4 * check_lanes(&few, 8, true).polls);
        shmcoll_hierarchy_free(few.hierarchy);
        shmcoll_hierarchy_free(many.hierarchy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crowns_follow_the_groups_and_split_wide_ones_evenly),
        cmocka_unit_test(crowns_reach_every_rank_and_enter_each_group_once),
        cmocka_unit_test(crowns_without_places_fold_in_rank_order),
        cmocka_unit_test(circles_are_the_innermost_groups),
        cmocka_unit_test(each_lane_enters_each_group_once),
        cmocka_unit_test(strays_join_their_neighbours),
        cmocka_unit_test(lanes_hold_for_any_job),
        cmocka_unit_test(critical_paths_grow_at_most_fourfold_from_8_ranks_to_256),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
