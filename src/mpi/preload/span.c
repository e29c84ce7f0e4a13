/* Making a span. Whatever fails on one rank, it takes part in the next vote, so that all ranks make
 * the same host calls and reach one verdict. */
#include "mpi/preload/span.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/preload/world.h"
#include "mpi/report.h"
#include "mpi/setup.h"
#include "util/atomic.h"

enum {
    /* Each costs its leaders one of the host's communicators, of which MPICH has 2046. */
    MOST_LED = 32,
    NO_OBJECTION = -1
};

static shmcoll_word spans_led; /* by this process; orders nothing */

/* ---- Votes ---- */

/* Of each figure, the largest counts. */
typedef struct {
    int64_t objection;  /* a reason, or NO_OBJECTION */
    int64_t most_bytes; /* rank 0's */
    int64_t node_size;
    int64_t set_to_host[SHMCOLL_MPI_ALLREDUCE + 1];
} ballot;

static bool carried(const shmcoll_mpi_comm *comm, ballot *vote)
{
    if (shmcoll_pmpi.Allreduce(MPI_IN_PLACE, vote, sizeof *vote / sizeof(int64_t), MPI_INT64_T,
                               MPI_MAX, comm->handle) != MPI_SUCCESS)
        vote->objection = SHMCOLL_MPI_SYSTEM;
    return vote->objection == NO_OBJECTION;
}

static ballot first_ballot(const shmcoll_mpi_comm *comm)
{
    ballot mine = {.objection = shmcoll_mpi_fears_gpu() ? SHMCOLL_MPI_GPU : NO_OBJECTION};
    if (comm->rank == 0)
        shmcoll_setting_number("SHMCOLL_MULTI_NODE", &mine.most_bytes);
    for (int operation = 0; operation <= SHMCOLL_MPI_ALLREDUCE; operation++) {
        char algorithm[SHMCOLL_MPI_ALGORITHM_CAPACITY];
        shmcoll_mpi_algorithm((shmcoll_mpi_operation) operation, algorithm);
        mine.set_to_host[operation] = strcmp(algorithm, "host") == 0;
    }
    return mine;
}

/* ---- The parts ---- */

static int find_leaders(const shmcoll_mpi_comm *comm, shmcoll_mpi_span *span, bool leads)
{
    if (shmcoll_pmpi.Comm_split(comm->handle, leads ? 0 : MPI_UNDEFINED, 0, &span->leaders) !=
        MPI_SUCCESS) {
        span->leaders = MPI_COMM_NULL;
        return SHMCOLL_MPI_TOO_MANY;
    }
    return leads && shmcoll_fetch_add(&spans_led, 1) >= MOST_LED ? SHMCOLL_MPI_TOO_MANY
                                                                 : NO_OBJECTION;
}

static int find_seats(const shmcoll_mpi_comm *comm, shmcoll_mpi_span *span, MPI_Comm node)
{
    shmcoll_span_seat mine = {0};
    shmcoll_pmpi.Comm_rank(node, &mine.local);
    if (span->leaders != MPI_COMM_NULL)
        shmcoll_pmpi.Comm_rank(span->leaders, &mine.node);
    int error = shmcoll_pmpi.Bcast(&mine.node, 1, MPI_INT, SHMCOLL_SPAN_LEADER, node);
    if (shmcoll_pmpi.Allgather(&mine, 2, MPI_INT, span->seats, 2, MPI_INT, comm->handle) !=
            MPI_SUCCESS ||
        error != MPI_SUCCESS)
        return SHMCOLL_MPI_SYSTEM;

    span->consecutive = true;
    for (int rank = 1; rank < comm->size; rank++)
        span->consecutive &= span->seats[rank - 1].node <= span->seats[rank].node;
    return NO_OBJECTION;
}

static bool assemble(const shmcoll_mpi_comm *comm, shmcoll_mpi_span *span, MPI_Comm node,
                     ballot *vote)
{
    shmcoll_host host = shmcoll_world_host(&node);
    vote->objection = find_leaders(comm, span, host.rank == SHMCOLL_SPAN_LEADER);
    if (!carried(comm, vote))
        return false;

    vote->objection = find_seats(comm, span, node);
    shmcoll_status status = shmcoll_team_create(&host, &span->team);
    if (status == SHMCOLL_OK)
        shmcoll_mpi_name_team(comm, span->team, "this node's part of ");
    else
        vote->objection = shmcoll_mpi_reason_for(status);
    if (!carried(comm, vote))
        return false;

    span->most_bytes = (size_t) vote->most_bytes;
    for (int operation = 0; operation <= SHMCOLL_MPI_ALLREDUCE; operation++)
        span->set_to_host |= (uint32_t) vote->set_to_host[operation] << operation;
    return true;
}

/* ---- Lifetime ---- */

void shmcoll_span_close(shmcoll_mpi_span *span)
{
    span->most_bytes = 0;
    if (span->leaders == MPI_COMM_NULL)
        return;
    shmcoll_pmpi.Comm_free(&span->leaders);
    shmcoll_fetch_add(&spans_led, -1);
}

static void retire(shmcoll_mpi_span *span)
{
    shmcoll_span_close(span);
    shmcoll_mpi_report_add(NULL, span->team);
    shmcoll_team_free(span->team);
    free(span->scratch);
    free(span);
}

static shmcoll_mpi_span *create_quietly(const shmcoll_mpi_comm *comm, ballot *vote)
{
    shmcoll_mpi_span *span = calloc(1, sizeof *span + (size_t) comm->size * sizeof *span->seats);
    if (span)
        span->leaders = MPI_COMM_NULL;
    else
        vote->objection = SHMCOLL_MPI_SYSTEM;

    MPI_Comm node = MPI_COMM_NULL;
    int node_size = 0;
    if (shmcoll_world_split_by_node(comm->handle, &node) == MPI_SUCCESS) {
        shmcoll_pmpi.Comm_size(node, &node_size);
    } else {
        node = MPI_COMM_NULL;
        vote->objection = SHMCOLL_MPI_TOO_MANY;
    }
    vote->node_size = node_size;

    /* With one rank on each node there is nothing to share. */
    if (carried(comm, vote) && (vote->most_bytes == 0 || vote->node_size == 1))
        vote->objection = SHMCOLL_MPI_MULTI_NODE;
    if (span && (vote->objection != NO_OBJECTION || !assemble(comm, span, node, vote))) {
        retire(span);
        span = NULL;
    }
    if (node != MPI_COMM_NULL)
        shmcoll_pmpi.Comm_free(&node);
    return span;
}

static shmcoll_mpi_span *create(const shmcoll_mpi_comm *comm, shmcoll_mpi_reason *reason)
{
    ballot vote = first_ballot(comm);
    MPI_Errhandler handler = shmcoll_world_silence(comm->handle);
    shmcoll_mpi_span *span = create_quietly(comm, &vote);
    shmcoll_world_restore(comm->handle, handler);
    *reason = span ? SHMCOLL_MPI_MULTI_NODE : (shmcoll_mpi_reason) vote.objection;
    return span;
}

const shmcoll_mpi_spanner shmcoll_spanner = {create, shmcoll_span_run, retire};
