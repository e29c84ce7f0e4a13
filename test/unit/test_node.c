/* Attaching to the node, its ledger, and the regions that are charged to it. */
#include "private_shm.h"
#include "sys/cpus.h"
#include "sys/region.h"

enum { COMMON = 2048, SLAB = 5000, MIB = 1 << 20 };

static void attach(test_rank *self)
{
    CHECK(shmcoll_node_attach(&self->host) == SHMCOLL_OK && shmcoll_node_query().node_wide);
}

/* The ledger's figure while no rank changes it. */
static uint64_t used(test_rank *self)
{
    meet(self);
    const uint64_t bytes = shmcoll_node_query().used_bytes;
    meet(self);
    return bytes;
}

static shmcoll_segment_id lead(test_rank *self, shmcoll_region *region)
{
    shmcoll_segment_id ids[MOST_RANKS];
    memset(region, 0, sizeof *region);
    if (self->host.rank == 0) {
        CHECK(shmcoll_region_create(region, self->host.size, SLAB, COMMON) == SHMCOLL_OK);
        memset(region->common, 'n', COMMON);
    }
    exchange_between_processes(self, &region->segment.segment_id, ids, sizeof ids[0]);
    return ids[0];
}

static void share(test_rank *self, shmcoll_region *region)
{
    const shmcoll_segment_id segment_id = lead(self, region);
    CHECK(shmcoll_region_join(region, &segment_id, self->host.rank) == SHMCOLL_OK);
    char *mine = region->slabs + (size_t) self->host.rank * region->slab_bytes;
    CHECK(region->slab_bytes >= SLAB && mine[0] == 0);
    mine[SLAB - 1] = 's';
    meet(self);
    shmcoll_segment_seal(&region->segment);
    for (int rank = 0; rank < self->host.size; rank++)
        CHECK(region->slabs[(size_t) rank * region->slab_bytes + SLAB - 1] == 's');
    CHECK(((char *) region->common)[COMMON - 1] == 'n');
}

static void the_leader_fixes_the_limit(test_rank *self)
{
    setenv("SHMCOLL_LIMIT", self->host.rank == 0 ? "1M" : "2M", 1);
    CHECK(!shmcoll_node_query().node_wide);
    attach(self);
    CHECK(shmcoll_setting_set("SHMCOLL_LIMIT", "3M") == SHMCOLL_OK);
    const shmcoll_node_state node = shmcoll_node_query();
    CHECK(self->exchanges == (self->host.size > 1 ? 2 : 0));
    CHECK(node.limit_bytes == MIB && node.used_bytes == 0 && node.peak_bytes == 0);

    shmcoll_region region;
    CHECK(shmcoll_region_create(&region, 1, MIB, COMMON) == SHMCOLL_DECLINED_LIMIT);
    CHECK(shmcoll_region_create(&region, INT32_MAX, SIZE_MAX, COMMON) == SHMCOLL_DECLINED_LIMIT);
    shmcoll_region_leave(&region);
    CHECK(used(self) == 0);
}

static void concurrent_charges_never_pass_the_limit(test_rank *self)
{
    setenv("SHMCOLL_LIMIT", "1M", 1);
    attach(self);
    shmcoll_ledger *ledger = shmcoll_ledger_current();
    for (int round = 0; round < 100000; round++)
        if (shmcoll_ledger_charge(ledger, 600 * 1024))
            shmcoll_ledger_refund(ledger, 600 * 1024);
    CHECK(shmcoll_node_query().peak_bytes == 600 * 1024);
    CHECK(used(self) == 0);

    int mine = 0, all[MOST_RANKS], total = 0;
    while (shmcoll_ledger_charge(ledger, 1024))
        mine++;
    exchange_between_processes(self, &mine, all, sizeof mine);
    for (int rank = 0; rank < self->host.size; rank++)
        total += all[rank];
    CHECK(total == 1024 && used(self) == MIB && shmcoll_node_query().peak_bytes == MIB);
}

static void the_last_to_leave_refunds(test_rank *self)
{
    attach(self);
    const int ranks = self->host.size;
    for (int first = 0; first < ranks; first++) {
        shmcoll_region region;
        share(self, &region);
        for (int turn = 0; turn < ranks; turn++) {
            CHECK(used(self) == shmcoll_region_bytes(ranks, SLAB, COMMON));
            if (self->host.rank == (first + turn) % ranks)
                shmcoll_region_leave(&region);
        }
        shmcoll_region_leave(&region);
        CHECK(used(self) == 0);
    }
}

static void joining_while_the_leader_leaves_refunds_once(test_rank *self)
{
    attach(self);
    for (int round = 0; round < 1000; round++) {
        shmcoll_region region;
        const shmcoll_segment_id segment_id = lead(self, &region);
        if (self->host.rank > 0 || round % 2) {
            const shmcoll_status status =
                shmcoll_region_join(&region, &segment_id, self->host.rank);
            CHECK(status == SHMCOLL_OK || status == SHMCOLL_DECLINED_APART);
        }
        shmcoll_region_leave(&region);
        CHECK(used(self) == 0);
    }
}

static void a_refunded_region_cannot_be_joined(test_rank *self)
{
    shmcoll_region led, late = {0};
    const shmcoll_segment_id segment_id = lead(self, &led);
    /* As if the late rank had opened the file just before the leader left. */
    shmcoll_segment name = led.segment;
    name.base = NULL;
    led.segment.open = led.segment.named = false;
    shmcoll_region_leave(&led);
    CHECK(shmcoll_region_join(&late, &segment_id, 0) == SHMCOLL_DECLINED_APART);
    shmcoll_region_leave(&late);
    shmcoll_segment_close(&name);
    CHECK(used(self) == 0);
}

