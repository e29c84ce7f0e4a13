/* The library's settings as control variables, in an MPICH that has it built in. */
#include <stdio.h>

#include "../mpi/harness.h"

enum { TEXT_BYTES = 4096, COUNT = 20000 };

typedef union {
    int small;
    unsigned long long large;
    char text[TEXT_BYTES];
} value;

static MPI_T_cvar_handle open_cvar(const char *name, MPI_Datatype *datatype)
{
    int index;
    int count;
    MPI_T_cvar_handle handle;
    REQUIRE(MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS, "%s does not exist", name);
    MPI_T_cvar_get_info(index, NULL, NULL, NULL, datatype, NULL, NULL, NULL, NULL, NULL);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    REQUIRE(count <= TEXT_BYTES, "%s has %d elements", name, count);
    return handle;
}

static void write_cvar(const char *name, const char *text)
{
    MPI_Datatype datatype;
    MPI_T_cvar_handle handle = open_cvar(name, &datatype);
    value written = {.large = strtoull(text, NULL, 10)};
    if (datatype == MPI_INT)
        written.small = (int) strtol(text, NULL, 10);
    REQUIRE(MPI_T_cvar_write(handle, datatype == MPI_CHAR ? (const void *) text : &written) ==
                MPI_SUCCESS,
            "%s cannot be written", name);
    MPI_T_cvar_handle_free(&handle);
}

static void require_cvar(const char *name, const char *expected)
{
    MPI_Datatype datatype;
    MPI_T_cvar_handle handle = open_cvar(name, &datatype);
    value found;
    REQUIRE(MPI_T_cvar_read(handle, &found) == MPI_SUCCESS, "%s cannot be read", name);
    MPI_T_cvar_handle_free(&handle);
    if (datatype != MPI_CHAR)
        snprintf(found.text, TEXT_BYTES, "%llu",
                 datatype == MPI_INT ? (unsigned long long) found.small : found.large);
    REQUIRE(strcmp(found.text, expected) == 0, "%s is %s, not %s", name, found.text, expected);
}

static void start_tools(void)
{
    int provided;
    REQUIRE(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS, "MPI_T did not start");
}

static void exist(void)
{
    start_tools();
    for (const char *at = shmcoll_test_text("names"); *at; at += *at == ',') {
        char name[TEXT_BYTES];
        const int length = (int) strcspn(at, ",");
        snprintf(name, sizeof name, "MPIR_CVAR_SHMCOLL_%.*s", length, at);
        at += length;
        MPI_Datatype datatype;
        MPI_T_cvar_handle handle = open_cvar(name, &datatype);
        MPI_T_cvar_handle_free(&handle);
    }
    MPI_T_finalize();
}

static void reads(void)
{
    start_tools();
    require_cvar(shmcoll_test_text("name"), shmcoll_test_text("value"));
    shmcoll_test_each_collective(MPI_COMM_WORLD, COUNT, "shm");
    MPI_T_finalize();
}

/* The team that exists keeps its settings, and the next one takes the new value. */
static void writes(void)
{
    start_tools();
    shmcoll_test_each_collective(MPI_COMM_WORLD, COUNT, "shm");
    write_cvar(shmcoll_test_text("name"), shmcoll_test_text("value"));
    require_cvar(shmcoll_test_text("name"), shmcoll_test_text("value"));

    MPI_Comm later = duplicate(MPI_COMM_WORLD);
    shmcoll_test_each_collective(later, COUNT, shmcoll_test_text("path"));
    shmcoll_test_each_collective(MPI_COMM_WORLD, COUNT, "shm");
    MPI_Comm_free(&later);
    MPI_T_finalize();
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"exist", exist, MPI_THREAD_SINGLE},
        {"reads", reads, MPI_THREAD_SINGLE},
        {"writes", writes, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
