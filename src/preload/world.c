#include "preload/world.h"

#include <limits.h>

#include "mpi/comm.h"
#include "preload/aside.h"

/* Written in MPI_Init and at the end of MPI_Finalize, while no other thread may call MPI. */
static struct {
    bool joined;
    int64_t warm_up;
    MPI_Group all;
    MPI_Group node; /* those of them on this node */
} world;

static int exchange(void *context, const void *mine, void *all, size_t bytes)
{
    if (bytes > INT_MAX)
        return MPI_ERR_COUNT;
    return PMPI_Allgather(mine, (int) bytes, MPI_BYTE, all, (int) bytes, MPI_BYTE,
                          *(const MPI_Comm *) context);
}

/* `handle` must outlive the host. */
static shmcoll_host host_of(const MPI_Comm *handle)
{
    shmcoll_host host = {
        .context = (void *) handle, .exchange = exchange, .progress = shmcoll_aside_progress};
    PMPI_Comm_rank(*handle, &host.rank);
    PMPI_Comm_size(*handle, &host.size);
    return host;
}

static int split_by_node(MPI_Comm handle, MPI_Comm *node)
{
    return PMPI_Comm_split_type(handle, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node);
}

int shmcoll_world_join(void)
{
    MPI_Comm all = MPI_COMM_WORLD;
    shmcoll_host host = host_of(&all);
    if (shmcoll_job_agree(&host) < 0)
        return shmcoll_front_raise(all, MPI_ERR_OTHER, shmcoll_last_error());

    MPI_Comm node = MPI_COMM_NULL;
    int error = split_by_node(all, &node);
    if (error != MPI_SUCCESS)
        return error;
    /* If this is declined the limit is per leader, and the report says so. */
    host = host_of(&node);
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

int64_t shmcoll_world_warm_up(MPI_Comm handle)
{
    int64_t built_in = shmcoll_mpi_warm_up_default();
    bool agreed = world.joined && (world.warm_up == built_in || lies_within(handle, world.all));
    return agreed ? world.warm_up : built_in;
}

/* Collective only when the communicator reaches beyond what MPI_Init saw. */
static shmcoll_status check_one_node(const shmcoll_mpi_comm *comm)
{
    if (world.joined && lies_within(comm->handle, world.node))
        return SHMCOLL_OK;
    if (world.joined && lies_within(comm->handle, world.all))
        return SHMCOLL_DECLINED_APART;

    MPI_Comm node = MPI_COMM_NULL;
    if (split_by_node(comm->handle, &node) != MPI_SUCCESS)
        return SHMCOLL_DECLINED_SYSTEM;
    int neighbours = 0;
    PMPI_Comm_size(node, &neighbours);
    PMPI_Comm_free(&node);
    return neighbours == comm->size ? SHMCOLL_OK : SHMCOLL_DECLINED_APART;
}

shmcoll_status shmcoll_front_comm_host(shmcoll_mpi_comm *comm, shmcoll_host *host)
{
    *host = host_of(&comm->handle);
    return check_one_node(comm);
}
