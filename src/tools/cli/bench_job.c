/* The MPI program that `shmcoll bench` launches with the library preloaded.
 *
 * usage: bench-ABI auto|single|stream ROUNDS [OPERATION BYTES]...
 *
 * Rank 0 prints, with one "round" line for each round of each pair of arguments in turn:
 *   job RANKS MODE MPI'S NAME
 *   round HOST_NS SHMCOLL_NS HOP_NS */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/cli/ranks.h"
#include "tools/cli/timing.h"

static int rank, size;

/* Taken from the MPI's own library, because a preloaded one may define even the PMPI_ names. */
static timing_library find_host(void)
{
    Dl_info owner;
    void *mpi = dladdr(dlsym(RTLD_NEXT, "PMPI_Get_version"), &owner)
                    ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                    : NULL;
    if (!mpi)
        ranks_give_up("the MPI is not a shared library, so nothing can be preloaded over it");
#define FROM_HOST(name) .name = (__typeof__(MPI_##name) *) dlsym(mpi, "MPI_" #name),
    return (timing_library){TIMING_FUNCTIONS(FROM_HOST)};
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
    ranks_begin("bench", &argc, &argv, &rank, &size);
    if (argc < 5 || argc % 2 == 0)
        ranks_give_up("this program is for shmcoll bench to launch");

    const timing_library host = find_host();
    const bool single = ranks_time_singly(argv[1], &host);
    const long rounds = strtol(argv[2], NULL, 10);
    if (rank == 0)
        introduce(single);

    timing_begin((timing_method){.single = single, .root = -1});
    for (char **cell = argv + 3; *cell; cell += 2) {
        const timed_op op = timed_find(cell[0]);
        if (op == TIMED_COUNT)
            ranks_give_up("an operation is unknown; is this program as new as the command?");
        for (long round = 0; round < rounds; round++)
            time_round(&host, op, strtoull(cell[1], NULL, 10), round);
    }
    timing_end();
    return MPI_Finalize();
}
