/* What the .c files of this folder share. */
#ifndef SHMCOLL_MPI_CH4_GLUE_H
#define SHMCOLL_MPI_CH4_GLUE_H

#include "mpi/ch4/versions.h"

#include "mpi/collectives.h"
#include "mpi/profile.h"

/* ---- Communicators: comm.c ---- */

typedef struct MPIDI_SHMCOLL_state {
    bool usual; /* see is_usual(); first, so that it shares a line with the team's address */
    shmcoll_mpi_comm shared;
    MPIR_Comm *comm;
    struct MPIDI_SHMCOLL_state *prev, *next; /* all that exist, for MPI_Finalize */
    int members[];                           /* of its identity */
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
    return comm->local_size == 1 ||
           (comm->node_comm && comm->node_comm->local_size == comm->local_size);
}

/* SHMCOLL_ENABLE, as the job has agreed on it. Written only while MPICH starts. */
extern bool MPIDI_SHMCOLL_enabled;

int MPIDI_SHMCOLL_error(int errclass, const char *message);

/* Gives a communicator its state. Returns NULL if that fails, with the error in *result, or if we
 * do not serve such a communicator, with SHMCOLL_MPI_USE_HOST there. */
shmcoll_mpi_comm *MPIDI_SHMCOLL_comm_adopt(MPIR_Comm *comm, int *result);

/* ---- Requests: progress.c ---- */

/* Registers our progress hook, unless that is done. Returns an MPI error code. */
int MPIDI_SHMCOLL_progress_start(void);
void MPIDI_SHMCOLL_progress_stop(void);

static inline MPIR_Request *request_of(MPI_Request handle)
{
    MPIR_Request *request = NULL;
    MPIR_Request_get_ptr(handle, request);
    return request;
}

/* ---- Control variables: cvars.c ---- */

/* Prints why a value that was written through MPI_T is not in use, once for each such write. */
void MPIDI_SHMCOLL_cvars_warn(void);

/* ---- MPICH's global mutex ----
 *
 * Only some builds have one. A blocking collective gives it up, so that the process's other threads
 * run while it waits, and takes it back for each call into MPICH. */

/* Whether this thread is inside a collective that has given the mutex up. */
extern _Thread_local bool MPIDI_SHMCOLL_unlocked;

static inline bool has_global_lock(void)
{
    return MPICH_THREAD_GRANULARITY == MPICH_THREAD_GRANULARITY__GLOBAL && MPIR_IS_THREADED;
}

static inline void leave_mpich(void)
{
    if (!has_global_lock())
        return;
    MPIDI_SHMCOLL_unlocked = true;
    MPID_THREAD_CS_EXIT(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
}

/* Returns false if the thread holds the mutex already, or there is none. */
static inline bool enter_mpich(void)
{
    if (!has_global_lock() || !MPIDI_SHMCOLL_unlocked)
        return false;
    MPID_THREAD_CS_ENTER(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
    MPIDI_SHMCOLL_unlocked = false;
    return true;
}

/* Runs a statement with the mutex held, whether or not the caller holds it. */
#define INSIDE_MPICH(statement)        \
    do {                               \
        bool entered_ = enter_mpich(); \
        statement;                     \
        if (entered_)                  \
            leave_mpich();             \
    } while (0)

#endif
