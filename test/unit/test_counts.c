/* What the algorithms cost on large machines, counted by running them. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "machines.h"
#include "tools/sim/simulation.h"

enum { KIB = 1024, MIB = 1024 * KIB, CONTROL_BYTES = 8 };

/* Odd, so that roots are tried at every place in a group. */
enum { ROOTS_APART = 11 };

typedef struct {
    const char *description;
    int32_t size;
    uint64_t objects[SHMCOLL_KINDS];
} machine;

static const machine machines[] = {
    {EPYC, 192, {2, 2, 24}},
    {XEON_CLUSTERS, 112, {2, 8, 2}},
    {EPYC_256, 256, {2, 8, 32}},
    {"pack:2 [numa] l3:16 core:8 pu:2", 256, {2, 2, 32}},
    {"pack:2 l3:1 group:4 [numa] core:32 pu:1", 256, {2, 8, 2}},
    {"pack:4 [numa] l3:1 core:64 pu:1", 256, {4, 4, 4}},
};

static shmcoll_simulation open_team(const char *description, int32_t size)
{
    /* Every rank maps the regions for itself, and the host is left as much as the teams take. */
    struct statvfs mount;
    if (sizeof(void *) < 8 || statvfs("/dev/shm", &mount) != 0 ||
        (mount.f_blocks && (uint64_t) mount.f_bavail * mount.f_frsize <
                               (uint64_t) mount.f_blocks * mount.f_frsize / 2 + 64 * MIB))
        skip();
    /* Larger pages leave less of the limit for cells. */
    if (shmcoll_page_bytes() != 4 * KIB)
        skip();

    hwloc_topology_t topology = load_synthetic(description);
    shmcoll_simulation team;
    assert_int_equal(shmcoll_simulation_open(&team, topology, size), SHMCOLL_OK);
    hwloc_topology_destroy(topology);
    return team;
}

/* No rank may ever write another's memory, which is on that rank's NUMA node. */
static shmcoll_counts count(shmcoll_simulation *team, shmcoll_operation operation, size_t bytes,
                            int32_t root)
{
    shmcoll_counts counts;
    assert_int_equal(shmcoll_simulate(team, operation, bytes, root, &counts), SHMCOLL_OK);
    assert_int_equal(counts.foreign_writes, 0);
    return counts;
}

static void assert_path(shmcoll_counts counts, uint64_t waits, uint64_t polls, uint64_t lines)
{
    assert_int_equal(counts.path.waits, waits);
    assert_int_equal(counts.path.polls, polls);
    assert_int_equal(counts.path.lines, lines);
}

static void the_meter_agrees_with_counts_worked_out_on_paper(void **state)
{
    (void) state;
    shmcoll_simulation team = open_team("pack:2 [numa] l3:1 core:2 pu:1", 4);

    /* Two pairs: up to a leader, across, and down. Data moves twice inside each pair. */
    shmcoll_counts counts = count(&team, SHMCOLL_ALLREDUCE, 40, 0);
    assert_path(counts, 3, 3, 3);
    assert_int_equal(counts.most_read, 2 * 40);
    assert_int_equal(counts.crossing[SHMCOLL_PACKAGE].bytes, 2 * 40);
    assert_int_equal(counts.crossing[SHMCOLL_PACKAGE].lines, 2);

    /* Two hops of three lines, each one poll. */
    counts = count(&team, SHMCOLL_BCAST, 3 * SHMCOLL_LINE_PAYLOAD, 1);
    assert_path(counts, 2, 2, 6);
    assert_int_equal(counts.most_served, 2 * 3 * SHMCOLL_LINE_PAYLOAD);

    /* The root reads a length, a counter and 16 lines from each of three peers, two of them far. */
    counts = count(&team, SHMCOLL_GATHER, KIB, 3);
    assert_path(counts, 1, 6, 3 * 18);
    assert_int_equal(counts.most_read, 3 * (KIB + CONTROL_BYTES));
    assert_int_equal(counts.crossing[SHMCOLL_NUMA].bytes, 2 * (KIB + CONTROL_BYTES));
    shmcoll_simulation_close(&team);
}

