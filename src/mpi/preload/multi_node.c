/* Sets up a multi-node communicator: a team on each node, and a communicator of the nodes' leaders.
 *
 * A rank on which something fails still takes part in the next vote, so that all ranks make the
 * same host calls and reach one verdict. A verdict is a shmcoll_mpi_reason, or 0 to go on. */
#include "mpi/preload/backend.h"

#include <stdlib.h>

#include "team/agree.h"

/* Each costs its leaders one of the host's communicators, of which MPICH has 2046. */
enum { MOST_LED = 32 };

static shmcoll_word communicators_led; /* by this process; orders nothing */

/* ---- Votes ---- */

/* The figures of the first vote. The last is one for each basic operation. */
enum { MOST_BYTES, NODE_SIZE, SET_TO_HOST };
_Static_assert(SET_TO_HOST + SHMCOLL_MPI_BASIC_COUNT <= SHMCOLL_VOTE_FIGURES, "they must fit");

/* Not an allgather, so that it needs no memory for each rank. No word has its top bit set. */
static shmcoll_status allreduce_vote(void *context, shmcoll_vote *vote)
{
    const shmcoll_mpi_comm *comm = context;
    const int error = shmcoll_pmpi.Allreduce(MPI_IN_PLACE, vote->word, SHMCOLL_VOTE_WORDS,
                                             MPI_INT64_T, MPI_MAX, comm->handle);
    return error == MPI_SUCCESS ? SHMCOLL_OK : SHMCOLL_ERR_CALLBACK;
}

static int agree(const shmcoll_mpi_comm *comm, int objection, shmcoll_vote *vote)
{
    const int verdict = shmcoll_agree(comm->rank, objection, vote, allreduce_vote, (void *) comm);
    return verdict < 0 ? SHMCOLL_MPI_SYSTEM : verdict;
}

/* ---- The steps, each of which returns an objection or a verdict ---- */

static int find_leaders(const shmcoll_mpi_comm *comm, shmcoll_mpi_multi_node *nodes, bool leads)
{
    if (shmcoll_pmpi.Comm_split(comm->handle, leads ? 0 : MPI_UNDEFINED, 0, &nodes->leaders) !=
        MPI_SUCCESS) {
        nodes->leaders = MPI_COMM_NULL;
        return SHMCOLL_MPI_TOO_MANY;
    }
    return leads && shmcoll_fetch_add(&communicators_led, 1) >= MOST_LED ? SHMCOLL_MPI_TOO_MANY : 0;
}

static int find_node_ranks(const shmcoll_mpi_comm *comm, shmcoll_mpi_multi_node *nodes,
                           MPI_Comm node)
{
    shmcoll_node_rank mine = {0};
    shmcoll_pmpi.Comm_rank(node, &mine.local);
    if (nodes->leaders != MPI_COMM_NULL)
        shmcoll_pmpi.Comm_rank(nodes->leaders, &mine.node);
    int error = shmcoll_pmpi.Bcast(&mine.node, 1, MPI_INT, SHMCOLL_NODE_LEADER, node);
    if (shmcoll_pmpi.Allgather(&mine, 2, MPI_INT, nodes->ranks, 2, MPI_INT, comm->handle) !=
            MPI_SUCCESS ||
        error != MPI_SUCCESS)
        return SHMCOLL_MPI_SYSTEM;

    nodes->consecutive = true;
    for (int rank = 1; rank < comm->size; rank++)
        nodes->consecutive &= nodes->ranks[rank - 1].node <= nodes->ranks[rank].node;
    return 0;
}

static int assemble(const shmcoll_mpi_comm *comm, shmcoll_mpi_multi_node *nodes, MPI_Comm node)
{
    const shmcoll_host host = shmcoll_world_host(&node);
    int objection = find_leaders(comm, nodes, host.rank == SHMCOLL_NODE_LEADER);
    const int verdict = agree(comm, objection, &(shmcoll_vote){0});
    if (verdict)
        return verdict;

    objection = find_node_ranks(comm, nodes, node);
    const shmcoll_status status = shmcoll_team_create(&host, &nodes->team);
    if (status == SHMCOLL_OK)
        shmcoll_mpi_name_team(comm, nodes->team, "this node's part of ");
    else
        objection = (int) shmcoll_mpi_reason_for(status);
    return agree(comm, objection, &(shmcoll_vote){0});
}