static void another_layout_is_refused(test_rank *self)
{
    shmcoll_region led, other = {0};
    const shmcoll_segment_id segment_id = lead(self, &led);
    uint32_t *magic_and_version = (uint32_t *) led.segment.base;
    for (int word = 0; word < 2; word++) {
        magic_and_version[word]++;
        CHECK(shmcoll_region_join(&other, &segment_id, 0) == SHMCOLL_DECLINED_SYSTEM);
        shmcoll_region_leave(&other);
        magic_and_version[word]--;
    }
    CHECK(shmcoll_region_join(&led, &segment_id, 1) == SHMCOLL_DECLINED_SYSTEM);
    shmcoll_region_leave(&led);
    CHECK(used(self) == 0);
}

static void without_attaching_only_the_leader_pays(test_rank *self)
{
    const bool leader = self->host.rank == 0;
    shmcoll_region region;
    share(self, &region);
    CHECK(used(self) == (leader ? shmcoll_region_bytes(self->host.size, SLAB, COMMON) : 0));
    if (leader)
        shmcoll_region_leave(&region);
    CHECK(used(self) == 0);
    shmcoll_region_leave(&region);
    CHECK(used(self) == 0);

    CHECK(shmcoll_setting_set("SHMCOLL_LIMIT", "0") == SHMCOLL_OK);
    CHECK(shmcoll_region_create(&region, 1, SLAB, COMMON) == SHMCOLL_DECLINED_LIMIT);
}

static void a_region_refunds_the_ledger_that_it_charged(test_rank *self)
{
    attach(self);
    const shmcoll_ledger *first = shmcoll_ledger_current();
    shmcoll_region region;
    share(self, &region);
    attach(self);
    shmcoll_region_leave(&region);
    CHECK(used(self) == 0 && shmcoll_load_relaxed(&first->used_kib) == 0);
}

static void *run_thread_rank(void *self)
{
    the_last_to_leave_refunds(self);
    return NULL;
}

static void ranks_may_be_threads(test_rank *self)
{
    enum { THREADS = 6 };
    rendezvous_place *place = open_rendezvous_place(THREADS);
    test_rank ranks[THREADS];
    pthread_t threads[THREADS];
    for (int rank = 0; rank < THREADS; rank++) {
        become_rank(&ranks[rank], place, rank, THREADS);
        CHECK(pthread_create(&threads[rank], NULL, run_thread_rank, &ranks[rank]) == 0);
    }
    for (int rank = 0; rank < THREADS; rank++)
        pthread_join(threads[rank], NULL);
    CHECK(used(self) == 0);
}

static void crowding_follows_the_masks(test_rank *self)
{
    const bool leader = self->host.rank == 0;
    self->host.cpus = leader ? "0-200" : "5000"; /* wider than the leader allows for at first */
    attach(self);
    CHECK(shmcoll_node_query().crowded == (shmcoll_cpus_quota().cpus < 2));
    self->host.cpus = "77";
    attach(self);
    CHECK(shmcoll_node_query().crowded);
}

static void one_ranks_error_declines_the_others(test_rank *self)
{
    for (int culprit = 0; culprit < self->host.size; culprit++) {
        const bool guilty = self->host.rank == culprit;
        self->host.cpus = guilty ? "3-1" : NULL;
        CHECK(shmcoll_node_attach(&self->host) ==
              (guilty ? SHMCOLL_ERR_ARGUMENT : SHMCOLL_DECLINED_SYSTEM));
        CHECK(!shmcoll_node_query().node_wide);
    }
}

static void ranks_that_are_apart_all_decline(test_rank *self)
{
    if (self->host.rank == 1)
        mount_private_shm("size=32m");
    CHECK(shmcoll_node_attach(&self->host) == SHMCOLL_DECLINED_APART);
    CHECK(!shmcoll_node_query().node_wide);
}

static void a_full_mount_declines_and_charges_nothing(test_rank *self)
{
    if (self->host.rank == 0) {
        mount_private_shm("size=1m");
        CHECK(posix_fallocate(creat("/dev/shm/filler", 0600), 0, MIB) == 0);
        shmcoll_region region;
        CHECK(shmcoll_region_create(&region, 2, SLAB, COMMON) == SHMCOLL_DECLINED_FULL);
    }
    CHECK(shmcoll_node_attach(&self->host) == SHMCOLL_DECLINED_FULL);
    CHECK(used(self) == 0 && !shmcoll_node_query().node_wide);
}

int main(void)
{
    /* The ranks inherit this, and must still tell their private ledgers apart. */
    shmcoll_ledger_identify(shmcoll_ledger_current());

    const struct CMUnitTest tests[] = {
        PROCESS_TEST(1, the_leader_fixes_the_limit),
        PROCESS_TEST(MOST_RANKS, the_leader_fixes_the_limit),
        PROCESS_TEST(4, concurrent_charges_never_pass_the_limit),
        PROCESS_TEST(4, the_last_to_leave_refunds),
        PROCESS_TEST(3, joining_while_the_leader_leaves_refunds_once),
        PROCESS_TEST(1, a_refunded_region_cannot_be_joined),
        PROCESS_TEST(1, another_layout_is_refused),
        PROCESS_TEST(3, without_attaching_only_the_leader_pays),
        PROCESS_TEST(2, a_region_refunds_the_ledger_that_it_charged),
        PROCESS_TEST(1, ranks_may_be_threads),
        PROCESS_TEST(2, crowding_follows_the_masks),
        PROCESS_TEST(3, one_ranks_error_declines_the_others),
        PROCESS_TEST(3, ranks_that_are_apart_all_decline),
        PROCESS_TEST(3, a_full_mount_declines_and_charges_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
