/* Communicators whose ranks are on several nodes: a team on each node, and the host among the
 * nodes' leaders. A node's leader is its lowest rank. */
#ifndef SHMCOLL_MPI_PRELOAD_SPAN_H
#define SHMCOLL_MPI_PRELOAD_SPAN_H

#include "mpi/comm.h"
#include "mpi/preload/host.h"

/* A leader's rank in its team. */
enum { SHMCOLL_SPAN_LEADER = 0 };

typedef struct {
    int node;  /* numbered by the order of their leaders */
    int local; /* the rank in the node's team */
} shmcoll_span_seat;

/* What is marked as agreed is the same on all ranks, and so may choose a call's path. */
struct shmcoll_mpi_span {
    shmcoll_team *team;
    char *scratch;             /* two buffers for a reduce */
    size_t scratch_bytes;      /* agreed: every rank has this much in each */
    MPI_Comm leaders;          /* MPI_COMM_NULL on the other ranks; returns its errors */
    size_t most_bytes;         /* agreed */
    uint32_t set_to_host;      /* agreed: bit 1 << operation */
    bool consecutive;          /* agreed: each node has one run of ranks */
    shmcoll_span_seat seats[]; /* by rank */
};

extern const shmcoll_mpi_spanner shmcoll_spanner;

/* The `run` of that. */
int shmcoll_span_run(shmcoll_mpi_comm *comm, const shmcoll_mpi_call *call,
                     const shmcoll_mpi_plan *plan);

/* Frees the leaders' communicator while the host still takes calls. The span serves no more. */
void shmcoll_span_close(shmcoll_mpi_span *span);

#endif
