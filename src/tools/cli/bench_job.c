/* The MPI program that `shmcoll bench` launches with the library preloaded.
 *
 * usage: bench-ABI auto|single|stream|cycle ROUNDS malloc|alloc_mem [OPERATION BYTES]...
 *
 * Rank 0 prints, with one "round" line for each round of each OPERATION BYTES pair:
 *   job RANKS MODE MPI'S NAME
 *   round HOST_NS SHMCOLL_NS HOP_NS */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/cli/timing.h"

static int rank, size;

/* Taken from the MPI's own library, because a preloaded one may define even the PMPI_ names. */
static timing_side find_host(void)
{
    Dl_info owner;
    void *mpi = dladdr(dlsym(RTLD_NEXT, "PMPI_Get_version"), &owner)
                    ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                    : NULL;
    if (!mpi)
        timing_job_give_up("the MPI is not a shared library, so nothing can be preloaded over it");

    timing_side host = {.run = timing_linked.run};
#define FIND(Name) host.Name = (__typeof__(MPI_##Name) *) dlsym(mpi, "MPI_" #Name);
#define OPERATION(NAME, name, Name, ...) FIND(Name) FIND(I##name)
#include "coll/ops.def"
    FIND(Wait)
    FIND(Alloc_mem)
    FIND(Free_mem)
    return host;
}

/* The two sides alternate in going first, so that neither always inherits the other's caches. */
static void time_round(const timing_side *host, timed_op op, size_t bytes, long round)
{
    const timing_side *const sides[2] = {host, &timing_linked};
    timing_result results[2];
    for (long i = round; i < round + 2; i++)
        results[i % 2] = timing_measure(sides[i % 2], op, bytes);
    if (rank == 0)
        printf("round %.1f %.1f %.1f\n", results[0].call_ns, results[1].call_ns,
               (results[0].hop_ns + results[1].hop_ns) / 2);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    timing_job_init("bench", &argc, &argv, &rank, &size);
    if (argc < 6 || argc % 2 != 0)
        timing_job_give_up("this program is for shmcoll bench to launch");

    const timing_side host = find_host();
    const long rounds = strtol(argv[2], NULL, 10);
    timing_job_begin(argv[1], strcmp(argv[3], "alloc_mem") == 0, &host);
    for (char **pair = argv + 4; *pair; pair += 2)
        for (long round = 0; round < rounds; round++)
            time_round(&host, timing_job_operation(pair[0]), strtoull(pair[1], NULL, 10), round);
    timing_end();
    return MPI_Finalize();
}
