/* Gives a communicator its team, in a call whose number all ranks know.
 *
 * A communicator with an identity finds its team in the node's pool, which needs no peer and no
 * host. For any other the ranks must exchange messages, which only a call that may wait can do, and
 * the team then has a segment of its own. */
#include "mpi/profile.h"

#include <stdio.h>
#include <stdlib.h>

bool shmcoll_mpi_may_get_gpu_buffers(void)
{
    return !shmcoll_mpi_setting("SHMCOLL_HOST_BUFFERS") && shmcoll_front_uses_gpu();
}

void shmcoll_mpi_name_team(const shmcoll_mpi_comm *comm, shmcoll_team *team, const char *part)
{
    char name[MPI_MAX_OBJECT_NAME + 64];
    if (comm->name[0] || comm->handle == MPI_COMM_WORLD)
        snprintf(name, sizeof name, "%s%s", part, comm->name[0] ? comm->name : "MPI_COMM_WORLD");
    else
        snprintf(name, sizeof name, "%san unnamed communicator of %d ranks", part, comm->size);
    shmcoll_team_rename(team, name);
}

/* ---- The two ways. Each sets `team` or `reason`, and returns an error that has been raised ----
 */

static int open_in_pool(shmcoll_mpi_comm *comm)
{
    comm->reproducible = shmcoll_mpi_common_settings()->reproducible;
    /* A slow rank may have yet to learn that an earlier attempt was declined. */
    const uint64_t identity = shmcoll_mix(comm->identity.number, comm->calls);
    const shmcoll_status status =
        shmcoll_team_open(&comm->host, identity, comm->identity.members, &comm->team);
    comm->reason = shmcoll_mpi_reason_for(status);
    return status >= 0 ? MPI_SUCCESS
                       : shmcoll_front_raise(comm->handle, shmcoll_mpi_error_class(status),
                                             shmcoll_last_error());
}

static int create_by_exchange(shmcoll_mpi_comm *comm)
{
    enum { MAY_GET_GPU_BUFFERS = 1, WANTS_REPRODUCIBLE = 2 };
    shmcoll_status status = shmcoll_front_comm_locate(comm);
    comm->reason = shmcoll_mpi_reason_for(status);
    if (status != SHMCOLL_OK)
        return MPI_SUCCESS;

    /* Without this room a rank cannot even tell its peers that it has failed. */
    uint8_t *flags = malloc((size_t) comm->size);
    if (!flags)
        return shmcoll_front_raise(comm->handle, MPI_ERR_NO_MEM, "no memory to set up a team");
    const uint8_t own = (shmcoll_mpi_may_get_gpu_buffers() ? MAY_GET_GPU_BUFFERS : 0) |
                        (shmcoll_mpi_common_settings()->reproducible ? WANTS_REPRODUCIBLE : 0);
    if (comm->host.exchange(comm->host.context, &own, flags, sizeof own) == MPI_SUCCESS) {
        bool gpu = false;
        for (int rank = 0; rank < comm->size; rank++)
            gpu |= flags[rank] & MAY_GET_GPU_BUFFERS;
        comm->reason = gpu ? SHMCOLL_MPI_GPU
                           : shmcoll_mpi_reason_for(shmcoll_team_create(&comm->host, &comm->team));
        comm->reproducible =
            flags[0] & WANTS_REPRODUCIBLE && !gpu && comm->reason != SHMCOLL_MPI_MULTI_NODE;
    }
    free(flags);
    return MPI_SUCCESS;
}

/* ---- Either ---- */

static int attempt(shmcoll_mpi_comm *comm)
{
    /* The host may build an exchange from collectives that reach us again. Those must not begin
     * another attempt. */
    comm->set_up_at = 0;
    shmcoll_front_comm_host(comm);
    const int error = comm->identity.members ? open_in_pool(comm) : create_by_exchange(comm);
    comm->fallback = shmcoll_mpi_common_settings()->fallback;

    if (comm->team) {
        comm->fast_path_roots = comm->reproducible ? 0 : (unsigned) comm->size;
        shmcoll_mpi_name_team(comm, comm->team, "");
        shmcoll_team_trust_layouts(comm->team);
        /* The call's timer started when there was no team. */
        if (shmcoll_mpi_timing)
            shmcoll_team_arrive(comm->team, shmcoll_mpi_ticks());
        if (shmcoll_front_accepts_shorter_bcasts())
            shmcoll_team_accept_shorter_bcasts(comm->team);
        /* A reproducible reduction would not go to the host, but to fold.c, which is slower yet. */
        if (!comm->reproducible)
            shmcoll_team_decline_long_calls(comm->team);
        return error;
    }
    if (comm->reason == SHMCOLL_MPI_MULTI_NODE && comm->multi_node_functions)
        comm->multi_node = comm->multi_node_functions->create(comm, &comm->reason);
    /* Try again later, when other communicators may have been freed. Doubling the number of calls
     * each time keeps the cost of failed attempts small. */
    if (comm->reason == SHMCOLL_MPI_LIMIT || comm->reason == SHMCOLL_MPI_FULL ||
        comm->reason == SHMCOLL_MPI_TOO_MANY)
        comm->set_up_at = 2 * comm->calls;
    return error;
}

int shmcoll_mpi_setup_advance(shmcoll_mpi_comm *comm, shmcoll_mpi_form form)
{
    SHMCOLL_ASSERT(!comm->team);
    comm->calls++;
    if (comm->set_up_at == 0 || (form == SHMCOLL_MPI_NONBLOCKING && !comm->identity.members))
        return MPI_SUCCESS;
    /* A persistent request keeps its path for life, so it does not wait for the warm-up. */
    const bool due = comm->calls >= comm->set_up_at ||
                     (form == SHMCOLL_MPI_PERSISTENT && comm->reason == SHMCOLL_MPI_WARM_UP);
    return due ? attempt(comm) : MPI_SUCCESS;
}

/* ---- The node ---- */

shmcoll_status shmcoll_mpi_node_attach(const shmcoll_host *host, shmcoll_mpi_node *node)
{
    const bool own = shmcoll_mpi_may_get_gpu_buffers();
    bool *all = realloc(node->may_get_gpu_buffers, (size_t) host->size * sizeof *all);
    if (!all)
        return SHMCOLL_ERR_MEMORY;
    *node = (shmcoll_mpi_node){.rank = host->rank, .may_get_gpu_buffers = all};
    all[0] = own;
    if (host->size > 1 && host->exchange(host->context, &own, all, sizeof own) != MPI_SUCCESS)
        return SHMCOLL_ERR_CALLBACK;

    /* If this is declined the limit is per leader, and the report says so. */
    shmcoll_status status = shmcoll_node_attach(host);
    if (status == SHMCOLL_OK)
        status = shmcoll_pool_attach(host);
    node->has_pool = status == SHMCOLL_OK;
    shmcoll_mpi_memory_begin(host);
    return status;
}

bool shmcoll_mpi_node_has_gpu(const shmcoll_mpi_node *node, const int *members, int size)
{
    bool found = false;
    for (int rank = 0; members && node->may_get_gpu_buffers && rank < size; rank++)
        found |= node->may_get_gpu_buffers[members[rank]];
    return found;
}
