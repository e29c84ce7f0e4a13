#include "harness.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

enum { AGREE_TAG = 32000, NODE_TAG };

static char **arguments;
static int world_rank;

void shmcoll_test_fail(const char *file, int line, const char *format, ...)
{
    char message[512];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    fprintf(stderr, "%s:%d: rank %d: %s\n", file, line, world_rank, message);
    /* MPI_Abort can end the launcher before it has passed the message on. */
    _Exit(EXIT_FAILURE);
}

void shmcoll_test_announce(const char *path, const char *call)
{
    if (world_rank == 0)
        printf("call %.*s %s\n", (int) strcspn(call, "("), call, path);
}

static const char *find_argument(const char *name)
{
    const size_t length = strlen(name);
    for (char **argument = arguments; *argument; argument++)
        if (strncmp(*argument, name, length) == 0 && (*argument)[length] == '=')
            return *argument + length + 1;
    return NULL;
}

bool shmcoll_test_given(const char *name)
{
    return find_argument(name) != NULL;
}

const char *shmcoll_test_text(const char *name)
{
    const char *text = find_argument(name);
    REQUIRE(text != NULL, "the argument %s=VALUE is missing", name);
    return text;
}

int shmcoll_test_number(const char *name)
{
    const char *text = shmcoll_test_text(name);
    char *end;
    const long number = strtol(text, &end, 10);
    REQUIRE(end != text && *end == '\0' && number >= 0 && number <= INT_MAX,
            "%s must be a number from 0 to %d, not \"%s\"", name, INT_MAX, text);
    return (int) number;
}

bool shmcoll_test_agree(uint64_t value)
{
    MPI_Comm world = MPI_COMM_WORLD;
    bool same = true;
    if (world_rank != 0) {
        MPI_Sendrecv(&value, 1, MPI_UINT64_T, 0, AGREE_TAG, NULL, 0, MPI_BYTE, 0, AGREE_TAG, world,
                     MPI_STATUS_IGNORE);
        return same;
    }
    for (int peer = 1; peer < size_of(world); peer++) {
        uint64_t theirs;
        MPI_Recv(&theirs, 1, MPI_UINT64_T, peer, AGREE_TAG, world, MPI_STATUS_IGNORE);
        same = same && theirs == value;
    }
    for (int peer = 1; peer < size_of(world); peer++)
        MPI_Send(NULL, 0, MPI_BYTE, peer, AGREE_TAG, world);
    return same;
}

/* Requires values[i] == step * i + start, then spoils them for the next call. */
static void require_ramp(const char *operation, int *values, int count, int step, int start)
{
    for (int i = 0; i < count; i++) {
        REQUIRE(values[i] == step * i + start, "%s: element %d of %d is %d, not %d", operation, i,
                count, values[i], step * i + start);
        values[i] = -1;
    }
}

void shmcoll_test_each_collective(MPI_Comm comm, int count, const char *path)
{
    const int rank = rank_in(comm);
    const int size = size_of(comm);
    const int root = size - 1;
    const int rank_sum = size * (size - 1) / 2;
    int *in = untouched_memory(count * sizeof *in);
    int *out = untouched_memory(count * sizeof *out);
    for (int i = 0; i < count; i++)
        in[i] = i + rank;

    ON_PATH(path, MPI_Barrier(comm));
    ON_PATH(path, MPI_Bcast(rank == root ? in : out, count, MPI_INT, root, comm));
    require_ramp("bcast", out, rank == root ? 0 : count, 1, root);
    ON_PATH(path, MPI_Reduce(in, out, count, MPI_INT, MPI_SUM, root, comm));
    require_ramp("reduce", out, rank == root ? count : 0, size, rank_sum);
    ON_PATH(path, MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, comm));
    require_ramp("allreduce", out, count, size, rank_sum);

    free(in);
    free(out);
}

static void *hosts_own(const char *name)
{
    Dl_info host;
    REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &host), "the host is in no library");
    return dlsym(dlopen(host.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

MPI_Comm shmcoll_test_reverse_unseen(MPI_Comm comm)
{
    MPI_Comm made;
    ((__typeof__(MPI_Comm_split) *) hosts_own("PMPI_Comm_split"))(comm, 0, -rank_in(comm), &made);
    return made;
}

void shmcoll_test_free_unseen(MPI_Comm *comm)
{
    ((__typeof__(MPI_Comm_free) *) hosts_own("PMPI_Comm_free"))(comm);
}

long shmcoll_test_status_kib(const char *name)
{
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    REQUIRE(status != NULL, "cannot read /proc/self/status");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, name, strlen(name)) == 0)
            kib = strtol(line + strlen(name) + 1, NULL, 10);
    fclose(status);
    REQUIRE(kib >= 0, "/proc/self/status has no %s", name);
    return kib;
}

