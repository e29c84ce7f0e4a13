#include <ftw.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "sys/cpus.h"

#include <cmocka.h>

static void lists_become_masks(void **state)
{
    (void) state;
    shmcoll_mask mask;
    assert_int_equal(shmcoll_mask_read(&mask, "0-3, 8,64,70000"), SHMCOLL_OK);
    assert_true(mask.bits[0] == 0x10f && mask.bits[1] == 1);
    assert_true(mask.bits[70000 / 64] == UINT64_C(1) << 70000 % 64);
    free(mask.bits);

    static const char *const bad[] = {"", "x", "1-", "-1", "3-1", "1,,2", "1x-2", "0-9999999999"};
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        assert_int_equal(shmcoll_mask_read(&mask, bad[i]), SHMCOLL_ERR_ARGUMENT);
        free(mask.bits);
    }
}

static void no_list_means_the_binding(void **state)
{
    (void) state;
    shmcoll_mask mask;
    const int cpu = sched_getcpu();
    assert_int_equal(shmcoll_mask_read(&mask, NULL), SHMCOLL_OK);
    assert_true(mask.bits[cpu / 64] >> cpu % 64 & 1);
    assert_true(shmcoll_cpus_usable() >= 1);
    free(mask.bits);
}

/* Hall's theorem: ranks are crowded if some of them together have fewer CPUs than ranks. */
static void crowding_matches_halls_condition(void **state)
{
    (void) state;
    enum { RANKS = 4, CPUS = 4, WORDS = 2 };
    for (unsigned bindings = 0; bindings < 1U << RANKS * CPUS; bindings++) {
        unsigned cpus[RANKS];
        uint64_t masks[RANKS * WORDS];
        for (size_t rank = 0; rank < RANKS; rank++) {
            cpus[rank] = bindings >> rank * CPUS & ((1U << CPUS) - 1);
            masks[rank * WORDS] = (uint64_t) cpus[rank] << 62; /* across two words */
            masks[rank * WORDS + 1] = cpus[rank] >> 2;
        }
        bool crowded = false;
        for (unsigned some = 0; some < 1U << RANKS; some++) {
            unsigned together = 0;
            for (int rank = 0; rank < RANKS; rank++)
                together |= some >> rank & 1 ? cpus[rank] : 0;
            crowded |= __builtin_popcount(together) < __builtin_popcount(some);
        }
        assert_int_equal(shmcoll_masks_crowded(masks, WORDS, RANKS), crowded);
    }
}

static void only_ranks_that_share_a_quota_compete(void **state)
{
    (void) state;
    const shmcoll_quota quotas[] = {{SHMCOLL_NO_QUOTA, 0}, {1, 10}, {2, 11}, {2, 11}, {2, 11}};
    assert_false(shmcoll_quotas_crowded(quotas, 4));
    assert_true(shmcoll_quotas_crowded(quotas, 5));
}

/* A made-up machine. */
static char root[64];

static int make_root(void **state)
{
    (void) state;
    snprintf(root, sizeof root, "/tmp/shmcoll-cgroups-XXXXXX");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk)
{
    (void) file, (void) kind, (void) walk;
    return remove(path);
}

static int remove_root(void **state)
{
    (void) state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void version_2_takes_the_tightest_ancestor(void **state)
{
    (void) state;
    assert_int_equal(shmcoll_quota_read(root).cpus, SHMCOLL_NO_QUOTA);
    put("proc/self/cgroup", "0::/job/step\n");
    put("proc/self/mountinfo", "1 0 0:1 / / rw - ext4 /dev/root rw\n"
                               "2 1 0:2 / /my\\040groups rw shared:4 - cgroup2 cgroup2 rw\n");
    put("my groups/job/step/cpu.max", "max 100000\n");
    assert_int_equal(shmcoll_quota_read(root).cpus, SHMCOLL_NO_QUOTA);
    put("my groups/job/cpu.max", "350000 100000\n");
    put("my groups/cpu.max", "800000 100000\n");
    const shmcoll_quota of_job = shmcoll_quota_read(root);
    assert_int_equal(of_job.cpus, 3);

    put("my groups/job/step/cpu.max", "5000 100000\n");
    assert_int_equal(shmcoll_quota_read(root).cpus, 1);
    assert_int_not_equal(shmcoll_quota_read(root).group, of_job.group);
    put("my groups/job/step/cpu.max", "5000 0\n");
    assert_int_equal(shmcoll_quota_read(root).group, of_job.group);
}

static void version_1_in_a_container(void **state)
{
    (void) state;
    put("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/abc\n0::/\n");
    put("proc/self/mountinfo", "1 0 0:1 / /unified rw - cgroup2 cgroup2 rw\n"
                               "2 0 0:2 / /cpuset rw - cgroup cgroup rw,cpuset\n"
                               "3 0 0:3 /docker/ab /wrong rw - cgroup cgroup rw,cpu,cpuacct\n"
                               "4 0 0:3 /docker/abc /cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
    put("cpu/cpu.cfs_period_us", "50000\n");
    put("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(shmcoll_quota_read(root).cpus, SHMCOLL_NO_QUOTA);
    put("cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(shmcoll_quota_read(root).cpus, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_become_masks),
        cmocka_unit_test(no_list_means_the_binding),
        cmocka_unit_test(crowding_matches_halls_condition),
        cmocka_unit_test(only_ranks_that_share_a_quota_compete),
        cmocka_unit_test_setup_teardown(version_2_takes_the_tightest_ancestor, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(version_1_in_a_container, make_root, remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