/* Also fails, by a crash, if any algorithm touches data in a way that the meter does not see. */
static void every_operation_is_counted(void **state)
{
    (void) state;
    static const size_t sizes[] = {1, 100, 700, 5000, 300 * KIB};
    shmcoll_simulation team = open_team(EPYC, 41);
    for (shmcoll_operation op = SHMCOLL_BCAST; (int) op < SHMCOLL_OPERATION_COUNT; op++) {
        for (size_t i = 0; i < LENGTH(sizes); i++) {
            const shmcoll_counts counts = count(&team, op, sizes[i], 40);
            assert_true(counts.most_read >= sizes[i]);
            assert_true(counts.path.lines >= sizes[i] / SHMCOLL_LINE_BYTES);
            assert_true(counts.crossing[SHMCOLL_CACHE].bytes >= 4 * sizes[i]);
        }
    }
    shmcoll_simulation_close(&team);
}

static void assert_crossings(const machine *on, shmcoll_counts counts, uint64_t bytes)
{
    for (shmcoll_kind kind = 0; kind < SHMCOLL_KINDS; kind++)
        assert_int_equal(counts.crossing[kind].bytes, (on->objects[kind] - 1) * bytes);
}

static void on_each_machine(void (*check)(const machine *, shmcoll_simulation *))
{
    for (size_t i = 0; i < LENGTH(machines); i++) {
        shmcoll_simulation team = open_team(machines[i].description, machines[i].size);
        check(&machines[i], &team);
        shmcoll_simulation_close(&team);
    }
}

static void check_bcasts(const machine *on, shmcoll_simulation *team)
{
    for (int32_t root = 0; root < on->size; root += ROOTS_APART) {
        assert_crossings(on, count(team, SHMCOLL_BCAST, 8, root), 8);
        assert_crossings(on, count(team, SHMCOLL_BCAST, 64 * KIB, root), 64 * KIB + CONTROL_BYTES);
    }
}

static void a_bcast_from_any_root_crosses_each_boundary_once(void **state)
{
    (void) state;
    on_each_machine(check_bcasts);
}

static void check_reductions(const machine *on, shmcoll_simulation *team)
{
    const size_t large = 32 * KIB;
    for (int32_t root = 0; root < on->size; root += ROOTS_APART) {
        assert_crossings(on, count(team, SHMCOLL_REDUCE, 8, root), 8);
        const shmcoll_counts counts = count(team, SHMCOLL_REDUCE, large, root);
        assert_crossings(on, counts, large);
        assert_in_range(counts.most_read, large, 3 * large);
    }
}

static void so_does_a_reduce_and_no_rank_reads_thrice_its_length(void **state)
{
    (void) state;
    on_each_machine(check_reductions);
}

static void check_allgather(const machine *on, shmcoll_simulation *team)
{
    const shmcoll_counts counts = count(team, SHMCOLL_ALLGATHER, 8, 0);
    assert_int_equal(counts.crossing[SHMCOLL_PACKAGE].bytes,
                     (on->objects[SHMCOLL_PACKAGE] - 1) * (uint64_t) on->size * 8);
    assert_int_equal(counts.path.polls, count(team, SHMCOLL_BARRIER, 0, 0).path.polls);
}

static void a_short_block_of_an_allgather_enters_each_package_once(void **state)
{
    (void) state;
    on_each_machine(check_allgather);
}

static void check_reads(const machine *on, shmcoll_simulation *team)
{
    static const size_t sizes[] = {16 * KIB, 100000, MIB};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        const shmcoll_counts counts = count(team, SHMCOLL_ALLREDUCE, sizes[i], 0);
        assert_in_range(counts.most_read, sizes[i], 3 * sizes[i]);
        assert_crossings(on, counts, 2 * sizes[i]);
    }
}