/* `nodes` is NULL if there was no memory for it. */
static int set_up(const shmcoll_mpi_comm *comm, shmcoll_mpi_multi_node *nodes)
{
    int objection = !nodes                              ? SHMCOLL_MPI_SYSTEM
                    : shmcoll_mpi_may_get_gpu_buffers() ? SHMCOLL_MPI_GPU
                                                        : 0;
    MPI_Comm node = MPI_COMM_NULL;
    int node_size = 0;
    if (shmcoll_world_split_by_node(comm->handle, &node) == MPI_SUCCESS) {
        shmcoll_pmpi.Comm_size(node, &node_size);
    } else {
        node = MPI_COMM_NULL;
        objection = SHMCOLL_MPI_TOO_MANY;
    }

    shmcoll_vote vote = {.figure[NODE_SIZE] = (uint64_t) node_size};
    if (comm->rank == 0)
        vote.figure[MOST_BYTES] = (uint64_t) shmcoll_mpi_setting("SHMCOLL_MULTI_NODE");
    for (int operation = 0; operation < SHMCOLL_MPI_BASIC_COUNT; operation++)
        vote.figure[SET_TO_HOST + operation] = shmcoll_mpi_set_to_host(operation);
    int verdict = agree(comm, objection, &vote);
    /* With one rank on each node there is nothing to share. */
    if (!verdict && (vote.figure[MOST_BYTES] == 0 || vote.figure[NODE_SIZE] == 1))
        verdict = SHMCOLL_MPI_MULTI_NODE;

    if (!verdict && nodes) {
        nodes->most_bytes = (size_t) vote.figure[MOST_BYTES];
        for (int operation = 0; operation < SHMCOLL_MPI_BASIC_COUNT; operation++)
            nodes->set_to_host |= (uint32_t) vote.figure[SET_TO_HOST + operation] << operation;
        verdict = assemble(comm, nodes, node);
    }
    if (node != MPI_COMM_NULL)
        shmcoll_pmpi.Comm_free(&node);
    return verdict;
}

/* ---- Lifetime ---- */

void shmcoll_multi_node_close(shmcoll_mpi_multi_node *nodes)
{
    nodes->most_bytes = 0;
    if (nodes->leaders == MPI_COMM_NULL)
        return;
    shmcoll_pmpi.Comm_free(&nodes->leaders);
    shmcoll_fetch_add(&communicators_led, -1);
}

static void retire(shmcoll_mpi_multi_node *nodes)
{
    shmcoll_multi_node_close(nodes);
    shmcoll_mpi_report_add(NULL, nodes->team);
    shmcoll_team_free(nodes->team);
    free(nodes->scratch);
    free(nodes);
}

static shmcoll_mpi_multi_node *create(const shmcoll_mpi_comm *comm, shmcoll_mpi_reason *reason)
{
    shmcoll_mpi_multi_node *nodes =
        calloc(1, sizeof *nodes + (size_t) comm->size * sizeof *nodes->ranks);
    if (nodes)
        nodes->leaders = MPI_COMM_NULL;
    MPI_Errhandler handler = shmcoll_errors_return(comm->handle);
    const int verdict = set_up(comm, nodes);
    shmcoll_errors_restore(comm->handle, handler);

    *reason = verdict ? (shmcoll_mpi_reason) verdict : SHMCOLL_MPI_MULTI_NODE;
    if (verdict && nodes)
        retire(nodes);
    return verdict ? NULL : nodes;
}

const shmcoll_mpi_multi_node_functions shmcoll_multi_node_functions = {
    create, shmcoll_multi_node_run, retire};
