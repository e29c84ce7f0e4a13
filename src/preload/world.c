#include "preload/world.h"

#include <limits.h>
#include <sched.h>

#include "mpi/comm.h"
#include "preload/aside.h"

/* Written while MPI starts and ends. */
static struct {
    bool joined;
    int64_t warm_up;
    MPI_Group all;
    MPI_Group node;              /* those of them on this node */
    const MPI_Group *of_session; /* the same processes as `all`, or NULL */
} world;

/* Not a blocking call of the host, which might spin while the rank that it waits for has no CPU. */
static int exchange(void *context, const void *mine, void *all, size_t bytes)
{
    enum { TESTS_BEFORE_YIELDING = 1000 };
    if (bytes > INT_MAX)
        return MPI_ERR_COUNT;
    MPI_Request request;
    int error =
        shmcoll_front_exchange_start(*(const MPI_Comm *) context, mine, all, bytes, &request);
    int tests_left = shmcoll_node_query().crowded ? 0 : TESTS_BEFORE_YIELDING;
    for (bool done = false; error == MPI_SUCCESS;) {
        error = shmcoll_front_exchange_finish(&request, false, &done);
        if (done)
            break;
        if (tests_left > 0)
            tests_left--;
        else
            sched_yield();
    }
    return error;
}

shmcoll_host shmcoll_world_host(const MPI_Comm *handle)
{
    shmcoll_host host = {
        .context = (void *) handle, .exchange = exchange, .progress = shmcoll_aside_progress};
    PMPI_Comm_rank(*handle, &host.rank);
    PMPI_Comm_size(*handle, &host.size);
    return host;
}

int shmcoll_world_split_by_node(MPI_Comm handle, MPI_Comm *node)
{
    return PMPI_Comm_split_type(handle, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node);
}

MPI_Errhandler shmcoll_world_silence(MPI_Comm handle)
{
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    PMPI_Comm_get_errhandler(handle, &handler);
    PMPI_Comm_set_errhandler(handle, MPI_ERRORS_RETURN);
    return handler;
}

void shmcoll_world_restore(MPI_Comm handle, MPI_Errhandler handler)
{
    PMPI_Comm_set_errhandler(handle, handler);
    PMPI_Errhandler_free(&handler);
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

    PMPI_Comm_group(all, &world.all);
    PMPI_Comm_group(node, &world.node);
    PMPI_Comm_free(&node);
    world.warm_up = shmcoll_mpi_warm_up_setting();
    world.joined = true;
    return error;
}

void shmcoll_world_leave(void)
{
    if (!world.joined)
        return;
    world.joined = false;
    PMPI_Group_free(&world.all);
    PMPI_Group_free(&world.node);
}

void shmcoll_world_name(const MPI_Group *all)
{
    world.of_session = all;
}

/* No process is in two worlds or on two nodes. So when each rank asks this about its own world or
 * its own node, all get the same answer. */
static bool lies_within(MPI_Comm handle, MPI_Group group)
{
    MPI_Group members = MPI_GROUP_NULL;
    MPI_Group outside = MPI_GROUP_NULL;
    int outsiders = 0;
    PMPI_Comm_group(handle, &members);
    PMPI_Group_difference(members, group, &outside);
    PMPI_Group_size(outside, &outsiders);
    if (outside != MPI_GROUP_EMPTY)
        PMPI_Group_free(&outside);
    PMPI_Group_free(&members);
    return outsiders == 0;
}

bool shmcoll_world_contains(MPI_Comm handle)
{
    const MPI_Group *all = world.of_session ? world.of_session : world.joined ? &world.all : NULL;
    return handle == MPI_COMM_WORLD || !all || lies_within(handle, *all);
}

int64_t shmcoll_world_warm_up(void)
{
    return world.joined ? world.warm_up : shmcoll_mpi_warm_up_default();
}

int shmcoll_front_exchange_start(MPI_Comm handle, const void *mine, void *all, size_t bytes,
                                 MPI_Request *request)
{
    return PMPI_Iallgather(mine, (int) bytes, MPI_BYTE, all, (int) bytes, MPI_BYTE, handle,
                           request);
}

int shmcoll_front_exchange_finish(MPI_Request *request, bool wait, bool *done)
{
    int flag = true;
    int error =
        wait ? PMPI_Wait(request, MPI_STATUS_IGNORE) : PMPI_Test(request, &flag, MPI_STATUS_IGNORE);
    *done = flag;
    return error;
}

/* Collective only without MPI_Init. */
static shmcoll_status check_one_node(const shmcoll_mpi_comm *comm)
{
    if (world.joined)
        return lies_within(comm->handle, world.node) ? SHMCOLL_OK : SHMCOLL_DECLINED_APART;

    /* Ranks on other nodes will fail to join. */
    if (!comm->may_block)
        return SHMCOLL_OK;

    MPI_Comm node = MPI_COMM_NULL;
    MPI_Errhandler handler = shmcoll_world_silence(comm->handle);
    int error = shmcoll_world_split_by_node(comm->handle, &node);
    shmcoll_world_restore(comm->handle, handler);
    if (error != MPI_SUCCESS)
        return SHMCOLL_DECLINED_SYSTEM;
    int neighbours = 0;
    PMPI_Comm_size(node, &neighbours);
    PMPI_Comm_free(&node);
    return neighbours == comm->size ? SHMCOLL_OK : SHMCOLL_DECLINED_APART;
}

shmcoll_status shmcoll_front_comm_host(shmcoll_mpi_comm *comm, shmcoll_host *host)
{
    int length = 0;
    PMPI_Comm_get_name(comm->handle, comm->name, &length);
    *host = shmcoll_world_host(&comm->handle);
    return check_one_node(comm);
}