static void a_large_allreduce_has_no_rank_read_more_than_thrice_its_length(void **state)
{
    (void) state;
    on_each_machine(check_reads);
}

static void nor_does_it_in_a_team_that_fills_part_of_a_machine(void **state)
{
    (void) state;
    for (int32_t size = 2; size <= 112; size += size < 20 ? 1 : 13) {
        shmcoll_simulation team = open_team(size % 2 ? EPYC : XEON_CLUSTERS, size);
        assert_in_range(count(&team, SHMCOLL_ALLREDUCE, MIB, 0).most_read, MIB, 3 * MIB);
        shmcoll_simulation_close(&team);
    }
}

static void assert_fourfold(shmcoll_simulation *few, shmcoll_simulation *many,
                            shmcoll_operation operation, size_t bytes)
{
    const shmcoll_path short_path = count(few, operation, bytes, 0).path;
    const shmcoll_path long_path = count(many, operation, bytes, 0).path;
    assert_in_range(long_path.polls, short_path.polls, 4 * short_path.polls);
    assert_in_range(long_path.lines, short_path.lines, 4 * short_path.lines);
}

static void check_paths(const machine *on, shmcoll_simulation *many)
{
    shmcoll_simulation few = open_team(on->description, 8);
    assert_fourfold(&few, many, SHMCOLL_BARRIER, 0);
    assert_fourfold(&few, many, SHMCOLL_ALLREDUCE, 8);
    assert_fourfold(&few, many, SHMCOLL_ALLREDUCE, 256);

    count(many, SHMCOLL_ALLREDUCE, MIB, 0);
    const shmcoll_call large = many->calls[0];
    assert_fourfold(&few, many, SHMCOLL_ALLREDUCE, large.chunking.chunk_bytes);
    assert_int_equal(many->calls[0].algorithm, large.algorithm);
    assert_int_equal(few.calls[0].algorithm, large.algorithm);
    assert_true(few.calls[0].chunking.chunk_bytes >= large.chunking.chunk_bytes);
    shmcoll_simulation_close(&few);
}

static void critical_paths_grow_at_most_fourfold_from_8_ranks_to_256(void **state)
{
    (void) state;
    on_each_machine(check_paths);
}

/* ---- Bounds for every operation ---- */

static uint64_t between_packages(shmcoll_counts counts)
{
    return counts.crossing[SHMCOLL_PACKAGE].bytes;
}

static void ranks_that_share_a_cache_fetch_a_line_once(void **state)
{
    (void) state;
    assert_int_equal(shmcoll_setting_set("SHMCOLL_ALLGATHER_ALGORITHM", "batched"), SHMCOLL_OK);
    shmcoll_simulation team = open_team("pack:2 [numa] l3:2 core:4 pu:1", 16);
    assert_int_equal(shmcoll_setting_set("SHMCOLL_ALLGATHER_ALGORITHM", NULL), SHMCOLL_OK);
    /* Each of 16 blocks goes to two caches of the other package, and to three caches in all. */
    const shmcoll_counts counts = count(&team, SHMCOLL_ALLGATHER, 4 * KIB, 0);
    assert_int_equal(between_packages(counts), 16 * 2 * 4 * KIB);
    assert_int_equal(counts.crossing[SHMCOLL_PACKAGE].lines, 16 * 2 * (4 * KIB / 64 + 1));
    assert_int_equal(counts.crossing[SHMCOLL_CACHE].bytes, 16 * 3 * 4 * KIB);
    assert_int_equal(counts.most_served, 15 * 4 * KIB);
    shmcoll_simulation_close(&team);
}

