/* Loads the real or made-up machine for tree and explain, and places the ranks on it. */
#include <stdlib.h>

#include "tools/cli/cli.h"

/* Every rank's peer lists are built for every root, which takes seconds at this size. */
enum { MOST_RANKS = 1024 };

/* Given a description that it cannot use, hwloc quietly describes this machine instead. */
static void require_usable(const char *variable, int (*use)(hwloc_topology_t, const char *))
{
    const char *value = getenv(variable);
    hwloc_topology_t topology;
    if (!value || !value[0] || hwloc_topology_init(&topology) != 0)
        return;
    if (use(topology, value) != 0 || hwloc_topology_load(topology) != 0)
        cli_die("%s: hwloc cannot make a machine of \"%s\"", variable, value);
    hwloc_topology_destroy(topology);
}

cli_machine cli_machine_load(const char *ranks, const char *root)
{
    require_usable("HWLOC_SYNTHETIC", hwloc_topology_set_synthetic);
    require_usable("HWLOC_XMLFILE", hwloc_topology_set_xml);
    cli_machine machine = {.topology = shmcoll_topology_load()};
    if (!machine.topology)
        cli_die("hwloc cannot describe the machine");

    const int32_t cores = shmcoll_core_count(machine.topology);
    machine.size = cores < MOST_RANKS ? cores : MOST_RANKS;
    if (ranks)
        machine.size = (int32_t) cli_number("--ranks", ranks, 1, MOST_RANKS);
    if (root)
        machine.root = (int32_t) cli_number("--root", root, 0, machine.size - 1);
    if (machine.size > cores)
        fprintf(stderr,
                "shmcoll: %d ranks have to share %d core%s; HWLOC_SYNTHETIC can describe a larger "
                "machine\n",
                (int) machine.size, (int) cores, cores == 1 ? "" : "s");

    machine.places = cli_allocated(calloc((size_t) machine.size, sizeof *machine.places));
    for (int32_t rank = 0; rank < machine.size; rank++)
        machine.places[rank] = shmcoll_place_of_rank(machine.topology, rank);
    return machine;
}

const char *cli_kind_name(shmcoll_kind kind)
{
    static const char *const names[] = {
        [SHMCOLL_PACKAGE] = "package", [SHMCOLL_NUMA] = "NUMA node", [SHMCOLL_CACHE] = "cache"};
    return names[kind];
}

static int count_occupied(const cli_machine *machine, shmcoll_kind kind)
{
    int count = 0;
    for (int32_t rank = 0; rank < machine->size; rank++) {
        const int32_t object = shmcoll_place_object(machine->places[rank], kind);
        int32_t first = 0;
        while (shmcoll_place_object(machine->places[first], kind) != object)
            first++;
        count += first == rank && object != SHMCOLL_NOWHERE;
    }
    return count;
}

const char *cli_machine_summary(const cli_machine *machine)
{
    const char *text = cli_format("%d rank%s", (int) machine->size, machine->size == 1 ? "" : "s");
    const char *joint = " on";
    for (shmcoll_kind kind = 0; kind < SHMCOLL_KINDS; kind++) {
        const int count = count_occupied(machine, kind);
        if (count == 0)
            continue;
        text = cli_format("%s%s %d %s%s", text, joint, count, cli_kind_name(kind),
                          count == 1 ? "" : "s");
        joint = ",";
    }
    return text;
}
