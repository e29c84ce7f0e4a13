/* What the processes of MPI_COMM_WORLD agree on in MPI_Init, and what follows from it for other
 * communicators. Also the host's exchanges that set-up uses. */
#include "mpi/preload/backend.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>

/* Written while MPI starts and ends. */
static struct {
    bool joined;
    int64_t warm_up;
    MPI_Group all;
    MPI_Group node;              /* those of them on this node */
    const MPI_Group *of_session; /* the same processes as `all`, or NULL */
} world;

/* A rank that runs without the library never joins the first exchange, so explain a long wait. */
static void warn_if_overdue(MPI_Comm handle, uint64_t since_ns)
{
    enum { PATIENCE_SECONDS = 20 };
    static shmcoll_word warned; /* orders nothing */
    if (world.joined || shmcoll_now_ns() - since_ns < PATIENCE_SECONDS * UINT64_C(1000000000) ||
        !shmcoll_compare_and_swap(&warned, 0, 1))
        return;
    int rank = 0;
    shmcoll_pmpi.Comm_rank(handle, &rank);
    fprintf(stderr,
            "shmcoll: rank %d has waited %d s for the other ranks to set shmcoll up; most likely "
            "one of them runs without the library, so check that LD_PRELOAD reaches every rank and "
            "that every node has the back end\n",
            rank, PATIENCE_SECONDS);
}

/* Not MPI_Wait, which might spin while the rank that it waits for has no CPU. */
static int await(MPI_Comm handle, MPI_Request *request)
{
    enum { TESTS_BEFORE_YIELDING = 1000 };
    const uint64_t since_ns = shmcoll_now_ns();
    for (int tests_left = shmcoll_node_query().crowded ? 0 : TESTS_BEFORE_YIELDING;;) {
        bool done = false;
        const int error = shmcoll_front_exchange_finish(request, false, &done);
        if (done || error != MPI_SUCCESS)
            return error;
        if (tests_left > 0) {
            tests_left--;
        } else {
            sched_yield();
            warn_if_overdue(handle, since_ns);
        }
    }
}

static int exchange(void *context, const void *mine, void *all, size_t bytes)
{
    if (bytes > INT_MAX)
        return MPI_ERR_COUNT;
    MPI_Comm handle = *(const MPI_Comm *) context;
    MPI_Request request;
    const int error = shmcoll_front_exchange_start(handle, mine, all, bytes, &request);
    return error == MPI_SUCCESS ? await(handle, &request) : error;
}

/* For the rest of a set-up that a nonblocking call began. Hosts match nonblocking collectives by
 * their order alone. So an MPI_Iallgather would hang a faulty program whose ranks have since
 * started unequal numbers of them, although the host alone lets that program end. */
static int exchange_blocking(void *context, const void *mine, void *all, size_t bytes)
{
    if (bytes > INT_MAX)
        return MPI_ERR_COUNT;
    return shmcoll_pmpi.Allgather(mine, (int) bytes, MPI_BYTE, all, (int) bytes, MPI_BYTE,
                                  *(const MPI_Comm *) context);
}

shmcoll_host shmcoll_world_host(const MPI_Comm *handle)
{
    shmcoll_host host = {
        .context = (void *) handle, .exchange = exchange, .progress = shmcoll_front_progress};
    shmcoll_pmpi.Comm_rank(*handle, &host.rank);
    shmcoll_pmpi.Comm_size(*handle, &host.size);
    return host;
}

int shmcoll_world_split_by_node(MPI_Comm handle, MPI_Comm *node)
{
    return shmcoll_pmpi.Comm_split_type(handle, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node);
}

int shmcoll_world_join(void)
{
    MPI_Comm all = MPI_COMM_WORLD;
    shmcoll_host host = shmcoll_world_host(&all);
    if (shmcoll_job_agree(&host) < 0)
        return shmcoll_front_raise(all, MPI_ERR_OTHER, shmcoll_last_error());

    MPI_Comm node = MPI_COMM_NULL;
    int error = shmcoll_world_split_by_node(all, &node);
    if (error != MPI_SUCCESS)
        return error;
    /* If this is declined the limit is per leader, and the report says so. */
    host = shmcoll_world_host(&node);
    if (shmcoll_node_attach(&host) < 0)
        error = shmcoll_front_raise(all, MPI_ERR_OTHER, shmcoll_last_error());

    shmcoll_pmpi.Comm_group(all, &world.all);
    shmcoll_pmpi.Comm_group(node, &world.node);
    shmcoll_pmpi.Comm_free(&node);
    world.warm_up = shmcoll_mpi_warm_up_setting();
    world.joined = true;
    return error;
}

