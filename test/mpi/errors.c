/* Wrong calls reach the communicator's error handler, and leave the communicator usable. */
#include "harness.h"

static int errors_handled;
static int last_class;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void) comm;
    MPI_Error_class(*code, &last_class);
    errors_handled++;
}

static void count_errors_on(MPI_Comm comm)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
}

/* Asks the handler, because MPICH 5.0 returns MPI_SUCCESS once a user's handler has run. */
static void require_error(int class, int line)
{
    REQUIRE(errors_handled == 1, "line %d: the handler ran %d times", line, errors_handled);
    REQUIRE(last_class == class, "line %d: error class %d, not %d", line, last_class, class);
    errors_handled = 0;
}

#define REFUSED(class, call) (ON_PATH("invalid", call), require_error(class, __LINE__))

/* A reduction with a negative count is left out: MPICH 4.0 and 5.0 crash on it by themselves. */
static void invalid_arguments(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const int size = size_of(world);
    double in[4] = {0};
    double out[4];
    MPI_Datatype uncommitted;
    MPI_Type_vector(2, 1, 2, MPI_DOUBLE, &uncommitted);
    count_errors_on(world);
    count_errors_on(MPI_COMM_SELF);
    shmcoll_test_each_collective(world, 4, "shm");

    REFUSED(MPI_ERR_COMM, MPI_Barrier(MPI_COMM_NULL));
    REFUSED(MPI_ERR_COMM, MPI_Bcast(in, 1, MPI_DOUBLE, 0, MPI_COMM_NULL));
    REFUSED(MPI_ERR_ROOT, MPI_Bcast(in, 1, MPI_DOUBLE, size, world));
    REFUSED(MPI_ERR_ROOT, MPI_Bcast(in, 1, MPI_DOUBLE, -7, world));
    REFUSED(MPI_ERR_COUNT, MPI_Bcast(in, -1, MPI_DOUBLE, 0, world));
    REFUSED(MPI_ERR_TYPE, MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, world));
    REFUSED(MPI_ERR_TYPE, MPI_Bcast(in, 1, uncommitted, 0, world));
    REFUSED(MPI_ERR_ROOT, MPI_Reduce(in, out, 1, MPI_DOUBLE, MPI_SUM, size, world));
    REFUSED(MPI_ERR_OP, MPI_Reduce(in, out, 1, MPI_DOUBLE, MPI_OP_NULL, 0, world));
    REFUSED(MPI_ERR_OP, MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_OP_NULL, world));
    REFUSED(MPI_ERR_OP, MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_BAND, world));
    REFUSED(MPI_ERR_OP, MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_MAXLOC, world));
    REFUSED(MPI_ERR_OP, MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_REPLACE, world));
    REFUSED(MPI_ERR_BUFFER, MPI_Allreduce(in, in, 4, MPI_DOUBLE, MPI_SUM, world));
    REFUSED(MPI_ERR_BUFFER, MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_DOUBLE, MPI_SUM, world));
#ifndef OPEN_MPI /* which by itself accepts the first and crashes on the others */
    REFUSED(MPI_ERR_OP, MPI_Allreduce(in, out, 1, MPI_BYTE, MPI_SUM, world));
    REFUSED(MPI_ERR_BUFFER, MPI_Bcast(NULL, 1, MPI_DOUBLE, 0, world));
    REFUSED(MPI_ERR_BUFFER, MPI_Allreduce(NULL, out, 1, MPI_DOUBLE, MPI_SUM, world));
#endif

    const int negative[] = {-1, -1};
    const int zeros[] = {0, 0};
    REFUSED(MPI_ERR_ROOT, MPI_Gather(in, 1, MPI_DOUBLE, out, 1, MPI_DOUBLE, size, world));
    REFUSED(MPI_ERR_COUNT, MPI_Scatter(in, 1, MPI_DOUBLE, out, -1, MPI_DOUBLE, 0, world));
    REFUSED(MPI_ERR_TYPE, MPI_Allgather(in, 1, uncommitted, out, 2, MPI_DOUBLE, world));
    REFUSED(MPI_ERR_TYPE, MPI_Alltoall(in, 1, MPI_DOUBLE, out, 1, MPI_DATATYPE_NULL, world));
    REFUSED(MPI_ERR_COUNT, MPI_Alltoallv(in, negative, zeros, MPI_DOUBLE, out, negative, zeros,
                                         MPI_DOUBLE, world));
    REFUSED(MPI_ERR_OP, MPI_Reduce_scatter_block(in, out, 1, MPI_DOUBLE, MPI_BAND, world));
    REFUSED(MPI_ERR_OP, MPI_Scan(in, out, 1, MPI_DOUBLE, MPI_OP_NULL, world));

    shmcoll_test_each_collective(world, 4, "shm");
    MPI_Type_free(&uncommitted);
}

