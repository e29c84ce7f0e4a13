#include "tools/cli/ranks.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static const char *name;
static int rank, size;

void ranks_give_up(const char *why)
{
    if (rank == 0)
        fprintf(stderr, "%s: %s\n", name, why);
    MPI_Finalize();
    exit(EXIT_FAILURE);
}

static bool on_one_node(void)
{
    MPI_Comm node;
    int neighbours;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    return neighbours == size;
}

static bool enough_cpus(const timing_library *host)
{
    cpu_set_t mine, all;
    if (sched_getaffinity(0, sizeof mine, &mine) != 0)
        memset(&mine, 0xff, sizeof mine); /* there are more than a cpu_set_t holds */
    host->Allreduce(&mine, &all, sizeof mine, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    return CPU_COUNT(&all) >= size;
}

void ranks_begin(const char *program, int *argc, char ***argv, int *own_rank, int *job_size)
{
    name = program;
    MPI_Init(argc, argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2)
        ranks_give_up("the job has one rank; does the launcher belong to this MPI?");
    if (!on_one_node())
        ranks_give_up("the ranks must all be on one node");
    *own_rank = rank;
    *job_size = size;
}

bool ranks_time_singly(const char *mode, const timing_library *host)
{
    return strcmp(mode, "auto") == 0 ? enough_cpus(host) : strcmp(mode, "single") == 0;
}