static void the_counts_at_256_ranks_stay_within_their_targets(void **state)
{
    (void) state;
    shmcoll_simulation team = open_team(EPYC_256, 256);
    shmcoll_counts counts = count(&team, SHMCOLL_ALLREDUCE, MIB, 0);
    const uint64_t chunks = howmany(MIB, team.calls[0].chunking.chunk_bytes);
    assert_true(counts.path.waits <= chunks + 10);
    assert_int_equal(between_packages(counts), 2 * MIB);
    assert_true(count(&team, SHMCOLL_ALLGATHER, 64, 0).path.polls <= 32);
    assert_int_equal(between_packages(count(&team, SHMCOLL_ALLGATHER, 4 * KIB, 0)), MIB);
    assert_true(count(&team, SHMCOLL_GATHER, 8, 0).path.polls <= 32);
    assert_true(count(&team, SHMCOLL_GATHERV, 8, 0).path.polls <= 255);
    assert_true(between_packages(count(&team, SHMCOLL_REDUCE_SCATTER_BLOCK, 4 * KIB, 0)) <=
                2 * MIB);
    counts = count(&team, SHMCOLL_ALLTOALL, 8, 0);
    assert_true(counts.path.polls <= 64 && counts.crossing[SHMCOLL_PACKAGE].lines <= 8192);
    /* These need the rings of the default limit, which a small /dev/shm lowers. */
    if (team.teams[0]->bulk.region.slab_bytes >= 512 * KIB) {
        assert_true(chunks + 10 <= 60);
        assert_true(count(&team, SHMCOLL_ALLTOALLV, 8, 0).path.polls <= 320);
    }
    shmcoll_simulation_close(&team);
}

static void assert_at_most(const char *what, uint64_t value, uint64_t bound,
                           const shmcoll_call *call)
{
    if (value > bound)
        fail_msg("%s of %zu bytes on %d ranks, root %d: %ju %s, not at most %ju", call->info->name,
                 call->own_bytes, (int) call->team->size, (int) call->args.root, (uintmax_t) value,
                 what, (uintmax_t) bound);
}

/* A short call polls a few peers at each level, unless each peer has something else to say. */
static uint64_t most_polls(const shmcoll_team *team, shmcoll_operation operation)
{
    const uint64_t size = (uint64_t) team->size;
    switch (operation) {
    case SHMCOLL_GATHERV:
        return size - 1;
    case SHMCOLL_ALLTOALLV:
    case SHMCOLL_ALLTOALLW:
        return team->bulk.region.slab_bytes >= 512 * KIB ? size + size / 4 : 2 * size;
    case SHMCOLL_ALLTOALL:
        return (uint64_t) team->peers.slice_trees->clique_count +
               UINT64_C(2) * SHMCOLL_CLIQUE_WIDTH;
    default:
        return shmcoll_operations[operation].lengths == SHMCOLL_NEIGHBORS ? 2 : 32;
    }
}

/* The blocks that must cross into a package from elsewhere, summed over the packages; twice that
 * for a reduction whose result comes back. */
static uint64_t most_blocks_between(uint64_t packages, uint64_t size, shmcoll_operation operation)
{
    const shmcoll_operation_info *info = &shmcoll_operations[operation];
    if (info->lengths == SHMCOLL_NEIGHBORS)
        return 2 * packages;
    if (operation == SHMCOLL_SCAN || operation == SHMCOLL_EXSCAN)
        return (packages > 4 ? 8 : 2) * size; /* recursive doubling does not follow the machine */
    const uint64_t blocks = info->in.per_rank || info->out.per_rank ? size : 1;
    if (info->combines)
        return (info->rooted ? 1 : 2) * (packages - 1) * blocks;
    if (blocks == 1)
        return packages - 1;
    return info->rooted ? size : info->in.per_rank ? size * size : (packages - 1) * size;
}