/* Built in, a call passes through the host's bindings first. */
static bool inside_mpich_since(int major, int minor)
{
#ifdef MPICH_NUMVERSION
    return MPICH_NUMVERSION >= major * 10000000 + minor * 100000 && shmcoll_test_built_in();
#else
    (void) major, (void) minor;
    return false;
#endif
}

#ifdef OPEN_MPI
enum { SHORTER_BCAST_IS_NO_ERROR = true };
#else
enum { SHORTER_BCAST_IS_NO_ERROR = false };
#endif

/* Rank 1 expects another size than root 0 sends. The ranks below it still get their data. */
static void bcast_mismatch(void)
{
    static const struct {
        int sent;
        int expected;
    } sizes[] = {{8, 16}, {16, 8}, {8, MIB}, {MIB, 8}, {MIB, MIB - 1}, {0, 8}, {8, 0}, {300, 5000}};
    MPI_Comm world = MPI_COMM_WORLD;
    const int rank = rank_in(world);
    char *data = memset(untouched_memory(MIB), 7, MIB);
    count_errors_on(world);

    for (size_t i = 0; i < LENGTH(sizes); i++) {
        /* There an empty call returns before it reaches the library. */
        if ((!sizes[i].sent || !sizes[i].expected) && inside_mpich_since(4, 1))
            continue;
        char *buffer = untouched_memory(MIB);
        const int bytes = rank == 1 ? sizes[i].expected : sizes[i].sent;
        const bool fails =
            rank == 1 && !(SHORTER_BCAST_IS_NO_ERROR && sizes[i].sent > 0 && sizes[i].sent < bytes);
        const int arrived = rank == 0 || fails ? 0 : sizes[i].sent;
        const int code = IN_SHM(MPI_Bcast(rank == 0 ? data : buffer, bytes, MPI_BYTE, 0, world));
        REQUIRE((code != MPI_SUCCESS) == fails && errors_handled == fails,
                "%d bytes for %d: code %d, and the handler ran %d times", sizes[i].sent, bytes,
                code, errors_handled);
        REQUIRE(!fails || last_class == MPI_ERR_TRUNCATE, "error class %d", last_class);
        REQUIRE(memcmp(buffer, data, arrived) == 0 && is_untouched(buffer + arrived, MIB - arrived),
                "%d bytes for %d: wrong data", sizes[i].sent, bytes);
        errors_handled = 0;
        free(buffer);
        shmcoll_test_each_collective(world, 5000, "shm");
    }
    free(data);
}

/* MPICH refuses one buffer for both sides, on that rank alone and before it sends anything. Open
 * MPI takes these calls as if they were in place. */
#ifdef OPEN_MPI
#define ALIASED(call) REQUIRE(IN_SHM(call) == MPI_SUCCESS, "it was refused")
#else
#define ALIASED(call) REFUSED(MPI_ERR_BUFFER, call)
#endif

static void aliased_buffers(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const int rank = rank_in(world);
    const int ones[] = {1, 1};
    const int at[] = {0, 1};
    int both[] = {5, 6};
    count_errors_on(world);
    IN_SHM(MPI_Barrier(world));

    ALIASED(MPI_Allgather(&both[rank], 1, MPI_INT, both, 1, MPI_INT, world));
    ALIASED(MPI_Allgatherv(&both[rank], 1, MPI_INT, both, ones, at, MPI_INT, world));
    ALIASED(MPI_Scan(both, both, 2, MPI_INT, MPI_MAX, world));
    REQUIRE(both[0] == 5 && both[1] == 6, "the buffer holds %d and %d", both[0], both[1]);
#ifndef OPEN_MPI
    ALIASED(MPI_Alltoall(both, 1, MPI_INT, both, 1, MPI_INT, world));
    ALIASED(MPI_Alltoallv(both, ones, at, MPI_INT, both, ones, at, MPI_INT, world));
    ALIASED(MPI_Reduce_scatter_block(both, both, 1, MPI_INT, MPI_SUM, world));
    ALIASED(MPI_Exscan(both, both, 1, MPI_INT, MPI_SUM, world));
    if (rank == 0) {
        ALIASED(MPI_Gather(both, 1, MPI_INT, both, 1, MPI_INT, 0, world));
        ALIASED(MPI_Scatterv(both, ones, at, MPI_INT, both, 1, MPI_INT, 0, world));
    }
#endif
    shmcoll_test_each_collective(world, 4, "shm");
}