void shmcoll_world_leave(void)
{
    if (!world.joined)
        return;
    world.joined = false;
    shmcoll_pmpi.Group_free(&world.all);
    shmcoll_pmpi.Group_free(&world.node);
}

void shmcoll_world_set_session_group(const MPI_Group *all)
{
    world.of_session = all;
}

/* No process is in two worlds or on two nodes. So when each rank asks this about its own world or
 * its own node, all get the same answer. */
static bool lies_within(MPI_Comm handle, MPI_Group group)
{
    enum { AT_ONCE = 256 };
    int size = 0;
    int room = 0;
    shmcoll_pmpi.Comm_size(handle, &size);
    shmcoll_pmpi.Group_size(group, &room);
    if (size > room)
        return false;

    MPI_Group members = MPI_GROUP_NULL;
    shmcoll_pmpi.Comm_group(handle, &members);
    bool within = true;
    for (int first = 0; within && first < size; first += AT_ONCE) {
        const int count = MIN(size - first, AT_ONCE);
        int ranks[AT_ONCE];
        int translated[AT_ONCE];
        for (int i = 0; i < count; i++)
            ranks[i] = first + i;
        within = shmcoll_pmpi.Group_translate_ranks(members, count, ranks, group, translated) ==
                 MPI_SUCCESS;
        for (int i = 0; within && i < count; i++)
            within = translated[i] != MPI_UNDEFINED;
    }
    shmcoll_pmpi.Group_free(&members);
    return within;
}

/* Translating a rank takes constant time in MPICH, but is a search in Open MPI. There it is
 * skipped while no communicator has processes of several jobs. */
bool shmcoll_world_contains(MPI_Comm handle)
{
    const MPI_Group *all = world.of_session ? world.of_session : world.joined ? &world.all : NULL;
    return handle == MPI_COMM_WORLD || !all || !shmcoll_host_may_have_other_jobs() ||
           lies_within(handle, *all);
}

int64_t shmcoll_world_warm_up(void)
{
    return world.joined ? world.warm_up : SHMCOLL_DEFAULT_WARM_UP;
}

int shmcoll_front_exchange_start(MPI_Comm handle, const void *mine, void *all, size_t bytes,
                                 MPI_Request *request)
{
    return shmcoll_pmpi.Iallgather(mine, (int) bytes, MPI_BYTE, all, (int) bytes, MPI_BYTE, handle,
                                   request);
}

int shmcoll_front_exchange_finish(MPI_Request *request, bool wait, bool *done)
{
    int flag = true;
    int error = wait ? shmcoll_pmpi.Wait(request, MPI_STATUS_IGNORE)
                     : shmcoll_pmpi.Test(request, &flag, MPI_STATUS_IGNORE);
    *done = flag;
    return error;
}

/* Collective only without MPI_Init. */
static shmcoll_status check_one_node(const shmcoll_mpi_comm *comm)
{
    if (world.joined)
        return lies_within(comm->handle, world.node) ? SHMCOLL_OK : SHMCOLL_DECLINED_APART;

    /* The split below would block. Without it, ranks on other nodes fail to join the team. */
    if (!comm->may_block)
        return SHMCOLL_OK;

    /* A barrier first, because await() warns of a rank that lacks the library; the split cannot. */
    MPI_Request request;
    if (shmcoll_pmpi.Ibarrier(comm->handle, &request) != MPI_SUCCESS ||
        await(comm->handle, &request) != MPI_SUCCESS)
        return SHMCOLL_DECLINED_SYSTEM;

    MPI_Comm node = MPI_COMM_NULL;
    MPI_Errhandler handler = shmcoll_errors_return(comm->handle);
    int error = shmcoll_world_split_by_node(comm->handle, &node);
    shmcoll_errors_restore(comm->handle, handler);
    if (error != MPI_SUCCESS)
        return SHMCOLL_DECLINED_SYSTEM;
    int neighbours = 0;
    shmcoll_pmpi.Comm_size(node, &neighbours);
    shmcoll_pmpi.Comm_free(&node);
    return neighbours == comm->size ? SHMCOLL_OK : SHMCOLL_DECLINED_APART;
}

shmcoll_status shmcoll_front_comm_host(shmcoll_mpi_comm *comm, shmcoll_host *host)
{
    int length = 0;
    shmcoll_pmpi.Comm_get_name(comm->handle, comm->name, &length);
    *host = shmcoll_world_host(&comm->handle);
    if (!comm->may_block)
        host->exchange = exchange_blocking;
    return check_one_node(comm);
}
