/* The MPI program that `shmcoll bench` launches with the library preloaded.
 *
 * usage: bench-ABI auto|single|stream ROUNDS [OPERATION BYTES]...
 *
 * Rank 0 prints, with one "round" line for each round of each pair of arguments in turn:
 *   job RANKS MODE MPI'S NAME
 *   round HOST_NS SHMCOLL_NS HOP_NS */
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/timing.h"

static int rank, size;

/* Every rank calls this for the same reason. */
static _Noreturn void give_up(const char *why)
{
    if (rank == 0)
        fprintf(stderr, "bench: %s\n", why);
    MPI_Finalize();
    exit(EXIT_FAILURE);
}

/* Taken from the MPI's own library, because a preloaded one may define even the PMPI_ names. */
static timing_library find_host(void)
{
    Dl_info owner;
    void *mpi = dladdr(dlsym(RTLD_NEXT, "PMPI_Get_version"), &owner)
                    ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                    : NULL;
    if (!mpi)
        give_up("the MPI is not a shared library, so nothing can be preloaded over it");
#define FROM_HOST(name) .name = (__typeof__(MPI_##name) *) dlsym(mpi, "MPI_" #name),
    return (timing_library){TIMING_FUNCTIONS(FROM_HOST)};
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

static void introduce(bool single)
{
    char name[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(name, &length);
    name[strcspn(name, ",\n")] = '\0';
    printf("job %d %s", size, single ? "single" : "stream");
    for (const char *word = strtok(name, " \t"); word; word = strtok(NULL, " \t"))
        if (strcmp(word, "Version:") != 0)
            printf(" %s", word);
    putchar('\n');
}

/* The two take turns to go first, so that neither always inherits the other's caches. */
static void time_round(const timing_library *host, timed_op op, size_t bytes, long round)
{
    const timing_library *const sides[2] = {host, &timing_linked};
    timing_result results[2];
    for (long turn = round; turn < round + 2; turn++)
        results[turn % 2] = timing_measure(sides[turn % 2], op, bytes);
    if (rank == 0)
        printf("round %.1f %.1f %.1f\n", results[0].call_ns, results[1].call_ns,
               (results[0].hop_ns + results[1].hop_ns) / 2);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc < 5 || argc % 2 == 0)
        give_up("this program is for shmcoll bench to launch");
    if (size < 2)
        give_up("the job has one rank; does the launcher belong to this MPI?");
    if (!on_one_node())
        give_up("the ranks must all be on one node");

    const timing_library host = find_host();
    const bool single =
        strcmp(argv[1], "auto") == 0 ? enough_cpus(&host) : strcmp(argv[1], "single") == 0;
    const long rounds = strtol(argv[2], NULL, 10);
    if (rank == 0)
        introduce(single);

    timing_begin((timing_method){.single = single, .root = -1});
    for (char **cell = argv + 3; *cell; cell += 2) {
        const timed_op op = timed_find(cell[0]);
        if (op == TIMED_COUNT)
            give_up("an operation is unknown; is this program as new as the command?");
        for (long round = 0; round < rounds; round++)
            time_round(&host, op, strtoull(cell[1], NULL, 10), round);
    }
    timing_end();
    return MPI_Finalize();
}