/* Not valid MPI, but programs rely on it. Each rank's block has its own length if `varied`. */
static void gather_and_scatter_into(int sent, int room, bool varied)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const int rank = rank_in(world);
    const int size = size_of(world);
    const size_t bytes = (size_t) size * room;
    char *in = memset(untouched_memory(bytes), rank + 1, bytes);
    char *out = untouched_memory(bytes);

    IN_SHM(MPI_Gather(in, sent - varied * rank, MPI_CHAR, out, room, MPI_CHAR, 0, world));
    for (int from = 0; rank == 0 && from < size; from++) {
        const char *block = out + (size_t) from * room;
        const int length = sent - varied * from;
        REQUIRE(block[0] == from + 1 && block[length - 1] == from + 1 &&
                    is_untouched(block + length, room - length),
                "a gather of %d bytes into %d is wrong for rank %d", sent, room, from);
    }
    memset(out, UNTOUCHED, bytes);
    IN_SHM(MPI_Scatter(in, sent, MPI_CHAR, out, room, MPI_CHAR, size - 1, world));
    REQUIRE(out[0] == size && out[sent - 1] == size && is_untouched(out + sent, bytes - sent),
            "a scatter of %d bytes into %d is wrong", sent, room);
    IN_SHM(MPI_Allgather(in, sent - varied * rank, MPI_CHAR, out, room, MPI_CHAR, world));
    for (int from = 0; from < size; from++)
        REQUIRE(out[(size_t) from * room + sent - varied * from - 1] == from + 1,
                "an allgather of %d bytes into %d is wrong for rank %d", sent, room, from);
    free(in);
    free(out);
}

static void more_room_than_data(void)
{
    gather_and_scatter_into(32, 64, false);
#ifdef OPEN_MPI /* MPICH's root would wait for senders that have returned */
    char none[16];
    IN_SHM(MPI_Gather("", 0, MPI_CHAR, none, 4, MPI_CHAR, 0, MPI_COMM_WORLD));
#endif
    gather_and_scatter_into(58, 58, true);
    gather_and_scatter_into(20, 100000, true);
    gather_and_scatter_into(50000, 70000, false);
    shmcoll_test_each_collective(MPI_COMM_WORLD, 5000, "shm");
}

static void different_calls(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const int rank = rank_in(world);
    int in[4] = {0};
    int out[4];
    count_errors_on(world);
    IN_SHM(MPI_Barrier(world));

    for (int turn = 0; turn < 2; turn++) {
        const int code = rank == turn ? IN_SHM(MPI_Barrier(world))
                                      : IN_SHM(MPI_Allreduce(in, out, 1, MPI_INT, MPI_BAND, world));
        REQUIRE(code != MPI_SUCCESS, "a barrier matched an allreduce");
        require_error(MPI_ERR_TRUNCATE, __LINE__);
    }
    IN_SHM(MPI_Alltoall(in, rank == 0 ? 2 : 1, MPI_INT, out, 1, MPI_INT, world));
    require_error(MPI_ERR_TRUNCATE, __LINE__);
    shmcoll_test_each_collective(world, 5000, "shm");

    /* Each waits for the other, and no data shows the difference. */
    IN_SHM(MPI_Bcast(out, 1, MPI_INT, 1 - rank, world));
    require_error(MPI_ERR_TRUNCATE, __LINE__);
}

/* The others finalize without having made rank 0's call. */
static void peers_finalize(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    int value = 0;
    count_errors_on(world);
    IN_SHM(MPI_Barrier(world));
    if (rank_in(world) != 0)
        return;
    IN_SHM(MPI_Reduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, 0, world));
    require_error(MPI_ERR_OTHER, __LINE__);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"invalid-arguments", invalid_arguments, MPI_THREAD_SINGLE},
        {"aliased-buffers", aliased_buffers, MPI_THREAD_SINGLE},
        {"more-room", more_room_than_data, MPI_THREAD_SINGLE},
        {"different-calls", different_calls, MPI_THREAD_SINGLE},
        {"peers-finalize", peers_finalize, MPI_THREAD_SINGLE},
        {"bcast-mismatch", bcast_mismatch, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