int shmcoll_test_node_of(int rank)
{
    static int *leaders;
    if (!leaders) {
        MPI_Comm node;
        MPI_Group neighbours;
        MPI_Group all;
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
        MPI_Comm_group(node, &neighbours);
        MPI_Comm_group(MPI_COMM_WORLD, &all);
        int leader;
        MPI_Group_translate_ranks(neighbours, 1, &(int){0}, all, &leader);
        leaders = untouched_memory(size_of(MPI_COMM_WORLD) * sizeof *leaders);
        /* Not a collective, which the report would count. */
        for (int shift = 0, size = size_of(MPI_COMM_WORLD); shift < size; shift++) {
            const int own = rank_in(MPI_COMM_WORLD);
            const int from = (own + size - shift) % size;
            MPI_Sendrecv(&leader, 1, MPI_INT, (own + shift) % size, NODE_TAG, &leaders[from], 1,
                         MPI_INT, from, NODE_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Group_free(&neighbours);
        MPI_Group_free(&all);
        MPI_Comm_free(&node);
    }
    return leaders[rank];
}

static bool on_one_node(void)
{
    bool one = true;
    for (int rank = 0; rank < size_of(MPI_COMM_WORLD); rank++)
        one &= shmcoll_test_node_of(rank) == 0;
    return one;
}

void shmcoll_test_skip(const char *reason)
{
    printf("skipped: %s\n", reason);
}

bool shmcoll_test_built_in(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    return !preloaded || !strstr(preloaded, "libshmcoll-mpi");
}

bool shmcoll_test_host_has_hook(void)
{
    return shmcoll_test_built_in() || dlsym(RTLD_DEFAULT, "PMPIX_Async_start") ||
           dlsym(RTLD_DEFAULT, "opal_progress_register");
}

bool shmcoll_test_host_keeps_uneven_requests(void)
{
#ifdef OPEN_MPI
    return true;
#else
    return false;
#endif
}

bool shmcoll_test_require_hook(void)
{
    if (!shmcoll_test_host_has_hook())
        shmcoll_test_skip("this MPI has no hook to advance requests");
    return shmcoll_test_host_has_hook();
}

bool shmcoll_test_ready_for_requests(void)
{
    return shmcoll_test_require_hook() && IN_SHM(MPI_Barrier(MPI_COMM_WORLD)) == MPI_SUCCESS;
}

void shmcoll_test_speak_as(int rank)
{
    world_rank = rank;
}

static void run_in_world(const scenario *chosen, int argc, char **argv)
{
    int provided = MPI_THREAD_SINGLE;
    if (chosen->thread_level == MPI_THREAD_SINGLE)
        MPI_Init(&argc, &argv);
    else
        MPI_Init_thread(&argc, &argv, chosen->thread_level, &provided);
    REQUIRE(provided >= chosen->thread_level, "the MPI lacks thread support");
    world_rank = rank_in(MPI_COMM_WORLD);

    /* MPICH turns buffering off, and a write per call would always make rank 0 the last to come. */
    static char output[64 * KIB];
    setvbuf(stdout, output, _IOFBF, sizeof output);

    if (shmcoll_test_given("across") && on_one_node())
        shmcoll_test_skip("this MPI cannot simulate nodes");
    else
        chosen->run();
    MPI_Finalize();
}

int shmcoll_test_main(int argc, char **argv, const scenario *scenarios, size_t count)
{
    const scenario *chosen = NULL;
    for (size_t i = 0; argc > 1 && i < count; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            chosen = &scenarios[i];
    if (!chosen) {
        fprintf(stderr, "usage: %s SCENARIO [NAME=VALUE]...\nscenarios:\n", argv[0]);
        for (size_t i = 0; i < count; i++)
            fprintf(stderr, "  %s\n", scenarios[i].name);
        return 2;
    }

    arguments = argv + 2;
    if (chosen->thread_level == WITHOUT_INIT)
        chosen->run();
    else
        run_in_world(chosen, argc, argv);
    if (world_rank == 0)
        puts("finished");
    return EXIT_SUCCESS;
}
