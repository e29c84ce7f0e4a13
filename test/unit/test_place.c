#include <sched.h>
#include <unistd.h>

#include "machines.h"

enum { NONE = SHMCOLL_NOWHERE };

static void assert_place(shmcoll_place place, int32_t package, int32_t numa, int32_t cache)
{
    assert_int_equal(place.package, package);
    assert_int_equal(place.numa, numa);
    assert_int_equal(place.cache, cache);
}

static void expect(const char *machine, const char *cpus, int32_t package, int32_t numa,
                   int32_t cache)
{
    hwloc_topology_t topology = load_synthetic(machine);
    assert_place(shmcoll_place_in(topology, cpus), package, numa, cache);
    hwloc_topology_destroy(topology);
}

static void a_binding_is_in_the_objects_that_hold_all_of_it(void **state)
{
    (void) state;
    expect(EPYC_256, "0", 0, 0, 0);
    expect(EPYC_256, "171", 128, 5, 168);
    expect(EPYC_256, "168-170,175", 128, 5, 168);
    expect(EPYC_256, "175-176", 128, 5, NONE);
    expect(EPYC_256, "128-255", 128, NONE, NONE);
    expect(EPYC_256, "127-128", NONE, NONE, NONE);
    expect(XEON_CLUSTERS, "69-70", 56, NONE, 56);
    expect(NUMA_OVER_PACKAGES, "29-30", NONE, 1, NONE);
}

static void the_cache_is_the_last_that_cores_share(void **state)
{
    (void) state;
    expect("pack:2 l3:2 l2:2 core:2 pu:1", "7", 0, 0, 4);
    expect("pack:2 l2:4 core:2 pu:1", "7", 0, 0, 6);
    expect("pack:2 l2:4 core:1 pu:2", "7", 0, 0, NONE);
    expect("pack:2 l3:2 pu:4", "7", 0, 0, 4);
    expect("pu:8", "7", NONE, 0, NONE);
}

static void only_the_nearest_memory_counts(void **state)
{
    (void) state;
    expect(TILES, "16", 0, 2, 16);
    expect(TILES, "16-31", 0, 2, NONE);
    const char *const far_memory = "pack:2 [numa] group:2 [numa] core:2 pu:1";
    expect(far_memory, "0-1", 0, 0, NONE);
    expect(far_memory, "0-3", 0, NONE, NONE);
}

static void missing_cpus_and_nodes_without_cpus_change_no_number(void **state)
{
    (void) state;
    hwloc_topology_t topology = load_synthetic(EPYC_256);
    hwloc_cpuset_t online = hwloc_bitmap_alloc();
    assert_int_equal(hwloc_bitmap_set_range(online, 128, 191), 0);
    assert_int_equal(hwloc_topology_restrict(topology, online, 0), 0);
    assert_place(shmcoll_place_in(topology, "171"), 128, 5, 168);
    assert_place(shmcoll_place_in(topology, "0-9,171,999"), 128, 5, 168);
    assert_place(shmcoll_place_in(topology, "0-9"), NONE, NONE, NONE);
    hwloc_bitmap_free(online);
    hwloc_topology_destroy(topology);
}

/* An XML file records the cgroup of whoever wrote it, and loading it applies that cgroup. */
static void a_cgroup_changes_no_number(void **state)
{
    (void) state;
#if HWLOC_API_VERSION >= 0x20100
    hwloc_topology_t topology = load_synthetic(EPYC_256);
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    assert_int_equal(hwloc_bitmap_only(allowed, 171), 0);
    assert_int_equal(hwloc_topology_allow(topology, allowed, NULL, HWLOC_ALLOW_FLAG_CUSTOM), 0);
    char file[] = "/tmp/shmcoll-topology-XXXXXX";
    assert_int_equal(close(mkstemp(file)), 0);
    assert_int_equal(hwloc_topology_export_xml(topology, file, 0), 0);
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(topology);

    unsetenv("HWLOC_SYNTHETIC");
    setenv("HWLOC_XMLFILE", file, 1);
    topology = shmcoll_topology_load();
    unsetenv("HWLOC_XMLFILE");
    unlink(file);
    assert_non_null(topology);
    assert_place(shmcoll_place_in(topology, "171"), 128, 5, 168);
    hwloc_topology_destroy(topology);
#else
    skip();
#endif
}

static void a_bad_list_is_nowhere(void **state)
{
    (void) state;
    const char *const lists[] = {"", "many", "1,x", "999"};
    for (size_t i = 0; i < LENGTH(lists); i++)
        expect(EPYC, lists[i], NONE, NONE, NONE);
}

static void the_threads_binding_is_used_and_left_alone(void **state)
{
    (void) state;
    unsetenv("HWLOC_SYNTHETIC");
    const int cpu = sched_getcpu();
    cpu_set_t before;
    cpu_set_t after;
    CPU_ZERO(&before);
    CPU_SET(cpu, &before);
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
    const shmcoll_place found = shmcoll_place_locate(NULL);
    assert_int_equal(sched_getaffinity(0, sizeof after, &after), 0);
    assert_true(CPU_EQUAL(&before, &after));

    char list[16];
    snprintf(list, sizeof list, "%d", cpu);
    assert_int_not_equal(found.numa, NONE);
    assert_place(shmcoll_place_locate(list), found.package, found.numa, found.cache);
    expect("pack:1024 pu:1", NULL, cpu, 0, NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_binding_is_in_the_objects_that_hold_all_of_it),
        cmocka_unit_test(the_cache_is_the_last_that_cores_share),
        cmocka_unit_test(only_the_nearest_memory_counts),
        cmocka_unit_test(missing_cpus_and_nodes_without_cpus_change_no_number),
        cmocka_unit_test(a_cgroup_changes_no_number),
        cmocka_unit_test(a_bad_list_is_nowhere),
        cmocka_unit_test(the_threads_binding_is_used_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
