/* The MPI that a back end runs on: its functions, and what is known about its ways. */
#ifndef SHMCOLL_MPI_PRELOAD_HOST_H
#define SHMCOLL_MPI_PRELOAD_HOST_H

#include "mpi/front.h"

/* An MPI 3 has no sessions. Their entry points are then declared, but never defined. */
#ifndef MPI_SESSION_NULL
typedef struct shmcoll_no_session *MPI_Session;
#endif

/* Straight into the MPI library: a call by name would come back to our own entry points, and would
 * not find an MPI that was loaded privately. Written only by shmcoll_host_attach(). */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
typedef struct {
#define NEEDED(name) __typeof__(PMPI_##name) *name;
#define OPTIONAL(name, symbol, type, parameters) type(*name) parameters;
#include "mpi/preload/host.def"
} shmcoll_host_functions;
/* NOLINTEND(bugprone-macro-parentheses) */

extern shmcoll_host_functions shmcoll_pmpi;

/* Called once, before anything else. Returns NULL, or why this MPI must run alone. */
const char *shmcoll_host_attach(void *mpi);

/* Whether its progress engine has a hook from which we may call it. */
bool shmcoll_host_has_hook(void);

/* Whether it was started in a way that leaves us no call to serve, and if so, why. The same on all
 * ranks. */
bool shmcoll_host_keeps_job(shmcoll_mpi_reason *reason);

/* False if no communicator has processes of several jobs. */
bool shmcoll_host_may_have_other_jobs(void);

static inline bool shmcoll_host_is_revoked(MPI_Comm handle)
{
    int revoked = 0;
#ifdef OPEN_MPI
    if (shmcoll_pmpi.Comm_is_revoked)
        shmcoll_pmpi.Comm_is_revoked(handle, &revoked);
#else
    (void) handle;
#endif
    return revoked;
}

#endif
