/* Which communicators are ours, and the state that each of them gets. */
#ifndef SHMCOLL_MPI_CH4_COMM_H
#define SHMCOLL_MPI_CH4_COMM_H

#include "mpi/ch4/versions.h"
#include "mpi/comm.h"

typedef struct MPIDI_SHMCOLL_state {
    shmcoll_mpi_comm shared;
    MPIR_Comm *comm;
    struct MPIDI_SHMCOLL_state *prev, *next; /* all that exist, for MPI_Finalize */
} MPIDI_SHMCOLL_state_t;

static inline MPIR_Comm *comm_of(MPI_Comm handle)
{
    MPIR_Comm *comm = NULL;
    MPIR_Comm_get_ptr(handle, comm);
    return comm;
}

/* One of those that MPICH makes for a communicator: its ranks on this node, or its nodes' roots. */
static inline bool is_subcomm(const MPIR_Comm *comm)
{
    return MPIR_CONTEXT_READ_FIELD(SUBCOMM, comm->context_id) != 0;
}

/* For one that is not a subcommunicator. */
static inline bool lies_on_one_node(const MPIR_Comm *comm)
{
    return comm->node_comm && comm->node_comm->local_size == comm->local_size;
}

int MPIDI_SHMCOLL_error(int errclass, const char *message);

/* Gives a communicator its state. Returns NULL if that fails, with the error in *result, or if the
 * communicator's calls are none of our business, with SHMCOLL_MPI_USE_HOST there. */
shmcoll_mpi_comm *MPIDI_SHMCOLL_comm_adopt(MPIR_Comm *comm, int *result);

#endif