static void check_bounds(const char *description, int32_t size, uint64_t packages)
{
    enum { LONG_BYTES = KIB, OF_HEADERS = 64 };
    shmcoll_simulation team = open_team(description, size);
    for (shmcoll_operation op = 0; (int) op < SHMCOLL_OPERATION_COUNT; op++) {
        const int32_t roots[] = {0, size / 3, size - 1};
        for (size_t i = 0; i < (shmcoll_operations[op].rooted ? LENGTH(roots) : 1); i++) {
            const shmcoll_call *call = &team.calls[roots[i]];
            shmcoll_counts counts = count(&team, op, op == SHMCOLL_BARRIER ? 0 : 8, roots[i]);
            assert_at_most("polls", counts.path.polls, most_polls(call->team, op), call);
            assert_at_most("waits", counts.path.waits, 16, call);
            if (op == SHMCOLL_BARRIER || packages == 1)
                continue;
            counts = count(&team, op, LONG_BYTES, roots[i]);
            assert_at_most("bytes between packages", between_packages(counts),
                           most_blocks_between(packages, (uint64_t) size, op) *
                               (LONG_BYTES + OF_HEADERS),
                           call);
        }
    }
    shmcoll_simulation_close(&team);
}

static void every_operation_is_bounded_on_every_machine(void **state)
{
    (void) state;
    for (size_t i = 0; i < LENGTH(machines); i++)
        check_bounds(machines[i].description, machines[i].size,
                     machines[i].objects[SHMCOLL_PACKAGE]);
    /* Filled unevenly, or with an unusual shape. */
    check_bounds(EPYC, 103, 2);
    check_bounds(XEON_CLUSTERS, 75, 2);
    check_bounds(EPYC_SMALL_CACHES, 150, 2);
    check_bounds(NUMA_OVER_PACKAGES, 72, 12);
    check_bounds(TILES, 64, 1);
    check_bounds(NO_CACHES, 170, 3);
}

