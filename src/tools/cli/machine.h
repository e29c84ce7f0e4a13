/* The machine and the ranks that tree and explain are asked about. */
#ifndef SHMCOLL_TOOLS_CLI_MACHINE_H
#define SHMCOLL_TOOLS_CLI_MACHINE_H

#include "topo/machine.h"

#define CLI_MACHINE_OPTIONS_HELP                                        \
    "  -n, --ranks N    the number of ranks; by default one per core\n" \
    "      --root R     the root; 0 by default\n"

#define CLI_MACHINE_HELP                                                                  \
    "Ranks are placed one per core, in hwloc's logical order. The machine is this one,\n" \
    "unless HWLOC_XMLFILE or HWLOC_SYNTHETIC describes another. Settings apply as in a job.\n"

typedef struct {
    hwloc_topology_t topology;
    int32_t size, root;
    shmcoll_place *places; /* by rank */
} cli_machine;

/* Takes the values of the two options, or NULL. Exits on a mistake. */
cli_machine cli_machine_load(const char *ranks, const char *root);

/* For "1 package" and "2 packages". */
const char *cli_kind_name(shmcoll_kind kind);

/* Such as "16 ranks on 1 package, 1 NUMA node, 2 caches". */
const char *cli_machine_summary(const cli_machine *machine);

#endif