static void a_sparse_alltoallv_costs_what_it_sends(void **state)
{
    (void) state;
    enum { RANKS = 256, FROM = 3, TO = 200, BYTES = 64 * KIB };
    static shmcoll_block none[RANKS], sent[RANKS], room[RANKS];
    static shmcoll_collective each[RANKS];
    shmcoll_simulation team = open_team(EPYC_256, RANKS);
    char *dummy = mmap(NULL, (size_t) RANKS * BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(dummy != MAP_FAILED);
    sent[TO] = (shmcoll_block){dummy + (size_t) FROM * BYTES, BYTES, NULL};
    room[FROM] = (shmcoll_block){dummy + (size_t) TO * BYTES, BYTES, NULL};
    for (int rank = 0; rank < RANKS; rank++)
        each[rank] = (shmcoll_collective){SHMCOLL_ALLTOALLV, .in.each = rank == FROM ? sent : none,
                                          .out.each = rank == TO ? room : none};

    count(&team, SHMCOLL_BCAST, BYTES, 0);
    shmcoll_counts counts;
    assert_int_equal(shmcoll_simulate_each(&team, each, dummy, BYTES, &counts), SHMCOLL_OK);
    assert_in_range(between_packages(counts), BYTES, BYTES + 2 * SHMCOLL_LINE_BYTES);
    /* Each rank writes one line that nobody else reads, and the block goes in four pieces. */
    if (team.teams[0]->bulk.region.slab_bytes >= 512 * KIB) {
        assert_in_range(counts.flags, RANKS, RANKS + 4);
        assert_in_range(counts.path.polls, 1, 4);
    }
    munmap(dummy, (size_t) RANKS * BYTES);
    shmcoll_simulation_close(&team);
}

static void four_teams_of_256_have_bulk_cells_within_the_default_limit(void **state)
{
    (void) state;
    shmcoll_simulation teams[4];
    /* Each gets its cells before the next is made, and then only after all are made. */
    for (int at_once = 0; at_once < 2; at_once++) {
        for (size_t i = 0; i < LENGTH(teams); i++) {
            teams[i] = open_team(EPYC_256, 256);
            if (!at_once)
                count(&teams[i], SHMCOLL_BCAST, 64 * KIB, 0);
        }
        uint64_t held = 0;
        for (size_t i = 0; i < LENGTH(teams); i++) {
            count(&teams[i], SHMCOLL_ALLREDUCE, 64 * KIB, 0);
            assert_non_null(teams[i].teams[255]->bulk.region.slabs);
            held += shmcoll_simulation_shm_bytes(&teams[i]);
        }
        assert_int_equal(shmcoll_node_query().used_bytes, held);
        /* Each rank has 2 MiB for cells and 12 KiB for each of 64 teams. */
        const uint64_t limit = MIN(256 * (2 * MIB + 64 * 12 * KIB), shmcoll_shm_capacity());
        assert_int_equal(shmcoll_node_query().limit_bytes, MAX(limit, 64 * MIB));
        assert_true(held <= shmcoll_node_query().limit_bytes);
        for (size_t i = 0; i < LENGTH(teams); i++)
            shmcoll_simulation_close(&teams[i]);
    }
}

static uint64_t bytes_allocated(int descriptor)
{
    struct stat file;
    assert_int_equal(fstat(descriptor, &file), 0);
    return (uint64_t) file.st_blocks * 512;
}

/* Linux puts a page on the NUMA node of the thread that makes it exist. */
static void each_rank_brings_its_own_pages_into_being(void **state)
{
    (void) state;
    enum { RANKS = 8 };
    const size_t page = shmcoll_page_bytes(), slab = 3 * page;
    shmcoll_region regions[RANKS] = {0};
    assert_int_equal(shmcoll_region_create(&regions[0], RANKS, slab - 1, 0), SHMCOLL_OK);
    const int descriptor = dup(regions[0].segment.descriptor);
    assert_int_equal(bytes_allocated(descriptor), page);

    for (int rank = RANKS - 1; rank >= 0; rank--) {
        unsigned char exists[3];
        assert_int_equal(mincore(regions[0].slabs + (size_t) rank * slab, slab, exists), 0);
        assert_int_equal((exists[0] | exists[1] | exists[2]) & 1, 0);
        assert_int_equal(shmcoll_region_join(&regions[rank], &regions[0].segment.segment_id, rank),
                         SHMCOLL_OK);
        const uint64_t expected = page + (size_t) (RANKS - rank) * slab;
        assert_int_equal(bytes_allocated(descriptor), expected);
        /* Writing its slab takes no further page, so those that it made were the slab's. */
        memset(regions[rank].slabs + (size_t) rank * slab, 1, slab);
        assert_int_equal(bytes_allocated(descriptor), expected);
    }
    for (int rank = 0; rank < RANKS; rank++)
        shmcoll_region_leave(&regions[rank]);
    close(descriptor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rank_brings_its_own_pages_into_being),
        cmocka_unit_test(the_meter_agrees_with_counts_worked_out_on_paper),
        cmocka_unit_test(every_operation_is_counted),
        cmocka_unit_test(a_bcast_from_any_root_crosses_each_boundary_once),
        cmocka_unit_test(so_does_a_reduce_and_no_rank_reads_thrice_its_length),
        cmocka_unit_test(a_short_block_of_an_allgather_enters_each_package_once),
        cmocka_unit_test(a_large_allreduce_has_no_rank_read_more_than_thrice_its_length),
        cmocka_unit_test(nor_does_it_in_a_team_that_fills_part_of_a_machine),
        cmocka_unit_test(critical_paths_grow_at_most_fourfold_from_8_ranks_to_256),
        cmocka_unit_test(ranks_that_share_a_cache_fetch_a_line_once),
        cmocka_unit_test(the_counts_at_256_ranks_stay_within_their_targets),
        cmocka_unit_test(every_operation_is_bounded_on_every_machine),
        cmocka_unit_test(a_sparse_alltoallv_costs_what_it_sends),
        cmocka_unit_test(four_teams_of_256_have_bulk_cells_within_the_default_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
